"""The fast, approximate first pass of an in-memory search. Each scanner holds a copy of one array's rows."""

import math
from collections.abc import Callable
from typing import Any, Protocol, cast

import faiss
import numpy as np
from numpy.typing import NDArray

from msdgr.arrays import Floats, Ints
from msdgr_service.server.index.codebook import codebook


class Scanner(Protocol):
    def update(self, vectors: Floats, rewritten: Ints) -> None:
        """Bring the copy up to date, and leave no trace of removed rows.

        Either `vectors` has grown, or it has shrunk and the rows in `rewritten` have changed.
        """

    def candidates(self, probes: Floats, count: int) -> Ints | None:
        """Return (probes, n) row numbers that include each probe's `count` nearest rows.

        None means that the caller must rank all rows.
        """


class CodeScanner:
    """The scanner for a CPU. It stores two bits for each value, and scans all vectors.

    An inverted file would scan fewer vectors, but it misses about half of the covered probes.
    """

    def __init__(self, features: int) -> None:
        self._codebook = codebook(features)
        pairs = self._codebook.length // 2
        # FAISS's stubs lack the members that are needed to write codes.
        index = cast(Any, faiss.IndexPQFastScan(2 * pairs, pairs, 4, faiss.METRIC_INNER_PRODUCT))
        faiss.copy_array_to_vector(np.tile(self._codebook.centroids.ravel(), pairs), index.pq.centroids)
        index.is_trained = True
        self._index, self._packer = index, index.get_CodePacker()

    def update(self, vectors: Floats, rewritten: Ints) -> None:
        # FAISS keeps the codes in blocks of a few rows. Its own removal would write every block again,
        # and its own addition takes three times as long, so the blocks that change are written here.
        index, rows, size = self._index, len(vectors), self._index.bbs
        first, count = min(rows, index.ntotal) // size, math.ceil(rows / size)
        self._blocks()[first:] = 0
        index.codes.resize(count * self._packer.block_size)
        index.ntotal, index.ntotal2 = rows, count * size
        self._write(first, vectors[first * size :])
        for block in np.unique(rewritten // size).tolist():
            self._write(block, vectors[block * size :][:size])

    def _blocks(self) -> NDArray[np.uint8]:
        """Return a view of FAISS's memory, with one row for each block."""
        codes = self._index.codes
        memory = faiss.rev_swig_ptr(codes.get(), codes.size()) if codes.size() else np.zeros(0, np.uint8)
        return memory.reshape(-1, self._packer.block_size)

    def _write(self, first: int, vectors: Floats) -> None:
        """Write the vectors' codes into the blocks from `first` on, and fill the last of them with zeros."""
        if not len(vectors):
            return
        size, length = self._index.bbs, self._index.code_size
        codes = np.zeros((math.ceil(len(vectors) / size), size, length), np.uint8)
        codes.reshape(-1, length)[: len(vectors)] = self._codebook.codes(vectors)
        for own, block in zip(codes, self._blocks()[first:], strict=False):
            self._packer.pack_all(faiss.swig_ptr(own), faiss.swig_ptr(block))

    def candidates(self, probes: Floats, count: int) -> Ints | None:
        # The codes are rough, so in a larger gallery more strangers rank above the true neighbours.
        wanted = 2 * count + self._index.ntotal // 4000
        if wanted >= self._index.ntotal:
            return None
        # FAISS reads a starting threshold from its output array. Left uninitialised, it can hide every row.
        scores = np.full((len(probes), wanted), np.finfo(np.float32).min, np.float32)
        rows: Ints = self._index.search(self._codebook.rotated(probes), wanted, D=scores)[1]
        return rows


class BlockScanner:
    """The scanner for a GPU. Its search is exact.

    A GPU index cannot remove vectors. So they are kept in blocks, and only a changed block is uploaded
    again.
    """

    MAX_NEIGHBOURS = 2048

    def __init__(self, new_block: Callable[[], faiss.Index], rows: int) -> None:
        self._new_block, self._rows = new_block, rows
        self._blocks: list[faiss.Index] = []

    def update(self, vectors: Floats, rewritten: Ints) -> None:
        starts, stale = range(0, len(vectors), self._rows), set((rewritten // self._rows).tolist())
        del self._blocks[len(starts) :]
        self._blocks += [self._new_block() for _ in starts[len(self._blocks) :]]
        for number, (start, block) in enumerate(zip(starts, self._blocks, strict=True)):
            rows = vectors[start : start + self._rows]
            if number in stale or block.ntotal > len(rows):
                block.reset()
            if block.ntotal < len(rows):
                block.add(rows[block.ntotal :].astype(np.float32))

    def candidates(self, probes: Floats, count: int) -> Ints | None:
        if count > self.MAX_NEIGHBOURS:
            return None
        found = [block.search(probes, min(count, block.ntotal)) for block in self._blocks]
        similarities = np.hstack([scores for scores, _ in found])
        rows = np.hstack([rows + number * self._rows for number, (_, rows) in enumerate(found)])
        return np.take_along_axis(rows, np.argsort(-similarities)[:, :count], 1)


def gpu_scanners(rows: int = 2**16) -> Callable[[int], Scanner]:
    """Return a function that makes scanners. They share a GPU, so only one thread may use them at a time."""
    resources, config = faiss.StandardGpuResources(), faiss.GpuIndexFlatConfig()
    config.useFloat16 = True
    return lambda features: BlockScanner(lambda: faiss.GpuIndexFlatIP(resources, features, config), rows)
