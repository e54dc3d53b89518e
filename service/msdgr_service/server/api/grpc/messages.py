"""Converts protobuf messages to a request's fields, and answers to protobuf messages."""

from functools import partial
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from msdgr.errors import Code, MsdgrError
from msdgr.packs.extractor import result_or_error
from msdgr_client.answers import Answer, Verdict
from msdgr_service.schemas.fields import MAX_METADATA_BYTES
from msdgr_service.schemas.staff_lists import ROWS_IN_A_BATCH

M = TypeVar("M", bound=Message)


def parsed(kind: type[M], data: bytes) -> M:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise MsdgrError(Code.INVALID_REQUEST, f"The message is not a valid {kind.__name__}.") from None


def fields_of(message: Message) -> dict[str, Any]:
    """Return the fields that the message sets, under the names that the request schemas use."""
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.has_presence and not message.HasField(field.name):
            continue
        if isinstance(value, Message):
            if value.ByteSize() > 16 * MAX_METADATA_BYTES:
                raise MsdgrError(Code.TOO_LARGE, f"{field.name}: It is over 16 KiB.")
            try:
                value = _whole_numbers(json_format.MessageToDict(value))
            except (ValueError, json_format.Error):
                raise MsdgrError(
                    Code.INVALID_REQUEST, f"{field.name}: It may contain only JSON values."
                ) from None
        if field.is_repeated and len(value) > 1000:
            raise MsdgrError(Code.INVALID_REQUEST, f"{field.name}: It has over 1,000 values.")
        if field.is_repeated and field.message_type:  # the rows of a batch, of which each may fail alone
            value = [result_or_error(partial(fields_of, each)) for each in value[: ROWS_IN_A_BATCH + 1]]
        fields[field.name] = list(value) if field.is_repeated else value
    if fields.get("groups") == []:  # Protobuf cannot tell an empty list from one that was left out.
        del fields["groups"]
    # A request has one list, `image`. The proto has `images`, or `image` with `more_images`.
    if "images" in fields:
        fields["image"] = fields.pop("images")
    elif "more_images" in fields:
        first, more = fields["image"], fields.pop("more_images")
        fields["image"] = [first, *more] if first or not more else more
    return fields


def _whole_numbers(value: Any) -> Any:
    """Turn whole floats into ints. A Struct has only doubles, but REST should show 7 and not 7.0."""
    if isinstance(value, dict):
        return {name: _whole_numbers(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def wrapped_field(message: Message) -> str | None:
    """Return the name of the response's only field if that is a message, such as a Template."""
    fields = message.DESCRIPTOR.fields
    wraps = len(fields) == 1 and fields[0].message_type and not fields[0].is_repeated
    return fields[0].name if wraps else None


def fill(message: M, result: Answer | None) -> M:
    """Return an answer as a message like this empty one."""
    values = {} if result is None else result.model_dump(mode="json")
    if isinstance(result, Verdict):
        # A decision has only plain values, and with explanations thousands. This takes them much faster.
        return type(message)(**values)
    return json_format.ParseDict({name: values} if (name := wrapped_field(message)) else values, message)
