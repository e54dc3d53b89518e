"""What callers ask for. REST and gRPC both check their input here, so they refuse alike."""

import json
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from msdgr.errors import Code, MsdgrError
from msdgr.packs.manifest import Modality

MAX_IMAGES = 20
MAX_BODY_BYTES = 64 * 2**20
MAX_METADATA_BYTES = 16 * 2**10
MAX_METADATA_DEPTH = 16


def _subject_id(text: str) -> str:
    text = unicodedata.normalize("NFC", text)
    if not 1 <= len(text) <= 256:
        raise ValueError("must have 1 to 256 characters")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ValueError("must not have control characters")
    if {".", ".."} & set(text.split("/")):
        raise ValueError("must not have . or .. as a segment between slashes")
    return text


def _depth(value: JsonValue) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def _metadata(value: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) > MAX_METADATA_BYTES:
        raise MsdgrError(Code.TOO_LARGE, "The metadata is over 16 KiB. Keep the rest in your own records.")
    if _depth(value) > MAX_METADATA_DEPTH:
        raise ValueError(f"must not nest deeper than {MAX_METADATA_DEPTH}")
    return value


SubjectId = Annotated[
    str, AfterValidator(_subject_id), Field(description="Up to 256 characters; may hold slashes")
]
Image = Annotated[bytes, Field(description="A file in multipart; base64 or a data: URL in JSON")]
Rate = Annotated[float, Field(ge=1e-12, lt=1)]
Waiver = Literal["low_quality", "duplicate", "subject_mismatch"]


class Request(BaseModel):
    # A misspelt field is refused: ignored, it would leave a rate or a gallery at its default.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    gallery: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] = "default"

    def __repr_args__(self) -> list[tuple[str, str]]:
        return [("gallery", self.gallery)]  # Images and ids stay out of logs.

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))[:64] or 'request'}: "
                + fault["msg"].removeprefix("Value error, ")
                for fault in error.errors()[:5]
            )
            raise MsdgrError(Code.INVALID_REQUEST, "; ".join(faults) + ".") from None


class EnrollRequest(Request):
    subject_id: SubjectId
    image: Annotated[list[Image], Field(min_length=1, max_length=MAX_IMAGES)]
    modality: Modality = "face"
    metadata: Annotated[dict[str, JsonValue], AfterValidator(_metadata)] | None = None
    face: Literal["largest", "center"] | None = None
    mode: Literal["add", "create", "replace"] = "add"
    allow: list[Waiver] = []
    force: bool = False

    def waives(self, code: Code) -> bool:
        return self.force or code in self.allow


class VerifyRequest(Request):
    image: Image
    subject_id: SubjectId | None = None
    reference_image: Image | None = None
    modality: Modality = "face"
    iris_image: Annotated[Image | None, Field(description="An eye, verified together with the face")] = None
    reference_iris_image: Image | None = None
    fmr: Rate = 1e-4
    explain: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.subject_id is None) == (self.reference_image is None):
            raise ValueError("give either subject_id or reference_image")
        if self.iris_image is not None and self.modality != "face":
            raise ValueError("iris_image goes with a face in image; for an iris alone, send it as image")
        if (self.reference_iris_image is not None) != (None not in (self.iris_image, self.reference_image)):
            raise ValueError(
                "give reference_iris_image when, and only when, there are iris_image and reference_image"
            )
        return self


class IdentifyRequest(Request):
    image: Image
    modality: Modality = "face"
    top_k: Annotated[int, Field(ge=1, le=100)] = 5
    fpir: Rate = 0.01
    explain: bool = True


class SubjectRequest(Request):
    subject_id: SubjectId
    modality: Modality | None = None


class TemplateRequest(Request):
    template_id: str
    modality: Modality | None = None


class ListRequest(Request):
    modality: Modality | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Annotated[str, Field(pattern=r"^[0-9]{0,18}$")] = ""
