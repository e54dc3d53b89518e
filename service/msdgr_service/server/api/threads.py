"""Limits each call to one CPU core.

Numeric libraries start threads of their own. Even when idle, those would use CPU time that other calls
need.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
from threadpoolctl import ThreadpoolController


def keep_to_one_core() -> Callable[[], object]:
    """Limit the numeric libraries to one thread.

    OpenMP's limit applies only to the thread that sets it, so every other thread must call the function
    that this returns.
    """
    limit = partial(ThreadpoolController().limit, limits=1)
    limit()
    cv2.setNumThreads(1)
    return limit


def worker_pool(workers: int) -> ThreadPoolExecutor:
    """Return a thread pool in which each worker uses one core."""
    return ThreadPoolExecutor(workers, "work", keep_to_one_core())
