"""The service's answers. The server makes them, and the client reads them.

REST sends them as JSON, and gRPC as messages with the same fields.
"""

import base64
from datetime import date, datetime
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    SerializeAsAny,
    WithJsonSchema,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

T = TypeVar("T")


def _one_of(names: str) -> WithJsonSchema:
    """List a text's values in the OpenAPI document. The client also takes those of a later server."""
    return WithJsonSchema({"type": "string", "enum": names.split()})


Modality = Annotated[str, _one_of("face iris")]
LivenessMode = Annotated[str, _one_of("off observe require")]
LivenessCause = Annotated[str, _one_of("attack scene framing light colour")]
Status = Annotated[str, _one_of("active suspended expired erasure_due not_yet_valid")]
Barred = Annotated[str, _one_of("suspended expired erasure_due not_yet_valid not_in_group")]
Reason = Annotated[
    str, _one_of("matched no_match suspended expired not_yet_valid erasure_due not_in_group not_live")
]
Scope = Annotated[
    str, _one_of("match scores enroll force read photos edit delete audit privacy metrics admin")
]
DayOrTime = Annotated[date, Field(strict=True)] | AwareDatetime
Version = Annotated[str, Field(description="Give it as `if_version`, so that a change undoes no other")]
# Pydantic's own base64 has the alphabet for URLs, which many decoders refuse.
ImageFile = Annotated[bytes, PlainSerializer(lambda file: base64.b64encode(file).decode(), str, "json")]
# A key with the scope `scores` always gets such a field. For any other key, the client gives None.
WithScores: TypeAlias = T | SkipJsonSchema[None]


def _absent_if_unused(description: str) -> Any:
    """Declare a field that an answer leaves out while it is None or empty."""
    return Field(description=description, exclude_if=lambda value: value is None or value == [])


class Answer(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        from_attributes=True,
        hide_input_in_errors=True,
        json_schema_serialization_defaults_required=True,
        val_json_bytes="base64",
    )


class Box(Answer):
    """Where the face or the iris is, in the image's pixels."""

    x: float
    y: float
    width: float
    height: float


class Circle(Answer):
    x: float
    y: float
    radius: float


class NodePair(Answer):
    """One small area of the probe, and the area of the reference that it was compared with."""

    scale: str
    node: int
    probe: Circle
    reference: Circle
    similarity: float
    weight: float
    kept: bool
    region: str


class Region(Answer):
    """A named part of the face or the iris, such as `left_eye`."""

    name: str
    score: float
    visible: bool
    contribution: float
    evidence: float


class Explanation(Answer):
    """Which parts were compared, and what each region added to the result or took from it."""

    node_pairs: list[NodePair]
    regions: list[Region]
    base: float


class TemplateInfo(Answer):
    """The facts about a stored template. The service never gives out its features."""

    template_id: str
    subject_id: str
    modality: Modality
    quality: float
    box: Box
    measures: dict[str, float]
    created_at: datetime
    pack_id: str
    image_kept: bool
    learnt: bool = Field(description="It was learnt from a door, and not enrolled")


class TemplatePage(Answer):
    """One page of templates. `next_cursor` is None on the last page."""

    templates: list[TemplateInfo]
    next_cursor: str | None


class KeptImage(Answer):
    """The file that a template was made from."""

    image: ImageFile = Field(
        repr=False, description="The file as it was enrolled, or its thumbnail, in base64"
    )


class Enrolment(Answer):
    """The template of each image. `added` counts the images that the subject did not already have."""

    subject_id: str
    templates: list[TemplateInfo] = Field(description="One for each image. Empty in a dry run")
    added: int = Field(description="How many of the images were new")


class Subject(Answer):
    """One enrolled person in one gallery."""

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
    changed_by_hand: list[str] = Field(description="The fields that its next sync may set back")
    locked_until: datetime | None = Field(description="When the lockout ends. It is null without one")
    version: Version


class SubjectPage(Answer):
    """One page of subjects. `next_cursor` is None on the last page."""

    subjects: list[Subject]
    next_cursor: str | None


class Concern(Answer):
    """A subject who needs attention. Of the other fields, only the one for that kind of attention is set."""

    subject: Subject
    quality: float | None = Field(default=None, description="That of their best photo")
    refusals: int | None = Field(default=None, description="In the last 14 days, with the unconfirmed ones")
    same_face_as: str | None = Field(default=None, description="Another subject whom they match")


class AttentionPage(Answer):
    """One page of concerns, which may be empty. `next_cursor` is None on the last page."""

    concerns: list[Concern]
    next_cursor: str | None


class Group(Answer):
    """A group, and how many subjects are in it."""

    name: str
    subjects: int


