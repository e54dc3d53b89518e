import asyncio
import queue
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import httpx
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from examples.local_service import local_service
from msdgr import MsdgrError
from msdgr_service.server.api.gateway import UPLOAD_BYTES, Gateway
from tests.service.clients import Direct, Grpc, Rest, outcome, refusal_in, refused
from tests.service.servers import eventually, metric
from tests.service.stored import write_lock
from tests.support import face


def test_a_key_s_rate_is_limited_over_both_ports_together(rest):
    door = rest.holder("match", rate_limit=3)
    for client in (door, Grpc(rest.service, rest.gallery, door.key), door):
        client.call("GetOwnKey")
    reply = rest.service.rest.get("/key", headers={"Authorization": door.authorization})
    assert (reply.status_code, reply.json()["code"]) == (429, "rate_limited")
    assert 1 <= int(reply.headers["Retry-After"]) <= 60
    assert rest.holder("match", rate_limit=3).call("GetOwnKey")


def test_counts_are_shared_through_redis_and_go_on_without_it(new_services, redis):
    one, two = (new_services(redis_url=redis.url, lockout_after=3) for _ in range(2))
    admin = Direct(one)
    admin.enroll("ann", face(1))
    limited = admin.holder("match", rate_limit=3).key
    calls = [Direct(services, key=limited) for services in (one, two, one, two)]
    assert [outcome(each.call, "GetOwnKey") for each in calls] == [None] * 3 + ["rate_limited"]
    key = admin.holder("match").key
    doors = [Direct(services, key=key) for services in (one, two, one, two)]
    assert [outcome(door.verify, face(9), "ann") for door in doors] == [None] * 3 + ["locked"]

    redis.kill()
    assert outcome(calls[0].call, "GetOwnKey") == "rate_limited"
    assert outcome(doors[0].verify, face(1), "ann") == "locked"
    admin.update("ann", unlock=True)
    assert doors[1].verify(face(1), "ann")["match"]
    assert one.status()["redis"] == "away"
    redis.start()
    eventually(lambda: one.status()["redis"] == "up")


def test_only_misses_in_a_row_lock_a_subject(new_services):
    admin = Direct(new_services(lockout_after=2))
    admin.enroll("ann", face(1))
    admin.enroll("bob", face(3))
    door = admin.holder("match")
    probes = [face(9), b"junk", b"junk", face(1), face(9), face(9), face(1)]
    assert [outcome(door.verify, probe, "ann") for probe in probes] == [
        None,
        *["bad_image"] * 2,
        *[None] * 3,
        "locked",
    ]
    assert door.verify(face(3), "bob")["match"]
    assert admin.call("ListAudit", subject_id="ann")["entries"][0]["outcome"] == "locked"


@pytest.mark.parametrize("shared", [False, True], ids=["counted in memory", "counted in Redis"])
def test_a_lock_lapses_although_the_subject_keeps_trying(new_services, request, shared):
    seconds, redis_url = 3, request.getfixturevalue("redis").url if shared else None
    admin = Direct(new_services(lockout_after=1, lockout_minutes=seconds / 60, redis_url=redis_url))
    admin.enroll("ann", face(1))
    door, start = admin.holder("match"), time.monotonic()
    assert not door.verify(face(9), "ann")["match"]
    assert outcome(door.verify, face(1), "ann") == "locked"
    eventually(lambda: outcome(door.verify, face(1), "ann") is None)
    assert time.monotonic() - start >= seconds
    assert door.verify(face(1), "ann")["match"]
    assert [outcome(door.verify, face(9), "ann") for _ in range(2)] == [None, "locked"]


