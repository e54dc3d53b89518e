"""Several processes behave as one server. Each process is costly to start, so the tests start few."""

import os
import re
import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from http.client import HTTPSConnection
from itertools import islice
from pathlib import Path

import grpc
import httpx
import pytest
import trustme
from prometheus_client import CollectorRegistry, Counter, Gauge
from typer.testing import CliRunner

from examples.local_service import local_service
from msdgr.errors import SetupError
from msdgr_service.cli.main import app
from msdgr_service.common.cores import usable_cores
from msdgr_service.common.settings import Settings
from msdgr_service.server.api.ports import reserved
from msdgr_service.server.monitoring.totals import combined, without_gauges
from msdgr_service.server.running.supervisor import supervise
from tests.service.clients import Grpc, Rest, outcome
from tests.service.event_readers import opened_events
from tests.service.servers import eventually, frozen, metric
from tests.support import face

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="several processes need Linux")

LISTINGS = 'msdgr_calls_total{call="list_galleries",outcome="done"}'


class SecureGrpc(Grpc):
    def channel(self):
        credentials = grpc.ssl_channel_credentials((self.service.log.parent / "ca.pem").read_bytes())
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        return grpc.secure_channel(self.service.grpc_address, credentials, options)


def children_of(process):
    return [
        int(each) for each in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    ]


def is_running(process):
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def trusting(service):
    return ssl.create_default_context(cafile=service.log.parent / "ca.pem")


def connected(service):
    """Return a new REST connection, on which one call has been answered."""
    connection = HTTPSConnection(
        "127.0.0.1", service.rest.base_url.port, timeout=60, context=trusting(service)
    )
    connection.request("GET", "/healthz")
    connection.getresponse().read()
    return connection


def owner_of(service, connection):
    """Return the child that holds the server's end of the connection."""
    ports = f":{service.rest.base_url.port:04X}", f":{connection.sock.getsockname()[1]:04X}"
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    [inode] = [row[9] for row in rows if (row[1][-5:], row[2][-5:], row[3]) == (*ports, "01")]
    for child in children_of(service.process):
        for file in Path(f"/proc/{child}/fd").iterdir():
            with suppress(OSError):
                if os.readlink(file) == f"socket:[{inode}]":
                    return child
    return None


def owners(service, count=40):
    """Return the children that new connections reach. Linux chooses at random, so this opens many."""
    with ExitStack() as stack:
        return {owner_of(service, stack.enter_context(closing(connected(service)))) for _ in range(count)}


