"""REST, gRPC and in-process clients with the same methods, so that one test can run through each."""

import base64
import re
from urllib.parse import quote

import grpc
import pytest
from google.protobuf import json_format
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from msdgr import MsdgrError
from msdgr_service.domain.keys import local_actor
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.server.api import admission
from msdgr_service.server.api.calls import CALLS
from msdgr_service.server.api.grpc.messages import wrapped_field


class Refused(Exception):
    def __init__(self, status, code, detail):
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail


def refused(call, *arguments, **fields):
    with pytest.raises(Refused) as caught:
        call(*arguments, **fields)
    return caught.value


def as_json(value):
    if isinstance(value, list):
        return list(map(as_json, value))
    if isinstance(value, dict):
        return {name: as_json(each) for name, each in value.items()}
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def with_image_list(fields):
    """Rename the proto's image fields to the one that REST has."""
    fields = {"image" if name == "images" else name: value for name, value in fields.items()}
    if "subjects" in fields:
        fields["subjects"] = list(map(with_image_list, fields["subjects"]))
    if "more_images" in fields:
        fields["image"] = [fields["image"], *fields.pop("more_images")]
    return fields


def snake(name):
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


def outcome(call, *arguments, **fields):
    """Return the error code of the call, or None if it succeeds."""
    try:
        call(*arguments, **fields)
    except Refused as error:
        return error.code


class Client:
    def __init__(self, service, gallery, key=None):
        self.service, self.gallery = service, gallery
        self.authorization = f"Bearer {key or service.key}"

    def with_gallery(self, name, fields):
        takes_one = "gallery" in getattr(pb, f"{name}Request").DESCRIPTOR.fields_by_name
        return {"gallery": self.gallery, **fields} if takes_one else fields

    def holder(self, *scopes, liveness="off", **terms):
        """Return a client like this one, with a new key that has these scopes.

        The test images are photos, so liveness is off. With None, the key gets the service's default.
        """
        issued = self.call("CreateKey", name="door 1", scopes=list(scopes), liveness=liveness, **terms)
        other = type(self)(self.service, self.gallery, issued["key"])
        other.key, other.key_id = issued["key"], issued["key_id"]
        return other

    def names(self):
        return [each["subject_id"] for each in self.subjects(limit=1000)["subjects"]]

    def update(self, subject_id, **fields):
        return self.call("UpdateSubject", subject_id=subject_id, **fields)

    def enroll(self, subject_id, *images, **fields):
        return self.call("Enroll", subject_id=subject_id, images=list(images), **fields)

    def verify(self, image, subject_id=None, **fields):
        return self.call("Verify", image=image, subject_id=subject_id, **fields)

    def identify(self, image, **fields):
        return self.call("Identify", image=image, **fields)

    def subject(self, subject_id):
        return self.call("GetSubject", subject_id=subject_id)

    def subjects(self, **fields):
        return self.call("ListSubjects", **fields)

    def delete(self, subject_id):
        return self.call("DeleteSubject", subject_id=subject_id)


class Direct(Client):
    """Calls a `Services` object in this process, without a server."""

    def __init__(self, services, gallery="door", key=None):
        self.service, self.gallery, self.secret = services, gallery, key

    def call(self, name, /, **fields):
        services, call = self.service, CALLS[snake(name)]
        fields = with_image_list(self.with_gallery(name, fields))
        if isinstance(fields.get("image"), bytes) and "image" in call.list_fields:
            fields["image"] = [fields["image"]]
        try:
            key = local_actor("test")
            if self.secret:
                key = admission.admit(services, f"Bearer {self.secret}", call.name)
            result = admission.answer(services, key, call.name, call.request.parse(fields))
        except MsdgrError as error:
            raise Refused(None, error.code, error.detail) from None
        return {} if result is None else result.model_dump(mode="json")


class Rest(Client):
    def call(self, name, /, **fields):
        route, fields = CALLS[snake(name)], self.with_gallery(name, fields)
        path = re.sub(r"{(\w+)[^}]*}", lambda found: quote(fields.pop(found[1])), route.path)
        if not route.has_body:
            return self.send(route.method, path, params=fields)
        body = {key: as_json(value) for key, value in with_image_list(fields).items()}
        return self.send(route.method, path, json=body)

    def send(self, method, path, headers=(), **options):
        headers = {"Authorization": self.authorization, **dict(headers)}
        reply = self.service.rest.request(method, path, headers=headers, **options)
        if reply.is_error:
            assert reply.headers["content-type"] == "application/problem+json"
            raise Refused(reply.status_code, reply.json()["code"], reply.json()["detail"])
        created = method == "POST" and path in ("/enroll", "/keys", "/galleries")
        assert reply.status_code == (201 if created else 200 if reply.content else 204)
        return reply.json() if reply.content else {}


class Grpc(Client):
    def channel(self):
        return grpc.insecure_channel(self.service.grpc_address, [("grpc.enable_http_proxy", 0)])

    def call(self, name, /, timeout=60, **fields):
        request = getattr(pb, f"{name}Request")(**self.with_gallery(name, fields))
        with self.channel() as channel:
            method = channel.unary_unary(f"/msdgr.v1.Matcher/{name}")
            try:
                data = method(request.SerializeToString(), timeout, [("authorization", self.authorization)])
            except grpc.RpcError as error:
                raise refusal_in(error) from None
        response = getattr(pb, f"{name}Response").FromString(data)
        return plain(getattr(response, field) if (field := wrapped_field(response)) else response)

    def stream(self, channel, frames):
        method = channel.stream_stream(
            "/msdgr.v1.Matcher/IdentifyStream",
            pb.IdentifyStreamRequest.SerializeToString,
            pb.IdentifyStreamResponse.FromString,
        )
        requests = (
            pb.IdentifyStreamRequest(gallery=self.gallery, frame_id=frame_id, image=image, explain=False)
            for frame_id, image in frames
        )
        return method(requests, 60, [("authorization", self.authorization)])


def plain(message):
    return json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def refusal_in(error):
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return Refused(error.code(), "deadline", "")
    info, status = error_details_pb2.ErrorInfo(), rpc_status.from_call(error)
    if status is None:  # The error comes from gRPC itself, for example after a lost connection.
        return Refused(error.code(), "no_answer", error.details())
    assert status.details[0].Unpack(info)
    return Refused(error.code(), info.reason, error.details())
