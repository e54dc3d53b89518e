"""The rough first pass over a collection's vectors, in FAISS. Each scanner mirrors the rows of one array."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol, cast

import faiss
import numpy as np

from msdgr.arrays import Floats, Ints


class Scanner(Protocol):
    def mirror(self, vectors: Floats, rewritten: Ints) -> None:
        """`vectors` has grown, or has shrunk and had those rows rewritten. What is gone leaves no trace."""

    def candidates(self, probes: Floats, count: int) -> Ints | None:
        """(probes, n): rows that hold each probe's `count` nearest. None if it cannot give so many."""


@cache
def _codebook(features: int) -> tuple[Floats, Floats]:
    """A rotation, and 16 points for each pair of its outputs.

    Turned at random, any unit vector's values are about Gaussian. So one codebook serves every gallery,
    nothing is ever retrained, and nothing is learnt from people who may later be erased.
    """
    rng, even = np.random.default_rng(0), features + features % 2
    rotation = np.linalg.qr(rng.normal(size=(even, even))).Q[:features].astype(np.float32)
    points = faiss.Kmeans(2, 16, niter=40)
    points.train(rng.standard_normal((4096, 2), np.float32) / np.float32(math.sqrt(even)))
    assert points.centroids is not None
    return rotation, np.tile(points.centroids, (even // 2, 1))


class CodeScanner:
    """For a CPU: every vector at two bits a value, scanned in registers.

    It visits all of them. An inverted file visits a few cells, and loses half of the covered probes.
    """

    def __init__(self, features: int) -> None:
        self._rotation, centroids = _codebook(features)
        even = self._rotation.shape[1]
        # FAISS's stubs lack the members that a removal needs.
        index = cast(Any, faiss.IndexPQFastScan(even, even // 2, 4, faiss.METRIC_INNER_PRODUCT))
        faiss.copy_array_to_vector(centroids.ravel(), index.pq.centroids)
        index.is_trained = True
        self._index, self._packer = index, index.get_CodePacker()

    def _turned(self, vectors: Floats) -> Floats:
        return vectors.astype(np.float32) @ self._rotation

    def mirror(self, vectors: Floats, rewritten: Ints) -> None:
        index, rows = self._index, len(vectors)
        if rows > index.ntotal:
            index.add(self._turned(vectors[index.ntotal :]))
            return
        # FAISS's own removal repacks every code. Its adding needs the codes past the end to be zeros.
        blank = np.zeros(index.code_size, np.uint8)
        codes = index.pq.compute_codes(self._turned(vectors[rewritten])) if len(rewritten) else []
        cleared = ((row, blank) for row in range(rows, index.ntotal))
        blocks = faiss.rev_swig_ptr(index.codes.get(), index.codes.size()).reshape(
            -1, self._packer.block_size
        )
        for row, code in (*zip(rewritten.tolist(), codes, strict=True), *cleared):
            block, place = divmod(row, index.bbs)
            self._packer.pack_1(code, place, blocks[block : block + 1])
        index.ntotal, index.ntotal2 = rows, math.ceil(rows / index.bbs) * index.bbs

    def candidates(self, probes: Floats, count: int) -> Ints | None:
        # The codes' noise lets more strangers past the true neighbours, the more there are.
        wanted = 2 * count + self._index.ntotal // 4000
        if wanted >= self._index.ntotal:
            return None
        rows: Ints = self._index.search(self._turned(probes), wanted)[1]
        return rows


class BlockScanner:
    """For a GPU, whose indexes cannot remove: exact, in blocks, so that a change uploads only its own."""

    MOST_NEIGHBOURS = 2048

    def __init__(self, new_block: Callable[[], faiss.Index], rows: int) -> None:
        self._new_block, self._rows = new_block, rows
        self._blocks: list[faiss.Index] = []

    def mirror(self, vectors: Floats, rewritten: Ints) -> None:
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
        if count > self.MOST_NEIGHBOURS:
            return None
        found = [block.search(probes, min(count, block.ntotal)) for block in self._blocks]
        nearness = np.hstack([scores for scores, _ in found])
        rows = np.hstack([rows + number * self._rows for number, (_, rows) in enumerate(found)])
        return np.take_along_axis(rows, np.argsort(-nearness)[:, :count], 1)


def gpu_scanners(rows: int = 2**16) -> Callable[[int], Scanner]:
    """They share one GPU's resources, which only one thread may use at a time."""
    resources, config = faiss.StandardGpuResources(), faiss.GpuIndexFlatConfig()
    config.useFloat16 = True
    return lambda features: BlockScanner(lambda: faiss.GpuIndexFlatIP(resources, features, config), rows)