@pytest.mark.slow
def test_a_full_queue_is_refused_expired_work_is_dropped_and_a_stop_drains(tmp_path):
    with local_service(tmp_path, MSDGR_WORKERS="1", MSDGR_QUEUE="1") as service, ThreadPoolExecutor() as pool:
        rest, rpc = Rest(service, "door"), Grpc(service, "door")
        # A call for /metrics counts itself.
        with write_lock(tmp_path):
            first = pool.submit(rest.enroll, "ann", face(1))
            eventually(lambda: metric(service, "msdgr_calls_under_way") == 2)
            assert refused(rpc.enroll, "late", face(9), timeout=1).code == "deadline"
            eventually(lambda: metric(service, 'msdgr_calls_total{call="enroll",outcome="cancelled"}'))
            second = pool.submit(rpc.enroll, "bob", face(3))
            eventually(lambda: metric(service, "msdgr_calls_under_way") == 3)
            reply = service.rest.post("/galleries", json={"gallery": "new"})
            assert (reply.status_code, reply.json()["code"], reply.headers["Retry-After"]) == (
                503,
                "overloaded",
                "1",
            )
            assert refused(rpc.delete, "ann").code == "overloaded"
            service.process.terminate()
        assert [call.result()["subject_id"] for call in (first, second)] == ["ann", "bob"]
        assert service.process.wait(60) == 0
    with local_service(tmp_path) as service:
        assert Rest(service, "door").names() == ["ann", "bob"]


@pytest.mark.slow
def test_open_streams_are_limited_and_a_stop_ends_them(tmp_path):
    with local_service(tmp_path, MSDGR_STREAMS="1") as service, ExitStack() as stack:
        rpc, frames = Grpc(service, "door"), queue.Queue()
        stack.callback(frames.put, None)
        stream = rpc.stream(stack.enter_context(rpc.channel()), iter(frames.get, None))
        frames.put((1, b""))
        assert next(stream).frame_id == 1
        with pytest.raises(grpc.RpcError) as caught:
            next(rpc.stream(stack.enter_context(rpc.channel()), [(1, b"")]))
        assert refusal_in(caught.value).code == "overloaded"
        service.process.terminate()
        with pytest.raises(grpc.RpcError) as caught:
            next(stream)
        assert "stopping" in refusal_in(caught.value).detail


def test_the_bodies_under_way_share_one_allowance_of_memory(new_services):
    async def check():
        gateway = Gateway(new_services(api_key="k"))
        async with gateway.admitted("verify", "Bearer k", "1") as first:
            first.reserve(UPLOAD_BYTES)
            async with gateway.admitted("verify", "Bearer k", "2") as second:
                with pytest.raises(MsdgrError, match="large uploads"):
                    second.reserve(1)
        assert gateway.uploads.used == 0

    asyncio.run(check())


@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.slow
def test_tls_guards_both_ports(tmp_path, mutual):
    authority, other = trustme.CA(), trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := str(tmp_path / "server.pem")
    )
    authority.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))
    settings = {"MSDGR_TLS_CERT": pem, "MSDGR_TLS_KEY": pem} | ({"MSDGR_TLS_CLIENT_CA": ca} if mutual else {})

    def reached(service, cert, secure=True):
        context = ssl.create_default_context(cafile=ca)
        pair = (cert.private_key_pem.bytes(), cert.cert_chain_pems[0].bytes()) if cert else ()
        if cert:
            cert.configure_cert(context)
        try:
            url = service.rest.base_url.copy_with(scheme="https" if secure else "http", path="/healthz")
            over_rest = httpx.get(url, verify=context, trust_env=False).is_success
        except httpx.TransportError:
            over_rest = False
        credentials = grpc.ssl_channel_credentials(authority.cert_pem.bytes(), *pair)
        options = [("grpc.enable_http_proxy", 0)]
        address = service.grpc_address
        with (
            grpc.secure_channel(address, credentials, options)
            if secure
            else Grpc(service, "").channel() as channel
        ):
            call = health_pb2_grpc.HealthStub(channel).Check.future(health_pb2.HealthCheckRequest(), 30)
            return over_rest, call.exception() is None

    with local_service(tmp_path, **settings) as service:
        assert reached(service, authority.issue_cert("door.test")) == (True, True)
        assert reached(service, None) == reached(service, other.issue_cert("door.test")) == (not mutual,) * 2
        assert reached(service, None, secure=False) == (False, False)
