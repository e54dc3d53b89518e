"""`msdgr watch` on live cameras: a real RTSP server, and MJPEG over HTTP."""

import threading
from contextlib import ExitStack

import av
import pytest

from examples.local_service import environment, local_service
from examples.orl import encoded, orl
from examples.video import scene, walk, write_video
from msdgr_client import Client
from msdgr_service.tools.watch import live
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Video
from msdgr_service.tools.watch.live import Delay, LiveVideo
from tests.service.servers import eventually, free_port
from tests.service.tools.watch.streams import (
    PASSWORD,
    USER,
    HttpDoor,
    MjpegCamera,
    publishing,
    swaying,
    watching,
    web_server,
)
from tests.support import face

ANN, BOB = (scene((orl(person, 2), 0.5, 0.5)) for person in (5, 9))


def test_an_rtsp_camera_is_awaited_and_connected_again_and_its_password_is_never_shown(
    rtsp, variables, rest, tmp_path
):
    ann, bob = (write_video(tmp_path / f"{at}.mp4", swaying(frame)) for at, frame in enumerate([ANN, BOB]))
    address = rtsp[0]
    (tmp_path / "cameras.toml").write_text(
        f'[[camera]]\nsource = "rtsp://{USER}:{PASSWORD}@{address}/door"\n'
        f'[[camera]]\nname = "wrong"\nsource = "rtsp://{USER}:{PASSWORD}-old@{address}/door"\n'
    )
    with watching(tmp_path, variables, "--config", tmp_path / "cameras.toml") as watch:
        eventually(lambda: "404 Not Found" in watch.log)
        with publishing(f"rtsp://{address}/door", ann):
            eventually(lambda: watch.outcomes == ["ann"])
        with publishing(f"rtsp://{address}/door", bob):
            eventually(lambda: watch.outcomes == ["ann", "bob"])
        eventually(lambda: "wrong: The camera refuses the user name or the password" in watch.log)
    assert watch.outcomes == ["ann", "bob"]
    assert PASSWORD not in watch.log + str(watch.results)
    cameras = [each for each in rest.call("ListCameras")["cameras"] if each["gallery"] == rest.gallery]
    assert [(each["camera"], each["heartbeats"]) for each in cameras] == [(address, True)]


def test_a_camera_that_has_only_a_snapshot_address_is_asked_again_and_again(variables, tmp_path):
    camera = MjpegCamera(*swaying(ANN))
    with (
        web_server(camera.answer_with_one) as address,
        watching(tmp_path, variables, f"http://{address}/snap.jpg") as watch,
    ):
        eventually(lambda: watch.outcomes == ["ann"])
        camera.show(*swaying(BOB))
        eventually(lambda: watch.outcomes == ["ann", "bob"])


def test_somebody_who_waits_while_the_service_restarts_is_let_in(tmp_path):
    camera, door, port = MjpegCamera(*swaying(ANN)), HttpDoor(), free_port()
    url = f"http://127.0.0.1:{port}"
    with ExitStack() as first_run, web_server(camera.answer) as source, web_server(door.answer) as opener:
        with Client(url, first_run.enter_context(local_service(tmp_path, port)).key, timeout=60) as admin:
            admin.enroll("ann", face(5))
            admin.enroll("bob", face(9))
            key = admin.create_key("door", ["match"], liveness="off").key
            variables = environment(MSDGR_URL=url, MSDGR_API_KEY=key)
        with watching(
            tmp_path, variables, f"http://{source}/", "--door-url", f"http://{opener}/", "--liveness", "off"
        ) as watch:
            eventually(lambda: door.names)
            first_run.close()
            camera.show(*swaying(BOB))
            eventually(lambda: "The door stays shut" in watch.log)
            assert door.names == ["ann"]
            with local_service(tmp_path, port):
                eventually(lambda: "bob" in door.names)
    assert door.names == ["ann", "bob"]


@pytest.mark.parametrize("kind", ["mjpeg", "h264"])
def test_frames_that_a_camera_repeats_after_a_reconnect_are_left_out(kind, tmp_path, monkeypatch, caplog):
    def connect(*_):
        if not files:
            return stop.set()
        file = av.open(str(files.pop(0)))
        return Video(file.demux(), file.streams.video[0].codec_context, file.close)

    def film(name, frames):
        if kind == "h264":
            return write_video(tmp_path / f"{name}.h264", frames)
        (path := tmp_path / f"{name}.mjpeg").write_bytes(b"".join(encoded(each, "JPEG") for each in frames))
        return path

    ann, bob = film("ann", list(walk(orl(5, 2)))), film("bob", list(walk(orl(9, 2))))
    files, stop, still_to_come = [ann, ann, ann, bob], threading.Event(), set()
    monkeypatch.setattr(live, "open_in_turn", connect)
    monkeypatch.setattr(live, "FIRST_RETRY_SECONDS", 0)
    monkeypatch.setattr(LiveVideo, "wake", lambda _: still_to_come.add(len(files)))
    LiveVideo(Camera.checked({"source": "rtsp://127.0.0.1/door"}), None, stop)
    assert stop.wait(60)
    assert still_to_come == {3, 0}
    assert "repeats frames" in caplog.text


def test_a_slow_reader_gets_the_newest_frame_and_not_a_queue():
    camera, stop = MjpegCamera(scene(), fps=50), threading.Event()
    with web_server(camera.answer) as source:
        video = LiveVideo(Camera.checked({"source": f"http://{source}/", "fps": 50}), None, stop)
        eventually(lambda: camera.sent > 50)
        camera.show(scene(size=(64, 64)))
        eventually(lambda: video._newest and video._newest.picture.width == 64)
        stop.set()
    assert video.take(0).picture.width == 64


def test_queued_packets_count_as_late_but_a_slow_or_restarted_clock_does_not():
    delay = Delay()
    assert [delay.of(at, 100 + at, waited=1) for at in range(6)] == [0] * 6
    after_a_stall = [delay.of(6, 109, waited=4), *(delay.of(at, 109, waited=0) for at in (7, 8, 9))]
    assert after_a_stall == [3, 2, 1, 0]
    assert [delay.of(at / 2, 110 + at, waited=1) for at in range(20)][5:] == [0] * 15
