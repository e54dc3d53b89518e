"""The habits of real cameras: their transports, logins, certificates and pictures. No service is needed."""

import errno
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import islice
from types import SimpleNamespace

import av
import numpy as np
import pytest
import trustme
from PIL import Image

from examples.orl import encoded, orl
from examples.video import scene, walk, write_video
from msdgr_service.tools.watch import live, logins
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Converter, recorded_frames
from msdgr_service.tools.watch.jpegs import jpegs_in
from msdgr_service.tools.watch.open_video import ffmpeg_arguments, open_video, packets_of
from msdgr_service.tools.watch.sources import LoginRefused, VideoError
from tests.service.servers import eventually, free_port
from tests.service.tools.watch.streams import (
    PASSWORD,
    USER,
    Login,
    MjpegCamera,
    publishing,
    reply,
    rtsp_server,
    web_server,
)

ANN = scene((orl(5, 2), 0.5, 0.5))
JPEG = encoded(ANN, "JPEG")


def pixels_from(source, count=1, **settings):
    camera = Camera.checked({"source": str(source), **settings})
    with closing(open_video(camera)) as video:
        return list(map(Converter("rgb24"), islice(recorded_frames(camera, video), count)))


def is_ann(pixels):
    return pixels.shape[1::-1] == ANN.size and np.abs(pixels - np.asarray(ANN, int)).mean() < 4


@contextmanager
def read_live(source, **settings):
    stop = threading.Event()
    try:
        yield live.LiveVideo(Camera.checked({"source": source, **settings}), None, stop)
    finally:
        stop.set()


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("film") / "ann.mkv", [ANN] * 10)


def test_a_camera_that_has_only_udp_is_read(film, tmp_path):
    port = free_port() // 2 * 2
    udp = {
        "rtspTransports": ["udp"],
        "rtpAddress": f"127.0.0.1:{port}",
        "rtcpAddress": f"127.0.0.1:{port + 1}",
    }
    with rtsp_server(tmp_path, **udp) as (address, _), publishing(f"rtsp://{address}/a", film, "udp") as sent:
        eventually(lambda: len(sent) > 1)
        assert is_ann(*pixels_from(f"rtsp://{USER}:{PASSWORD}@{address}/a"))


@pytest.mark.parametrize("scheme", ["rtsps", "https"])
def test_a_tls_camera_needs_a_trusted_certificate_for_its_own_name(
    scheme, rtsp, authority, film, tmp_path, monkeypatch
):
    authority.cert_pem.write_to_path(trusted := tmp_path / "trusted.pem")
    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
    with (
        publishing(f"rtsp://{rtsp[0]}/{scheme}", film) as sent,
        web_server(lambda request: reply(request, JPEG), authority.issue_cert("localhost")) as web,
    ):
        eventually(lambda: len(sent) > 1)
        url = f"{scheme}://{USER}:{PASSWORD}@{rtsp[1] if scheme == 'rtsps' else web}/{scheme}"
        named = url.replace("127.0.0.1", "localhost")
        assert is_ann(*pixels_from(named, ca_file=trusted))
        for source, ca_file, cause in [
            (named, other, "certificate is refused"),
            (named, None, "certificate is refused"),
            (url, trusted, "certificate is not valid for '127.0.0.1'"),
        ]:
            with pytest.raises(VideoError, match=cause):
                pixels_from(source, ca_file=ca_file)
        monkeypatch.setenv("SSL_CERT_FILE", str(trusted))  # These are now the system's certificates.
        assert is_ann(*pixels_from(named))


@pytest.mark.parametrize("scheme", ["Basic", "MD5", "SHA-256"])
@pytest.mark.parametrize("kind", ["stream", "JPEG", "PNG"])
def test_an_http_camera_gets_its_password_only_as_it_asks_for_it(scheme, kind):
    stream = MjpegCamera(ANN, part_type="image/jpeg; charset=UTF-8").answer
    login = Login(scheme, stream if kind == "stream" else lambda request: reply(request, encoded(ANN, kind)))
    with web_server(login.answer) as address:
        assert list(map(is_ann, pixels_from(f"http://{USER}:{PASSWORD}@{address}/a?b=c", 2))) == [True] * 2
        with pytest.raises(LoginRefused):
            pixels_from(f"http://{USER}:wrong@{address}/")
    assert login.given[0] is None


