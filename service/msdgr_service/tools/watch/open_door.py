"""Opens a camera's door, and tells the service when a match did not open it."""

import logging
import threading
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msdgr_client import ApiError, Client, Throttled, Unavailable
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.door_command import Command
from msdgr_service.tools.watch.door_relay import Relay
from msdgr_service.tools.watch.results import Result

log = logging.getLogger(__name__)

REPORT_AGAIN_SECONDS = 5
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
        self._reports, self._closing = ThreadPoolExecutor(1), threading.Event()
        self._has_given_up = False

    def open(self, result: Result) -> None:
        def run(opener: Command | Relay) -> None:
            if failure := opener.open(result):
                log.error("%s: The door may not have opened, because %s.", self._label, failure)
                self._reports.submit(self._report, str(result.decision_id), "not_confirmed")

        if self._opener:
            self._openings = [thread for thread in self._openings if thread.is_alive()]
            self._openings.append(threading.Thread(target=run, args=[self._opener]))
            self._openings[-1].start()

    def stayed_shut(self, decision_id: str, cause: Literal["too_late", "other_face"]) -> None:
        """Report a match for which the door was not even tried."""
        if self._opener:
            why = "came too late" if cause == "too_late" else "is for another face"
            log.warning("%s: The door stayed shut, because the match %s %s.", self._label, decision_id, why)
            self._reports.submit(self._report, decision_id, cause)

    def close(self) -> None:
        """Wait for the openings and for their reports."""
        for thread in self._openings:
            thread.join()
        self._closing.set()
        self._reports.shutdown()

    def _report(self, decision_id: str, cause: Cause) -> None:
        """Make the event `door_failed`. While the service is down, try again until the door is closed."""
        while not self._has_given_up:
            is_last_try = self._closing.is_set()
            try:
                return self._client.report_door_failure(decision_id, cause)
            except (Throttled, Unavailable):
                self._has_given_up = is_last_try
                self._closing.wait(REPORT_AGAIN_SECONDS)
            except ApiError as error:
                log.error("%s: The service refused the report of the door's failure: %s", self._label, error)
                break
        log.error("%s: No event says that the match %s opened no door.", self._label, decision_id)
        return None
