"""Delivers events in order and at least once, and saves how far it has come."""

import logging
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msdgr.errors import SetupError
from msdgr_client import Event, EventStream, NotFound, Throttled, Unavailable
from msdgr_service.common.files import private_file

log = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 1, 60  # seconds
# Thousands of events may wait in the connection for a slow destination, with names that have been erased
# since. So the stream is opened again whenever deliveries have taken this long in all.
FRESH_SECONDS = 30


class NotDelivered(Exception):
    """An event did not reach its destination, but a later try may. The message must contain no secret."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


@dataclass
class Position:
    """The id of the last event that was delivered. None stands for the present."""

    last_event_id: str | None
    file: Path | None = None

    def load(self) -> None:
        """Take the position from the file, if that exists."""
        if self.file and self.file.exists():
            text = self.file.read_text("utf-8-sig", errors="replace").strip()
            if not (text.isascii() and text.isdecimal()):
                raise SetupError(
                    f"{self.file} must contain only an event's id, or 0 for the oldest one kept."
                )
            self.last_event_id = text

    def save(self, last_event_id: str | None) -> None:
        self.last_event_id = last_event_id
        if self.file:
            with private_file(self.file) as file:
                file.write(f"{last_event_id}\n".encode())


def delivered(
    watch: Callable[[str | None], EventStream], position: Position, deliver: Callable[[Event], None]
) -> Iterator[Event]:
    """Deliver each event after the position, save the position, and then yield the event.

    After a failure or a long wait, the event is read from the service again. So a person who was erased
    meanwhile is not named.
    """
    wait = FIRST_WAIT
    while True:
        try:
            with watch(position.last_event_id) as stream:
                position.save(stream.last_event_id)
                spent = 0.0
                for event in stream:
                    start = time.monotonic()
                    deliver(event)
                    position.save(event.event_id)
                    wait, spent = FIRST_WAIT, spent + time.monotonic() - start
                    yield event
                    if spent > FRESH_SECONDS:
                        break
        except NotFound as error:
            if position.file is None:
                raise
            advice = f"To go on from the oldest event that is kept, write 0 into {position.file}."
            raise SetupError(f"Events have expired before they were delivered. {advice}") from error
        except (NotDelivered, Throttled, Unavailable) as error:
            if position.file is None:  # Somebody is at the terminal, and wants to know.
                raise
            seconds = min(max(wait, error.retry_after or 0), 10 * LONGEST_WAIT) * random.uniform(1, 1.2)
            log.warning("trying again in %.0f s: %s", seconds, error)
            time.sleep(seconds)
            wait = min(2 * wait, LONGEST_WAIT)
