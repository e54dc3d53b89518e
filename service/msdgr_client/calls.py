"""Each call as a request that is safe to send twice. Both clients get their methods from these."""

import json
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import quote

from msdgr_client.answers import Enrolment, Identification, Subject, SubjectPage, Verification
from msdgr_client.errors import BadInput

T = TypeVar("T")
Image = bytes | os.PathLike[str] | str  # a file's bytes, or its path
Modality = Literal["face", "iris"]


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    options: dict[str, Any]
    read: Callable[[bytes], T]


def _form(images: Sequence[tuple[str, Image | None]], **fields: Any) -> dict[str, Any]:
    files = [
        (name, ("image", image if isinstance(image, bytes) else Path(image).read_bytes()))
        for name, image in images
        if image is not None
    ]
    return {"files": files, "data": {name: value for name, value in fields.items() if value is not None}}


def _subjects(gallery: str, subject_id: str | None = None) -> str:
    parts = ["galleries", gallery, "subjects", *([] if subject_id is None else [subject_id])]
    if {"", ".", ".."} & set(parts):  # The path would be shortened, to that of something else.
        raise BadInput("invalid_request", "A gallery or subject_id must not be empty, . or .. alone.")
    return "".join("/" + quote(part, safe="") for part in parts)


def enroll(
    subject_id: str,
    *images: Image,
    gallery: str = "default",
    modality: Modality = "face",
    metadata: Mapping[str, Any] | None = None,
    face: Literal["largest", "center"] | None = None,
    mode: Literal["add", "create", "replace"] = "add",
    allow: Sequence[str] = (),
    force: bool = False,
    valid_until: date | None = None,
    erase_on: date | None = None,
    dry_run: bool = False,
    idempotency_key: str | None = None,
) -> Call[Enrolment]:
    if not images:
        raise BadInput("invalid_request", "An enrolment needs an image.")
    form = _form(
        [("image", image) for image in images],
        subject_id=subject_id, gallery=gallery, modality=modality, face=face, mode=mode,
        metadata=None if metadata is None else json.dumps(dict(metadata)), allow=list(allow), force=force,
        valid_until=valid_until and str(valid_until), erase_on=erase_on and str(erase_on),
        dry_run=dry_run, idempotency_key=idempotency_key or str(uuid.uuid4()),
    )  # fmt: skip
    return Call("POST", "/enroll", form, Enrolment.model_validate_json)


def verify(
    image: Image,
    subject_id: str | None = None,
    *,
    reference_image: Image | None = None,
    iris_image: Image | None = None,
    reference_iris_image: Image | None = None,
    gallery: str = "default",
    modality: Modality = "face",
    fmr: float | None = None,
    explain: bool = True,
) -> Call[Verification]:
    images = {
        "image": image, "reference_image": reference_image,
        "iris_image": iris_image, "reference_iris_image": reference_iris_image,
    }  # fmt: skip
    form = _form(
        list(images.items()),
        subject_id=subject_id,
        gallery=gallery,
        modality=modality,
        fmr=fmr,
        explain=explain,
    )
    return Call("POST", "/verify", form, Verification.model_validate_json)


def identify(
    image: Image,
    *,
    gallery: str = "default",
    modality: Modality = "face",
    top_k: int = 5,
    fpir: float | None = None,
    explain: bool = True,
) -> Call[Identification]:
    form = _form(
        [("image", image)], gallery=gallery, modality=modality, top_k=top_k, fpir=fpir, explain=explain
    )
    return Call("POST", "/identify", form, Identification.model_validate_json)


def get_subject(subject_id: str, *, gallery: str = "default") -> Call[Subject]:
    return Call("GET", _subjects(gallery, subject_id), {}, Subject.model_validate_json)


def list_subjects(
    *, gallery: str = "default", limit: int = 100, cursor: str | None = None
) -> Call[SubjectPage]:
    options = {"params": {"limit": limit, "cursor": cursor or ""}}
    return Call("GET", _subjects(gallery), options, SubjectPage.model_validate_json)


def update_subject(
    subject_id: str,
    *,
    gallery: str = "default",
    metadata: Mapping[str, Any] | None = None,
    suspended: bool | None = None,
    valid_until: date | Literal[""] | None = None,
    erase_on: date | Literal[""] | None = None,
    unlock: bool = False,
) -> Call[None]:
    """None leaves a field as it is, and an empty day clears it."""
    fields = {
        "metadata": None if metadata is None else dict(metadata), "suspended": suspended, "unlock": unlock,
        "valid_until": valid_until and str(valid_until), "erase_on": erase_on and str(erase_on),
    }  # fmt: skip
    body = {name: value for name, value in fields.items() if value is not None}
    return Call("PATCH", _subjects(gallery, subject_id), {"json": body}, lambda _: None)


def delete_subject(subject_id: str, *, gallery: str = "default") -> Call[None]:
    return Call("DELETE", _subjects(gallery, subject_id), {}, lambda _: None)
