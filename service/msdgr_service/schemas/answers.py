"""The schemas of answers. REST sends them as JSON, and gRPC as messages with the same fields."""

from datetime import date, datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from msdgr.matching.explanation import Explanation
from msdgr.packs.extractor import Box
from msdgr.packs.manifest import Modality
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import Barred, DayOrTime, Status
from msdgr_service.domain.who_may_pass import Reason
from msdgr_service.store.galleries.records import Enrolled


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, serialize_by_alias=True, hide_input_in_errors=True)


def _absent_if_unused(description: str) -> Any:
    """Declare a field that an answer leaves out while it is None or empty."""
    return Field(description=description, exclude_if=lambda value: value is None or value == [])


class TemplateInfo(Result):
    template_id: str
    subject_id: str
    modality: Modality
    quality: float
    box: Box
    measures: dict[str, float]
    created_at: datetime
    pack_id: str
    image_kept: bool

    @classmethod
    def of(cls, enrolled: Enrolled) -> Self:
        notes = enrolled.notes.model_dump(exclude={"image_hash", "face"})
        return cls(
            template_id=enrolled.template_id,
            subject_id=enrolled.subject.profile.subject_id,
            pack_id=enrolled.template.pack_id,
            image_kept=enrolled.image_kept,
            **notes,
        )


class TemplatePage(Result):
    templates: list[TemplateInfo]
    next_cursor: str | None


class KeptImage(Result):
    image: str = Field(description="The file as it was enrolled, or its thumbnail, in base64")


class Enrolment(Result):
    subject_id: str
    templates: list[TemplateInfo] = Field(description="One for each image. Empty in a dry run")
    added: int = Field(description="How many of the images were new")


class SubjectInfo(Result):
    subject_id: str
    templates: list[TemplateInfo]
    gallery: str
    metadata: dict[str, JsonValue]
    created_at: datetime
    suspended: bool
    status: Status
    groups: list[str]
    valid_from: DayOrTime | None
    valid_until: date | None = Field(description="Always a day. If a time was set, this is its day")
    valid_until_time: datetime | None = Field(description="It is null unless valid_until was set to a time")
    erase_on: date | None
    managed_by: str | None = Field(description="The staff list that manages the subject")
    suspended_by_list: bool = Field(description="That list has suspended them, and may reinstate them")
    locked_until: datetime | None = Field(description="When the lockout ends. It is null without one")


class SubjectPage(Result):
    subjects: list[SubjectInfo]
    next_cursor: str | None


class GroupInfo(Result):
    name: str
    subjects: int


class GroupList(Result):
    groups: list[GroupInfo]


class Scores(Result):
    """The scores before calibration. Each lies between -1 and 1, like a cosine."""

    global_: float = Field(serialization_alias="global", description="The cosine of the global features")
    shared: float = Field(description="Like `global`, but without the regions that either image hides")
    graph: float = Field(description="The weighted mean of the kept node pairs' similarities")


class RankedScores(Scores):
    fapsm: float


class Verdict(Result):
    """The fields of a decision that every key gets. The scope `scores` adds more."""

    decision_id: str
    match: bool
    reason: Reason = Field(description="Why the person may or may not pass")
    subject_id: str | None = Field(description="The subject who matched")
    box: Box
    face_count: int
    frame: int = Field(description="Which of the images `box` is in, counted from 0")
    frames_used: int = Field(description="How many different images could be used")
    live: Annotated[bool | None, _absent_if_unused("Whether the face is live, unless liveness is off")] = None
    liveness_detail: Annotated[str | None, _absent_if_unused("Why the face is not live")] = None


class Decision(Verdict):
    threshold: float
    extrapolated: bool = Field(description="The rate is lower than the calibration data could measure")
    quality: float
    liveness_score: Annotated[
        float | None, _absent_if_unused("From 0 for an attack to 1 for a live face")
    ] = None


class IrisPart(Result):
    """The iris's result, when a face and an iris are verified together."""

    score: float
    scores: Scores
    box: Box
    quality: float
    explanation: Explanation | None


class Verification(Decision):
    score: float = Field(description="About −log10 of the chance that an impostor scores as high")
    fmr: float
    scores: Scores
    template_id: str | None
    explanation: Explanation | None
    barred: Barred | None = Field(description="Why the subject may not pass. The score is then 0")
    face_score: float | None = None
    iris: IrisPart | None = None


