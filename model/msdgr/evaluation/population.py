"""Labelled templates, and the scores of all their pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from msdgr.arrays import Flags, Ints
from msdgr.matching.crowding import Clusters
from msdgr.matching.graph import Stack
from msdgr.matching.layout import Layout
from msdgr.matching.matcher import ScoreTable, score_table
from msdgr.matching.template import Template

CHUNK = 128


@dataclass(frozen=True)
class Population:
    """Captures and their labels, one row for each. A photo can have several rows, such as a blurred copy."""

    views: Sequence[Sequence[Template]]  # empty if the image was refused
    person: Ints
    family: Ints  # relatives are never each other's impostors
    photo: Ints
    plain: Flags  # neither covered nor spoiled
    flaw: Ints | None = None  # which flaw was added to the photo, from 1; 0 for none of them

    @cached_property
    def captured(self) -> Flags:
        return np.array([bool(views) for views in self.views])

    def take(self, rows: Ints) -> "Population":
        columns = (self.person[rows], self.family[rows], self.photo[rows])
        flaw = None if self.flaw is None else self.flaw[rows]
        return Population([self.views[row] for row in rows], *columns, self.plain[rows], flaw)

    @cached_property
    def original(self) -> Ints:
        """(rows,): the first row of each row's photo. Altered copies come after it."""
        _, first, photo = np.unique(self.photo, return_index=True, return_inverse=True)
        rows: Ints = first[photo]
        return rows

    @property
    def same(self) -> Flags:
        """(rows, rows): the genuine pairs, which are two different photos of one person."""
        same: Flags = (self.person[:, None] == self.person) & (self.photo[:, None] != self.photo)
        return same

    @property
    def different(self) -> Flags:
        """(rows, rows): the impostor pairs, which are from two different families."""
        different: Flags = self.family[:, None] != self.family
        return different


def all_pairs(
    probes: Sequence[Sequence[Template]],
    references: Sequence[Template],
    layout: Layout,
    clusters: Clusters | None = None,
) -> ScoreTable:
    """Do what `score_table` does, a few probes at a time, to limit memory."""
    stack = Stack.of(references)
    starts = range(0, len(probes), CHUNK)
    return ScoreTable.joined([score_table(probes[at : at + CHUNK], stack, layout, clusters) for at in starts])
