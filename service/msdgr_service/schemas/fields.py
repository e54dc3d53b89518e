"""The types, limits and checks of single fields. The schemas of requests are built from them."""

import json
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    JsonValue,
    TypeAdapter,
)

from msdgr.errors import Code, MsdgrError
from msdgr.names import PACK_ID
from msdgr_service.common.trace import REQUEST_ID
from msdgr_service.domain.profiles import DayOrTime

MAX_IMAGES = 20
MAX_FACES = 20
MAX_BODY_BYTES = 64 * 2**20
MAX_METADATA_BYTES = 16 * 2**10
MAX_METADATA_DEPTH = 16
MAX_GROUPS = 100
FIRST_YEAR, FIRST_YEAR_OF_ERASURE = 1900, 2000
MAX_SNAPSHOT_HOURS = 90 * 24

GALLERY_NAME = r"^[A-Za-z0-9_-]{1,64}$"
KEY_ID = r"^[a-z0-9-]{1,16}$"
KEY_NAME = r"^[^\x00-\x1f\x7f-\x9f]*$"
IDEMPOTENCY_KEY = r"^[!-~]{1,255}$"
IMAGE_HASH = r"^[0-9a-f]{64}$"
DECISION_ID = r"^[0-9a-f-]{36}$"
ACTION = r"^[a-z_]{1,32}$"
EVENT_ID = r"^[0-9]{0,18}$"
CURSOR = r"^([0-7][0-9a-f]{15})?$"
AUDIT_CURSOR = r"^([0-9]{1,18}\.[0-9a-f-]{36})?$"
# An error message gives these words, because a regular expression is hard to read.
PATTERNS_IN_WORDS = {
    GALLERY_NAME: "1 to 64 letters (A to Z, a to z), digits, hyphens or underscores",
    KEY_ID: "a key's id, as the list of keys shows it",
    KEY_NAME: "text without control characters",
    IDEMPOTENCY_KEY: "1 to 255 printable ASCII characters, without spaces",
    IMAGE_HASH: "a file's SHA-256, as 64 lower-case hexadecimal digits",
    REQUEST_ID: "1 to 64 letters, digits, dots, underscores or hyphens",
    DECISION_ID: "the 36 characters of a decision_id from an answer or the audit trail",
    ACTION: "the name of an action, such as identify or update_subject",
    EVENT_ID: "the id of an event, or 0 for the oldest one kept",
    CURSOR: "the next_cursor of an earlier answer",
    AUDIT_CURSOR: "the next_cursor of an earlier answer",
    PACK_ID: "a pack's id, such as face-2",
}
_AWARE_TIME: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)


def _refuse_control_characters(text: str) -> None:
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ValueError("must not have control characters")


def _subject_id(text: str) -> str:
    text = unicodedata.normalize("NFC", text)
    if not 1 <= len(text) <= 256:
        raise ValueError("must have 1 to 256 characters")
    _refuse_control_characters(text)
    if {".", ".."} & set(text.split("/")):
        raise ValueError("must not have . or .. as a segment between slashes")
    return text


def _depth(value: JsonValue) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def _metadata(value: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) > MAX_METADATA_BYTES:
        raise MsdgrError(Code.TOO_LARGE, "The metadata is over 16 KiB. Store larger data in your own system.")
    if _depth(value) > MAX_METADATA_DEPTH:
        raise ValueError(f"must not nest deeper than {MAX_METADATA_DEPTH}")
    return value


def _day(value: object) -> object:
    if value is not None and not (isinstance(value, str) and re.fullmatch(r"(\d{4}-\d\d-\d\d)?", value)):
        raise ValueError("must be a day, as YYYY-MM-DD")
    return value or None


def _day_or_time(value: object) -> object:
    if value is None or value == "":
        return None
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value):
        with suppress(ValueError):
            if len(value) == len("YYYY-MM-DD"):
                return date.fromisoformat(value)
            time = _AWARE_TIME.validate_python(value)
            _in_utc(time)  # This only checks the range. The time keeps its own zone.
            return time
    raise ValueError("must be a day, as YYYY-MM-DD, or a time with a zone, such as 2026-01-31T16:00:00+01:00")