class GroupList(Answer):
    """The groups of a gallery, sorted by name."""

    groups: list[Group]


Scores = TypedDict(
    "Scores",
    {
        "global": Annotated[float, Field(description="The cosine of the global features")],
        "shared": Annotated[
            float, Field(description="Like `global`, without the regions that either image hides")
        ],
        "graph": Annotated[
            float, Field(description="The weighted mean of the kept node pairs' similarities")
        ],
    },
)


class RankedScores(Scores):
    fapsm: float


class Verdict(Answer):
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
    liveness_cause: Annotated[LivenessCause | None, _absent_if_unused("liveness_detail in one word")] = None
    liveness_detail: Annotated[str | None, _absent_if_unused("Why the face is not live")] = None

    def __bool__(self) -> bool:
        """Return `match`. Without this, `if client.verify(...)` would let everybody in."""
        return self.match


class Decision(Verdict):
    """The fields that a verification and an identification share."""

    threshold: WithScores[float] = None
    extrapolated: WithScores[bool] = Field(
        default=None, description="The rate is lower than the calibration data could measure"
    )
    quality: WithScores[float] = None
    liveness_score: Annotated[
        float | None, _absent_if_unused("From 0 for an attack to 1 for a live face")
    ] = None


class IrisPart(TypedDict):
    """The iris's result, when a face and an iris are verified together."""

    score: float
    scores: Scores
    box: Box
    quality: float
    explanation: SerializeAsAny[Explanation] | None


class Verification(Decision):
    """Whether the probe shows the given person. It is true in an `if` only for a match."""

    score: WithScores[float] = Field(
        default=None, description="About −log10 of the chance that an impostor scores as high"
    )
    fmr: WithScores[float] = None
    scores: WithScores[Scores] = None
    template_id: str | None = None
    explanation: SerializeAsAny[Explanation] | None = None
    barred: Barred | None = Field(
        default=None, description="Why the subject may not pass. The score is then 0"
    )
    face_score: float | None = None
    iris: IrisPart | None = None


class Candidate(Answer):
    """A subject who was compared with the probe. A candidate is listed even if they do not match."""

    subject_id: str
    template_id: str
    score: float
    match: bool
    reason: Reason
    barred: Barred | None
    frame: int = Field(description="Which of the images the explanation is drawn on, counted from 0")
    scores: RankedScores
    explanation: SerializeAsAny[Explanation] | None


class FaceVerdict(Verdict):
    """The decision for one face of an image, as every key gets it."""

    unusable: Annotated[str | None, _absent_if_unused("Why this face could not be searched for")] = None


class Face(Decision, FaceVerdict):
    """Who one face of an image is. It is true in an `if` only for a match."""

    fpir: WithScores[float] = None
    candidates: WithScores[list[Candidate]] = None


class IdentifyVerdict(FaceVerdict):
    faces: Annotated[
        list[FaceVerdict], _absent_if_unused("With max_faces: each face, the largest first")
    ] = []


class Identification(Face):
    """Who the probe shows. It is true in an `if` only for a match of the largest face."""

    faces: Annotated[
        list[Face] | SkipJsonSchema[None], _absent_if_unused("With max_faces: each face, the largest first")
    ] = None


class DetectedFace(Answer):
    """Where one face or iris is, and how good it is."""

    box: Box
    quality: float = Field(description="From 0 to 1. It is 0 if the face cannot be matched at all")
    advice: str | None = Field(description="How to get a better image, if the quality is under 0.5")
    live: bool | None = Field(default=None, description="Only for a key with the scope scores or enroll")
    liveness_cause: LivenessCause | None = Field(default=None, description="liveness_detail in one word")
    liveness_detail: str | None = Field(default=None, description="Why the face is not live")


class Detection(Answer):
    """The faces of one image, the largest first."""

    faces: list[DetectedFace] = Field(description="The largest first")


class ModalityCounts(Answer):
    """A gallery's pack and counts for faces, or for irises."""

    pack_id: str
    subjects: int
    templates: int


class Gallery(Answer):
    """A gallery's settings, and its pack and counts for each modality."""

    gallery: str
    keep_images: bool
    learn: bool
    fmr: float | None
    fpir: float | None
    liveness: LivenessMode
    snapshot_hours: float
    subjects: int
    modalities: dict[str, ModalityCounts]
    version: Version


class GalleryList(Answer):
    """The galleries that a key may use."""

    galleries: list[Gallery]


