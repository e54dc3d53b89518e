"""Opens a video file, a USB camera or a URL with PyAV, and keeps the URL's password out of messages."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer

from msdgr.errors import SetupError

SCHEMES = ("rtsp", "rtsps", "http", "https")
# A camera that takes longer than this to connect, or then to send anything, counts as lost.
OPEN_SECONDS, READ_SECONDS = 10, 5
# By default, FFmpeg studies a stream for 5 seconds before it gives the first frame.
QUICK_START = {"analyzeduration": "200000", "fpsprobesize": "0"}


class VideoError(SetupError):
    """The video cannot be read. The message has no part of the URL, so it may be logged."""

    @classmethod
    def caused_by(cls, error: av.FFmpegError) -> "VideoError":
        # The error's full text has the URL, and `strerror` does not.
        return cls(f"The video cannot be read: {error.strerror}.")


def video_in(container: InputContainer) -> av.VideoStream:
    """Return the main video stream. The first one may be only a cover picture."""
    return cast(av.VideoStream, container.streams.best("video") or container.streams.video[0])


@dataclass(frozen=True)
class Source:
    """Where a camera's video comes from."""

    address: str = field(repr=False)

    @property
    def is_url(self) -> bool:
        return "://" in self.address

    @property
    def is_device(self) -> bool:
        return self.address.isdecimal() or self.address.startswith(("/dev/video", "/dev/v4l/"))

    @property
    def may_be_recording(self) -> bool:
        return not (self.is_device or self.address.lower().startswith(("rtsp://", "rtsps://")))

    def is_recording(self, container: InputContainer) -> bool:
        """Return whether the open source has an end: it is a file, or a video file on a web server."""
        return self.may_be_recording and (not self.is_url or bool(container.duration and container.size))

    @property
    def label(self) -> str:
        """A name without secrets: a file's name, or a URL's host. A path or query can hold a password."""
        if not self.is_url and Path(self.address).exists():
            return Path(self.address).name
        if self.address.isdecimal():
            return f"camera-{self.address}"
        # A URL that is written wrongly may have a part of its password where the host should be.
        plain = re.fullmatch(r"\w+://(?:[^/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d+)?(?:[/?#][^@]*)?", self.address)
        if plain:
            return plain[1] + (plain[2] or "")
        return "camera" if re.search(r"[:@?=]", self.address) else Path(self.address).name

    def check(self) -> None:
        """Raise `VideoError` if the source is wrong in a way that waiting cannot fix."""
        if self.is_url and self.address.partition("://")[0].lower() not in SCHEMES:
            raise VideoError("A URL must start with rtsp://, rtsps://, http:// or https://.")
        if self.is_device and sys.platform not in ("linux", "darwin"):
            raise VideoError("A camera's number works only on Linux and macOS. Serve the camera over RTSP.")
        if self.is_device and sys.platform == "linux" and not Path(self._device_file()).exists():
            raise VideoError(f"There is no camera {self._device_file()}.")
        if not (self.is_url or self.is_device or Path(self.address).is_file()):
            raise VideoError("There is no such video file.")

    def open(self, ca_file: Path | None = None) -> InputContainer:
        """Connect, or raise `VideoError`. `ca_file` has the certificates to check a TLS camera with."""
        # FFmpeg's own messages can quote the URL.
        av.logging.set_level(None)
        address, kind, options = self._arguments(ca_file)
        timeout = (OPEN_SECONDS, READ_SECONDS) if self.is_url or self.is_device else None
        try:
            container = av.open(address, "r", kind, options, timeout=timeout, metadata_errors="ignore")
        except av.FFmpegError as error:
            raise VideoError.caused_by(error) from None
        if not container.streams.video or video_in(container).codec_context is None:
            container.close()
            raise VideoError("The source has no video that FFmpeg can decode.")
        return container

    def _arguments(self, ca_file: Path | None) -> tuple[str, str | None, dict[str, str]]:
        """Return FFmpeg's name for the source, its format if FFmpeg cannot guess that, and its options."""
        if self.is_device and sys.platform == "darwin":
            return self.address, "avfoundation", QUICK_START | {"framerate": "30"}
        if self.is_device:
            return self._device_file(), "v4l2", QUICK_START
        if not self.is_url:
            # A playlist in a file must not make FFmpeg connect to anything.
            return f"file:{self.address}", None, {"protocol_whitelist": "file"}
        scheme, _, rest = self.address.partition("://")
        options = QUICK_START | {"rtsp_transport": "tcp", "allowed_media_types": "video", "tls_verify": "1"}
        return f"{scheme.lower()}://{rest}", None, options | ({"ca_file": str(ca_file)} if ca_file else {})

    def _device_file(self) -> str:
        return f"/dev/video{self.address}" if self.address.isdecimal() else self.address
