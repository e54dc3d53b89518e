"""Opens a camera's door, and tells the service when a match did not open it."""

import logging
import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msdgr_client import ApiError, Client, NotFound, Throttled, Unavailable
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.door_command import Command
from msdgr_service.tools.watch.door_relay import Relay
from msdgr_service.tools.watch.results import Result

log = logging.getLogger(__name__)

REPORT_AGAIN_SECONDS = 5
# A service that was stalled may decide an old call after it has answered a newer one.
CHECK_AGAIN_SECONDS = 60
Cause = Literal["not_confirmed", "too_late", "other_face"]


class Door:
    """Each opening starts at once, in its own thread. None is queued or repeated, so none comes late.

    For a camera without a door, the methods do nothing.
    """

    def __init__(self, camera: Camera, client: Client, secrets: Collection[str]) -> None:
        self._label, self._client = camera.label, client
        self._opener: Command | Relay | None = None
        if camera.door_command:
            self._opener = Command(camera, camera.door_command, secrets)
        elif camera.door_url:
            self._opener = Relay(camera, camera.door_url)
        self._openings: list[threading.Thread] = []
        self._reports, self._second_checks = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._closing, self._has_given_up = threading.Event(), False

    def open(self, result: Result) -> None:
        def run(opener: Command | Relay) -> None:
            if failure := opener.open(result):
                log.error("%s: The door may not have opened, because %s.", self._label, failure)
                self._reports.submit(self._report, "not_confirmed", result.decision_id)

        if self._opener:
            self._openings = [thread for thread in self._openings if thread.is_alive()]
            self._openings.append(threading.Thread(target=run, args=[self._opener]))
            self._openings[-1].start()

    def stayed_shut(self, decision_id: str, cause: Literal["too_late", "other_face"]) -> None:
        """Report a match for which the door was not even tried."""
        if self._opener:
            why = "came too late" if cause == "too_late" else "is for another face"
            log.warning("%s: The door stayed shut, because the match %s %s.", self._label, decision_id, why)
            self._reports.submit(self._report, cause, decision_id)

    def answer_was_lost(self, request_id: str) -> None:
        """Report any match among the calls of a visit that opened no door, and did not get all answers."""

        def check() -> None:
            self._report("too_late", request_id=request_id)
            self._second_checks.submit(check_again, time.monotonic() + CHECK_AGAIN_SECONDS)

        def check_again(due: float) -> None:
            self._closing.wait(due - time.monotonic())
            self._report("too_late", request_id=request_id)

        if self._opener:
            self._reports.submit(check)

    def close(self) -> None:
        """Wait for the openings and for their reports."""
        for thread in self._openings:
            thread.join()
        self._closing.set()
        self._reports.shutdown()
        self._second_checks.shutdown()

    def _report(self, cause: Cause, decision_id: str | None = None, request_id: str | None = None) -> None:
        """Make the event `door_failed`. While the service is down, try again until the door is closed."""
        while not self._has_given_up:
            is_last_try = self._closing.is_set()
            try:
                return self._client.report_door_failure(decision_id, cause, request_id=request_id)
            except (Throttled, Unavailable):
                self._has_given_up = is_last_try
                self._closing.wait(REPORT_AGAIN_SECONDS)
            except ApiError as error:
                if request_id and isinstance(error, NotFound):  # None of the calls was a match.
                    return None
                log.error("%s: The service refused the report of the door's failure: %s", self._label, error)
                break
        log.error(
            "%s: No event says that the door stayed shut for %s.", self._label, decision_id or request_id
        )
        return None