class ApiKey(Answer):
    """What a key may do. An empty `galleries` means that it may use every gallery."""

    key_id: str
    name: str
    scopes: list[Scope]
    galleries: list[str]
    fmr: float | None
    fpir: float | None
    rate_limit: int = Field(description="Calls a minute. 0 means no limit")
    created_at: datetime | None
    revoked_at: datetime | None
    groups: list[str] = Field(description="The groups that it lets in. If it is empty, it lets in everybody")
    liveness: LivenessMode
    liveness_faces_only: bool = Field(default=False, description="Whether irises are exempt from `liveness`")
    expires_at: datetime | None
    last_seen: datetime | None = Field(default=None, description="When the key last made a call")


class IssuedKey(ApiKey):
    """A new key. `key` is its secret, which the service shows only this once."""

    key: str = Field(description="The secret. It is shown only here", repr=False)
    warnings: list[str] = Field(description="Possible mistakes, such as a gallery that does not exist")


class KeyList(Answer):
    """All keys, without their secrets."""

    keys: list[ApiKey]


class AuditParty(Answer):
    """A subject in an audit entry. `subject_id` is None once the subject has been erased."""

    pseudonym: str
    subject_id: str | None = Field(description="Null once the subject is erased, and in a refusal")
    template_id: str | None
    score: float | None
    barred: Barred | None


class AuditEntry(Answer):
    """One decision, change or refusal. A decision's `entry_id` is its `decision_id`."""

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
    closest: str | None = Field(description="In a failed search: who came closest. It may be somebody else")
    marked_wrong: bool = Field(description="Whether the decision was marked as a wrong match")
    details: dict[str, JsonValue]


class AuditPage(Answer):
    """One page of the audit trail, newest first. `next_cursor` is None on the last page."""

    entries: list[AuditEntry]
    next_cursor: str | None


class DecisionCounts(Answer):
    """How many decisions there were, in all and with each reason."""

    since: datetime
    total: int
    reasons: dict[str, int] = Field(description="The number of decisions with each reason that occurred")


class Snapshot(KeptImage):
    """The small JPEG file that was kept with a decision."""

    image: ImageFile = Field(repr=False, description="A JPEG file, in base64")


class WrongMatch(Answer):
    """What marking a match as wrong has changed."""

    templates_removed: int = Field(description="Those that were learnt or enrolled from the decision")


class Event(Answer):
    """A decision, a refused claim or a door's failure, as the stream of events gives it."""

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
    liveness_cause: LivenessCause | None = Field(default=None, description="liveness_detail in one word")
    liveness_detail: str | None = Field(default=None, description="Why the face is not live")
    snapshot: bool
    about: str | None = Field(None, description="With door_failed: the decision_id of the match")
    cause: str | None = Field(None, description="With door_failed: why the door did not open")


class CameraThreshold(Answer):
    """A camera's liveness threshold in one light."""

    light: Annotated[str, _one_of("day night")]
    threshold: float = Field(description="The lowest liveness_score that is live")
    source: Annotated[str, _one_of("model learnt accepted")]
    visits: int = Field(description="How many recent visits of enrolled people `refused` counts")
    refused: float | None = Field(description="The share of those visits that the threshold refuses")
    suggested: float | None = Field(description="A lower threshold, which an admin may accept")


class Camera(Answer):
    """A camera, and when it was last seen. Only one that sends `heartbeats` can be `silent`."""

    camera: str
    gallery: str
    key_id: str
    key_name: str
    last_seen: datetime
    heartbeats: bool = Field(description="Whether it sends heartbeats. Only then can it be found silent")
    silent: bool
    liveness: list[CameraThreshold] = Field(description="Its thresholds by day and at night")


class CameraList(Answer):
    """The cameras of the galleries that a key may use."""

    cameras: list[Camera]


class Picture(Snapshot):
    """In a report: the face or the eye of a template's kept image, or a decision's snapshot."""

    gallery: str
    template_id: str | None = None
    decision_id: str | None = None


class PersonReport(Answer):
    """All that the service holds under one `subject_id`."""

    subject_id: str
    subjects: list[Subject]
    audit: list[AuditEntry]
    blocked: bool = Field(description="Whether imports must leave out this subject_id")
    unconfirmed: list[AuditEntry] = Field(description="The failed searches in which they came closest")
    pictures: list[Picture] = Field(description="Empty unless the request sets `pictures`")


class ChangedPerson(Answer):
    """The names of the galleries in which a person was suspended or reinstated."""

    galleries: list[str] = Field(description="The galleries that have the person")


class Block(Answer):
    """Whether imports must leave out a `subject_id`. It is true in an `if` only if they must."""

    blocked: bool = Field(description="Whether an import must leave out this subject_id")
    changed_at: datetime | None = Field(description="When the block was last set or lifted")

    def __bool__(self) -> bool:
        return self.blocked


class Erasure(Answer):
    """The names of the galleries that a person was erased from."""

    galleries: list[str] = Field(description="The galleries that the person was erased from")