def connection_to(service, child):
    def attempt():
        if owner_of(service, connection := connected(service)) == child:
            return connection
        return connection.close()

    return eventually(attempt)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A server with two processes and TLS. Its client opens a new connection for each call."""
    folder, authority = tmp_path_factory.mktemp("processes"), trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := folder / "tls.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    variables = {"PROCESSES": "2", "API_KEY": " ", "LOCKOUT_AFTER": "2", "TLS_CERT": pem, "TLS_KEY": pem}
    with local_service(
        folder, **{f"MSDGR_{name}": str(value) for name, value in variables.items()}
    ) as service:
        key = re.search(r"msdgr_\S{43}", service.log.read_text())[0]
        with httpx.Client(
            base_url=service.rest.base_url,
            headers={"Authorization": f"Bearer {key}", "Connection": "close"},
            verify=trusting(service),
            timeout=60,
            trust_env=False,
        ) as rest:
            yield replace(service, rest=rest, key=key)


@pytest.mark.slow
def test_several_processes_are_one_server_from_start_to_stop(pair, tmp_path):
    """This is one test, so that parallel test runners start the server only once."""
    check_the_start_is_announced_once(pair)
    check_connections_reach_every_child(pair)
    check_limits_lockouts_and_events_are_shared(pair)
    check_metrics_count_all_processes(pair)
    check_no_other_server_can_share_the_ports(pair, tmp_path)
    check_a_dead_child_is_replaced_and_its_counts_stay(pair)
    check_a_frozen_supervisor_holds_up_no_call(pair)
    check_a_frozen_child_is_replaced_and_the_server_outlasts_a_replacement_that_cannot_start(pair)
    check_sigterm_lets_every_child_finish_its_calls(pair)


def check_the_start_is_announced_once(pair):
    log = pair.log.read_text()
    assert [log.count(text) for text in ("Your API key", "REST on", '"using ')] == [1, 1, 1]


def check_connections_reach_every_child(pair):
    assert owners(pair) == set(children_of(pair.process))


def check_limits_lockouts_and_events_are_shared(pair):
    admin = Rest(pair, "door")
    limited = admin.holder("admin", rate_limit=3)
    assert [outcome(limited.call, "ListGalleries") for _ in range(5)] == 3 * [None] + 2 * ["rate_limited"]
    assert outcome(SecureGrpc(pair, "door", limited.key).call, "ListGalleries") == "rate_limited"

    admin.enroll("ann", face(1))
    door = admin.holder("match")
    with opened_events(admin) as events:
        decisions = [door.verify(face(9), "ann")["decision_id"] for _ in range(2)]
        assert [event["decision_id"] for event in islice(events, 2)] == decisions
    assert [outcome(door.verify, face(1, 2), "ann") for _ in range(2)] == 2 * ["locked"]


def check_metrics_count_all_processes(pair):
    def is_settled():
        """The other process's earlier calls show up to a second late."""
        first = metric(pair, LISTINGS)
        time.sleep(2)
        return metric(pair, LISTINGS) == first

    eventually(is_settled)
    before = metric(pair, LISTINGS)
    for client in 4 * [Rest(pair, "door"), SecureGrpc(pair, "door")]:
        client.call("ListGalleries")
    eventually(lambda: metric(pair, LISTINGS) == before + 8)
    assert [metric(pair, LISTINGS) for _ in range(2)] == 2 * [before + 8]
    with closing(connected(pair)) as connection:
        [other] = set(children_of(pair.process)) - {owner_of(pair, connection)}
        with frozen(other):
            connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {pair.key}"})
            assert f"{LISTINGS} {before + 8}" in connection.getresponse().read().decode()


def check_no_other_server_can_share_the_ports(pair, folder):
    settings = Settings(data_dir=folder, port=0, grpc_port=0, processes=2)
    with pytest.raises(SetupError, match="another --port"):
        supervise(settings.model_copy(update={"port": pair.rest.base_url.port}))
    with pytest.raises(SetupError, match="another --grpc-port"):
        supervise(settings.model_copy(update={"grpc_port": int(pair.grpc_address.split(":")[1])}))


def check_a_dead_child_is_replaced_and_its_counts_stay(pair):
    before, (victim, survivor) = metric(pair, LISTINGS), children_of(pair.process)
    os.kill(victim, signal.SIGKILL)
    eventually(lambda: victim not in children_of(pair.process))
    assert metric(pair, LISTINGS) == before
    eventually(lambda: owners(pair, 2) != {survivor}, 120)
    assert [metric(pair, LISTINGS) for _ in range(2)] == 2 * [before]
    assert [Rest(pair, "door").identify(face(1, 2))["subject_id"] for _ in range(2)] == 2 * ["ann"]
    check_the_start_is_announced_once(pair)


def check_a_frozen_supervisor_holds_up_no_call(pair):
    with frozen(pair.process.pid):
        door = Rest(pair, "door").holder("match", rate_limit=2)
        assert door.identify(face(1, 2))["subject_id"] == "ann"
        assert SecureGrpc(pair, "door", door.key).identify(face(1, 2))["subject_id"] == "ann"
        assert outcome(door.call, "GetOwnKey") == "rate_limited"
        assert metric(pair, LISTINGS)


def check_a_frozen_child_is_replaced_and_the_server_outlasts_a_replacement_that_cannot_start(pair):
    (victim, survivor), pem = children_of(pair.process), pair.log.parent / "tls.pem"
    hidden = pem.rename(pem.with_suffix(".hidden"))
    os.kill(victim, signal.SIGSTOP)
    try:
        eventually(lambda: not is_running(victim))
    finally:
        if is_running(victim):
            os.kill(victim, signal.SIGKILL)
    eventually(lambda: "a process cannot serve: The TLS files" in pair.log.read_text())
    assert owners(pair) == {survivor}
    hidden.rename(pem)
    eventually(lambda: owners(pair, 2) != {survivor}, 120)


