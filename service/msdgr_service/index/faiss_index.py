"""The shortlist in this process: exact inner products of global features, in FAISS."""

import sys
import threading

import faiss
import numpy as np

from msdgr.arrays import Floats
from msdgr.errors import SetupError
from msdgr.packs.runtime import Device, refuse_twins
from msdgr_service.index.base import Behind
from msdgr_service.store.changes import START, Changes, Mark

GPU_MOST_NEIGHBOURS = 2048


class FaissIndex:
    def __init__(self, device: str) -> None:
        self._device, self._lock = device, threading.Lock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._mark = START
            self._index: faiss.Index | None = None
            # GPU indexes cannot remove, so the GPU gets a fresh copy at the first search after a change.
            self._copy: faiss.Index | None = None
            self._owners: dict[int, int] = {}

    def marks(self) -> set[Mark]:
        return {self._mark}

    def apply(self, changes: Changes) -> None:
        with self._lock:
            if not changes.after <= self._mark < changes.until:
                return
            if gone := [each.template for each in changes.removed if each.template in self._owners]:
                assert self._index is not None
                self._index.remove_ids(faiss.IDSelectorBatch(np.array(gone, np.int64)))
                for template in gone:
                    del self._owners[template]
            if new := [each for each in changes.added if each.template not in self._owners]:
                vectors = np.array([changes.added[each] for each in new], np.float32)
                self._index = self._index or faiss.IndexIDMap(faiss.IndexFlatIP(vectors.shape[1]))
                self._index.add_with_ids(vectors, np.array([each.template for each in new], np.int64))
                self._owners.update((each.template, each.subject) for each in new)
            self._mark, self._copy = changes.until, None

    def neighbours(self, vectors: Floats, count: int, needed: Mark) -> list[int]:
        with self._lock:
            if self._mark < needed:
                raise Behind
            if not (each := min(count, len(self._owners))):
                return []
            nearness, templates = self._searched(each).search(vectors.astype(np.float32), each)
            ranked = templates.ravel()[np.argsort(-nearness.ravel(), kind="stable")[:count]]
            return [self._owners[template] for template in ranked.tolist()]

    def _searched(self, neighbours: int) -> faiss.Index:
        assert self._index is not None
        if self._device == "cpu" or neighbours > GPU_MOST_NEIGHBOURS:
            return self._index
        if self._copy is None:
            self._copy = faiss.index_cpu_to_all_gpus(self._index, ngpu=1)
        return self._copy


class FaissBackend:
    name, patience = "faiss", sys.maxsize

    def __init__(self, wanted: Device) -> None:
        refuse_twins("faiss-cpu", "faiss-gpu")
        self.device = "cuda" if wanted != "cpu" and faiss.get_num_gpus() else "cpu"
        if wanted == "cuda" != self.device:
            raise SetupError(
                "The device is cuda, but FAISS found no GPU. Install the GPU build (docs/operations.md), "
                "or choose the device cpu."
            )
        self._indexes: dict[int, FaissIndex] = {}

    def index(self, collection: int) -> FaissIndex:
        return self._indexes.setdefault(collection, FaissIndex(self.device))

    def collections(self) -> set[int]:
        return set(self._indexes.copy())

    def drop(self, collection: int) -> None:
        self._indexes.pop(collection, None)
