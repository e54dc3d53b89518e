"""REST and gRPC behind one face, so that a test of the engine runs through both."""

import base64
from urllib.parse import quote

import grpc
import pytest
from google.protobuf import json_format
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from msdgr_service.grpc import matcher_pb2 as pb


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
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


class Client:
    def __init__(self, service, gallery, key=None):
        self.service, self.gallery = service, gallery
        self.authorization = f"Bearer {key or service.key}"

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


class Rest(Client):
    def call(self, name, **fields):
        fields = {"gallery": self.gallery, **fields}
        if name in ("Enroll", "Verify", "Identify"):
            body = {"image" if key == "images" else key: as_json(value) for key, value in fields.items()}
            return self.send("POST", f"/{name.lower()}", json=body)
        path = f"/galleries/{fields.pop('gallery')}/{'templates' if 'Template' in name else 'subjects'}"
        if item := fields.pop("subject_id", None) or fields.pop("template_id", None):
            path += "/" + quote(item)
        return self.send("DELETE" if "Delete" in name else "GET", path, params=fields)

    def send(self, method, path, headers=(), **options):
        headers = {"Authorization": self.authorization, **dict(headers)}
        reply = self.service.rest.request(method, path, headers=headers, **options)
        if reply.is_error:
            assert reply.headers["content-type"] == "application/problem+json"
            raise Refused(reply.status_code, reply.json()["code"], reply.json()["detail"])
        assert reply.status_code == (204 if method == "DELETE" else 201 if path == "/enroll" else 200)
        return reply.json() if reply.content else {}


class Grpc(Client):
    def channel(self):
        return grpc.insecure_channel(self.service.grpc_address, [("grpc.enable_http_proxy", 0)])

    def call(self, name, **fields):
        request = getattr(pb, f"{name}Request")(**{"gallery": self.gallery, **fields})
        with self.channel() as channel:
            method = channel.unary_unary(f"/msdgr.v1.Matcher/{name}")
            try:
                data = method(request.SerializeToString(), 60, [("authorization", self.authorization)])
            except grpc.RpcError as error:
                raise refusal_in(error) from None
        response = getattr(pb, f"{name}Response").FromString(data)
        return plain(response.template if name == "GetTemplate" else response)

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
    info = error_details_pb2.ErrorInfo()
    assert rpc_status.from_call(error).details[0].Unpack(info)
    return Refused(error.code(), info.reason, error.details())
