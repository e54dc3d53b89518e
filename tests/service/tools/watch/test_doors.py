"""Relays and door commands as sites have them, and what the events say when a door does not open."""

import os
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from examples.local_service import MSDGR
from examples.orl import orl
from examples.video import scene, write_video
from msdgr_client import Unavailable
from msdgr_service.tools.watch import door_command, open_door
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.door_command import Command
from msdgr_service.tools.watch.door_relay import Relay
from msdgr_service.tools.watch.results import Result
from tests.service.event_readers import read_events
from tests.service.servers import eventually, free_port
from tests.service.tools.watch.streams import (
    PASSWORD,
    USER,
    HttpDoor,
    Login,
    MjpegCamera,
    swaying,
    trickle,
    web_server,
)

ANN, BOB = (swaying(scene((orl(person, 2), 0.5, 0.5)), 5) for person in (5, 9))
DRAWN = ["--liveness", "off"]
MATCH = Result(camera="gate", started_at=datetime.now(UTC), match=True, subject_id="ann", decision_id="1")


def failure_of(answer, password=PASSWORD, **settings):
    with web_server(answer) as address:
        url = f"http://{USER}:{password}@{address}/relay/0?turn=on"
        return Relay(Camera.checked({"source": "0", "door_timeout": 60, **settings}), url).open(MATCH)


@pytest.mark.parametrize("scheme", ["Basic", "MD5", "SHA-256"])
def test_a_relay_gets_its_password_only_as_it_asks_for_it(scheme):
    login = Login(scheme, (door := HttpDoor()).answer)
    assert failure_of(login.answer) is None
    assert "password" in failure_of(login.answer, "wrong")
    assert door.names == ["ann"]
    kind = "Basic" if scheme == "Basic" else "Digest"
    assert [each and each.split()[0] for each in login.given] == [None, kind] * 2


@pytest.mark.parametrize(
    ("body", "settings", "opens"),
    [
        (b'{"success": true}', {}, True),
        (b'{"was_on": false, "error": null}', {}, True),
        (b"<html>OK</html>", {}, True),
        (b"[" * 9999, {}, True),
        (b'{\n "success" : false, "error" : {"code": 14}}', {}, False),
        (b'{"success": false}', {}, False),
        (b'{"id": 1, "error": {"code": -105}}', {}, False),
        (b'{"POWER":"ON"}', {"door_success": '"ON"'}, True),
        (b'{"Command":"Unknown"}', {"door_success": '"ON"'}, False),
    ],
    ids=range(9),
)
def test_a_refusal_in_the_body_is_no_opening(body, settings, opens):
    assert (failure_of(HttpDoor(body).answer, **settings) is None) == opens