def check_sigterm_lets_every_child_finish_its_calls(pair):
    children, body = children_of(pair.process), b'{"name": "late", "scopes": ["match"]}'
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(connection_to(pair, child))) for child in children]
        for connection in connections:
            headers = {"Content-Type": "application/json", "Content-Length": len(body)}
            connection.request("POST", "/keys", headers={"Authorization": f"Bearer {pair.key}", **headers})
        eventually(lambda: metric(pair, "msdgr_calls_under_way") == 3)  # /metrics counts itself.
        pair.process.terminate()
        eventually(lambda: refuses(pair.rest.base_url.port) and refuses(pair.grpc_address.split(":")[1]))
        for connection in connections:
            connection.send(body)
            assert connection.getresponse().status == 201
    assert pair.process.wait(60) == 0
    assert not any(map(is_running, children))
    assert "Traceback" not in pair.log.read_text()


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) != 0


@pytest.mark.slow
def test_a_child_ends_when_its_supervisor_is_killed(tmp_path):
    """The supervisor has one child here, and starts without the command line, to save time."""
    program = f"""
from pathlib import Path
from msdgr_service.common.logs import start_logging
from msdgr_service.server.running.supervisor import supervise
from msdgr_service.common.settings import Settings
start_logging()
supervise(Settings(data_dir=Path({str(tmp_path)!r}), port=0, grpc_port=0, api_key="k"))
"""
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, text=True) as supervisor:
        try:
            assert any("REST on" in line for line in supervisor.stderr)
            [child] = children_of(supervisor)
        finally:
            supervisor.kill()
    eventually(lambda: not is_running(child))


@pytest.mark.slow
def test_a_child_that_cannot_start_ends_the_server_with_its_error(msdgr):
    done = msdgr("serve", "--processes", "2", "--port", "0", "--grpc-port", "0", "--face-pack", "nowhere")
    assert (done.returncode, done.stderr.count("not a pack")) == (1, 1)


@pytest.mark.parametrize("name", ["port", "grpc_port"])
def test_a_server_that_is_still_loading_keeps_its_ports(name):
    free = {"port": 0, "grpc_port": 0}
    with (
        reserved(Settings(**free)) as first,
        pytest.raises(SetupError, match=f"another --{name.replace('_', '-')}"),
        reserved(Settings(**free | {name: getattr(first, name)})),
    ):
        pass


def test_other_systems_are_told_to_use_one_process(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ValueError, match="only on Linux"):
        Settings(processes=2)


@pytest.mark.parametrize("text", ["0", "-1", "many", "1.5"])
def test_the_number_of_processes_is_checked(text):
    result = CliRunner().invoke(app, ["serve", "--processes", text])
    assert result.exit_code == 2
    assert "auto, or a number" in result.output


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1600000 100000"}, 8),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ("2:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_auto_respects_a_container_s_cpu_limit(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    limits = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == cores


def test_counts_are_added_but_times_and_flags_are_not():
    def metrics_of_a_process(value):
        registry = CollectorRegistry()
        Counter("msdgr_calls", "", registry=registry).inc(value)
        for name in ("msdgr_open_streams", "process_start_time_seconds"):
            Gauge(name, "", registry=registry).set(value)
        Gauge("msdgr_redis_away", "", registry=registry).set(1)
        return list(registry.collect())

    ended = without_gauges(metrics_of_a_process(1))
    totals = combined([*metrics_of_a_process(2), *metrics_of_a_process(4), *ended])
    assert {sample.name: sample.value for total in totals for sample in total.samples} == {
        "msdgr_calls_total": 7,
        "msdgr_calls_created": ended[0].samples[1].value,
        "msdgr_open_streams": 6,
        "process_start_time_seconds": 2,
        "msdgr_redis_away": 1,
    }
