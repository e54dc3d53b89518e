"""Error rates of one-to-many searches.

Each probe searches twice: in the whole gallery, and as a stranger, in the gallery without its own family.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from msdgr.arrays import Flags, Floats, Ints
from msdgr.evaluation.captures import with_progress
from msdgr.evaluation.intervals import Estimate, resamplings, share
from msdgr.evaluation.pooled import pooled_scores, probes_of, references_of
from msdgr.evaluation.population import CHUNK, Population
from msdgr.evaluation.scorers import Scorer
from msdgr.matching.calibration import threshold_for
from msdgr.matching.cohort import COHORT_SIZE, Cohort
from msdgr.matching.graph import Stack
from msdgr.matching.search import SHORTLIST, match_subjects
from msdgr.packs.pack import Pack

# Takes some probes' rows, and returns their scores against a gallery: (probes, subjects).
GalleryScorer = Callable[[Ints], Floats]


def enrol_first(people: Population, rows: Ints, templates: int = 1) -> tuple[Ints, Ints]:
    """Split rows into probes and enrolled images. Each person's first bare images are enrolled.

    A person who has no bare image is enrolled with one covered image.
    """
    rows = rows[np.lexsort((~people.plain[rows], people.person[rows]))]
    person = people.person[rows]
    place = np.arange(len(rows)) - np.searchsorted(person, person)
    enrolled = (place == 0) | ((place < templates) & people.plain[rows])
    return rows[~enrolled], rows[enrolled]


@dataclass(frozen=True)
class Gallery:
    """The enrolled rows of a population, sorted by person."""

    rows: Ints
    starts: Ints  # by subject: where its rows start in `rows`
    person: Ints  # by subject
    family: Ints  # by subject

    @classmethod
    def of(cls, people: Population, rows: Ints) -> "Gallery":
        rows = rows[np.argsort(people.person[rows], kind="stable")]
        person, starts = np.unique(people.person[rows], return_index=True)
        return cls(rows, starts, person, people.family[rows[starts]])

    @property
    def counts(self) -> Ints:
        """(subjects,): how many images each has enrolled."""
        return np.diff(self.starts, append=len(self.rows))

    def best_scorer(self, scorer: Scorer) -> GalleryScorer:
        """Score each subject by its best image."""
        return lambda probes: np.maximum.reduceat(scorer(probes, self.rows), self.starts, axis=1)

    def cohort(self, people: Population) -> Cohort:
        """Return a sample of the subjects, as the service takes one. Their images must have been captured."""
        subjects = np.random.default_rng(0).permutation(len(self.starts))[:COHORT_SIZE]
        templates = [people.views[row][0] for row in self.rows[self.starts[subjects]]]
        return Cohort(Stack.of(templates), subjects.tolist())

    def pooled_scorer(self, pack: Pack, people: Population) -> GalleryScorer:
        """Score each subject as `/verify` does, with pooled images. All of them must have been captured."""
        references = references_of(pack, people, np.split(self.rows, self.starts[1:]))
        cohort = self.cohort(people)
        return lambda probes: pooled_scores(probes_of(pack, people, probes), references, cohort)


def _tables(scores: GalleryScorer, probes: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Yield a few probes at a time: the row of each one's first frame, and their scores."""
    for start in with_progress(range(0, len(probes), CHUNK), "Searching"):
        rows = probes[start : start + CHUNK]
        yield _first_frames(rows), scores(rows)


def _first_frames(probes: Ints) -> Ints:
    return probes if probes.ndim == 1 else probes[:, 0]


