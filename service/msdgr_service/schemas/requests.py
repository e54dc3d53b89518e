"""The schemas of requests. REST and gRPC both validate their input here, so they give the same errors."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from msdgr.errors import Code, MsdgrError
from msdgr.packs.manifest import PACK_ID, Modality
from msdgr_service.common.trace import REQUEST_ID
from msdgr_service.domain.camera_thresholds import Light
from msdgr_service.domain.events import EventReason
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.keys import Scope
from msdgr_service.domain.profiles import Status
from msdgr_service.schemas.fields import (
    ACTION,
    AUDIT_CURSOR,
    CURSOR,
    DECISION_ID,
    EVENT_ID,
    IDEMPOTENCY_KEY,
    KEY_NAME,
    MAX_FACES,
    MAX_SNAPSHOT_HOURS,
    PATTERNS_IN_WORDS,
    CameraName,
    CameraOrEmpty,
    ClearableGroups,
    ClearableRate,
    Day,
    DayOrTimeField,
    EnrolmentCheck,
    Expiry,
    GalleryName,
    GroupName,
    Groups,
    Image,
    Images,
    KeyId,
    Limit,
    Metadata,
    Rate,
    SubjectId,
    Time,
    Version,
)


def _in_words(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "string_pattern_mismatch":
        return f"must be {PATTERNS_IN_WORDS[problem['ctx']['pattern']]}"
    return str(problem["msg"]).removeprefix("Value error, ")


class Request(BaseModel):
    # An unknown field is refused. Otherwise a misspelt rate or gallery would silently get its default.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    def __repr_args__(self) -> list[tuple[str, str]]:
        return []  # Images and ids stay out of logs.

    @field_validator("*", mode="before")
    @classmethod
    def _keep_numbers_and_flags_apart(cls, value: object, info: ValidationInfo) -> object:
        """Refuse a number for a flag, and true or false for a number. pydantic would convert them.

        Text is accepted for both, because a multipart form has only text.
        """
        is_flag = cls.model_fields[str(info.field_name)].annotation is bool
        if isinstance(value, int | float) and isinstance(value, bool) != is_flag:
            raise ValueError("must be true or false" if is_flag else "must not be true or false")
        return value

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        """Validate the fields, or raise `invalid_request` with the first few problems."""
        if not issubclass(cls, Change):
            fields = {name: value for name, value in fields.items() if value is not None}
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc']))[:64] or 'request'}: {_in_words(problem)}"
                for problem in error.errors()[:5]
            )
            raise MsdgrError(Code.INVALID_REQUEST, "; ".join(problems) + ".") from None


class GalleryRequest(Request):
    gallery: GalleryName = "default"


class Change(Request):
    """A request that changes a record. A field that is left out stays as it is, and null clears one."""

    def given(self, *names: str) -> dict[str, Any]:
        """Return those of the named fields that the request sets."""
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


class EnrollRequest(GalleryRequest):
    subject_id: SubjectId
    image: Images
    modality: Modality = "face"
    metadata: Metadata | None = None
    face: Literal["largest", "center"] | None = None
    mode: Literal["add", "create", "replace"] = "add"
    allow: list[EnrolmentCheck] = []
    force: bool = False
    groups: ClearableGroups = []
    valid_from: DayOrTimeField = None
    valid_until: DayOrTimeField = None
    erase_on: Day = None
    dry_run: Annotated[bool, Field(description="Run every check, but store nothing")] = False
    idempotency_key: Annotated[str, Field(pattern=IDEMPOTENCY_KEY)] | None = None

    def skips(self, code: Code) -> bool:
        """Return whether the request turns off the check that has this error code."""
        return self.force or code in self.allow


class DoorRequest(GalleryRequest):
    """The fields that /verify and /identify share."""

    camera: Annotated[
        CameraOrEmpty | None,
        Field(description="A label of your choice, which the audit entry and the event keep"),
    ] = None
    liveness: Annotated[
        LivenessMode, Field(description="The strictest of this, the key's and the gallery's holds")
    ] = "off"


class VerifyRequest(DoorRequest):
    image: Annotated[Images, Field(description="One image, or up to 20 frames of one person")]
    subject_id: SubjectId | None = None
    reference_image: Image | None = None
    modality: Modality = "face"
    iris_image: Annotated[Image | None, Field(description="An eye, verified together with the face")] = None
    reference_iris_image: Image | None = None
    fmr: Annotated[Rate | None, Field(description="Default: the key's, else the gallery's, else 0.0001")] = (
        None
    )
    explain: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.subject_id is None) == (self.reference_image is None):
            raise ValueError("give either subject_id or reference_image")
        if self.iris_image is not None and self.modality != "face":
            raise ValueError("iris_image needs a face in image. To verify only an iris, send it as image")
        if (self.reference_iris_image is not None) != (None not in (self.iris_image, self.reference_image)):
            raise ValueError(
                "reference_iris_image is needed if you give iris_image and reference_image, "
                "and is not allowed otherwise"
            )
        return self


class IdentifyRequest(DoorRequest):
    image: Annotated[Images, Field(description="One image, or up to 20 frames of one person")]
    modality: Modality = "face"
    top_k: Annotated[int, Field(ge=1, le=100)] = 5
    fpir: Annotated[Rate | None, Field(description="Default: the key's, else the gallery's, else 0.001")] = (
        None
    )
    explain: bool = True
    max_faces: Annotated[
        Annotated[int, Field(ge=1, le=MAX_FACES)] | None,
        Field(description="Decide for up to this many faces of one image, and list them in `faces`"),
    ] = None
    look: Annotated[
        Annotated[int, Field(ge=1, le=10**9)] | None,
        Field(description="This search's number within one visit. The visit's searches share its `fpir`"),
    ] = None
    faces_in_view: Annotated[
        Annotated[int, Field(ge=1, le=1000)] | None,
        Field(description="How many faces the camera saw, if the images are crops. The event keeps it"),
    ] = None
    scene_hidden: Annotated[
        bool, Field(description="The camera's frame shows none of its usual scene, so the face is not live")
    ] = False
    give_up: Annotated[bool, Field(description="Repeat a refused `look`, to make it the visit's event")] = (
        False
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.give_up and self.look is None:
            raise ValueError("give_up needs look, which is the number of the look that it repeats")
        if self.look and (self.max_faces or 1) > 1:
            raise ValueError("look is for one person's visit, so it takes no max_faces above 1")
        if (self.max_faces or 1) > 1 and self.modality != "face":
            raise ValueError("max_faces above 1 is only for faces. Send each eye in a call of its own")
        if (self.max_faces or 1) > 1 and len(self.image) > 1:
            raise ValueError(
                "max_faces above 1 takes only one image, because several frames must all show one person. "
                "Send each frame in a call of its own"
            )
        return self


class DetectRequest(GalleryRequest):
    image: Image
    modality: Modality = "face"


class SubjectRequest(GalleryRequest):
    subject_id: SubjectId
    modality: Modality | None = None


class SubjectChange(GalleryRequest, Change):
    subject_id: SubjectId
    metadata: Metadata = {}
    suspended: bool = False
    groups: ClearableGroups = []
    valid_from: DayOrTimeField = None
    valid_until: DayOrTimeField = None
    erase_on: Day = None
    unlock: bool = False
    if_version: Version = None


class TemplateRequest(GalleryRequest):
    template_id: str
    modality: Modality | None = None


class ImageRequest(TemplateRequest):
    thumbnail: Annotated[bool, Field(description="Return only the face or the eye, as a small JPEG")] = False


class ListRequest(GalleryRequest):
    modality: Modality | None = None
    limit: Limit = 100
    cursor: Annotated[str, Field(pattern=CURSOR)] = ""


class SubjectSearch(ListRequest):
    q: Annotated[str, Field(max_length=256, description="Text to find in ids, groups and metadata")] = ""
    group: GroupName | None = None
    status: Status | None = None
    has_status: Annotated[
        Status | None, Field(description="Like `status`, but also if another status comes first")
    ] = None


class AttentionRequest(GalleryRequest):
    kind: Literal["poor_photos", "often_refused", "same_face"]
    limit: Limit = 100
    cursor: Annotated[str, Field(pattern=CURSOR)] = ""


class PersonRequest(Request):
    subject_id: SubjectId


class ReportRequest(PersonRequest):
    pictures: Annotated[bool, Field(description="Add the person's kept photos and snapshots")] = False


class PersonChange(PersonRequest):
    suspended: bool


class GallerySettings(GalleryRequest, Change):
    keep_images: bool = False
    learn: Annotated[
        bool, Field(description="Keep a few templates of each face that passes a required liveness check")
    ] = False
    fmr: ClearableRate = None
    fpir: ClearableRate = None
    liveness: LivenessMode = "off"
    snapshot_hours: Annotated[
        float, Field(ge=0, le=MAX_SNAPSHOT_HOURS, description="How long snapshots are kept. 0 takes none")
    ] = 0


class GalleryChange(GallerySettings):
    if_version: Version = None


class GalleryDeletion(GalleryRequest):
    erase_subjects: Annotated[bool, Field(description="Needed unless the gallery is empty")] = False


class NewGallery(GallerySettings):
    gallery: GalleryName
    face_pack: Annotated[str, Field(pattern=PACK_ID)] | None = None
    iris_pack: Annotated[str, Field(pattern=PACK_ID)] | None = None


class NewKey(Request):
    name: Annotated[str, Field(min_length=1, max_length=64, pattern=KEY_NAME)]
    scopes: Annotated[list[Scope], Field(min_length=1, max_length=len(Scope))]
    galleries: Annotated[
        list[GalleryName], Field(max_length=100, description="Empty means all galleries")
    ] = []
    fmr: Rate | None = None
    fpir: Rate | None = None
    rate_limit: Annotated[int, Field(ge=0, le=10**9, description="Calls a minute. 0 means no limit")] = 1200
    groups: Annotated[Groups, Field(description="Let in only their members. Empty means everybody")] = []
    liveness: Annotated[
        LivenessMode | None,
        Field(description="Default: require for faces if the only scope is match, and otherwise off"),
    ] = None
    expires_at: Expiry = None

    def terms(self) -> dict[str, Any]:
        """Return the new key's fields. A door's key requires live faces, unless `liveness` is given."""
        by_default = self.liveness is None and set(self.scopes) == {Scope.MATCH}
        liveness = "require" if by_default else self.liveness or "off"
        return self.model_dump(mode="json") | {"liveness": liveness, "liveness_faces_only": by_default}


class KeyRequest(Request):
    key_id: KeyId


class DecisionRequest(Request):
    decision_id: Annotated[str, Field(pattern=DECISION_ID)]


class SnapshotEnrolment(DecisionRequest, GalleryRequest):
    subject_id: SubjectId
    allow: list[EnrolmentCheck] = []


class DoorFailure(Request):
    decision_id: Annotated[str, Field(pattern=DECISION_ID)] | None = None
    request_id: Annotated[
        Annotated[str, Field(pattern=REQUEST_ID)] | None,
        Field(description="Instead of decision_id: the X-Request-ID of calls whose answers were lost"),
    ] = None
    cause: Annotated[
        Literal["not_confirmed", "too_late", "other_face"],
        Field(description="The relay did not confirm, the answer came too late, or it was for another face"),
    ] = "not_confirmed"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.decision_id is None) == (self.request_id is None):
            raise ValueError("give either decision_id or request_id")
        return self


class CameraRequest(GalleryRequest):
    camera: CameraName


class ThresholdRequest(CameraRequest):
    light: Light
    threshold: Annotated[float, Field(gt=0, lt=1, description="The suggested value, or a higher one")]


class EventsRequest(Request):
    gallery: GalleryName | None = None
    camera: CameraName | None = None
    last_event_id: Annotated[str, Field(pattern=EVENT_ID)] = ""


class CountRequest(Request):
    gallery: GalleryName | None = None
    camera: CameraName | None = None
    since: Time = None
    until: Time = None


class AuditRequest(Request):
    gallery: GalleryName | None = None
    subject_id: SubjectId | None = None
    closest: Annotated[
        SubjectId | None, Field(description="Only the failed searches in which this subject came closest")
    ] = None
    key_id: KeyId | None = None
    action: Annotated[str, Field(pattern=ACTION)] | None = None
    reason: EventReason | None = None
    camera: CameraName | None = None
    since: Time = None
    until: Time = None
    limit: Limit = 100
    cursor: Annotated[str, Field(pattern=AUDIT_CURSOR)] = ""