class Candidate(Result):
    subject_id: str
    template_id: str
    score: float
    match: bool
    reason: Reason
    barred: Barred | None
    frame: int = Field(description="Which of the images the explanation is drawn on, counted from 0")
    scores: RankedScores
    explanation: Explanation | None


class FaceVerdict(Verdict):
    """The decision for one face of an image, as every key gets it."""

    unusable: Annotated[str | None, _absent_if_unused("Why this face could not be searched for")] = None


class Face(Decision, FaceVerdict):
    """The decision for one face of an image, with the fields that the scope `scores` adds."""

    fpir: float
    candidates: list[Candidate]


class IdentifyVerdict(FaceVerdict):
    faces: Annotated[
        list[FaceVerdict], _absent_if_unused("With max_faces: each face, the largest first")
    ] = []


class Identification(Face):
    faces: Annotated[list[Face], _absent_if_unused("With max_faces: each face, the largest first")] = []


class DetectedFace(Result):
    box: Box
    quality: float = Field(description="From 0 to 1. It is 0 if the face cannot be matched at all")
    advice: str | None = Field(description="How to get a better image, if the quality is under 0.5")
    live: bool | None = Field(default=None, description="Only for a key with the scope scores or enroll")
    liveness_detail: str | None = Field(default=None, description="Why the face is not live")


class Detection(Result):
    faces: list[DetectedFace] = Field(description="The largest first")


class CollectionInfo(Result):
    pack_id: str
    subjects: int
    templates: int


class GalleryInfo(Result):
    gallery: str
    keep_images: bool
    fmr: float | None
    fpir: float | None
    liveness: LivenessMode
    snapshot_hours: float
    subjects: int
    modalities: dict[str, CollectionInfo]


class GalleryList(Result):
    galleries: list[GalleryInfo]


class KeyInfo(Key, Result):
    last_seen: datetime | None = Field(default=None, description="When the key last made a call")


class IssuedKey(KeyInfo):
    key: str = Field(description="The secret. It is shown only here", repr=False)
    warnings: list[str] = Field(description="Possible mistakes, such as a gallery that does not exist")


class KeyList(Result):
    keys: list[KeyInfo]


class AuditParty(Result):
    pseudonym: str
    subject_id: str | None = Field(description="Null once the subject is erased, and in a refusal")
    template_id: str | None
    score: float | None
    barred: Barred | None


class AuditEntry(Result):
    entry_id: str = Field(description="For a decision, this is its decision_id")
    time: datetime
    key_id: str
    key_name: str
    request_id: str | None
    action: str
    outcome: str
    reason: str | None = Field(description="Only a decision has one")
    gallery: str | None
    subject: AuditParty | None
    runner_up: AuditParty | None
    camera: str | None
    snapshot: bool = Field(description="Whether a snapshot is kept with it")
    details: dict[str, JsonValue]


class AuditPage(Result):
    entries: list[AuditEntry]
    next_cursor: str | None


class DecisionCounts(Result):
    since: datetime
    total: int
    reasons: dict[str, int] = Field(description="The number of decisions with each reason that occurred")


class SnapshotImage(Result):
    image: str = Field(description="A JPEG file, in base64")


class Event(Result):
    """One decision, as the stream of events gives it."""

    event_id: str
    decision_id: str
    at: datetime
    action: str
    gallery: str
    key_id: str
    key_name: str
    camera: str | None
    match: bool
    reason: str
    subject_id: str | None = Field(description="Who was recognised, even if they may not pass")
    claimed_subject_id: str | None = Field(description="In a verification: whom the person claimed to be")
    face_count: int | None
    live: bool | None
    snapshot: bool


class CameraInfo(Result):
    camera: str
    gallery: str
    key_id: str
    key_name: str
    last_seen: datetime
    heartbeats: bool = Field(description="Whether it sends heartbeats. Only then can it be found silent")
    silent: bool


class CameraList(Result):
    cameras: list[CameraInfo]


class PersonReport(Result):
    subject_id: str
    subjects: list[SubjectInfo]
    audit: list[AuditEntry]
    blocked: bool = Field(description="Whether imports must leave out this subject_id")


class ChangedPerson(Result):
    galleries: list[str] = Field(description="The galleries that have the person")


class Block(Result):
    blocked: bool = Field(description="Whether an import must leave out this subject_id")
    changed_at: datetime | None = Field(description="When the block was last set or lifted")


class Erasure(Result):
    galleries: list[str] = Field(description="The galleries that the person was erased from")
