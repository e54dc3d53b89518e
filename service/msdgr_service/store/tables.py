"""The tables. Migrations create them; a test holds the two together.

Galleries, subjects and templates have random ids that are never reused and say nothing about a
person. What does is in a `sealed` column, under that subject's own key.
"""

from datetime import datetime

from sqlalchemy import BigInteger, DateTime, ForeignKey, Index, LargeBinary, String, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class SecretRow(Base):
    """Keys of the whole installation, wrapped by the master key."""

    __tablename__ = "secrets"
    name: Mapped[str] = mapped_column(String(32), primary_key=True)
    wrapped: Mapped[bytes]


class ApiKeyRow(Base):
    __tablename__ = "api_keys"
    digest: Mapped[bytes] = mapped_column(LargeBinary, primary_key=True)
    created_at: Mapped[datetime] = mapped_column(DateTime(timezone=True))


class ScoringRow(Base):
    """Calibration and FAPSM weights. Every replica decides with a pack's highest version."""

    __tablename__ = "scorings"
    pack_id: Mapped[str] = mapped_column(String(64), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[str]


class GalleryRow(Base):
    __tablename__ = "galleries"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    name: Mapped[str] = mapped_column(String(64), unique=True)
    version: Mapped[int] = mapped_column(BigInteger)


class GalleryPackRow(Base):
    __tablename__ = "gallery_packs"
    gallery: Mapped[int] = mapped_column(ForeignKey("galleries.id"), primary_key=True)
    modality: Mapped[str] = mapped_column(String(8), primary_key=True)
    pack_id: Mapped[str] = mapped_column(String(64))


class SubjectKeyRow(Base):
    """Apart, fixed in width and without an index: SQLite then leaves no copy of a deleted row."""

    __tablename__ = "subject_keys"
    slot: Mapped[int] = mapped_column(primary_key=True)
    wrapped: Mapped[bytes]


class SubjectRow(Base):
    __tablename__ = "subjects"
    __table_args__ = (UniqueConstraint("gallery", "lookup"), UniqueConstraint("gallery", "since"))
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    gallery: Mapped[int] = mapped_column(ForeignKey("galleries.id"))
    lookup: Mapped[bytes]  # a keyed hash of the subject_id
    since: Mapped[int] = mapped_column(BigInteger)  # the gallery's version; the order of listings
    key_slot: Mapped[int] = mapped_column(ForeignKey("subject_keys.slot"), unique=True)
    sealed: Mapped[bytes]  # the subject_id, metadata and time of enrolment


class TemplateRow(Base):
    __tablename__ = "templates"
    __table_args__ = (Index("templates_by_subject", "subject", "modality"),)
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    subject: Mapped[int] = mapped_column(ForeignKey("subjects.id"))
    modality: Mapped[str] = mapped_column(String(8))
    sealed_vector: Mapped[bytes]  # apart, so that an index is rebuilt without reading the rest
    sealed_notes: Mapped[bytes]  # quality, box, time, and the image's hash
    sealed_template: Mapped[bytes]


class ChangeRow(Base):
    """A template that came or went. Followers replay these."""

    __tablename__ = "changes"
    gallery: Mapped[int] = mapped_column(ForeignKey("galleries.id"), primary_key=True)
    version: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    template: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    added: Mapped[bool]
