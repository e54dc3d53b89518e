"""Sends events to the readers of one server, for REST and gRPC alike.

Each reader reads the database at their own pace, from their own position. Nothing is queued for them, and
no transaction is open while they are waited for. So a slow reader costs only their connection.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from msdgr.errors import MsdgrError
from msdgr_client.answers import Event
from msdgr_service.server.access.authentication import authenticate
from msdgr_service.server.audit.events import Cursor, newest_position, next_page
from msdgr_service.server.services import Services

POLL_SECONDS, RETRY_SECONDS = 0.1, 2
QUIET_SECONDS = 10  # how long a stream may go without a message
# A page that has waited longer than this for a slow reader is read again, because its subjects may have
# been erased meanwhile.
FRESH_SECONDS = 1

Send = Callable[[Event | None], Awaitable[None]]  # None asks for a message that only keeps the stream open.


class Feed:
    """Use it from one event loop only. `run` calls a function in a thread that no decision needs."""

    def __init__(self, services: Services, run: Callable[[Callable[[], Any]], Awaitable[Any]]) -> None:
        self._services, self._run = services, run
        self._quiet_seconds = min(QUIET_SECONDS, services.settings.idle_seconds / 3)
        self._newest, self._moved = 0, asyncio.Event()
        self._readers, self._polling = 0, set[asyncio.Task[None]]()

    async def follow(self, authorization: str | None, cursor: Cursor, send: Send) -> NoReturn:
        """Send every event after the cursor, until this is cancelled or the key stops working."""
        self._readers += 1
        if not self._polling:
            self._polling.add(asyncio.create_task(self._poll()))
        try:
            last_sent = time.monotonic()
            while True:
                events, after = await self._run(partial(self._read, authorization, cursor))
                caught_up = after.position == cursor.position
                cursor = await _send_while_fresh(events, after, send)
                if events:
                    last_sent = time.monotonic()
                if caught_up or cursor.position == self._newest:
                    await self._wait_for_more(cursor, last_sent + self._quiet_seconds - time.monotonic())
                if time.monotonic() - last_sent >= self._quiet_seconds:
                    await send(None)
                    last_sent = time.monotonic()
        finally:
            self._readers -= 1
            if not self._readers:
                self._polling.pop().cancel()

    def _read(self, authorization: str | None, cursor: Cursor) -> tuple[list[Event], Cursor]:
        page = next_page(self._services.store, cursor)
        authenticate(self._services, authorization)  # last, so that no event after a revocation is sent
        return page

    async def _wait_for_more(self, cursor: Cursor, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if self._newest <= cursor.position:
                    await self._moved.wait()
                else:
                    await asyncio.sleep(POLL_SECONDS)

    async def _poll(self) -> None:
        """Wake the readers whenever any server has made a decision. One query serves all of them."""
        while True:
            try:
                newest = await self._run(partial(newest_position, self._services.store))
            except MsdgrError:  # It has been logged. Each reader meets the failure at their next read.
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if newest != self._newest:
                self._moved.set()
                self._newest, self._moved = newest, asyncio.Event()
            await asyncio.sleep(POLL_SECONDS)


async def _send_while_fresh(events: list[Event], after: Cursor, send: Send) -> Cursor:
    """Send the events, or only the first of them if the reader is slow. Return where to go on."""
    deadline = time.monotonic() + FRESH_SECONDS
    for event in events:
        await send(event)
        if time.monotonic() > deadline:
            return replace(after, position=int(event.event_id))
    return after