@dataclass(frozen=True)
class Ranks:
    """The results of comparing each probe with every subject. Each array has one entry for each probe."""

    rank: Floats  # of the true subject, which loses ties; infinite if an image was refused
    mate_score: Floats  # against the true subject
    stranger_score: Floats  # the highest against somebody of another family
    family: Ints

    @classmethod
    def of(cls, scorer: Scorer, people: Population, probes: Ints, enrolled: Ints) -> "Ranks":
        """Rank subjects by their best image under any scorer."""
        gallery = Gallery.of(people, enrolled)
        return cls._ranked(gallery.best_scorer(scorer), gallery, people, probes)

    @classmethod
    def pooled(cls, pack: Pack, people: Population, probes: Ints, enrolled: Ints) -> "Ranks":
        """Rank subjects by the service's score, which pools each subject's images."""
        gallery = Gallery.of(people, enrolled[people.captured[enrolled]])
        return cls._ranked(gallery.pooled_scorer(pack, people), gallery, people, probes)

    @classmethod
    def _ranked(cls, scores: GalleryScorer, gallery: Gallery, people: Population, probes: Ints) -> "Ranks":
        parts = []
        for rows, table in _tables(scores, probes):
            mate = np.where(people.person[rows, None] == gallery.person, table, -np.inf).max(1)
            stranger = np.where(people.family[rows, None] != gallery.family, table, -np.inf).max(1)
            parts.append(
                (np.where(np.isfinite(mate), (table >= mate[:, None]).sum(1), np.inf), mate, stranger)
            )
        place, mate, stranger = map(np.concatenate, zip(*parts, strict=True))
        return cls(place, mate, stranger, people.family[probes])

    def within(self, k: int) -> Estimate:
        """Return the share of searches that have the true subject among the first k."""
        return share(self.rank <= k, self.family)

    def fnir_at(self, fpir: float) -> Estimate:
        """Return the share of missed searches, at the threshold where `fpir` of strangers are named.

        A search is missed unless the true subject is first and scores above the threshold.
        """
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
    """The results of searching as the service does, with its shortlist, pooling, FAPSM and thresholds.

    Each array's first axis is the probe.
    """

    pack: Pack
    people: Population
    probes: Ints
    gallery: Gallery
    captured: Flags
    shortlisted: Flags  # whether the true subject was in the shortlist
    first: Flags  # whether it came first in FAPSM's order
    first_without_fapsm: Flags
    named: Flags  # (probes, fpirs): whether the true subject was named
    named_as_stranger: Flags  # (probes, fpirs): whether anybody was named, without the probe's family
    named_at_size: Flags  # (probes, fpirs): like `named`, at the thresholds of a gallery of another size

    @classmethod
    def of(
        cls, pack: Pack, people: Population, probes: Ints, enrolled: Ints, fpirs: Sequence[float],
        size: int | None = None,
    ) -> "Served":  # fmt: skip
        """Search with each probe. `probes` holds one row for each, or is (probes, frames).

        `size` is the number of subjects that `named_at_size` is for. By default it is this gallery's.
        """
        gallery = Gallery.of(people, enrolled[people.captured[enrolled]])
        stack = Stack.of([people.views[row][0] for row in gallery.rows])
        subjects, owner = len(gallery.person), np.repeat(np.arange(len(gallery.person)), gallery.counts)
        cohort = gallery.cohort(people)
        person, family = people.person[_first_frames(probes)], people.family[_first_frames(probes)]
        marks = np.zeros((len(probes), 4), bool)
        named, as_stranger, at_size = np.zeros((3, len(probes), len(fpirs)), bool)
        for row in with_progress(range(len(probes)), "Searching as the service does"):
            if (probe := probes_of(pack, people, probes[row : row + 1])[0]) is None:
                continue
            nearness = (probe.vectors.astype(np.float32) @ stack.embeddings.T).max(0)
            nearest = np.sort(np.argsort(-np.maximum.reduceat(nearness, gallery.starts))[:SHORTLIST])
            listed = np.flatnonzero(np.isin(owner, nearest))
            shortlist, owners = stack.take(listed), owner[listed].tolist()
            found = match_subjects(probe.against(cohort), shortlist, owners)
            mate, scores = gallery.person[nearest] == person[row], found.scores
            votes = found.votes(pack.calibration.fapsm)
            marks[row] = True, mate.any(), mate[votes.argmax()], mate[found.raw.argmax()]
            unrelated, strangers = gallery.family != family[row], scores
            if not (in_cohort := unrelated[list(cohort.owners)]).all():
                without_family = probe.against(cohort.take(np.flatnonzero(in_cohort)))
                strangers = match_subjects(without_family, shortlist, owners).scores
            strangers, others = strangers[unrelated[nearest]], int(unrelated.sum())
            for column, fpir in enumerate(fpirs):
                threshold = threshold_for(fpir, subjects)
                named[row, column] = _is_named(scores >= threshold, mate, votes)
                # Only the true subject gets the other gallery's threshold. Strangers reach their own
                # gallery's threshold at the stated rate, whatever its size.
                needed = np.where(mate, threshold_for(fpir, size or subjects), threshold)
                at_size[row, column] = _is_named(scores >= needed, mate, votes)
                as_stranger[row, column] = (strangers >= threshold_for(fpir, others)).any()
        captured, shortlisted, first, without = marks.T
        return cls(
            pack, people, probes, gallery, captured, shortlisted, first, without, named, as_stranger, at_size
        )

    @cached_property
    def family(self) -> Ints:
        return self.people.family[_first_frames(self.probes)]

    def rates(self, column: int) -> tuple[Estimate, Estimate]:
        """Return FPIR and FNIR at one of the `fpirs`. A refused probe counts only for FNIR, as a miss."""
        fpir = share(self.named_as_stranger[:, column], self.family, self.captured)
        return fpir, share(~self.named[:, column], self.family)

    def fnir_at_size(self, column: int) -> Estimate:
        """Return the FNIR to expect at one of the `fpirs`, in a gallery of `size` such people."""
        return share(~self.named_at_size[:, column], self.family)

    def verified(self, fmrs: Sequence[float]) -> list[tuple[Estimate, Estimate]]:
        """Verify each probe against each subject, and return FMR and FNMR at each stated rate."""
        people, gallery, parts = self.people, self.gallery, []
        thresholds = np.array([threshold_for(fmr) for fmr in fmrs])
        for rows, table in _tables(gallery.pooled_scorer(self.pack, people), self.probes):
            passed, mate = table >= thresholds[:, None, None], people.person[rows, None] == gallery.person
            tried = (people.family[rows, None] != gallery.family) & np.isfinite(table)
            parts.append(((passed & tried).sum(-1).T, tried.sum(1), (passed & mate).any(-1).T))
        false, tried, found = map(np.concatenate, zip(*parts, strict=True))
        return [
            (share(false[:, column], self.family, tried), share(~found[:, column], self.family))
            for column in range(len(fmrs))
        ]


def _is_named(passed: Flags, mate: Flags, votes: Floats) -> bool:
    """Return whether the true subject has the most votes among those who reach their threshold."""
    return bool((passed & mate)[np.where(passed, votes, -np.inf).argmax()])
