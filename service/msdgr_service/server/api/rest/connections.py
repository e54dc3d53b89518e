"""Limits how many REST connections may be idle, and for how long.

A connection is idle unless the server is working on a request from it. So it is idle during the TLS
handshake, until a request's headers are complete, and once the answer has begun. Anybody can open such
connections, without a key, and each one uses an open file.
"""

import asyncio
import socket
import time
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from starlette.types import ASGIApp, Message, Receive, Scope, Send

DISCONNECT = "msdgr.disconnect"  # In a request's scope, this is a function that ends its connection.


def _end(connection: socket.socket | None) -> bool:
    """End the connection without waiting for the client. Return False if it had ended already."""
    with suppress(OSError):
        if connection:
            connection.shutdown(socket.SHUT_RDWR)
            return True
    return False


class Listener(socket.socket):
    """A listening socket that closes the oldest idle connection to make room for a new one."""

    def __init__(self, family: socket.AddressFamily, most_idle: int, idle_seconds: float) -> None:
        super().__init__(family)
        self._most_idle, self._idle_seconds = most_idle, idle_seconds
        # By the client's address and port, oldest first: each connection, and since when it is idle.
        self._idle: OrderedDict[tuple[str, int], tuple[socket.socket, float]] = OrderedDict()

    def accept(self) -> tuple[socket.socket, Any]:
        if len(self._idle) > self._most_idle and self._close_oldest():
            # The event loop now closes that connection's file, and then calls this again.
            raise BlockingIOError
        connection, address = super().accept()
        self._add(address[:2], connection)
        return connection, address

    def _add(self, client: tuple[str, int], connection: socket.socket) -> None:
        self._idle[client] = connection, time.monotonic()
        self._idle.move_to_end(client)

    def _close_oldest(self) -> bool:
        """End the connection that has been idle longest. Return False if it had ended already."""
        _, (connection, _) = self._idle.popitem(last=False)
        return _end(connection)

    async def close_expired(self) -> NoReturn:
        """Keep closing the connections that have been idle for too long."""
        while True:
            await asyncio.sleep(1)
            cutoff = time.monotonic() - self._idle_seconds
            while self._idle and next(iter(self._idle.values()))[1] < cutoff:
                self._close_oldest()

    def watching(self, app: ASGIApp) -> ASGIApp:
        """Wrap the application, so that a connection is not idle while its request is worked on."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            client = scope.get("client")
            busy = self._idle.pop(client, None) if client else None
            scope[DISCONNECT] = partial(_end, busy[0] if busy else None)

            async def send_when_idle(message: Message) -> None:
                if client and busy:
                    self._add(client, busy[0])
                await send(message)

            await app(scope, receive, send_when_idle)

        return watched
