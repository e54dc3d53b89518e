"""Rate limits.

Servers share their counts through Redis. While Redis is unreachable, each server counts by itself.
The processes of one server count together, in their supervisor's memory.
"""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.keys import Key
from msdgr_service.store.shared_redis import RedisUnreachable, SharedRedis

COUNT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return {count, redis.call('PTTL', KEYS[1])}
"""


class RetryLater(MsdgrError):
    """A refusal that says how many seconds the caller should wait."""

    def __init__(self, code: Code, detail: str, seconds: float) -> None:
        self.seconds = max(math.ceil(seconds), 1)
        super().__init__(code, f"{detail} Try again in {self.seconds} s.")


class LocalCounts(Protocol):
    """One server's counts. They are in this process, or in the supervisor of several processes."""

    def add(self, name: str, seconds: float, known: tuple[int, float] | None) -> tuple[int, float]:
        """Do what `Counters.add` does. If Redis has given the result, it is `known`, and is only stored."""

    def delete_expired(self) -> None: ...


class MemoryCounts:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[str, tuple[int, float]] = {}  # each count, and when it expires

    def add(self, name: str, seconds: float, known: tuple[int, float] | None) -> tuple[int, float]:
        with self._lock:
            now = time.monotonic()
            count, ends = self._counts.get(name, (0, now))
            count = count + 1 if ends > now else 1
            ends = now + seconds if count == 1 else ends
            if known:
                count, ends = known[0], now + known[1]
            self._counts[name] = count, ends
        return count, ends - now

    def delete_expired(self) -> None:
        with self._lock:
            now = time.monotonic()
            self._counts = {name: entry for name, entry in self._counts.items() if entry[1] > now}


class Counters:
    """Named counters that expire. They are kept in Redis if there is one, and always in memory too."""

    def __init__(self, redis: SharedRedis | None, local: LocalCounts | None = None) -> None:
        self._redis, self._local = redis, local or MemoryCounts()

    def add(self, name: str, seconds: float) -> tuple[int, float]:
        """Add 1 to a counter. Return its value, and the seconds until it expires.

        A counter expires `seconds` after its first addition.
        """
        shared = None
        if self._redis:
            with suppress(RedisUnreachable), self._redis.client() as client:
                shared = client.eval(COUNT, 1, f"{self._redis.prefix}:{name}", math.ceil(1000 * seconds))
        return self._local.add(name, seconds, (shared[0], shared[1] / 1000) if shared else None)

    def delete_expired(self) -> None:
        self._local.delete_expired()


@dataclass(frozen=True)
class Limits:
    counters: Counters

    def count_call(self, key: Key) -> None:
        """Count one call, and raise `rate_limited` if the key has made too many this minute."""
        if key.rate_limit:
            count, left = self.counters.add(f"calls:{key.key_id}", 60)
            if count > key.rate_limit:
                raise RetryLater(
                    Code.RATE_LIMITED, f"The key may make {key.rate_limit} calls a minute.", left
                )
