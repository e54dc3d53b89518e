"""Logs a lasting problem once a minute, instead of at every attempt."""

import logging
import time
from dataclasses import dataclass

log = logging.getLogger(__name__)
REPEAT_SECONDS = 60


@dataclass
class Problem:
    camera: str
    when_over: str = ""  # what `end` logs
    _message: str | None = None
    _logged_at: float = 0

    def report(self, message: str) -> None:
        if message != self._message or time.monotonic() - self._logged_at > REPEAT_SECONDS:
            log.warning("%s: %s", self.camera, message)
            self._message, self._logged_at = message, time.monotonic()

    def end(self) -> None:
        if self._message:
            log.info("%s: %s", self.camera, self.when_over)
            self._message = None