def _not_before(year: int) -> AfterValidator:
    """Refuse an earlier year. It is a slip, such as 0028 for 2028, and would take effect at once."""

    def check(value: date | None) -> date | None:
        if value and value.year < year:
            raise ValueError(f"must not be before the year {year}. Write all four digits of the year")
        return value

    return AfterValidator(check)


def _in_utc(time: datetime | None) -> datetime | None:
    try:
        return time.astimezone(UTC) if time else None
    except OverflowError:
        raise ValueError("must be in the years 1 to 9999") from None


def _group_name(text: str) -> str:
    _refuse_control_characters(text)
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not 1 <= len(name) <= 64:
        raise ValueError("must have 1 to 64 characters")
    if {",", ";"} & set(name):
        raise ValueError("must not have a comma or a semicolon. Give each group by itself")
    return name


def _camera_name(name: str) -> str:
    if name in (".", ".."):  # No URL could name such a camera, so nobody could end its alert.
        raise ValueError('must not be "." or ".."')
    return name


def _without_repeats(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _blank_to_empty(value: object) -> object:
    return [] if value in (None, [""]) else value


def _time_with_zone(value: object) -> object:
    if value is not None and not re.match(r"\d{4}-", str(value)):  # pydantic would accept a number
        raise ValueError("must be a time with a zone, such as 2026-01-31T08:00:00Z")
    return value


def _image_count(value: object) -> object:
    if isinstance(value, list) and len(value) > MAX_IMAGES:
        raise ValueError(f"send at most {MAX_IMAGES} images in one call")
    return value


def _zero_to_none(value: object) -> object:
    return None if value in (0, "", "0") else value


SubjectId = Annotated[
    str, AfterValidator(_subject_id), Field(description="Up to 256 characters. It may contain slashes")
]
Image = Annotated[bytes, Field(description="A file in multipart; base64 or a data: URL in JSON")]
Images = Annotated[list[Image], Field(min_length=1, max_length=MAX_IMAGES), BeforeValidator(_image_count)]
Rate = Annotated[float, Field(ge=1e-12, lt=1)]
GalleryName = Annotated[str, Field(pattern=GALLERY_NAME)]
CameraOrEmpty = Annotated[str, Field(max_length=64, pattern=KEY_NAME), AfterValidator(_camera_name)]
CameraName = Annotated[
    str, Field(min_length=1, max_length=64, pattern=KEY_NAME), AfterValidator(_camera_name)
]
KeyId = Annotated[str, Field(pattern=KEY_ID)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Metadata = Annotated[dict[str, JsonValue], AfterValidator(_metadata)]
GroupName = Annotated[str, AfterValidator(_group_name)]
Groups = Annotated[list[GroupName], Field(max_length=MAX_GROUPS), AfterValidator(_without_repeats)]
# Protobuf and multipart have no null. They use an empty day, one empty group, or a rate of 0, instead.
ClearableGroups = Annotated[Groups, BeforeValidator(_blank_to_empty)]
DayOrTimeField = Annotated[DayOrTime | None, BeforeValidator(_day_or_time), _not_before(FIRST_YEAR)]
Day = Annotated[date | None, BeforeValidator(_day), _not_before(FIRST_YEAR_OF_ERASURE)]
ClearableRate = Annotated[
    Rate | None, BeforeValidator(_zero_to_none, json_schema_input_type=Rate | Literal[0] | None)
]
Time = Annotated[AwareDatetime | None, BeforeValidator(_time_with_zone)]
Expiry = Annotated[Time, AfterValidator(_in_utc), _not_before(FIRST_YEAR)]
Version = Annotated[
    Annotated[str, Field(max_length=64)] | None,
    Field(description="The `version` that you read. If it is no longer that, the change is refused"),
]
EnrolmentCheck = Literal["low_quality", "duplicate", "subject_mismatch"]
