"""Keeps the channels of one recorder from locking its account together, if their password is wrong."""

import logging
import threading
import time
from dataclasses import replace

from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Video
from msdgr_service.tools.watch.open_video import open_video
from msdgr_service.tools.watch.sources import LoginRefused

log = logging.getLogger(__name__)

# Cameras lock an account after about five refused logins. So these are the pauses, and the last one repeats.
LOGIN_RETRY_MINUTES = (1, 10, 30)
# A channel waits this long for the outcome of the login before its own. That one may hang.
TURN_SECONDS = 5


def minutes_after(refusals: int) -> int:
    """Return the pause after this many refused logins in a row."""
    return (0, *LOGIN_RETRY_MINUTES)[min(refusals, len(LOGIN_RETRY_MINUTES))]


def open_in_turn(camera: Camera, stop: threading.Event) -> Video | None:
    """Connect, when the camera's account may be tried. Return None if `stop` is set before that."""
    if not camera.source.is_url:
        return open_video(camera)
    return _ACCOUNTS.setdefault(camera.source.authority, _Account()).open(camera, stop)


class _Account:
    """One user name and password, at one address."""

    def __init__(self) -> None:
        self._queue, self._has_outcome = threading.Lock(), threading.Event()
        self._has_outcome.set()
        self._refusals, self._paused_until = 0, 0.0
        self._connected: set[str] = set()

    def open(self, camera: Camera, stop: threading.Event) -> Video | None:
        with self._queue:
            self._has_outcome.wait(TURN_SECONDS)
            if (seconds := self._paused_until - time.monotonic()) > 0 and not stop.is_set():
                log.warning(
                    "%s: It waits, because its password was refused for other channels.", camera.label
                )
                stop.wait(seconds)
            if stop.is_set():
                return None
            self._has_outcome.clear()
        try:
            video = open_video(camera)
            self._refusals, self._paused_until = 0, 0.0
            self._connected.add(camera.label)
        except LoginRefused:
            # The user may only lack the right to this channel. So the others do not wait after the first
            # refusal, or while one of them is connected.
            if not self._connected:
                self._paused_until = time.monotonic() + 60 * minutes_after(self._refusals)
                self._refusals += 1
            raise
        finally:
            self._has_outcome.set()

        def close() -> None:
            self._connected.discard(camera.label)
            video.close()

        return replace(video, close=close)


_ACCOUNTS: dict[str, _Account] = {}
