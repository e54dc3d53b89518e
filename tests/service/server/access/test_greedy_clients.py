"""A client that stalls, floods or stays silent holds up nobody else."""

import asyncio
import itertools
import json
import os
import re
import resource
import socket
import subprocess
import sys
import threading
import time
import tracemalloc
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import grpc
import httpx
import pytest

from examples.local_service import local_service
from msdgr import MsdgrError
from msdgr_service.domain.keys import Key, local_actor
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.server.access.shares import Shares
from msdgr_service.server.api.calls import CALLS
from msdgr_service.server.api.gateway import Gateway
from msdgr_service.server.api.grpc.server import serving_grpc
from msdgr_service.server.api.workers import Workers
from tests.service.clients import Direct, Grpc, Rest, as_json, outcome, refusal_in
from tests.service.servers import eventually, metric
from tests.service.stalling import open_call, stalled_upload
from tests.support import ROOT, face

PLACES, STREAMS = 4, 4


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    """The admin of a server with small limits."""
    settings = {"MSDGR_WORKERS": "1", "MSDGR_QUEUE": str(PLACES - 1), "MSDGR_STREAMS": str(STREAMS)}
    with local_service(tmp_path_factory.mktemp("service"), MSDGR_IDLE_SECONDS="6", **settings) as service:
        client = Rest(service, "door")
        client.enroll("ann", face(1))
        yield client


def frame(image):
    return pb.IdentifyStreamRequest(gallery="door", frame_id=7, image=image).SerializeToString()


def wait_for(admin, name, value):
    eventually(lambda: metric(admin.service, f"msdgr_{name} ") == value, 30)


@pytest.mark.parametrize(
    "stall", [stalled_upload, lambda key: open_call(key, "Verify")], ids=["rest", "grpc"]
)
def test_a_key_s_stalled_calls_fill_only_its_own_share(admin, stall):
    greedy, door = admin.holder("match"), admin.holder("match")
    with ExitStack() as stack:
        for _ in range(2 * PLACES):
            stack.enter_context(stall(greedy))
        wait_for(admin, "calls_under_way", PLACES + 1)  # A call for /metrics counts itself.
        assert outcome(greedy.verify, face(1), "ann") == "overloaded"
        assert door.verify(face(1), "ann")["match"]
        assert Grpc(admin.service, "door", door.key).verify(face(1), "ann")["match"]
        admin.call("RevokeKey", key_id=greedy.key_id)
    wait_for(admin, "calls_under_way", 1)


def test_a_call_that_began_before_its_key_was_revoked_is_refused_when_its_message_arrives(admin):
    thief = admin.holder("admin")
    with open_call(thief, "CreateKey") as (send, replies):
        wait_for(admin, "calls_under_way", 2)
        admin.call("RevokeKey", key_id=thief.key_id)
        send(pb.CreateKeyRequest(name="too late", scopes=["admin"]).SerializeToString())
        with pytest.raises(grpc.RpcError) as caught:
            next(replies)
    assert refusal_in(caught.value).code == "unauthenticated"
    assert "too late" not in [key["name"] for key in admin.call("ListKeys")["keys"]]


def test_an_upload_that_began_before_its_key_was_revoked_gets_no_decision(admin):
    door = admin.holder("match")

    def body():
        wait_for(admin, "calls_under_way", 2)
        admin.call("RevokeKey", key_id=door.key_id)
        yield json.dumps({"gallery": "door", "image": as_json(face(1))}).encode()

    headers = {"Authorization": door.authorization, "Content-Type": "application/json"}
    reply = admin.service.rest.post("/identify", content=body(), headers=headers)
    assert (reply.status_code, reply.json()["code"]) == (401, "unauthenticated")


