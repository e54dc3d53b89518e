"""Where a camera's video comes from. No message or label here has a URL's password."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from msdgr.errors import SetupError

SCHEMES = ("rtsp", "rtsps", "http", "https")
# A camera that takes longer than this to connect, or then to send anything, counts as lost.
OPEN_SECONDS, READ_SECONDS = 10, 5


class VideoError(SetupError):
    """The video cannot be read. The message has no part of the URL, so it may be logged."""


class LoginRefused(VideoError):
    """The camera refuses the user name or the password."""


@dataclass(frozen=True)
class Source:
    """Where a camera's video comes from."""

    address: str = field(repr=False)

    @property
    def is_url(self) -> bool:
        return "://" in self.address

    @property
    def scheme(self) -> str | None:
        return self.address.partition("://")[0].lower() if self.is_url else None

    @property
    def authority(self) -> str:
        """A URL's user name, password, host and port. It is a secret."""
        return re.split("[/?#]", self.address.partition("://")[2])[0]

    @property
    def device_file(self) -> str:
        return f"/dev/video{self.address}" if self.address.isdecimal() else self.address

    @property
    def is_device(self) -> bool:
        return self.address.isdecimal() or self.address.startswith(("/dev/video", "/dev/v4l/"))

    @property
    def may_be_recording(self) -> bool:
        return not (self.is_device or self.scheme in ("rtsp", "rtsps"))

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
        if self.is_url and self.scheme not in SCHEMES:
            raise VideoError("A URL must start with rtsp://, rtsps://, http:// or https://.")
        if self.is_device and sys.platform not in ("linux", "darwin"):
            raise VideoError("A camera's number works only on Linux and macOS. Serve the camera over RTSP.")
        if self.is_device and sys.platform == "linux" and not Path(self.device_file).exists():
            raise VideoError(f"There is no camera {self.device_file}.")
        if not (self.is_url or self.is_device or Path(self.address).is_file()):
            raise VideoError("There is no such video file.")
