"""Reads a live camera in a thread that keeps only the newest frame, and connects again when it is lost."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Decoder, Frame, Video
from msdgr_service.tools.watch.logins import minutes_after, open_in_turn
from msdgr_service.tools.watch.problems import Problem
from msdgr_service.tools.watch.repeats import Repeats
from msdgr_service.tools.watch.sources import LoginRefused, VideoError

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 4
# A frame that is later than the first value is dropped. If that goes on for the second, we connect again.
MAX_DELAY_SECONDS, CATCH_UP_SECONDS = 1.0, 5
# When this many packets in a row each had to be waited for this long, no more of them are queued.
# A very long wait does not count, because the packets after a stall are old.
WAITS_IN_A_ROW, WAIT_SECONDS = 5, 0.01


@dataclass
class Delay:
    """Works out from a stream's timestamps how late each packet is, compared with the quickest one."""

    least_offset: float = math.inf
    waits: int = 0

    def of(self, timestamp: float, arrived: float, waited: float) -> float:
        """Return a packet's delay. `waited` is for how long the reader had nothing to read before it."""
        offset = arrived - timestamp
        self.waits = self.waits + 1 if WAIT_SECONDS <= waited <= MAX_DELAY_SECONDS else 0
        # A camera's clock may run slowly or jump back. That is no delay, if nothing is queued.
        self.least_offset = offset if self.waits >= WAITS_IN_A_ROW else min(self.least_offset, offset)
        return offset - self.least_offset


class LiveVideo:
    """The newest frames of a camera, at most `camera.fps` a second."""

    def __init__(self, camera: Camera, first: Video | VideoError | None, stop: threading.Event) -> None:
        """Start to read. `first` is the outcome of a connection that was already made."""
        self._camera, self._stop = camera, stop
        self._problem = Problem(camera.label, "The camera gives frames again.")
        self._repeats = Repeats(camera.label)
        self._lock, self._changed = threading.Lock(), threading.Event()
        self._newest: Frame | None = None
        self.is_idle = False  # While this is set, fewer of an MJPEG camera's frames are decoded.
        threading.Thread(target=self._keep_reading, args=[first], daemon=True).start()

    def take(self, timeout: float) -> Frame | None:
        """Return the newest frame that was not yet taken, or None after `timeout` seconds or a `wake`."""
        self._changed.wait(timeout)
        with self._lock:
            self._changed.clear()
            frame, self._newest = self._newest, None
        return frame

    def now(self) -> float:
        """Return the time by the clock that the frames' times come from."""
        return time.monotonic()

    def wake(self) -> None:
        self._changed.set()

    def _keep_reading(self, first: Video | VideoError | None) -> None:
        pause, refusals = FIRST_RETRY_SECONDS, 0
        while not self._stop.is_set():
            try:
                if isinstance(first, VideoError):
                    raise first
                if not (video := first or open_in_turn(self._camera, self._stop)):
                    return
                with closing(video):
                    for frame in self._fresh_frames(video):
                        pause, refusals = FIRST_RETRY_SECONDS, 0
                        self._problem.end()
                        with self._lock:
                            self._newest = frame
                        self.wake()
            except LoginRefused as error:
                refusals += 1
                pause = 60 * (minutes := minutes_after(refusals))
                self._problem.report(f"{error} It waits at least {minutes} min, so that it does not lock.")
            except VideoError as error:
                self._problem.report(f"{error} Connecting again.")
            except Exception as error:  # Nothing may end this thread. The error's text may have the URL.
                self._problem.report(f"Reading failed with {type(error).__name__}. Connecting again.")
            first = None
            self._stop.wait(pause)
            pause = min(2 * pause, LONGEST_RETRY_SECONDS)

    def _fresh_frames(self, video: Video) -> Iterator[Frame]:
        if video.is_recording:
            # Playing it at each new connection would open the door again and again.
            raise VideoError("The URL now gives a video file, not a live camera.")
        decoder, can_skip = Decoder(self._camera, video), video.codec.codec.intra_only
        delays, due, skipped = Delay(), 0.0, 0
        self._repeats.start_connection()
        asked = last_fresh = time.monotonic()
        for packet in video.packets:
            if self._stop.is_set():
                return
            now, delay = time.monotonic(), 0.0
            if video.has_timestamps and packet.dts is not None and packet.time_base:
                delay = delays.of(float(packet.dts * packet.time_base), now, now - asked)
            if delay <= MAX_DELAY_SECONDS:
                last_fresh = now
            elif now - last_fresh > CATCH_UP_SECONDS:
                raise VideoError("The video arrives late. If this repeats, use the camera's smaller stream.")
            interval = (2 if self.is_idle and can_skip else 1) / self._camera.fps
            # The last, empty packet gives the frames that the decoder held back, which are old by now.
            is_new = packet.size > 0 and not self._repeats.is_repeat(bytes(packet), can_skip)
            is_due = is_new and delay <= MAX_DELAY_SECONDS and now >= due - interval / 2
            # Frames are skipped in pairs. Otherwise a lamp that lights every second one might never be seen.
            is_wanted = is_due and skipped % 2 == 0
            skipped = 0 if is_wanted else skipped + 1
            pictures = decoder.pictures(packet) if is_wanted or not can_skip else []
            if is_wanted and pictures and (frame := decoder.frame(pictures[-1], now - delay)):
                due = max(due, now - interval / 4) + interval
                yield frame
            asked = time.monotonic()
        raise VideoError("The camera ended its stream.")