def test_an_admin_has_room_when_other_keys_have_taken_everything(admin):
    keys = [admin.holder("match") for _ in range(2 * PLACES)]
    with ExitStack() as stack:
        for key in keys:
            stack.enter_context(open_call(key, "GetOwnKey"))
        wait_for(admin, "calls_under_way", 2 * PLACES + 1)
        assert outcome(admin.holder("match").call, "GetOwnKey") == "overloaded"
        Grpc(admin.service, "door").call("RevokeKey", key_id=keys[0].key_id)
    wait_for(admin, "calls_under_way", 1)


def test_a_key_s_slow_calls_do_not_make_another_key_wait():
    async def check(workers):
        slow = [asyncio.create_task(workers.run(local_actor("busy"), release.wait)) for _ in range(5)]
        await asyncio.sleep(0)
        try:
            assert await asyncio.wait_for(workers.run(local_actor("door"), lambda: "open"), 30) == "open"
        finally:
            release.set()
        assert all(await asyncio.gather(*slow))

    release = threading.Event()
    with closing(Workers(2, 3)) as workers:
        asyncio.run(check(workers))


def test_each_further_key_can_take_half_of_what_is_left():
    def take_all(key):
        before = shares.used
        with suppress(MsdgrError):
            for _ in range(100):
                shares.take(key, 1)
        return shares.used - before

    shares = Shares(8, "It is full.", for_admins=3)
    doors = [Key(key_id=str(number), name="door", scopes=["match"]) for number in range(6)]
    assert [take_all(key) for key in (*doors, local_actor("admin"))] == [8, 4, 2, 1, 1, 0, 3]
    shares.give_back(doors[0], 8)
    assert take_all(doors[5]) == 3


def test_a_key_s_streams_leave_room_for_others_and_end_when_it_is_revoked(admin):
    greedy, camera = admin.holder("match"), admin.holder("match")
    with ExitStack() as stack:
        silent = [stack.enter_context(open_call(greedy, "IdentifyStream"))[1] for _ in range(STREAMS)]
        wait_for(admin, "open_streams", STREAMS)
        with open_call(greedy, "IdentifyStream") as (_, replies):
            assert refusal_in(replies.exception()).code == "overloaded"
        send, replies = stack.enter_context(open_call(camera, "IdentifyStream"))
        admin.call("RevokeKey", key_id=greedy.key_id)
        assert {refusal_in(each.exception()).code for each in silent} == {"unauthenticated"}
        send(frame(face(1)))
        assert next(replies).result.match
    wait_for(admin, "open_streams", 0)


def test_a_message_that_cannot_be_parsed_does_not_end_a_stream(admin):
    with open_call(admin, "IdentifyStream") as (send, replies):
        send(b"\xff\xff")
        assert next(replies).error.code == "invalid_request"
        send(frame(face(1)))
        assert next(replies).result.match


def test_a_quiet_camera_may_ping(admin):
    """By default, gRPC would close the connection at the fourth ping."""
    pings = [("grpc.keepalive_time_ms", 1000), ("grpc.http2.max_pings_without_data", 0)]
    with open_call(admin, "IdentifyStream", pings) as (send, replies):
        time.sleep(6)
        send(frame(face(1)))
        assert next(replies).result.match


@pytest.mark.parametrize(
    ("start", "mebibytes", "code"),
    [(b"", 21, "too_large"), (b"", 2, "bad_image"), (face(1), 2, "")],
    ids=["refused", "undecodable", "searched"],
)
def test_an_idle_stream_does_not_keep_its_last_frame(new_services, start, mebibytes, code):
    def large_objects_of_the_server():
        traces = tracemalloc.take_snapshot().traces
        return [each for each in traces if each.size > 2**20 and each.traceback[0].filename != __file__]

    def check(port):
        camera = Grpc(SimpleNamespace(grpc_address=f"127.0.0.1:{port}"), "door", "k")
        with open_call(camera, "IdentifyStream") as (send, replies):
            send(frame(start.ljust(mebibytes * 2**20, b"\0")))
            assert next(replies).error.code == code
            eventually(lambda: not large_objects_of_the_server(), 10)
            assert gateway.uploads.used == 0

    async def serve():
        async with serving_grpc(gateway, "127.0.0.1:0") as port:
            await asyncio.to_thread(check, port)

    with closing(Gateway(new_services(api_key="k"))) as gateway, ExitStack() as stack:
        Direct(gateway.services).enroll("ann", face(1))
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        asyncio.run(serve())


