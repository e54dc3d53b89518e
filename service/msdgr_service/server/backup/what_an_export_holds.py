"""The records of an export, in file order. A new field needs a default, so that old exports still open."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from msdgr.packs.pack import PackCalibration
from msdgr_service.domain.camera_thresholds import CameraScores
from msdgr_service.domain.galleries import GalleryOptions
from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.record import Record
from msdgr_service.store.audit.last_seen import Camera
from msdgr_service.store.audit.trail import Entry
from msdgr_service.store.galleries.access_states import Access
from msdgr_service.store.galleries.blocks import BlockState
from msdgr_service.store.galleries.camera_scores import Setting
from msdgr_service.store.galleries.records import Notes

Int64 = Annotated[int, Field(ge=0, lt=2**63)]  # an id, or a time in microseconds since 1970


class Exported(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Header(Exported):
    """Versions 1 and 2 have none."""

    kind: Literal["header"] = "header"
    written_at: Int64
    time_zone: str


class Erased(Exported):
    kind: Literal["erased"] = "erased"
    ids: list[Int64]


class Lapsed(Exported):
    """A subject whose erasure date had come, in the state that they had at `changed_at`."""

    kind: Literal["lapsed"] = "lapsed"
    subject: Int64
    changed_at: Int64


class SubjectAccess(Exported):
    """Whether a subject may pass, as of `changed_at`. An erasures file has one for every subject."""

    kind: Literal["access"] = "access"
    subject: Int64
    changed_at: Int64
    access: Access
    # If an admin has suspended the subject, these find them in a gallery that was filled again from a list.
    gallery: str | None = None
    pseudonym: str | None = None


class Block(Exported):
    kind: Literal["block"] = "block"
    state: BlockState


class PseudonymKey(Exported):
    kind: Literal["pseudonyms"] = "pseudonyms"
    key: bytes


class ApiKey(Exported):
    kind: Literal["key"] = "key"
    key: Key
    digest: bytes


class ExportedCalibration(Exported):
    kind: Literal["scoring"] = "scoring"
    pack_id: str
    scoring: PackCalibration
    network: str | None = None


class GalleryStart(Exported):
    """A gallery. Its subjects follow it, and each subject's templates follow that subject."""

    kind: Literal["gallery"] = "gallery"
    id: Int64
    name: str
    options: GalleryOptions
    packs: dict[str, str]
    changed_at: Int64 | None = None
    cameras: tuple[tuple[Setting, CameraScores], ...] = ()


class SubjectStart(Exported):
    kind: Literal["subject"] = "subject"
    id: Int64
    profile: Profile
    changed_at: Int64 | None = None


class StoredTemplate(Exported):
    kind: Literal["template"] = "template"
    id: Int64
    notes: Notes
    template: bytes
    image: bytes | None


class LearntTemplate(Exported):
    kind: Literal["learnt"] = "learnt"
    id: Int64
    admitted_by: Int64
    notes: Notes
    template: bytes


class AuditEntry(Exported):
    kind: Literal["audit"] = "audit"
    entry: Entry


class KeptSnapshot(Exported):
    kind: Literal["snapshot"] = "snapshot"
    entry_id: str
    gallery: Int64
    subject: Int64 | None
    time: Int64
    jpeg: bytes


class LastSeen(Exported):
    """When each key and each camera was last seen."""

    kind: Literal["last_seen"] = "last_seen"
    keys: dict[str, Int64]
    cameras: list[Camera]


AnyRecord = (
    Header
    | Erased
    | Lapsed
    | SubjectAccess
    | Block
    | ApiKey
    | ExportedCalibration
    | GalleryStart
    | SubjectStart
    | StoredTemplate
    | LearntTemplate
    | PseudonymKey
    | AuditEntry
    | KeptSnapshot
    | LastSeen
)
RECORDS: TypeAdapter[AnyRecord] = TypeAdapter(
    Annotated[AnyRecord, Field(discriminator="kind")], config=ConfigDict(hide_input_in_errors=True)
)
