"""The tables. Migrations create them, and a test checks that the two agree.

Galleries, subjects and templates have random ids that are never reused and say nothing about a person.
Personal data is in the `sealed` columns, encrypted with the subject's own key.
Times are in microseconds since 1970, unless a comment says otherwise.
"""

from datetime import date

from sqlalchemy import BigInteger, ForeignKey, Index, Integer, String, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class SiteRow(Base):
    """What all servers of the database share. There is exactly one row."""

    __tablename__ = "site"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    time_zone: Mapped[str | None] = mapped_column(String(64))
    trusted_time: Mapped[int | None] = mapped_column(BigInteger)  # clock.py explains these two
    doubted_since: Mapped[int | None] = mapped_column(BigInteger)
    restored_until: Mapped[int | None] = mapped_column(BigInteger)  # the time of the newest restored file


class SecretRow(Base):
    """A key of the whole installation, encrypted with the master key."""

    __tablename__ = "secrets"
    name: Mapped[str] = mapped_column(String(64), primary_key=True)
    wrapped: Mapped[bytes]


class ApiKeyRow(Base):
    __tablename__ = "api_keys"
    id: Mapped[str] = mapped_column(String(16), primary_key=True)
    digest: Mapped[bytes] = mapped_column(unique=True)
    body: Mapped[str]


