"""Rate limits.

Servers share their counts through Redis. While Redis is unreachable, each server counts by itself.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.keys import Key
from msdgr_service.server.access.counts import Counts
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


@dataclass(frozen=True)
class Limits:
    _redis: SharedRedis | None
    _local: Counts

    def count_call(self, key: Key) -> None:
        """Count one call, and raise `rate_limited` if the key has made too many this minute."""
        if key.rate_limit:
            count, left = self.add(f"calls:{key.key_id}", 60)
            if count > key.rate_limit:
                raise RetryLater(
                    Code.RATE_LIMITED, f"The key may make {key.rate_limit} calls a minute.", left
                )

    def add(self, name: str, seconds: int) -> tuple[int, float]:
        """Count in Redis if it answers. Its count is kept here too, to go on from there without it."""
        if self._redis:
            with suppress(RedisUnreachable):
                with self._redis.client() as client:
                    count, left = client.eval(COUNT, 1, f"{self._redis.prefix}:{name}", 1000 * seconds)
                self._local.set(name, count, left / 1000)
                return count, left / 1000
        return self._local.add(name, seconds)
