"""Protobuf messages to an engine request's fields, and results back."""

from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from msdgr.errors import Code, MsdgrError
from msdgr_service.engine.results import Result

M = TypeVar("M", bound=Message)


def fields_of(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.has_presence and not message.HasField(field.name):
            continue
        if isinstance(value, Message):
            try:
                value = _whole_numbers(json_format.MessageToDict(value))
            except (ValueError, json_format.Error):
                raise MsdgrError(
                    Code.INVALID_REQUEST, f"{field.name}: It must hold only what JSON can."
                ) from None
        fields["image" if field.name == "images" else field.name] = (
            list(value) if field.is_repeated else value
        )
    return fields


def _whole_numbers(value: Any) -> Any:
    """A Struct has only doubles, and a badge number should read 7 over REST, not 7.0."""
    if isinstance(value, dict):
        return {name: _whole_numbers(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def fill(message: M, result: Result | None) -> M:
    return json_format.ParseDict(result.model_dump(mode="json") if result else {}, message)
