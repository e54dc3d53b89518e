"""The in-memory index. A scanner finds candidates, which are then ranked by their exact inner products."""

import logging
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

import cv2
import faiss
import numpy as np

from msdgr.arrays import Floats, Ints
from msdgr.errors import SetupError
from msdgr.runtime.session import Device, chosen_device, refuse_both_builds
from msdgr_service.server.index.base import IndexBehind
from msdgr_service.server.index.scanners import CodeScanner, Scanner, gpu_scanners
from msdgr_service.store.galleries.changes import START, Changes, LogPosition
from msdgr_service.store.galleries.vectors import Vectors
from msdgr_service.store.store import Store

log = logging.getLogger(__name__)

MAX_LOADED_AT_ONCE = 20_000  # So many templates delay the start by a fraction of a second.
EXACT_ROWS = 2**14  # how many rows are ranked in one step


class FaissIndex:
    """One collection's vectors.

    The first `_rows` rows of each array are in use. When a row is removed, the last row takes its place.
    """

    def __init__(self, new_scanner: Callable[[int], Scanner], lock: AbstractContextManager[object]) -> None:
        self._new_scanner, self._lock = new_scanner, lock
        self._empty()

    def _empty(self) -> None:
        self._position, self._rows = START, 0
        self._scanner: Scanner | None = None
        self._vectors = np.zeros((0, 0), np.float16)
        self._templates, self._subjects = np.zeros(0, np.int64), np.zeros(0, np.int64)

    def clear(self) -> None:
        with self._lock:
            self._empty()

    def positions(self) -> set[LogPosition]:
        return {self._position}

    def apply(self, changes: Changes) -> None:
        with self._lock:
            if not changes.after <= self._position < changes.until:
                return
            try:
                self._remove([each.template for each in changes.removed])
                self._add(changes)
            except BaseException:
                self._empty()  # A half-changed index could name the wrong subject. It will be rebuilt.
                raise
            self._position = changes.until

    def fill(self, batch: Vectors, position: LogPosition) -> None:
        """Add a part of what the collection has at `position`. Nothing may search until all parts are in."""
        with self._lock:
            self._append(batch.subjects, batch.templates, batch.features)
            self._position = position

    def _rows_of(self, templates: list[int]) -> Ints:
        return np.flatnonzero(np.isin(self._templates[: self._rows], templates))

    def _remove(self, templates: list[int]) -> None:
        if not (templates and self._scanner and len(removed := self._rows_of(templates))):
            return
        left = self._rows - len(removed)
        gaps, moved = removed[removed < left], np.setdiff1d(np.arange(left, self._rows), removed)
        for array in (self._vectors, self._templates, self._subjects):
            array[gaps], array[left : self._rows] = array[moved], 0
        self._rows = left
        self._scanner.update(self._vectors[:left], gaps)

    def _add(self, changes: Changes) -> None:
        new = list(changes.added)
        if changes.after < self._position:
            present = set(self._templates[self._rows_of([each.template for each in new])].tolist())
            new = [each for each in new if each.template not in present]
        if new:
            subjects, templates = np.array(new, np.int64).T
            self._append(subjects, templates, np.array([changes.added[each] for each in new], np.float16))

    def _append(self, subjects: Ints, templates: Ints, vectors: Floats) -> None:
        rows, features = slice(self._rows, self._rows + len(vectors)), vectors.shape[1]
        if rows.stop > len(self._subjects):
            # Resizing in place lets the operating system move a large array without copying it.
            capacity = rows.stop + min(rows.stop // 8, EXACT_ROWS)
            self._vectors.resize((capacity, features), refcheck=False)
            self._templates.resize(capacity, refcheck=False)
            self._subjects.resize(capacity, refcheck=False)
        self._vectors[rows], self._subjects[rows], self._templates[rows] = vectors, subjects, templates
        self._rows, self._scanner = rows.stop, self._scanner or self._new_scanner(features)
        self._scanner.update(self._vectors[: self._rows], np.zeros(0, int))

    def neighbours(self, vectors: Floats, count: int, needed: LogPosition) -> list[tuple[int, float]]:
        probes = vectors.astype(np.float32)
        with self._lock:
            if self._position < needed:
                raise IndexBehind
            if not (self._scanner and self._rows):
                return []
            found = self._scanner.candidates(probes, count)
            rows = np.arange(self._rows) if found is None else np.unique(found[found >= 0])
            parts = (rows[start : start + EXACT_ROWS] for start in range(0, len(rows), EXACT_ROWS))
            # OpenCV widens half floats many times as fast as NumPy.
            widened = (cv2.multiply(self._vectors[part], 1.0, dtype=cv2.CV_32F) for part in parts)
            cosines = np.concatenate([each @ probes.T for each in widened]).ravel()
            nearest = np.argsort(-cosines, kind="stable")[:count]
            subjects = self._subjects[rows[nearest // len(probes)]]
        return list(zip(subjects.tolist(), cosines[nearest].tolist(), strict=True))


class FaissBackend:
    name, max_batches = "faiss", sys.maxsize

    def __init__(self, wanted: Device) -> None:
        refuse_both_builds("faiss-cpu", "faiss-gpu")
        self.device = "cuda" if chosen_device(wanted) == "cuda" and faiss.get_num_gpus() else "cpu"
        if wanted == "cuda" != self.device:
            raise SetupError(
                "The device is cuda, but FAISS found no GPU. Install its GPU build "
                "(docs/guides/deployment.md), or choose the device cpu."
            )
        self._gpu = (gpu_scanners(), threading.Lock()) if self.device == "cuda" else None
        self._indexes: dict[int, FaissIndex] = {}
        self.loaded = threading.Event()
        self.loaded.set()

    def load(self, store: Store, stop: threading.Event) -> None:
        """Build every index from one read transaction. Call this before the backend is used.

        It is faster than replaying the change logs, and its time does not grow with their history.
        With many templates it goes on in the background, until it is done or `stop` is set.
        """
        self.loaded.clear()
        arguments = (store, stop, faiss.omp_get_max_threads())
        if store.template_count() > MAX_LOADED_AT_ONCE:
            threading.Thread(target=self._load, args=arguments, name="load", daemon=True).start()
        else:
            self._load(*arguments)

    def _load(self, store: Store, stop: threading.Event, threads: int) -> None:
        indexes: dict[int, FaissIndex] = defaultdict(self._new_index)
        try:
            # A second thread compresses each batch while this one reads and decrypts the next.
            # A new thread does not inherit OpenMP's limit, and would train the codebook on every core.
            with ThreadPoolExecutor(1, "fill", faiss.omp_set_num_threads, (threads,)) as pool:
                filling = pool.submit(lambda: None)
                for batch, position in store.vectors():
                    filling.result()
                    if stop.is_set():
                        return
                    filling = pool.submit(indexes[batch.collection].fill, batch, position)
                filling.result()
            self._indexes = dict(indexes)
        except Exception:
            log.exception("the indexes could not be loaded, and will be rebuilt from the change logs")
        finally:
            self.loaded.set()

    def _new_index(self) -> FaissIndex:
        return FaissIndex(*self._gpu or (CodeScanner, threading.Lock()))

    def index(self, collection: int) -> FaissIndex:
        self.loaded.wait()
        return self._indexes.get(collection) or self._indexes.setdefault(collection, self._new_index())

    def collections(self) -> set[int]:
        self.loaded.wait()
        return set(self._indexes.copy())

    def drop(self, collection: int) -> None:
        self.loaded.wait()
        if index := self._indexes.pop(collection, None):
            index.clear()
