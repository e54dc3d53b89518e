"""Made-up templates that are distributed like real ones."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from msdgr.arrays import unit
from msdgr.matching.graph import Stack
from msdgr.matching.template import Template, as_records

MIXED = 128


class Distractors:
    """Each is the real templates' mean, plus a Gaussian mix of 128 of their departures from it.

    So global features and nodes have their real covariance, with each other too. The places, visibility
    and quality are those of one real template.
    """

    def __init__(self, real: Sequence[Template]) -> None:
        stack = Stack.of(real)
        self._records = as_records([template.to_bytes() for template in real])
        parts = {"embedding": stack.embeddings} | {f"nodes{n}": scale for n, scale in enumerate(stack.nodes)}
        self._parts = {name: (part.mean(0), part - part.mean(0)) for name, part in parts.items()}
        self._bytes = self._records.view(np.uint8).reshape(len(real), -1)

    def draw(self, rng: Generator, count: int) -> NDArray[np.void]:
        """Each record's bytes are a stored template."""
        made = self._bytes[rng.integers(len(self._bytes), size=count)].view(self._records.dtype)[:, 0]
        sources = rng.permutation(len(self._records))[:MIXED]
        weights = unit(rng.standard_normal((count, len(sources)), np.float32))
        for name, (mean, departures) in self._parts.items():
            mixed = unit(mean + np.tensordot(weights, departures[sources], 1))
            made[name] = mixed if name == "embedding" else np.rint(127 * mixed)
        return made