def silent_connection(port):
    return socket.create_connection(("127.0.0.1", port), 30)


def ports_of(service):
    return service.rest.base_url.port, int(service.grpc_address.rpartition(":")[2])


def test_silent_connections_do_not_use_up_the_open_files(tmp_path):
    with local_service(tmp_path, MSDGR_CONNECTIONS="10") as service, ExitStack() as stack:
        door, process = Rest(service, "door"), service.process.pid
        files = len(os.listdir(f"/proc/{process}/fd")) + 50
        resource.prlimit(process, resource.RLIMIT_NOFILE, (files, files))
        stack.enter_context(stalled_upload(door))
        wait_for(door, "calls_under_way", 2)
        for port in ports_of(service):
            for _ in range(60):
                stack.enter_context(silent_connection(port))
        assert httpx.get(service.rest.base_url.join("/readyz"), timeout=30, trust_env=False).is_success
        assert door.verify(face(1), reference_image=face(1))["match"]
        assert metric(service, "msdgr_calls_under_way") == 2  # The upload has kept its connection.
    assert "Traceback" not in service.log.read_text()


def test_the_limit_on_open_files_is_raised_and_the_connections_fit_into_it():
    program = """
import resource
from msdgr_service.server.running.server import _make_room_for
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 400))
for wanted in (10, 50, 500):
    print(_make_room_for(wanted), resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert lines == ["10 100", "50 200", "100 400"]


def test_idle_connections_are_closed_but_not_those_with_a_call(admin):
    rest, rpc = ports_of(admin.service)
    beginnings = [
        (rest, b""),
        (rest, b"GET /healthz HTTP/1.1\r\nHost: do"),
        (rest, b"GET /healthz HTTP/1.1\r\nHost: door\r\n\r\nGET /hea"),
        (rpc, b""),
        (rpc, b"PRI * HTTP/2.0\r\n"),
    ]
    with ExitStack() as stack:
        stack.enter_context(stalled_upload(admin))
        send, replies = stack.enter_context(open_call(admin, "IdentifyStream"))
        connections = [stack.enter_context(silent_connection(port)) for port, _ in beginnings]
        for connection, (_, beginning) in zip(connections, beginnings, strict=True):
            connection.sendall(beginning)
        for connection in connections:
            with suppress(ConnectionResetError):
                while connection.recv(4096):  # This times out unless the server closes the connection.
                    pass
        assert metric(admin.service, "msdgr_calls_under_way") == 2
        send(frame(face(1)))
        assert next(replies).result.match


def test_the_counters_that_alerts_watch_exist_before_their_first_call(admin):
    rules = (ROOT / "deploy/alerts.yml").read_text()
    outcomes = {each for found in re.findall(r'outcome=~?"(.*?)"', rules) for each in found.split("|")}
    assert {"locked", "unauthenticated", "forbidden"} <= outcomes
    text = admin.service.rest.get("/metrics").text
    for name, code in itertools.product(CALLS, outcomes):
        assert f'msdgr_calls_total{{call="{name}",outcome="{code}"}}' in text


def test_a_refused_stream_is_counted(admin):
    name = 'msdgr_calls_total{call="identify",outcome="unauthenticated"}'
    before = metric(admin.service, name)
    with open_call(Grpc(admin.service, "door", "wrong"), "IdentifyStream") as (_, replies):
        assert refusal_in(replies.exception()).code == "unauthenticated"
    assert metric(admin.service, name) == before + 1