def test_a_relay_s_answer_is_limited_in_time_and_in_size():
    def endless(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        for _ in range(1000):
            request.wfile.write(bytes(2**20))
            megabytes.append(1)

    megabytes = []
    assert failure_of(trickle, door_timeout=0.3) == "it did not answer in time"
    assert failure_of(endless) is None
    assert len(megabytes) < 100


@pytest.mark.parametrize("kind", ["refusal", "no relay", "command"])
def test_a_door_that_fails_is_an_event_about_the_match(kind, play, rest):
    with web_server(HttpDoor(b'{"success": false}').answer) as address:
        door = {
            "refusal": ["--door-url", f"http://{address}/"],
            "no relay": ["--door-url", f"http://127.0.0.1:{free_port()}/"],
            "command": ["--door-command", "false"],
        }
        [result] = play(ANN, *door[kind], *DRAWN)
    _, failure = read_events(rest, 2)
    told = [failure[name] for name in ("match", "reason", "about", "subject_id", "camera")]
    assert told == [False, "door_failed", result["decision_id"], "ann", "door.mp4"]


def test_a_failure_is_reported_when_the_service_is_back(monkeypatch):
    def report(*failure, request_id):
        tries.append(failure)
        if len(tries) < 3:
            raise Unavailable("unavailable", "The service is down.")

    tries = []
    monkeypatch.setattr(open_door, "REPORT_AGAIN_SECONDS", 0)
    camera = Camera.checked({"source": "0", "door_command": ["false"]})
    (door := open_door.Door(camera, SimpleNamespace(report_door_failure=report), ())).open(MATCH)
    eventually(lambda: len(tries) == 3)
    door.close()
    assert tries == [("1", "not_confirmed")] * 3


def test_commands_that_hang_stop_no_opening_and_only_the_oldest_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(door_command, "MAX_RUNNING", 9)
    camera = Camera.checked({"source": "0", "door_timeout": 0.01})
    command = Command(camera, ["sh", "-c", f"mktemp {tmp_path}/XXXX; exec sleep 60"], ())
    try:
        assert all("has not ended" in command.open(MATCH) for _ in range(9))
        eventually(lambda: len(os.listdir(tmp_path)) == 9)
        oldest, *others = command._running
        command.open(MATCH)
        eventually(lambda: len(os.listdir(tmp_path)) == 10 and oldest.poll())
        assert [each.poll() for each in others] == [None] * 8
    finally:
        for process in command._running:
            process.kill()
            process.wait()


def test_a_door_s_command_gets_no_secret_of_ours_or_of_any_camera(watch, variables, tmp_path):
    write_video(tmp_path / "door.mp4", ANN)
    (tmp_path / "cameras.toml").write_text("""
        source = "door.mp4"
        [[camera]]
        name = "front"
        door_command = ["sh", "-c", "echo ${OWN} > own; env > variables"]
        [[camera]]
        key = "${BACK_KEY}"
        door_headers = { Token = "${RELAY_TOKEN}" }
    """)
    key = variables["MSDGR_API_KEY"]
    secrets = dict.fromkeys(["BACK_KEY", "RELAY_TOKEN", "MSDGR_MASTER_KEY", "MSDGR_MQTT_PASSWORD"], key)
    watch("--config", "cameras.toml", *DRAWN, OWN="kept", **secrets)
    assert (tmp_path / "own").read_text() == "kept\n"
    assert "MSDGR_SUBJECT_ID=ann" in (seen := (tmp_path / "variables").read_text())
    assert key not in seen


def test_the_key_does_not_go_to_the_environment_s_proxy(watch, tmp_path):
    video, door = write_video(tmp_path / "door.mp4", ANN), HttpDoor()
    with web_server(door.answer) as address:
        watch(
            video,
            *DRAWN,
            "--door-url",
            f"http://{address}/",
            http_proxy=f"http://127.0.0.1:{free_port()}",
            no_proxy="",
        )
    assert door.names == ["ann"]


@pytest.mark.slow
def test_the_door_opens_although_the_output_and_the_log_are_blocked(variables, tmp_path):
    reader, output = os.pipe()
    os.set_blocking(output, False)
    with suppress(BlockingIOError):
        while True:
            os.write(output, b"x")
    os.set_blocking(output, True)
    door = ["--door-command", "sh -ec 'seq 20000; touch opened'"]
    with web_server(MjpegCamera(*ANN).answer) as address:
        command = [MSDGR, "watch", f"http://{address}/", *door, *DRAWN]
        with subprocess.Popen(command, env=variables, cwd=tmp_path, stdout=output, stderr=output) as process:
            try:
                eventually((tmp_path / "opened").exists)
            finally:
                process.kill()
                os.close(reader)
                os.close(output)


@pytest.mark.slow
@pytest.mark.parametrize(("output", "status"), [("closed pipe", 0), ("/dev/full", 2)])
def test_the_door_opens_although_nothing_can_be_printed_or_logged(output, status, variables, tmp_path):
    if output == "closed pipe":
        reader, output = os.pipe()
        os.close(reader)
    elif not os.path.exists(output):
        pytest.skip("needs /dev/full")
    video = write_video(tmp_path / "door.mp4", ANN + BOB)
    door = ["--door-command", "sh -ec 'echo opening; echo $MSDGR_SUBJECT_ID >> opened'"]
    with open(output, "w") as file:
        done = subprocess.run(
            [MSDGR, "watch", video, *door, *DRAWN],
            env=variables,
            cwd=tmp_path,
            stdout=file,
            stderr=file,
            timeout=120,
        )
    assert sorted((tmp_path / "opened").read_text().split()) == ["ann", "bob"]
    assert (done.returncode == 0) == (status == 0)