def test_a_stream_that_ffmpeg_reads_cannot_use_sha_256_and_the_message_says_so(film, tmp_path):
    with (
        rtsp_server(tmp_path, rtspAuthMethods=["digest"]) as (address, _),
        pytest.raises(LoginRefused, match="choose MD5"),
    ):
        pixels_from(f"rtsp://{USER}:wrong@{address}/a")
    login = Login("SHA-256", lambda request: reply(request, film.read_bytes()))
    with web_server(login.answer) as address, pytest.raises(LoginRefused, match="choose MD5"):
        pixels_from(f"http://{USER}:{PASSWORD}@{address}/a.mkv")


@pytest.fixture
def pauses(monkeypatch):
    """A list to which waits are added. The accounts' clock is their sum."""
    waits = []
    monkeypatch.setattr(logins, "time", SimpleNamespace(monotonic=lambda: sum(waits)))
    monkeypatch.setattr(logins, "TURN_SECONDS", 60)
    monkeypatch.setattr(logins, "_ACCOUNTS", {})
    return waits


def open_channel(address, number, pauses, password=PASSWORD):
    camera = Camera.checked({"source": f"http://{USER}:{password}@{address}/{number}", "name": str(number)})
    with suppress(LoginRefused):
        return logins.open_in_turn(camera, SimpleNamespace(wait=pauses.append, is_set=bool))


def test_the_channels_of_a_recorder_share_their_pauses(pauses):
    def answer(request):
        if request.headers["Authorization"]:
            times.append(sum(pauses))
        Login("Basic", None).answer(request)

    times = []
    with web_server(answer) as address, ThreadPoolExecutor(5) as threads:
        list(threads.map(lambda number: open_channel(address, number, pauses, "wrong"), range(5)))
    assert times == [0, 0, 60, 660, 2460]


def test_forbidden_channels_and_other_passwords_make_no_channel_wait(pauses):
    login = Login("Basic", lambda request: reply(request, JPEG, 403 if request.path == "/9" else 200))
    with web_server(login.answer) as address:
        assert not any(open_channel(address, number, pauses, "wrong") for number in (1, 2))
        assert not open_channel(address, 9, pauses)
        with closing(open_channel(address, 3, pauses)):
            assert not any(open_channel(address, 9, pauses) for _ in range(3))
        open_channel(address, 3, pauses).close()
    assert pauses == []


def test_a_wrong_password_is_tried_again_only_after_long_pauses(pauses, caplog):
    login = Login("MD5", None)
    stop = SimpleNamespace(wait=pauses.append, is_set=lambda: len(pauses) == 4)
    with web_server(login.answer) as address:
        live.LiveVideo(Camera.checked({"source": f"http://{USER}:wrong@{address}/"}), None, stop)
        eventually(stop.is_set)
    assert (pauses, sum(map(bool, login.given))) == ([60, 600, 1800, 1800], 4)
    assert "refuses the user name or the password" in caplog.text


@pytest.mark.parametrize("kind", ["snapshot", "file"])
def test_a_proxy_is_used_only_if_the_camera_s_settings_name_it(kind, film, monkeypatch):
    body, proxied = JPEG if kind == "snapshot" else film.read_bytes(), []
    with (
        web_server(lambda request: reply(request, body)) as address,
        web_server(lambda request: proxied.append(request.path) or reply(request, body)) as proxy,
    ):
        monkeypatch.setenv("http_proxy", f"http://{proxy}")
        monkeypatch.setenv("no_proxy", "")
        assert is_ann(*pixels_from(f"http://{address}/a"))
        assert proxied == []
        assert is_ann(*pixels_from(f"http://{address}/a", proxy=f"http://{proxy}"))
    assert set(proxied) == {f"http://{address}/a"}


@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_jpegs_are_found_whatever_is_between_them_and_however_they_arrive(size):
    small = encoded(ANN.resize((16, 16)), "JPEG")
    with_thumbnail = small[:2] + b"\xff\xe1" + (len(small) + 2).to_bytes(2) + small + small[2:]
    jpegs = [with_thumbnail, small[:-2], encoded(ANN.resize((64, 64)), "JPEG", progressive=True), small]
    data = b"--a\n\n" + jpegs[0] + b"\r\n----a\r\nContent-Length: 0\r\n\r\n" + b"".join(jpegs[1:])
    assert list(jpegs_in(data[at : at + size] for at in range(0, len(data), size))) == jpegs


