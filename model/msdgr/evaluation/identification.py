"""One-to-many error rates.

Each probe searches twice: in the gallery, and as a stranger, in the gallery without its own family.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Flags, Floats, Ints
from msdgr.evaluation.captures import with_progress
from msdgr.evaluation.intervals import Estimate, resamplings, share
from msdgr.evaluation.population import CHUNK, Population
from msdgr.evaluation.scorers import Scorer
from msdgr.matching.calibration import best_of, threshold_for
from msdgr.matching.graph import Stack
from msdgr.matching.matcher import compare_stack, score_table
from msdgr.matching.resemblance import GALLERY_SAMPLE, Resemblance
from msdgr.matching.search import SHORTLIST, rank, search_threshold
from msdgr.packs.pack import Pack


def enrol_first(people: Population, rows: Ints, templates: int = 1) -> tuple[Ints, Ints]:
    """The probes and the enrolled: each person's first images are enrolled, bare ones before covered."""
    rows = rows[np.lexsort((~people.plain[rows], people.person[rows]))]
    person = people.person[rows]
    place = np.arange(len(rows)) - np.searchsorted(person, person)
    enrolled = (place == 0) | ((place < templates) & people.plain[rows])
    return rows[~enrolled], rows[enrolled]


@dataclass(frozen=True)
class Gallery:
    """The enrolled rows that were captured, by person."""

    rows: Ints
    starts: Ints  # each subject's first place among the rows
    person: Ints  # by subject
    family: Ints

    @classmethod
    def of(cls, people: Population, rows: Ints) -> "Gallery":
        rows = rows[np.argsort(people.person[rows], kind="stable")]
        person, starts = np.unique(people.person[rows], return_index=True)
        return cls(rows, starts, person, people.family[rows[starts]])

    @property
    def counts(self) -> Ints:
        return np.diff(self.starts, append=len(self.rows))

    def tables(self, scorer: Scorer, probes: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Some probes at a time, with their best score against each subject."""
        for start in with_progress(range(0, len(probes), CHUNK), "Searching"):
            rows = probes[start : start + CHUNK]
            yield rows, np.maximum.reduceat(scorer(rows, self.rows), self.starts, axis=1)


@dataclass(frozen=True)
class Ranks:
    """Exhaustive matching. Each array is by probe."""

    rank: Floats  # of the true subject, losing ties; infinite after a failed capture
    mate_score: Floats
    stranger_score: Floats  # the highest
    family: Ints

    @classmethod
    def of(cls, scorer: Scorer, people: Population, probes: Ints, enrolled: Ints) -> "Ranks":
        gallery, parts = Gallery.of(people, enrolled), []
        for rows, table in gallery.tables(scorer, probes):
            mate = np.where(people.person[rows, None] == gallery.person, table, -np.inf).max(1)
            stranger = np.where(people.family[rows, None] != gallery.family, table, -np.inf).max(1)
            parts.append(
                (np.where(np.isfinite(mate), (table >= mate[:, None]).sum(1), np.inf), mate, stranger)
            )
        place, mate, stranger = map(np.concatenate, zip(*parts, strict=True))
        return cls(place, mate, stranger, people.family[probes])

    def within(self, k: int) -> Estimate:
        return share(self.rank <= k, self.family)

    def fnir_at(self, fpir: float) -> Estimate:
        """A search is missed unless the true subject is first, and above the threshold."""
        order = np.argsort(-self.stranger_score)[: np.isfinite(self.stranger_score).sum()]
        values = []
        for drawn in resamplings(self.family):
            named = drawn[order].cumsum(dtype=np.float64)
            refused = min(int(np.searchsorted(named, fpir * named[-1] + 1e-9, "right")), len(order) - 1)
            found = (self.rank == 1) & (self.mate_score > self.stranger_score[order[refused]])
            values.append(np.average(~found, weights=drawn))
        return Estimate.of(values, len(np.unique(self.family)))


@dataclass(frozen=True)
class Served:
    """Searches as the service makes them: shortlist, FAPSM and threshold. Each array is by probe."""

    gallery: Gallery
    resemblance: Resemblance
    family: Ints
    captured: Flags
    shortlisted: Flags
    first: Flags  # in FAPSM's order
    first_without_fapsm: Flags
    named: Flags  # (probes, fpirs): the true subject
    named_as_stranger: Flags  # (probes, fpirs): anybody

    @classmethod
    def of(
        cls, pack: Pack, people: Population, probes: Ints, enrolled: Ints, fpirs: Sequence[float]
    ) -> "Served":
        layout, calibration = pack.manifest.layout, pack.scoring.calibration
        gallery = Gallery.of(people, enrolled[people.captured[enrolled]])
        stack = Stack.of([people.views[row][0] for row in gallery.rows])
        subjects, owner = len(gallery.person), np.repeat(np.arange(len(gallery.person)), gallery.counts)
        alike = resemblance_of(pack, people, gallery.rows[gallery.starts])
        marks = np.zeros((len(probes), 3), bool)
        named, as_stranger = np.zeros((2, len(probes), len(fpirs)), bool)
        for row in with_progress(np.flatnonzero(people.captured[probes]).tolist(), "Searching as served"):
            probe = probes[row]
            nearness = (Stack.of(people.views[probe]).embeddings @ stack.embeddings.T).max(0)
            nearest = np.sort(np.argsort(-np.maximum.reduceat(nearness, gallery.starts))[:SHORTLIST])
            listed = np.flatnonzero(np.isin(owner, nearest))
            found = compare_stack(people.views[probe], stack.take(listed), layout, calibration)
            ranking = rank(found, owner[listed].tolist(), pack.scoring.fapsm)
            mate, scores = gallery.person[nearest] == people.person[probe], ranking.scores
            marks[row] = mate.any(), mate[ranking.votes.argmax()], mate[found.raw[ranking.rows].argmax()]
            strangers = scores[gallery.family[nearest] != people.family[probe]]
            others = int((gallery.family != people.family[probe]).sum())
            for column, fpir in enumerate(fpirs):
                passed = scores >= search_threshold(fpir, subjects, scores, alike)
                named[row, column] = (passed & mate)[np.where(passed, ranking.votes, -np.inf).argmax()]
                as_stranger[row, column] = (
                    strangers >= search_threshold(fpir, others, strangers, alike)
                ).any()
        shortlisted, first, without = marks.T
        captured = people.captured[probes]
        return cls(
            gallery, alike, people.family[probes], captured, shortlisted, first, without, named, as_stranger
        )

    def rates(self, column: int) -> tuple[Estimate, Estimate]:
        """FPIR, of the searches that were captured, and FNIR, of all."""
        fpir = share(self.named_as_stranger[:, column], self.family, self.captured)
        return fpir, share(~self.named[:, column], self.family)

    def verified(
        self, full: Scorer, people: Population, probes: Ints, fmr: float
    ) -> tuple[Estimate, Estimate]:
        """FMR and FNMR, when each probe is verified against each subject."""
        threshold, gallery, parts = self.resemblance.raised(threshold_for(fmr)), self.gallery, []
        steps = threshold + np.arange(0, 6, 0.001)
        needed = np.zeros(len(gallery.person))
        for count in np.unique(gallery.counts).tolist():
            needed[gallery.counts == count] = next(
                s for s in steps.tolist() if best_of(s, count) >= threshold
            )
        for rows, table in gallery.tables(full, probes):
            passed, mate = table >= needed, people.person[rows, None] == gallery.person
            tried = (people.family[rows, None] != gallery.family) & np.isfinite(table)
            parts.append(((passed & tried).sum(1), tried.sum(1), (passed & mate).any(1)))
        false, tried, found = map(np.concatenate, zip(*parts, strict=True))
        return share(false, self.family, tried), share(~found, self.family)


def resemblance_of(pack: Pack, people: Population, enrolled: Ints) -> Resemblance:
    """`enrolled` has one captured row for each subject."""
    sample = [people.views[row] for row in np.random.default_rng(0).permutation(enrolled)[:GALLERY_SAMPLE]]
    calibration, stack = pack.scoring.calibration, Stack.of([views[0] for views in sample])
    table = score_table([views[:1] for views in sample], stack, pack.manifest.layout, calibration.kinds)
    return Resemblance.in_gallery(table.calibrated(calibration), len(sample[0]))
