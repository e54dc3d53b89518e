"""The shortlist: exact inner products of global features, in FAISS."""

from collections import Counter
from collections.abc import Iterable

import faiss
import numpy as np

from msdgr.arrays import Floats
from msdgr.errors import SetupError
from msdgr.packs.runtime import Device, refuse_twins

GPU_MOST_NEIGHBOURS = 2048


def index_device(wanted: Device) -> str:
    refuse_twins("faiss-cpu", "faiss-gpu")
    if wanted != "cpu" and faiss.get_num_gpus():
        return "cuda"
    if wanted == "cuda":
        raise SetupError(
            "The device is cuda, but FAISS found no GPU. Install the GPU build (docs/operations.md), "
            "or choose the device cpu."
        )
    return "cpu"


class FaissIndex:
    """One gallery's templates of one modality. Not for two threads at once."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._index: faiss.Index | None = None
        # GPU indexes cannot remove, so the GPU gets a fresh copy at the first search after a change.
        self._copy: faiss.Index | None = None
        self._owners: dict[int, int] = {}
        self._counts: Counter[int] = Counter()

    @property
    def subjects(self) -> int:
        return len(self._counts)

    def add(self, rows: Iterable[tuple[int, int, Floats]]) -> None:
        """Rows of template id, subject id and vector. Those already here are passed over."""
        if not (new := [row for row in rows if row[0] not in self._owners]):
            return
        templates, subjects, vectors = zip(*new, strict=True)
        if self._index is None:
            self._index = faiss.IndexIDMap(faiss.IndexFlatIP(len(vectors[0])))
        self._index.add_with_ids(np.array(vectors, np.float32), np.array(templates, np.int64))
        self._owners.update(zip(templates, subjects, strict=True))
        self._counts.update(subjects)
        self._copy = None

    def remove(self, templates: Iterable[int]) -> None:
        if self._index is None or not (
            here := [template for template in templates if template in self._owners]
        ):
            return
        self._index.remove_ids(faiss.IDSelectorBatch(np.array(here, np.int64)))
        for template in here:
            subject = self._owners.pop(template)
            self._counts[subject] -= 1
            if not self._counts[subject]:
                del self._counts[subject]
        self._copy = None

    def nearest(self, vectors: Floats, count: int) -> list[int]:
        """The `count` subjects with a template nearest to any of the vectors, nearest first."""
        neighbours = 2 * count
        while self._owners:
            neighbours = min(neighbours, len(self._owners))
            nearness, templates = self._searched(neighbours).search(vectors.astype(np.float32), neighbours)
            exhaustive = neighbours == len(self._owners)
            ranked = templates.ravel()[np.argsort(-nearness.ravel(), kind="stable")]
            # Further down the merged list, one vector's results may have run out before another's.
            certain = ranked if exhaustive else ranked[:neighbours]
            subjects = list(dict.fromkeys(self._owners[template] for template in certain.tolist()))
            if exhaustive or len(subjects) >= count:
                return subjects[:count]
            neighbours *= 4
        return []

    def _searched(self, neighbours: int) -> faiss.Index:
        assert self._index is not None
        if self._device == "cpu" or neighbours > GPU_MOST_NEIGHBOURS:
            return self._index
        if self._copy is None:
            self._copy = faiss.index_cpu_to_all_gpus(self._index, ngpu=1)
        return self._copy
