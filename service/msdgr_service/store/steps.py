"""Runs a long job in short transactions, so that doors can write their audit entries in between."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from sqlalchemy.exc import OperationalError

from msdgr_service.store.store import Store
from msdgr_service.store.transaction import Transaction

Step = Callable[[Transaction], None]
# This works on up to the given number of rows, and returns how many it found.
Batch = Callable[[Transaction, int], int]

STEPS_AHEAD = 32
FIRST_BATCH, LARGEST_BATCH = 16, 1024
TRANSACTION_SECONDS = 0.02
# SQLite has one write lock, and no queue for it. A waiting server tries again at intervals that grow
# from 1 ms to 100 ms, so the lock must stay free for about as long as the server has waited.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.025, 0.12
# Several processes may run batches at once, and would fill each other's pauses. So a batch that had to wait
# for the lock pauses for this many times as long.
PAUSE_PER_WAIT, LONGEST_WAIT = 20, 0.1


def run_steps(store: Store, steps: Iterator[Step]) -> None:
    """Run the steps in order. A step is never split between two transactions."""
    ready: deque[Step] = deque()
    while True:
        # Making a step may be slow, so it is done outside the transaction.
        ready.extend(islice(steps, STEPS_AHEAD - len(ready)))
        if not ready:
            return
        with store.transaction() as transaction:
            began = time.monotonic()
            ready.popleft()(transaction)
            while ready and time.monotonic() - began < TRANSACTION_SECONDS:
                ready.popleft()(transaction)
        _pause(store, began)


def run_batches(store: Store, batch: Batch) -> int:
    """Repeat the batch until it finds fewer rows than it may take. Return how many it found in all.

    Batches grow while they are quick. They shrink if they fail, because SQLite needs room in its log for
    all that a transaction changes, and so only a small one can free space on a nearly full disk.
    """
    size, largest, total, is_sqlite = FIRST_BATCH, LARGEST_BATCH, 0, store.database.kind == "sqlite"
    while True:
        asked = time.monotonic()
        try:
            with store.transaction() as transaction:
                began = time.monotonic()
                found = batch(transaction, size)
                is_quick = time.monotonic() - began < TRANSACTION_SECONDS / 2
        except OperationalError:
            if size == 1 or not is_sqlite:
                raise
            size = largest = max(size // 4, 1)
        else:
            total += found
            if found < size:
                return total
            size = min(2 * size if is_quick else max(size * 3 // 4, FIRST_BATCH), largest)
            _pause(store, began, waited=began - asked)
        store.database.reuse_log()


def _pause(store: Store, began: float, waited: float = 0) -> None:
    if store.database.kind == "sqlite":
        pause = min(max(time.monotonic() - began, SHORTEST_PAUSE), LONGEST_PAUSE)
        time.sleep(pause + PAUSE_PER_WAIT * min(waited, LONGEST_WAIT))