class CalibrationRow(Base):
    """Calibration and FAPSM weights. Every replica decides with a pack's highest version."""

    __tablename__ = "scorings"
    pack_id: Mapped[str] = mapped_column(String(64), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[str]


class NetworkRow(Base):
    """The network that a pack's id stands for in this database."""

    __tablename__ = "networks"
    pack_id: Mapped[str] = mapped_column(String(64), primary_key=True)
    fingerprint: Mapped[str]


class GalleryRow(Base):
    __tablename__ = "galleries"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    name: Mapped[str] = mapped_column(String(64), unique=True)
    version: Mapped[int] = mapped_column(BigInteger)
    options: Mapped[str]
    changed_at: Mapped[int] = mapped_column(BigInteger)  # when its options or packs last changed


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
    """A subject's encrypted key.

    The keys have a table of their own, with rows of one size and no index, because SQLite then leaves no
    copy of a deleted row in its file.
    """

    __tablename__ = "subject_keys"
    slot: Mapped[int] = mapped_column(primary_key=True)
    wrapped: Mapped[bytes]


class SubjectRow(Base):
    __tablename__ = "subjects"
    __table_args__ = (UniqueConstraint("gallery", "lookup"), UniqueConstraint("gallery", "since"))
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    gallery: Mapped[int] = mapped_column(ForeignKey("galleries.id"))
    lookup: Mapped[bytes]  # a keyed hash of the subject_id
    since: Mapped[int] = mapped_column(BigInteger)  # the gallery's version at enrolment
    key_slot: Mapped[int] = mapped_column(ForeignKey("subject_keys.slot"), unique=True)
    sealed: Mapped[bytes]  # the subject_id, metadata and status
    erase_on: Mapped[date | None] = mapped_column(index=True)
    changed_at: Mapped[int] = mapped_column(BigInteger)  # when `sealed` last changed


class ProfileChangeRow(Base):
    """A subject who was added, changed or erased. The directories replay these rows."""

    __tablename__ = "profile_changes"
    gallery: Mapped[int] = mapped_column(ForeignKey("galleries.id", ondelete="CASCADE"), primary_key=True)
    version: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    subject: Mapped[int] = mapped_column(BigInteger, primary_key=True)


class BlockRow(Base):
    """A subject_id that imports must leave out. A lifted block stays, so that a restore cannot renew it."""

    __tablename__ = "blocks"
    pseudonym: Mapped[str] = mapped_column(String(32), primary_key=True)
    blocked: Mapped[bool]
    changed_at: Mapped[int] = mapped_column(BigInteger)


class AttemptRow(Base):
    """A subject's failed attempts of one kind: verifications, or enrolments of more images.

    It has no foreign key, so that a door never waits for a write to the subject.
    """

    __tablename__ = "attempts"
    subject: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    kind: Mapped[str] = mapped_column(String(8), primary_key=True)
    misses: Mapped[int]
    expires: Mapped[int] = mapped_column(BigInteger)


class TemplateRow(Base):
    __tablename__ = "templates"
    __table_args__ = (Index("templates_by_subject", "subject", "modality"),)
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    subject: Mapped[int] = mapped_column(ForeignKey("subjects.id"))
    modality: Mapped[str] = mapped_column(String(8))
    sealed_notes: Mapped[bytes]  # quality, box, time, and the image's hash
    sealed_template: Mapped[bytes]


class VectorRow(Base):
    """A template's global feature. A server reads all of these when it starts, and they are small.

    The row repeats what else that read needs, so that it only has to look up the subject's key.
    """

    __tablename__ = "vectors"
    template: Mapped[int] = mapped_column(ForeignKey("templates.id", ondelete="CASCADE"), primary_key=True)
    collection: Mapped[int] = mapped_column(BigInteger)
    subject: Mapped[int] = mapped_column(BigInteger)
    key_slot: Mapped[int]
    sealed: Mapped[bytes]


class LearntRow(Base):
    """A template from a door. It belongs to the subject of the enrolled template that admitted it."""

    __tablename__ = "learnt"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    admitted_by: Mapped[int] = mapped_column(ForeignKey("templates.id", ondelete="CASCADE"), index=True)
    sealed_notes: Mapped[bytes]
    sealed_template: Mapped[bytes]


class ReviewFlagRow(Base):
    """A subject whose templates may need attention. review_flags.py explains it."""

    __tablename__ = "review_flags"
    __table_args__ = (Index("review_flags_by_kind", "gallery", "kind", "subject"),)
    subject: Mapped[int] = mapped_column(ForeignKey("subjects.id", ondelete="CASCADE"), primary_key=True)
    kind: Mapped[str] = mapped_column(String(16), primary_key=True)
    gallery: Mapped[int] = mapped_column(BigInteger)


class ImageRow(Base):
    __tablename__ = "images"
    template: Mapped[int] = mapped_column(ForeignKey("templates.id", ondelete="CASCADE"), primary_key=True)
    sealed: Mapped[bytes]


class StagedRow(Base):
    """A template that was extracted again with another pack, and waits for the gallery to switch."""

    __tablename__ = "staged"
    template: Mapped[int] = mapped_column(ForeignKey("templates.id", ondelete="CASCADE"), primary_key=True)
    pack_id: Mapped[str] = mapped_column(String(64), primary_key=True)
    sealed_vector: Mapped[bytes]
    sealed_notes: Mapped[bytes]
    sealed_template: Mapped[bytes]


class ChangeRow(Base):
    """A template that was added or removed. The indexes replay these rows."""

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


class LapsedRow(Base):
    """A subject whom a restore left out because their erasure date had come.

    Only a later state of the subject, in which that date was changed, can still be restored.
    """

    __tablename__ = "lapsed"
    subject: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    changed_at: Mapped[int] = mapped_column(BigInteger)


class AccessStateRow(Base):
    """What an erasures file says about a subject who has not been restored yet."""

    __tablename__ = "access_states"
    subject: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    changed_at: Mapped[int] = mapped_column(BigInteger)
    body: Mapped[str]


class ReceiptRow(Base):
    """An enrolment that had an idempotency key. The key and the request are stored as keyed hashes."""

    __tablename__ = "receipts"
    lookup: Mapped[bytes] = mapped_column(primary_key=True)
    request: Mapped[bytes]
    answer: Mapped[str]
    time: Mapped[int] = mapped_column(BigInteger, index=True)  # seconds since 1970


class AuditRow(Base):
    """An audit entry. `body` has all of it, and the other columns repeat the fields used for searching."""

    __tablename__ = "audit"
    __table_args__ = (Index("audit_by_time", "time", "id"),)
    id: Mapped[str] = mapped_column(String(36), primary_key=True)
    time: Mapped[int] = mapped_column(BigInteger)
    key_id: Mapped[str] = mapped_column(String(16))
    action: Mapped[str] = mapped_column(String(32))
    gallery: Mapped[str | None] = mapped_column(String(64))
    subject: Mapped[str | None] = mapped_column(String(32), index=True)  # a pseudonym
    reason: Mapped[str | None] = mapped_column(String(32))
    camera: Mapped[str | None] = mapped_column(String(64))
    body: Mapped[str]


class EventRow(Base):
    """A decision's place in the order of events."""

    __tablename__ = "events"
    position: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    entry: Mapped[str] = mapped_column(ForeignKey("audit.id", ondelete="CASCADE"), unique=True)


class QueuedEventRow(Base):
    """A decision that has no position yet. Only PostgreSQL needs these."""

    __tablename__ = "queued_events"
    serial: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    entry: Mapped[str] = mapped_column(String(36))


class ExpiredEventRow(Base):
    """The highest position among a camera's events that have been deleted."""

    __tablename__ = "expired_events"
    gallery: Mapped[str] = mapped_column(String(64), primary_key=True)
    camera: Mapped[str] = mapped_column(String(64), primary_key=True)  # empty if there was none
    position: Mapped[int] = mapped_column(BigInteger)


class SnapshotRow(Base):
    """A decision's picture. The gallery and the subject have no foreign keys, so that no door waits."""

    __tablename__ = "snapshots"
    __table_args__ = (Index("snapshots_by_age", "gallery", "time"),)
    entry: Mapped[str] = mapped_column(ForeignKey("audit.id", ondelete="CASCADE"), primary_key=True)
    gallery: Mapped[int] = mapped_column(BigInteger)
    subject: Mapped[int | None] = mapped_column(BigInteger, index=True)  # None for a stranger
    time: Mapped[int] = mapped_column(BigInteger)
    sealed: Mapped[bytes]


class RefusalRow(Base):
    """A refused decision, and its subject. As in a snapshot, they have no foreign key."""

    __tablename__ = "refusals"
    __table_args__ = (Index("refusals_by_age", "gallery", "time", "subject"),)
    entry: Mapped[str] = mapped_column(ForeignKey("audit.id", ondelete="CASCADE"), primary_key=True)
    gallery: Mapped[int] = mapped_column(BigInteger)
    subject: Mapped[int] = mapped_column(BigInteger, index=True)
    time: Mapped[int] = mapped_column(BigInteger)
    unconfirmed: Mapped[bool]  # Nobody was recognised, and the subject only came closest.


class KeyLastSeenRow(Base):
    """When a key was last used."""

    __tablename__ = "key_sightings"
    key_id: Mapped[str] = mapped_column(String(16), primary_key=True)
    time: Mapped[int] = mapped_column(BigInteger)


class CameraRow(Base):
    """When a camera was last seen, and with which key."""

    __tablename__ = "cameras"
    gallery: Mapped[str] = mapped_column(String(64), primary_key=True)
    name: Mapped[str] = mapped_column(String(64), primary_key=True)
    key_id: Mapped[str] = mapped_column(String(16))
    key_name: Mapped[str] = mapped_column(String(64))
    time: Mapped[int] = mapped_column(BigInteger)
    heartbeats: Mapped[bool]


class CameraScoresRow(Base):
    """A camera's latest liveness scores in one light and with one model, and its threshold."""

    __tablename__ = "camera_scores"
    gallery: Mapped[int] = mapped_column(ForeignKey("galleries.id", ondelete="CASCADE"), primary_key=True)
    camera: Mapped[str] = mapped_column(String(64), primary_key=True)
    light: Mapped[str] = mapped_column(String(8), primary_key=True)
    model: Mapped[str] = mapped_column(String(64), primary_key=True)
    body: Mapped[str]
