"""The threads and the queue of one kind of call."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

from msdgr_service.domain.keys import Key
from msdgr_service.server.access.shares import Shares
from msdgr_service.server.api.threads import worker_pool

T = TypeVar("T")
ADMIN_PLACES = 4


async def in_thread(pool: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(pool, contextvars.copy_context().run, work)


class Workers:
    """Runs up to `count` calls of each key at once, while up to `queue` more of them wait.

    Each key waits in a queue of its own, and there is one thread more than a key can use. So a busy key
    does not make the others wait for its calls.
    """

    def __init__(self, count: int, queue: int) -> None:
        self.places = Shares(count + queue, "The key's share of the server's queue is full.", ADMIN_PLACES)
        self._count, self._pool = count, worker_pool(count + 1)
        self._queues: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, key: Key, work: Callable[[], T]) -> T:
        async with self._queues.setdefault(key.key_id, asyncio.Semaphore(self._count)):
            return await in_thread(self._pool, work)

    def close(self) -> None:
        self._pool.shutdown()
