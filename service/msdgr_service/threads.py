"""The pool that calls are worked on in."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
from threadpoolctl import ThreadpoolController


def worker_pool(workers: int) -> ThreadPoolExecutor:
    """Each call keeps to one core. BLAS's and OpenMP's own threads would spin on the others' cores."""
    limit = partial(ThreadpoolController().limit, limits=1)
    limit()
    cv2.setNumThreads(1)
    # Again in each worker: OpenMP's limit holds only for the thread that sets it.
    return ThreadPoolExecutor(workers, "work", limit)
