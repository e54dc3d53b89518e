"""Each pydantic model has the same fields as its proto message, so REST and gRPC cannot drift apart."""

import dataclasses
from datetime import date, datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from pydantic import AwareDatetime, BaseModel, JsonValue, TypeAdapter

from msdgr.packs.manifest import Modality
from msdgr_client import answers
from msdgr_client.answers import Event
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.keys import Scope
from msdgr_service.domain.profiles import Barred, Status
from msdgr_service.domain.who_may_pass import Reason
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.schemas.requests import EventsRequest
from msdgr_service.server.api.calls import CALLS
from msdgr_service.server.api.grpc.messages import wrapped_field

METHODS = pb.DESCRIPTOR.services_by_name["Matcher"].methods_by_name
SCALARS = {
    bool: {Field.TYPE_BOOL},
    int: {Field.TYPE_INT32, Field.TYPE_UINT32},
    float: {Field.TYPE_DOUBLE},
    str: {Field.TYPE_STRING},
    date: {Field.TYPE_STRING},
    bytes: {Field.TYPE_BYTES},
}
# One message serves two models here, and has a field that only the other model fills.
SPARE_FIELDS = {("Scores", "fapsm"), ("ApiKey", "key"), ("ApiKey", "warnings")}


def fields_of(model):
    """Return the type of each field, by its name on the wire."""
    if issubclass(model, BaseModel):
        return {name: each.annotation for name, each in model.model_fields.items()}
    return get_type_hints(model)


def unwrapped(annotation):
    """Return the type without `Annotated` and `| None`, and whether it may be None."""
    if get_origin(annotation) is Annotated:
        return unwrapped(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        kinds = {unwrapped(each)[0] for each in get_args(annotation)} - {NoneType}
        if len(kinds) > 1:  # A batch takes any object as a row, and then parses it as the other type.
            kinds -= {dict[str, Any]}
        (inner,) = {str} if kinds == {date, AwareDatetime} else kinds  # A day or a time is sent as text.
        return inner, True
    return annotation, False


def check_field(annotation, field):
    kind, nullable = unwrapped(annotation)
    assert field.has_presence or field.is_repeated or not nullable, f"{field.full_name} must be optional"
    if kind == dict[str, JsonValue]:
        assert field.message_type.full_name == "google.protobuf.Struct"
        return
    assert field.is_repeated == (get_origin(kind) in (list, dict)), field.full_name
    if get_origin(kind) is dict:
        check_field(get_args(kind)[1], field.message_type.fields_by_name["value"])
    else:
        check_value(unwrapped(get_args(kind)[0])[0] if field.is_repeated else kind, field)


def check_value(kind, field):
    if kind in (datetime, AwareDatetime):
        assert field.message_type.full_name == "google.protobuf.Timestamp"
    elif get_origin(kind) is Literal or issubclass(kind, str):
        assert field.type == Field.TYPE_STRING, field.full_name
    elif dataclasses.is_dataclass(kind) or issubclass(kind, (BaseModel, dict)):
        is_request = field.message_type.name.endswith("Request")
        check_model(
            kind,
            request_fields(field.message_type) if is_request else dict(field.message_type.fields_by_name),
        )
    else:
        assert field.type in SCALARS[kind], field.full_name


def check_model(model, proto_fields):
    fields = fields_of(model)
    assert set(fields) == {name for name in proto_fields if (model.__name__, name) not in SPARE_FIELDS}, model
    for name, annotation in fields.items():
        check_field(annotation, proto_fields[name])


def request_fields(message):
    """Return the message's fields. The repeated one of its image fields stands for the list `image`."""
    fields = dict(message.fields_by_name)
    for name in fields.keys() & {"images", "more_images"}:
        fields["image"] = fields.pop(name)
    return fields


def test_the_table_of_calls_has_every_rpc():
    assert {call.rpc for call in CALLS.values()} == set(METHODS) - {"IdentifyStream", "WatchEvents"}


@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
def test_a_request_has_the_fields_of_its_message(call):
    fields = request_fields(METHODS[call.rpc].input_type)
    check_model(call.request, fields)
    for name, field in call.request.model_fields.items():
        # Without presence, a field that is left out would arrive as 0 or "", and not as its default.
        # DeleteGallery relies on that: it refuses a missing name, so it cannot delete "default" by accident.
        if (call.rpc, name) != ("DeleteGallery", "gallery"):
            assert field.is_required() or fields[name].has_presence or fields[name].is_repeated, name


def test_a_frame_of_a_stream_has_the_fields_of_identify():
    fields = request_fields(METHODS["IdentifyStream"].input_type)
    del fields["frame_id"]
    check_model(CALLS["identify"].request, fields)


@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
def test_an_answer_has_the_fields_of_its_message(call):
    message = METHODS[call.rpc].output_type
    if name := wrapped_field(getattr(pb, message.name)()):
        message = message.fields_by_name[name].message_type
    if call.answer is NoneType:
        assert not message.fields
        return
    full, *reduced = get_args(call.answer) or [call.answer]
    check_model(full, dict(message.fields_by_name))
    for model in reduced:  # A field that a door's key does not get must be absent, not 0.
        hidden = [message.fields_by_name[name] for name in fields_of(full).keys() - fields_of(model).keys()]
        assert all(field.has_presence or field.is_repeated for field in hidden)


def test_events_have_the_fields_of_their_messages():
    check_model(EventsRequest, dict(METHODS["WatchEvents"].input_type.fields_by_name))
    check_model(Event, dict(METHODS["WatchEvents"].output_type.fields_by_name))


@pytest.mark.parametrize(
    ("listed", "used"),
    [
        (answers.Modality, Modality), (answers.LivenessMode, LivenessMode), (answers.Status, Status),
        (answers.Barred, Barred), (answers.Reason, Reason), (answers.Scope, Scope),
    ],
)  # fmt: skip
def test_an_answer_lists_the_values_that_the_server_uses(listed, used):
    assert set(TypeAdapter(listed).json_schema()["enum"]) == set(TypeAdapter(used).json_schema()["enum"])


def test_a_difference_is_noticed():
    @dataclasses.dataclass
    class Error:
        code: str
        detail: str

    check_model(Error, dict(pb.Error.DESCRIPTOR.fields_by_name))
    for wrong in ({"code": int}, {"code": str | None}, {"code": list[str]}, {"extra": str}):
        model = dataclasses.make_dataclass("Error", (get_type_hints(Error) | wrong).items())
        with pytest.raises(AssertionError):
            check_model(model, dict(pb.Error.DESCRIPTOR.fields_by_name))
