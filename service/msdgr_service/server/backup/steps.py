"""Runs a long job in short transactions, so that doors can write their audit entries in between."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from msdgr_service.store.store import Store
from msdgr_service.store.transaction import Transaction

Step = Callable[[Transaction], None]

STEPS_AHEAD = 32
TRANSACTION_SECONDS = 0.02
# SQLite has one write lock, and no queue for it. A waiting server tries again at intervals that grow
# from 1 ms to 100 ms, so the lock must stay free for about as long as the server has waited.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.025, 0.12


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
        if store.database.kind == "sqlite":
            time.sleep(min(max(time.monotonic() - began, SHORTEST_PAUSE), LONGEST_PAUSE))
