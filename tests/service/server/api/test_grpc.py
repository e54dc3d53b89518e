import queue

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from proto.generate import generate
from tests.service.clients import Grpc, refusal_in
from tests.support import ROOT, eye, face


def comparable(value):
    """Remove the decision_id, which is always new, and the nulls, which protobuf leaves out.

    Without max_faces, REST leaves out `faces`. Protobuf cannot tell that from an empty list.
    """
    if isinstance(value, list):
        return list(map(comparable, value))
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if v is not None and (k, v) != ("faces", [])}
        return {k: comparable(v) for k, v in kept.items() if k != "decision_id"}
    return value[:23] if isinstance(value, str) else value  # times, to the millisecond


@pytest.mark.parametrize(("modality", "image"), [("face", face), ("iris", eye)])
def test_both_ports_give_the_same_answers(rest, rpc, modality, image):
    for person, client in enumerate((rest, rpc, rest), 1):
        client.enroll(f"p{person}", image(person, 1), modality=modality, metadata={"badge": person})
    for ask in (
        lambda client: client.enroll("p1", image(1, 1), modality=modality),
        lambda client: client.verify(image(2, 2), "p2", modality=modality),
        lambda client: client.verify(image(2, 2), reference_image=image(3, 1), modality=modality, fmr=0.01),
        lambda client: client.identify(image(2, 2), modality=modality),
        lambda client: client.identify(image(2, 2), modality=modality, max_faces=1, explain=False),
        lambda client: client.subject("p2"),
        lambda client: client.subjects(limit=2),
    ):
        assert comparable(ask(rest)) == comparable(ask(rpc))


def test_health_and_reflection_need_no_key(rpc):
    with rpc.channel() as channel:
        for name in ("", "msdgr.v1.Matcher"):
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name))
            assert answer.status == answer.SERVING
        service = DescriptorPool(ProtoReflectionDescriptorDatabase(channel)).FindServiceByName(
            "msdgr.v1.Matcher"
        )
        assert service.methods_by_name["IdentifyStream"].server_streaming


def test_a_bad_frame_does_not_end_a_stream(rpc):
    rpc.enroll("ann", face(1))
    frames, replies = queue.Queue(), []
    with rpc.channel() as channel:
        stream = rpc.stream(channel, iter(frames.get, None))
        for frame in [(7, face(1, 3)), (8, b""), (9, b"junk"), (10, face(9))]:
            frames.put(frame)
            replies.append(next(stream))
        frames.put(None)
        assert list(stream) == []
    outcomes = [(reply.frame_id, reply.result.subject_id, reply.error.code) for reply in replies]
    assert outcomes == [(7, "ann", ""), (8, "", "bad_image"), (9, "", "bad_image"), (10, "", "")]


def test_a_flood_of_frames_gets_one_reply_each_in_order_and_the_newest_wins(rpc):
    rpc.enroll("ann", face(1))
    with rpc.channel() as channel:
        replies = list(rpc.stream(channel, enumerate([face(1, 3)] * 300)))
    assert [reply.frame_id for reply in replies] == list(range(300))
    assert {reply.WhichOneof("outcome") for reply in replies} == {"result", "dropped"}
    assert replies[-1].result.subject_id == "ann"


def test_a_stream_needs_the_key(service):
    client = Grpc(service, "default", "wrong")
    with client.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        next(client.stream(channel, [(1, face(1))]))
    assert refusal_in(caught.value).code == "unauthenticated"


def test_the_generated_code_is_that_of_the_proto(tmp_path):
    generate(tmp_path)
    for name in ("matcher_pb2.py", "matcher_pb2.pyi"):
        assert (tmp_path / name).read_text() == (ROOT / "service/msdgr_service/grpc" / name).read_text()
