"""The tables. Migrations create them; a test holds the two together.

Galleries, subjects and templates have random ids that are never reused and say nothing about a
person. What does is in a `sealed` column, under that subject's own key.
"""

from datetime import date

from sqlalchemy import BigInteger, ForeignKey, Index, String, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class SecretRow(Base):
    """Keys of the whole installation, wrapped by the master key."""

    __tablename__ = "secrets"
    name: Mapped[str] = mapped_column(String(64), primary_key=True)
    wrapped: Mapped[bytes]


class ApiKeyRow(Base):
    __tablename__ = "api_keys"
    id: Mapped[str] = mapped_column(String(16), primary_key=True)
    digest: Mapped[bytes] = mapped_column(unique=True)
    body: Mapped[str]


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
    options: Mapped[str]


class CollectionRow(Base):
    """A gallery's templates of one modality. A change of pack gives it a new id, and so a new index."""

    __tablename__ = "collections"
    __table_args__ = (UniqueConstraint("gallery", "modality"),)
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    gallery: Mapped[int] = mapped_column(ForeignKey("galleries.id"))
    modality: Mapped[str] = mapped_column(String(8))
    pack_id: Mapped[str] = mapped_column(String(64))
    subjects: Mapped[int] = mapped_column(BigInteger)
    templates: Mapped[int] = mapped_column(BigInteger)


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
    sealed: Mapped[bytes]  # the subject_id, metadata and standing
    erase_on: Mapped[date | None] = mapped_column(index=True)


class TemplateRow(Base):
    __tablename__ = "templates"
    __table_args__ = (Index("templates_by_subject", "subject", "modality"),)
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    subject: Mapped[int] = mapped_column(ForeignKey("subjects.id"))
    modality: Mapped[str] = mapped_column(String(8))
    sealed_vector: Mapped[bytes]  # apart, so that an index is rebuilt without reading the rest
    sealed_notes: Mapped[bytes]  # quality, box, time, and the image's hash
    sealed_template: Mapped[bytes]


class ImageRow(Base):
    __tablename__ = "images"
    template: Mapped[int] = mapped_column(ForeignKey("templates.id", ondelete="CASCADE"), primary_key=True)
    sealed: Mapped[bytes]


class StagedRow(Base):
    """A template as another pack sees its image, waiting for the gallery to switch."""

    __tablename__ = "staged"
    template: Mapped[int] = mapped_column(ForeignKey("templates.id", ondelete="CASCADE"), primary_key=True)
    pack_id: Mapped[str] = mapped_column(String(64), primary_key=True)
    sealed_vector: Mapped[bytes]
    sealed_notes: Mapped[bytes]
    sealed_template: Mapped[bytes]


class ChangeRow(Base):
    """A template that came or went. Followers replay these."""

    __tablename__ = "changes"
    collection: Mapped[int] = mapped_column(
        ForeignKey("collections.id", ondelete="CASCADE"), primary_key=True
    )
    version: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    template: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    subject: Mapped[int] = mapped_column(BigInteger)
    added: Mapped[bool]


class ErasedRow(Base):
    """The id of a deleted gallery, subject or template, which a restore must not bring back."""

    __tablename__ = "erased"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)


class ReceiptRow(Base):
    """An enrolment that came with an idempotency key. Both it and the request are keyed hashes."""

    __tablename__ = "receipts"
    lookup: Mapped[bytes] = mapped_column(primary_key=True)
    request: Mapped[bytes]
    answer: Mapped[str]
    time: Mapped[int] = mapped_column(BigInteger, index=True)  # seconds since 1970


class AuditRow(Base):
    """The columns beside `body` repeat what entries are looked up by."""

    __tablename__ = "audit"
    __table_args__ = (Index("audit_by_time", "time", "id"),)
    id: Mapped[str] = mapped_column(String(36), primary_key=True)
    time: Mapped[int] = mapped_column(BigInteger)  # microseconds since 1970
    key_id: Mapped[str] = mapped_column(String(16))
    action: Mapped[str] = mapped_column(String(32))
    gallery: Mapped[str | None] = mapped_column(String(64))
    subject: Mapped[str | None] = mapped_column(String(32), index=True)  # a pseudonym
    runner_up: Mapped[str | None] = mapped_column(String(32), index=True)
    body: Mapped[str]
