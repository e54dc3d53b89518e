"""Labelled templates, and the scores of all their pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from msdgr.arrays import Flags, Ints
from msdgr.matching.graph import Stack
from msdgr.matching.layout import Layout
from msdgr.matching.matcher import ScoreTable, score_table
from msdgr.matching.template import Template

CHUNK = 128


@dataclass(frozen=True)
class Population:
    """One row a capture. A photo may have several rows: as it is, covered, blurred."""

    views: Sequence[Sequence[Template]]
    person: Ints
    family: Ints  # relatives are never each other's impostors
    photo: Ints
    plain: Flags  # neither covered nor spoiled

    @property
    def same(self) -> Flags:
        same: Flags = (self.person[:, None] == self.person) & (self.photo[:, None] != self.photo)
        return same

    @property
    def different(self) -> Flags:
        different: Flags = self.family[:, None] != self.family
        return different


def all_pairs(
    probes: Sequence[Sequence[Template]], references: Sequence[Template], layout: Layout
) -> ScoreTable:
    stack = Stack.of(references)
    parts = [
        score_table(probes[start : start + CHUNK], stack, layout) for start in range(0, len(probes), CHUNK)
    ]
    return ScoreTable(
        *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(ScoreTable))
    )