@pytest.mark.parametrize("kind", ["text/html", "image/bmp"])
def test_a_page_or_another_kind_of_picture_is_not_played_as_a_file(kind):
    with (
        web_server(lambda request: reply(request, encoded(ANN, "BMP"), Content_Type=kind)) as address,
        pytest.raises(VideoError, match="neither a video nor"),
    ):
        pixels_from(f"http://{address}/")


def test_an_endless_answer_without_a_picture_is_refused():
    with pytest.raises(VideoError, match="no complete picture"):
        next(jpegs_in([bytes(2**20)] * 40))


def test_a_lamp_that_lights_every_second_frame_gives_only_lit_frames_at_any_rate():
    camera = MjpegCamera(ANN.point(lambda value: value // 25), ANN, fps=20)
    with web_server(camera.answer) as address, read_live(f"http://{address}/") as video:
        video.take(60)  # The first frame has none to be compared with.
        assert all(is_ann(Converter("rgb24")(video.take(60))) for _ in range(4))


@pytest.mark.parametrize("is_flagged", [True, False])
def test_an_interlaced_frame_gives_the_picture_of_one_moment(is_flagged, tmp_path):
    combed = np.array(ANN)
    combed[1::2] = np.roll(combed, 100, axis=1)[1::2]
    with av.open(str(path := tmp_path / "combed.mp4"), "w") as file:
        options = {"crf": "10"} | ({"flags": "+ildct+ilme"} if is_flagged else {})
        stream = file.add_stream(
            "libx264", 10, options, width=ANN.width, height=ANN.height, pix_fmt="yuv444p"
        )
        for picture in (av.VideoFrame.from_ndarray(combed), None):
            file.mux(stream.encode(picture))
    (pixels,) = pixels_from(path, interlaced=not is_flagged)
    face = np.s_[90:180, 200:280]
    assert np.abs(pixels[face] - np.asarray(ANN, int)[face]).mean() < 6


def test_a_squeezed_picture_gets_its_true_shape(tmp_path):
    path = write_video(tmp_path / "half.mp4", [ANN.resize((240, 270), Image.Resampling.BOX)])
    assert is_ann(*pixels_from(path, aspect_ratio="16:9"))


def test_lost_packets_give_one_warning(tmp_path, caplog):
    path = write_video(tmp_path / "walk.ts", walk(orl(5, 2)))
    pixels_from(path, 15)
    assert caplog.text == ""
    whole, chance = path.read_bytes(), random.Random(0)
    kept = [at for at in range(0, len(whole), 188) if at < len(whole) / 2 or chance.random() > 0.1]
    path.write_bytes(b"".join(whole[at : at + 188] for at in kept))
    pixels_from(path, 15)
    assert caplog.text.count("The video is damaged") == 1


def test_a_lost_frame_of_h265_gives_a_warning_and_reordered_frames_do_not(tmp_path, caplog):
    with av.open(str(path := tmp_path / "walk.hevc"), "w") as file:
        options = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=20:open-gop=0:pools=none"}
        stream = file.add_stream("libx265", 10, options, width=160, height=96)
        pictures = [av.VideoFrame.from_image(each) for each in walk(orl(5, 2), seconds=3)]
        packets = [bytes(packet) for picture in [*pictures, None] for packet in stream.encode(picture)]
    for kept, warnings in ((packets, 0), (packets[:5] + packets[6:], 1)):
        path.write_bytes(b"".join(kept))
        pixels_from(path, 30)
        assert caplog.text.count("The video is damaged") == warnings


@pytest.mark.parametrize(("system", "kind"), [("linux", "v4l2"), ("darwin", "avfoundation")])
def test_a_usb_camera_is_asked_for_its_size(system, kind, monkeypatch):
    monkeypatch.setattr(sys, "platform", system)
    _, chosen, options = ffmpeg_arguments(Camera.checked({"source": 0, "size": "1280x720"}))
    assert (chosen, options["video_size"]) == (kind, "1280x720")


def test_a_usb_camera_whose_next_frame_is_not_ready_is_lost_only_if_that_lasts(monkeypatch):
    batches = [[], ["first"], [], [], ["second"]]

    def demux(_):
        yield from batches.pop(0) if batches else []
        av.error.err_check(-errno.EAGAIN)

    packets = packets_of(SimpleNamespace(demux=demux), None)
    assert [next(packets), next(packets)] == ["first", "second"]
    monkeypatch.setattr("msdgr_service.tools.watch.open_video.READ_SECONDS", 0)
    with pytest.raises(VideoError, match="no frames"):
        next(packets)
