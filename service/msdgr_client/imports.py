"""The answers of the calls that `msdgr import` makes."""

from datetime import date

from pydantic import Field, JsonValue

from msdgr_client.answers import Answer


class ImportCheck(Answer):
    gallery: str
    keep_images: bool | None = Field(description="It is null if the gallery does not exist yet")
    time_zone: str = Field(description="The zone in which the server's days begin and end")
    blocked: list[str] = Field(description="Those of the ids that were erased, and cannot be imported")
    groups: list[str] = Field(description="The request's groups, in the case that subjects and keys use")


class ImportedSubject(Answer):
    added: int = Field(description="How many of the images were new")
    replaced: int = Field(description="How many templates were deleted")
    changed: list[str] = Field(description="The names of the fields that changed")
    other_face: bool = Field(description="The new images do not match the faces that they replaced")
    withheld: list[str] = Field(description="The fields that were not set, because the row is not trusted")
    overridden: list[str] = Field(description="The changed fields that an admin had set by hand")


class RowError(Answer):
    code: str
    detail: str


class ImportResult(Answer):
    """What became of one row. One of the two fields is null."""

    subject: ImportedSubject | None
    error: RowError | None


class ImportResults(Answer):
    results: list[ImportResult] = Field(description="In the order of the rows")


class SyncState(Answer):
    """What a sync compares with a list's row. Images are named by the SHA-256 of their file."""

    subject_id: str
    metadata: dict[str, JsonValue]
    groups: list[str]
    valid_from: str | None = Field(description="A day or a time")
    valid_until: str | None = Field(description="A day or a time")
    erase_on: date | None
    suspended: bool
    suspended_by_list: bool
    managed_by: str | None
    left_list: bool = Field(description="The subject was missing from the list that manages them")
    left_on: date | None = Field(description="The day on which a sync first missed them")
    row_unreadable: bool = Field(description="They are suspended only because their row cannot be read")
    changed_by_hand: list[str] = Field(description="The fields that an admin changed after the list did")
    images: list[str]
    imported_images: list[str] = Field(description="Those that an import enrolled")
    kept_images: list[str] = Field(description="Those whose file is stored")


class SyncStatePage(Answer):
    subjects: list[SyncState]
    next_cursor: str | None
