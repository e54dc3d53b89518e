"""Synthetic templates that have the same distribution as real ones. They fill the large galleries."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from msdgr.arrays import unit
from msdgr.matching.graph import Stack
from msdgr.matching.template import Template, as_records

MIXED, BATCH = 128, 250


class Distractors:
    """Draws templates. Each is the real templates' mean plus a Gaussian mix of 128 of their deviations.

    This keeps the real covariance of the global features and the nodes, also between the two. The
    places, the visibility and the quality are copied from one real template.
    """

    def __init__(self, real: Sequence[Template]) -> None:
        stack = Stack.of(real)
        self._records = as_records([template.to_bytes() for template in real])
        arrays = {"embedding": stack.embeddings} | {f"nodes{n}": each for n, each in enumerate(stack.nodes)}
        if stack.parts is not None:
            arrays["parts"] = stack.parts
        self._arrays = {name: (each.mean(0), each - each.mean(0)) for name, each in arrays.items()}
        self._bytes = self._records.view(np.uint8).reshape(len(real), -1)

    def draw(self, rng: Generator, count: int) -> NDArray[np.void]:
        """Return `count` records. The bytes of each are a stored template."""
        made = self._bytes[rng.integers(len(self._bytes), size=count)].view(self._records.dtype)[:, 0]
        sources = rng.permutation(len(self._records))[:MIXED]
        weights = unit(rng.standard_normal((count, len(sources)), np.float32))
        for name, (mean, deviations) in self._arrays.items():
            mixed = mean + np.tensordot(weights, deviations[sources], 1)
            if name == "parts":  # One factor for all regions, so that they still add up to the embedding.
                made[name] = np.rint(127 * mixed / np.abs(mixed).max((1, 2), keepdims=True))
            else:
                made[name] = unit(mixed) if name == "embedding" else np.rint(127 * unit(mixed))
        return made

    def stored(self, rng: Generator, count: int) -> Iterator[tuple[bytes, bytes]]:
        """Yield `count` stored templates, each with its global feature. Another thread draws them ahead."""
        with ThreadPoolExecutor(1) as pool:
            drawing = pool.submit(self.draw, rng, BATCH)
            for start in range(0, count, BATCH):
                made, drawing = drawing.result(), pool.submit(self.draw, rng, BATCH)
                rows = made.view(np.uint8).reshape(BATCH, -1)[: count - start]
                yield from zip(map(bytes, rows), map(bytes, made["embedding"]), strict=False)
