"""Slows a key that sends very large gRPC messages.

gRPC and protobuf copy a message several times, and no other Python thread can run meanwhile. Large
messages that follow each other without a pause would therefore make every door wait.
"""

import asyncio
import time

from msdgr_service.domain.keys import Key

# A camera's frames are smaller than this, and are never slowed.
LARGE_BYTES = 8 * 2**20
BYTES_PER_SECOND = 48 * 2**20


class Pacer:
    def __init__(self) -> None:
        self._next_turns: dict[str, float] = {}

    def book(self, key: Key, size: int, now: float) -> float:
        """Give a message the key's next turn, and return the seconds until then."""
        if size < LARGE_BYTES:
            return 0
        turn = max(now, self._next_turns.get(key.key_id, now))
        self._next_turns[key.key_id] = turn + size / BYTES_PER_SECOND
        return turn - now

    async def wait(self, key: Key, size: int) -> None:
        """Wait until a message of this size may be parsed."""
        if seconds := self.book(key, size, time.monotonic()):
            await asyncio.sleep(seconds)
