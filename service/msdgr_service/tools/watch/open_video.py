"""Opens a camera's source: a video file, a USB camera or a URL."""

import os
import socket
import ssl
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import cast
from urllib.parse import urlsplit

import av
import certifi
from av.container import InputContainer

from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import USUAL_FPS, Video
from msdgr_service.tools.watch.jpegs import open_pictures
from msdgr_service.tools.watch.sources import OPEN_SECONDS, READ_SECONDS, LoginRefused, VideoError
from msdgr_service.tools.watch.web import cause_of

# By default, FFmpeg studies a stream for 5 seconds before it gives the first frame.
QUICK_START = {"analyzeduration": "200000", "fpsprobesize": "0"}
# These formats store only when a frame is decoded. The times of display that FFmpeg guesses jump about.
DECODING_TIMES_ONLY = ("avi", "asf")
RTSPS_PORT = 322
NOT_READY_SECONDS = 0.005


def open_video(camera: Camera) -> Video:
    """Connect, or raise `VideoError`. The caller must close the video."""
    av.logging.set_level(None)  # FFmpeg's own messages can quote the URL.
    # FFmpeg would send cameras' passwords to this proxy. `os.environ` keeps it, for everything else.
    os.unsetenv("http_proxy")
    source = camera.source
    if source.scheme in ("http", "https") and (pictures := open_pictures(camera)):
        return pictures
    container = _open_container(camera)
    # The first video stream may be only a cover picture.
    stream = cast(av.VideoStream | None, container.streams.best("video"))
    stream = stream or next(iter(container.streams.video), None)
    if stream is None or stream.codec_context is None:
        container.close()
        raise VideoError("The source has no video that FFmpeg can decode.")
    shape = float(stream.sample_aspect_ratio or 1)
    is_whole_file = not source.is_url or bool(container.duration and container.size)
    return Video(
        packets_of(container, stream),
        stream.codec_context,
        container.close,
        is_recording=source.may_be_recording and is_whole_file,
        has_timestamps=not container.format.flags & cast(int, av.format.Flags.no_timestamps.value),
        has_display_times=container.format.name not in DECODING_TIMES_ONLY,
        fps=float(stream.guessed_rate or USUAL_FPS),
        pixel_shape=shape if 1 / 4 <= shape <= 4 else 1,
    )


def packets_of(container: InputContainer, stream: av.VideoStream) -> Iterator["av.Packet[av.VideoStream]"]:
    last_packet = time.monotonic()
    while True:
        try:
            for packet in container.demux(stream):
                yield packet
                last_packet = time.monotonic()
            return
        except av.error.BlockingIOError:  # This is how macOS says that a USB camera has no new frame yet.
            if time.monotonic() - last_packet > READ_SECONDS:
                raise VideoError("The camera gives no frames.") from None
            time.sleep(NOT_READY_SECONDS)
        except av.FFmpegError as error:
            raise _unreadable(error) from None


def ffmpeg_arguments(camera: Camera) -> tuple[str, str | None, dict[str, str]]:
    """Return FFmpeg's name for the source, its format if FFmpeg cannot guess that, and its options."""
    source = camera.source
    if source.is_device:
        options = QUICK_START | ({"video_size": camera.size} if camera.size else {})
        if sys.platform == "darwin":
            return source.address, "avfoundation", options | {"framerate": "30"}
        return source.device_file, "v4l2", options
    if not source.is_url:
        # A playlist in a file must not make FFmpeg connect to anything.
        return f"file:{source.address}", None, {"protocol_whitelist": "file"}
    # FFmpeg's TLS library looks for the system's certificates in a place that Debian does not have.
    trusted = camera.ca_file or ssl.get_default_verify_paths().cafile or certifi.where()
    options = QUICK_START | {
        "rtsp_flags": "prefer_tcp",  # UDP loses packets, so it is only for a camera that refuses TCP.
        "allowed_media_types": "video",
        "tls_verify": "1",
        "ca_file": str(trusted),
        "http_proxy": camera.proxy or "",
    }
    return f"{source.scheme}://{source.address.partition('://')[2]}", None, options


def _open_container(camera: Camera) -> InputContainer:
    source, (address, kind, options) = camera.source, ffmpeg_arguments(camera)
    timeout = (OPEN_SECONDS, READ_SECONDS) if source.is_url or source.is_device else None
    try:
        return av.open(address, "r", kind, options, timeout=timeout, metadata_errors="ignore")
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError) as error:
        raise LoginRefused(
            f"The camera refuses the user name or the password: {error.strerror}. If they are right, choose "
            "MD5 as the digest algorithm in the camera's settings. This stream cannot use SHA-256."
        ) from None
    except av.FFmpegError as error:
        if source.scheme == "rtsps":
            _check_certificate(address, options["ca_file"])
        raise _unreadable(error) from None


def _check_certificate(address: str, ca_file: str) -> None:
    """Raise the cause if a camera's certificate is wrong. FFmpeg only says "Input/output error"."""
    with suppress(OSError, ValueError):
        url, tls = urlsplit(address), ssl.create_default_context(cafile=ca_file)
        with socket.create_connection((url.hostname, url.port or RTSPS_PORT), READ_SECONDS) as connection:
            try:
                tls.wrap_socket(connection, server_hostname=url.hostname).close()
            except ssl.SSLError as error:
                raise VideoError(f"The camera cannot be read, because {cause_of(error)}.") from None


def _unreadable(error: av.FFmpegError) -> VideoError:
    # The error's full text has the URL, and `strerror` does not.
    return VideoError(f"The video cannot be read: {error.strerror}.")
