"""Queues a camera's frames. Each gets one reply, in order, but only the newest waiting frame is searched."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from msdgr.errors import MsdgrError
from msdgr_service.domain.keys import Key
from msdgr_service.grpc.matcher_pb2 import IdentifyStreamRequest
from msdgr_service.server.access.shares import Shares
from msdgr_service.server.api.grpc.messages import parsed

MAX_WAITING = 256


@dataclass
class Turn:
    """One frame's place in the queue."""

    frame_id: int = 0
    # An error if the message was refused. None if a newer frame arrived while this one waited.
    frame: IdentifyStreamRequest | MsdgrError | None = None


class FrameQueue:
    """The frames of one stream. The one that waits counts towards its key's share of `uploads`.

    A stream may be quiet for days, so no frame is kept in a variable while the next one is awaited.
    """

    def __init__(self, uploads: Shares, key: Key) -> None:
        self._uploads, self._key = uploads, key
        self._waiting: asyncio.Queue[Turn | None] = asyncio.Queue()
        self._room = asyncio.Semaphore(MAX_WAITING)
        self._newest, self._reserved_bytes = Turn(), 0

    async def receive(self, read: Callable[[], Awaitable[Any]]) -> None:
        """Queue the messages that `read` returns, until the stream ends or this is cancelled."""
        try:
            while await self._room.acquire() and isinstance(data := await read(), bytes):
                self._waiting.put_nowait(self._turn_for(data))
                del data
        finally:
            self._waiting.put_nowait(None)

    def _turn_for(self, data: bytes) -> Turn:
        turn = Turn()
        try:
            frame = parsed(IdentifyStreamRequest, data)
            turn.frame_id = frame.frame_id
            self.drop_newest()
            self._uploads.take(self._key, len(data))
        except MsdgrError as error:
            turn.frame = MsdgrError(error.code, error.detail)  # The error's traceback holds the message.
        else:
            turn.frame, self._newest, self._reserved_bytes = frame, turn, len(data)
        return turn

    def drop_newest(self) -> None:
        self._uploads.give_back(self._key, self._reserved_bytes)
        self._newest.frame, self._reserved_bytes = None, 0

    async def answer(self, reply: Callable[[Turn], Awaitable[None]]) -> None:
        """Call `reply` for each turn, until `receive` has ended and no turn is left."""
        while turn := await self._waiting.get():
            self._room.release()
            if turn is self._newest:
                turn = Turn(turn.frame_id, turn.frame)
                self.drop_newest()
            await reply(turn)
            del turn
