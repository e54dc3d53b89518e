"""Reads an HTTP camera that gives single pictures: as an MJPEG stream, or one for each request.

FFmpeg is not used for these, because it knows no SHA-256 digest and refuses the headers of some cameras.
"""

import itertools
import re
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import av
import httpx

from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Video
from msdgr_service.tools.watch.sources import OPEN_SECONDS, READ_SECONDS, LoginRefused, VideoError
from msdgr_service.tools.watch.web import cause_of, login_request, without_password

MAX_PICTURE_BYTES = 32 * 2**20
JPEG, PNG = b"\xff\xd8", b"\x89PNG"  # how these files start
# A JPEG's markers, without those that only appear inside its compressed data.
MARKER, START, END = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]"), 0xD8, 0xD9


def open_pictures(camera: Camera) -> Video | None:
    """Connect to an http:// or https:// source. Return None if it gives another kind of video."""
    with ExitStack() as stack, _as_video_errors():
        client = httpx.Client(
            verify=ssl.create_default_context(cafile=camera.ca_file), proxy=camera.proxy, trust_env=False,
            timeout=httpx.Timeout(READ_SECONDS, connect=OPEN_SECONDS), follow_redirects=True,
            headers={"Accept-Encoding": "identity", "Cache-Control": "no-cache"},
        )  # fmt: skip
        http, url = stack.enter_context(client), httpx.URL(camera.source.address)
        reply = stack.enter_context(closing(_get(http, url)))
        kind, chunks = reply.headers.get("content-type", "").lower(), reply.iter_bytes()
        start = b""
        while len(start) < len(PNG) and (chunk := next(chunks, b"")):
            start += chunk
        chunks = itertools.chain([start], chunks)
        if kind.startswith("multipart/"):
            pictures = jpegs_in(chunks)
        elif start.startswith((JPEG, PNG)) and not kind.startswith("video/"):
            first = _picture_in(chunks, is_png := start.startswith(PNG))
            reply.close()
            pictures = itertools.chain([first], _polled(http, url, camera.fps, is_png))
        elif kind.startswith(("text/html", "image/")):
            raise VideoError("The URL gives neither a video nor a JPEG or PNG picture. Check its path.")
        else:
            return None
        decoder = av.CodecContext.create("png" if start.startswith(PNG) else "mjpeg", "r")
        assert isinstance(decoder, av.VideoCodecContext)
        return Video(_packets(pictures), decoder, stack.pop_all().close)


def jpegs_in(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each JPEG as soon as it is complete. What lies between them is ignored, however it is written."""
    data, at, is_inside, since = bytearray(), 0, False, time.monotonic()
    for chunk in chunks:
        data += chunk
        while found := MARKER.search(data, at):
            marker, at = data[found.start() + 1], found.end()
            if marker in (START, END):
                if is_inside:  # Some cameras leave the end marker out.
                    yield bytes(data[: at if marker == END else found.start()])
                    since = time.monotonic()
                del data[: found.start()]
                at, is_inside = 2, marker == START
            elif is_inside and len(data) < at + 2:
                at = found.start()
                break
            elif is_inside:  # A segment is skipped by its length, because it may hold a whole thumbnail.
                at += int.from_bytes(data[at : at + 2])
        else:
            at = max(at, len(data) - 1)
        _check_limits(data, since)


def _check_limits(data: bytearray, since: float) -> None:
    if len(data) > MAX_PICTURE_BYTES or time.monotonic() - since > READ_SECONDS:
        raise VideoError("The camera sends data, but no complete picture.")


def _picture_in(chunks: Iterable[bytes], is_png: bool) -> bytes:
    if is_png:
        data, since = bytearray(), time.monotonic()
        for chunk in chunks:
            data += chunk
            _check_limits(data, since)
        return bytes(data)
    for jpeg in jpegs_in(chunks):
        return jpeg
    raise VideoError("The camera's answer is not a complete picture.")


def _polled(http: httpx.Client, url: httpx.URL, fps: float, is_png: bool) -> Iterator[bytes]:
    asked = time.monotonic()
    while True:
        time.sleep(max(asked + 1 / fps - time.monotonic(), 0))
        asked = time.monotonic()
        with closing(_get(http, url)) as reply:
            picture = _picture_in(reply.iter_bytes(), is_png)
        yield picture


def _get(http: httpx.Client, url: httpx.URL) -> httpx.Response:
    """Return a successful answer, whose body is still to be read."""
    reply = http.send(http.build_request("GET", without_password(url)), stream=True)
    if login := login_request(url, reply):
        reply.close()
        reply = http.send(login, stream=True)
    if reply.is_success:
        return reply
    reply.close()
    status = f"{reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}"
    if reply.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        raise LoginRefused(f"The camera refuses the user name or the password ({status}).")
    raise VideoError(f"The video cannot be read: Server returned {status}.")


def _packets(pictures: Iterable[bytes]) -> Iterator["av.Packet[Any]"]:
    with _as_video_errors():
        for packet in map(av.Packet, pictures):
            packet.is_keyframe = True  # Otherwise a PNG is decoded as a change to the one before.
            yield packet


@contextmanager
def _as_video_errors() -> Iterator[None]:
    try:
        yield
    except httpx.InvalidURL:
        raise VideoError(
            "The URL is not valid. In a password, write /, ? and # as %2F, %3F and %23."
        ) from None
    except httpx.HTTPError as error:
        raise VideoError(f"The camera cannot be read, because {cause_of(error)}.") from None
