"""The requests of the calls that `msdgr import` makes."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SkipValidation, model_validator

from msdgr.errors import Code, MsdgrError
from msdgr.packs.manifest import Modality
from msdgr_service.domain.what_a_list_may_do import UNTRUSTED, Trust
from msdgr_service.schemas.fields import (
    CURSOR,
    IMAGE_HASH,
    MAX_IMAGES,
    ClearableGroups,
    Day,
    DayOrTimeField,
    EnrolmentCheck,
    GalleryName,
    GroupName,
    Image,
    Limit,
    Metadata,
    SubjectId,
)
from msdgr_service.schemas.requests import Change, GalleryRequest

IDS_IN_A_CHECK = 1000
ROWS_IN_A_BATCH = MAX_IMAGES
MAX_HASHES = 1000
BLOCKED = (
    "This person was erased, so their id is not imported. Remove them from the list. "
    "If they are to be enrolled again, an admin can run msdgr people unblock."
)

ListName = GalleryName
Count = Annotated[int, Field(ge=0, le=10**9)]


class ImportCheckRequest(GalleryRequest):
    subject_ids: Annotated[list[SubjectId], Field(max_length=IDS_IN_A_CHECK)] = Field([])
    groups: Annotated[list[GroupName], Field(max_length=IDS_IN_A_CHECK)] = Field([])


class ImportRequest(GalleryRequest, Change):
    subject_id: SubjectId
    image: Annotated[list[Image], Field(max_length=MAX_IMAGES, description="A new subject needs one")] = (
        Field([])
    )
    modality: Modality = "face"
    face: Literal["largest", "center"] | None = None
    allow: list[EnrolmentCheck] = Field([])
    metadata: Annotated[Metadata, Field(description="Other fields stay. A null removes its field")] = Field(
        {}
    )
    groups: ClearableGroups = Field([])
    valid_from: DayOrTimeField = None
    valid_until: DayOrTimeField = None
    erase_on: Day = None
    suspended: Annotated[bool, Field(description="False never lifts an admin's suspension")] = False
    list_name: Annotated[ListName | None, Field(description="The list that manages the subject")] = None
    adopt: Annotated[bool, Field(description="Let that list take over a subject who exists")] = False
    image_hashes: Annotated[
        list[Annotated[str, Field(pattern=IMAGE_HASH)]],
        Field(max_length=MAX_HASHES, description="All of the list's images. Other imported ones are deleted"),
    ] = Field([])
    trust: Annotated[Trust, Field(description="A doubted or unreadable row only takes access away")] = (
        "normal"
    )
    must_exist: Annotated[bool, Field(description="Refuse the call instead of creating the subject")] = False
    dry_run: Annotated[bool, Field(description="Run every check, but store nothing")] = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.adopt or self.image_hashes) and not self.list_name:
            raise ValueError("adopt and image_hashes need a list_name")
        if self.trust in UNTRUSTED and (self.image or self.image_hashes):
            raise ValueError(f"a row that is {self.trust} changes no images")
        return self


class ImportBatch(GalleryRequest):
    # The rows are parsed one by one, so that a bad one does not stop the others.
    subjects: Annotated[
        list[SkipValidation[ImportRequest | dict[str, Any]]], Field(min_length=1, max_length=ROWS_IN_A_BATCH)
    ]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not all(isinstance(row, dict | MsdgrError) for row in self.subjects):
            raise ValueError("each of the subjects must be an object")
        return self

    def parse_row(self, row: Any) -> ImportRequest:
        """Return one of `subjects` as a request. A row that could not even be read is already an error."""
        if isinstance(row, MsdgrError):
            raise row
        if row.get("gallery", self.gallery) != self.gallery:
            raise MsdgrError(Code.INVALID_REQUEST, "gallery: A row must not name another gallery.")
        return ImportRequest.parse(row | {"gallery": self.gallery})


class SyncStateRequest(GalleryRequest):
    modality: Modality = "face"
    limit: Limit = 1000
    cursor: Annotated[str, Field(pattern=CURSOR)] = ""


class LeaverRequest(GalleryRequest):
    subject_id: SubjectId
    list_name: ListName
    erase: Annotated[bool, Field(description="Erase the subject instead of suspending them")] = False
    adopt: Annotated[bool, Field(description="Also accept a subject whom no list manages")] = False
    after_days: Annotated[Count, Field(description="Refuse unless they left this many days ago")] = 0


class SyncSummary(GalleryRequest):
    list_name: ListName
    joined: Count = 0
    returned: Count = 0
    changed: Count = 0
    left: Count = 0
    unchanged: Count = 0
    refused: Count = 0
