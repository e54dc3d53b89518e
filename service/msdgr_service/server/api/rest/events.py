"""GET /events: the events as server-sent events, which the HTML standard defines."""

import asyncio
import json
from collections.abc import Awaitable, Mapping
from contextlib import suppress

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from msdgr.errors import MsdgrError
from msdgr_client.answers import Event
from msdgr_service.server.api.gateway import Gateway
from msdgr_service.server.api.rest.bodies import gather
from msdgr_service.server.api.rest.connections import DISCONNECT

POSITION_HEADER = "X-Last-Event-ID"
GOODBYE_SECONDS = 1  # how long a reader has to take the end of the stream


class EventStream(Response):
    """A response that is admitted when it is sent, because it holds its place for as long as it is open."""

    media_type = "text/event-stream"

    def __init__(self, gateway: Gateway, request: Request, headers: Mapping[str, str]) -> None:
        self._gateway, self._request, self.background = gateway, request, None
        # The second header tells nginx to pass each event on at once.
        self.init_headers({**headers, "Connection": "close", "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: str, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        async def write_event(event: Event | None) -> None:
            await write(_message(event) if event else ": keep-alive\n\n")

        async def until_disconnected() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        gateway, authorization = self._gateway, self._request.headers.get("authorization")
        request_id = self.headers["X-Request-ID"]
        async with gateway.events_admitted(authorization, self._fields, request_id) as cursor:
            self.headers[POSITION_HEADER] = str(cursor.position)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            # A standard client takes this as its position, so it misses nothing if it reconnects at once.
            await write(f"id: {cursor.position}\n\n")
            try:
                await gateway.send_events(authorization, cursor, write_event, until_disconnected())
            except MsdgrError as error:
                await _briefly(write(f": {error.code}: {error.detail}\n\n", more=False))
                scope[DISCONNECT]()  # Otherwise the server would wait for a reader who has stopped reading.
                await _briefly(until_disconnected())

    async def _fields(self) -> dict[str, object]:
        """Return the request's fields. The header wins, because a client that reconnects keeps its URL."""
        fields = gather(self._request.query_params.multi_items(), set())
        resumed = self._request.headers.get("last-event-id")
        return fields | {"last_event_id": resumed} if resumed else fields


async def _briefly(work: Awaitable[None]) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(work, GOODBYE_SECONDS)


def _message(event: Event) -> str:
    # The JSON is plain ASCII, because some readers would end a line at a character such as U+2028.
    return f"id: {event.event_id}\ndata: {json.dumps(event.model_dump(mode='json'))}\n\n"
