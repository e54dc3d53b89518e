"""Each call keeps to one core. Idle, the libraries' own threads would spin on the other calls' cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
from threadpoolctl import ThreadpoolController


def keep_to_one_core() -> Callable[[], object]:
    """OpenMP's limit holds only for the thread that sets it. Another thread calls what this returns."""
    limit = partial(ThreadpoolController().limit, limits=1)
    limit()
    cv2.setNumThreads(1)
    return limit


def worker_pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "work", keep_to_one_core())
