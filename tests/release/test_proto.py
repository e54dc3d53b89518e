"""The proto only grows, and a client generated from the last release's proto still works."""

import subprocess
import sys

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tests.release.stored import LAST, image

SERVICE = "msdgr.v1.Matcher"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The release's service, compiled from its proto."""
    out = tmp_path_factory.mktemp("proto") / "descriptors"
    command = ["-m", "grpc_tools.protoc", "-I.", "--include_imports", f"-o{out}", "matcher.proto"]
    subprocess.run([sys.executable, *command], cwd=LAST, check=True)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file:
        pool.Add(file)
    return pool.FindServiceByName(SERVICE)


@pytest.fixture
def channel(service):
    with grpc.insecure_channel(service.grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def facts(file):
    """Return one tuple for each method, field and enum value of a proto file."""
    proto = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    methods = {
        (service.name, rpc.name, rpc.input_type, rpc.output_type, rpc.client_streaming, rpc.server_streaming)
        for service in proto.service
        for rpc in service.method
    }
    return methods | set(_members(proto.package, proto.message_type, proto.enum_type))


def _members(scope, messages, enums):
    for enum in enums:
        yield from ((f"{scope}.{enum.name}", value.name, value.number) for value in enum.value)
    for message in messages:
        name = f"{scope}.{message.name}"
        for field in message.field:
            oneof = message.oneof_decl[field.oneof_index].name if field.HasField("oneof_index") else None
            yield name, field.name, field.number, field.type, field.type_name, field.label, oneof
        yield from _members(name, message.nested_type, message.enum_type)


def test_the_proto_has_only_additions(released, channel):
    served = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
    assert facts(released.file) - facts(served.FindServiceByName(SERVICE).file) == set()


def test_a_client_of_the_released_proto_enrols_and_identifies(released, channel, rest):
    def call(name, **fields):
        method = released.methods_by_name[name]
        request, answer = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
        stub = channel.unary_unary(f"/{SERVICE}/{name}", request.SerializeToString, answer.FromString)
        key = [("authorization", f"Bearer {rest.service.key}")]
        return stub(request(gallery=rest.gallery, **fields), 60, key)

    call("Enroll", subject_id="ann", images=[image("face 5 1")])
    assert call("Verify", subject_id="ann", image=image("face 5 2")).match
    assert [call("Identify", image=image(name)).subject_id for name in ("face 5 2", "face 39 1")] == [
        "ann",
        "",
    ]
