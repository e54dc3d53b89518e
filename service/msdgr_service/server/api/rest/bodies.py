"""Reads a REST request's path, query and multipart or JSON body into one dictionary of fields."""

import asyncio
import base64
from collections.abc import AsyncGenerator, Iterable
from functools import partial
from typing import Any

from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from msdgr.errors import Code, MsdgrError
from msdgr.packs.extractor import result_or_error
from msdgr_service.schemas.fields import MAX_BODY_BYTES, MAX_GROUPS, MAX_IMAGES
from msdgr_service.schemas.staff_lists import ROWS_IN_A_BATCH, ImportBatch
from msdgr_service.server.api.calls import CALLS, Call
from msdgr_service.server.api.gateway import BODY_SECONDS, Ticket

IMAGE_FIELDS = ("image", "reference_image", "iris_image", "reference_iris_image")

# A parsed JSON value takes far more memory than its text, so values are counted before parsing.
MAX_JSON_VALUES = 50_000


class _InMemoryParser(MultiPartParser):
    spool_max_size = MAX_BODY_BYTES  # Starlette would write larger images to a temporary file.


def _invalid(detail: str) -> MsdgrError:
    return MsdgrError(Code.INVALID_REQUEST, detail)


async def _chunks(request: Request, ticket: Ticket) -> AsyncGenerator[bytes, None]:
    """Yield the body in pieces, and reserve memory for each. Refuse a body that is too large."""
    too_large = MsdgrError(Code.TOO_LARGE, "The body is over 64 MiB. Send fewer or smaller images.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    received = 0
    try:
        async for chunk in request.stream():
            if (received := received + len(chunk)) > MAX_BODY_BYTES:
                raise too_large
            ticket.reserve(len(chunk))
            yield chunk
    except ClientDisconnect:
        raise _invalid("The connection closed before the whole body arrived.") from None


def _json(text: bytes | str, what: str) -> Any:
    marks: list[Any] = [",", "[", "{"] if isinstance(text, str) else [b",", b"[", b"{"]
    if sum(map(text.count, marks)) > MAX_JSON_VALUES:
        raise MsdgrError(Code.TOO_LARGE, f"{what} has over {MAX_JSON_VALUES:,} values. Send less JSON.")
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise _invalid(f"{what} is not valid JSON: {error}.") from None


async def _body(request: Request, ticket: Ticket) -> list[tuple[str, Any]]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/json":
        body = _json(b"".join([chunk async for chunk in _chunks(request, ticket)]), "The body")
        if not isinstance(body, dict):
            raise _invalid("The body must be a JSON object.")
        return list(body.items())
    if kind != "multipart/form-data":
        raise _invalid("Send the body as multipart/form-data or application/json.")
    parser = _InMemoryParser(
        request.headers,
        _chunks(request, ticket),
        max_files=MAX_IMAGES + 12,
        max_fields=64 + MAX_GROUPS,
        max_part_size=MAX_BODY_BYTES,
    )
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        if str(error).startswith("Too many"):
            raise _invalid(
                f"The body has too many parts. Send at most {MAX_IMAGES} images in one call."
            ) from None
        raise _invalid(f"The multipart body is malformed: {error}") from None
    return [
        (name, await part.read() if isinstance(part, UploadFile) else part)
        for name, part in form.multi_items()
    ]


def _image(name: str, value: Any) -> Any:
    """Decode an image that was sent as base64 or as a data: URL. Return any other value unchanged."""
    if not isinstance(value, str):
        return value
    text = value.partition(",")[2] if value.lstrip()[:5].lower() == "data:" else value
    try:
        # Line breaks, missing padding and the URL-safe alphabet are all common.
        bare = "".join(text.split()).rstrip("=")
        return base64.b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True)
    except ValueError:
        raise MsdgrError(
            Code.BAD_IMAGE, f"{name}: The text is not base64. Send a file, base64 or a data: URL."
        ) from None


def gather(items: Iterable[tuple[str, Any]], lists: set[str]) -> dict[str, Any]:
    """Return the fields by name. Only those in `lists` may be given more than once."""
    fields: dict[str, Any] = {}
    for name, value in items:
        if name in lists:
            fields.setdefault(name, []).extend(
                value if isinstance(value, list) else [value] * (value is not None)
            )
        elif fields.setdefault(name, value) != value:
            raise _invalid(f"{name[:64]}: It was given more than once.")
    return fields


async def read_fields(request: Request, call: Call, ticket: Ticket) -> dict[str, Any]:
    items = [*request.path_params.items(), *request.query_params.multi_items()]
    if "idempotency_key" in call.request.model_fields:
        items += [("idempotency_key", value) for value in request.headers.getlist("idempotency-key")]
    if call.has_body:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                items += await _body(request, ticket)
        except TimeoutError:
            raise _invalid(f"The body took over {BODY_SECONDS} s to arrive.") from None
    fields = gather(items, call.list_fields)
    # A path cannot leave out its gallery. So a client that was given none writes `default`, and says so.
    if request.headers.get("x-gallery-omitted") == "true" and request.path_params.get("gallery") == "default":
        del fields["gallery"]
    if call.request is ImportBatch and len(rows := fields.get("subjects", ())) <= ROWS_IN_A_BATCH:
        return fields | {"subjects": [result_or_error(partial(_row, each)) for each in rows]}
    return _decoded(fields, call)


def _row(row: Any) -> Any:
    """Read a row of a batch as the body of a single import."""
    call = CALLS["import_subject"]
    return _decoded(gather(row.items(), call.list_fields), call) if isinstance(row, dict) else row


def _decoded(fields: dict[str, Any], call: Call) -> dict[str, Any]:
    """Turn the fields that arrive as text into images, objects and lists."""
    for name in fields.keys() & IMAGE_FIELDS:
        if name not in call.list_fields:
            fields[name] = _image(name, fields[name])
        elif len(fields[name]) <= MAX_IMAGES:  # More are not decoded, because the request will be refused.
            fields[name] = [_image(name, each) for each in fields[name]]
    if isinstance(fields.get("metadata"), str | bytes):
        fields["metadata"] = _json(fields["metadata"], "metadata")
    # One text may hold several values, except for groups and subject_ids, which may have spaces.
    for name in fields.keys() & call.list_fields - {*IMAGE_FIELDS, "groups", "subject_ids"}:
        if all(isinstance(each, str) for each in fields[name]):
            # A blank value is kept, so that it is refused. An empty list would mean all galleries.
            fields[name] = ",".join(fields[name]).replace(",", " ").split() or fields[name]
    return fields
