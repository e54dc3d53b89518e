"""Scores many calls against many subjects at once, with the same result as `/verify` gives for each pair."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from msdgr.arrays import Floats, Ints
from msdgr.evaluation.population import CHUNK, Population
from msdgr.matching.cohort import Cohort, Strangers
from msdgr.matching.graph import Stack
from msdgr.matching.matcher import score_table
from msdgr.matching.pooling import Probe, References
from msdgr.matching.search import best_of_each
from msdgr.packs.pack import Pack


def rows_by_person(people: Population, rows: Ints) -> list[Ints]:
    """Split rows by person. Each person's rows keep their order."""
    rows = rows[np.argsort(people.person[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(people.person[rows])) + 1)


def calls_of(people: Population, rows: Ints, frames: int) -> Ints:
    """Return (calls, frames): each row starts one call, and the person's next rows complete it.

    A person's last row is followed by their first. People who have too few rows are left out.
    """
    calls = [
        own[(np.arange(len(own))[:, None] + np.arange(frames)) % len(own)]
        for own in rows_by_person(people, rows)
        if len(own) >= frames
    ]
    return np.concatenate([np.zeros((0, frames), int), *calls])


def probes_of(pack: Pack, people: Population, calls: Ints) -> list[Probe | None]:
    """Pool the frames of each call. Refused frames are skipped, and a call that has no others gives None."""
    layout, calibration = pack.manifest.layout, pack.calibration.pairs
    captured = ([people.views[row] for row in np.atleast_1d(rows) if people.views[row]] for rows in calls)
    return [Probe.of(frames, layout, calibration) if frames else None for frames in captured]


def references_of(pack: Pack, people: Population, subjects: Sequence[Ints]) -> References:
    """Pool the rows of each subject. They must all have been captured."""
    stack = Stack.of([people.views[row][0] for rows in subjects for row in rows])
    places = iter(range(len(stack)))
    listed = [[next(places) for _ in rows] for rows in subjects]
    return References.pooled(stack, listed, pack.manifest.layout, pack.calibration.pairs)


def pooled_scores(
    probes: Sequence[Probe | None], references: References, cohort: Cohort | None = None
) -> Floats:
    """Return the scores (probes, subjects). A probe that is None scores minus infinity.

    The owners in `cohort` are the subjects' numbers in `references`.
    """
    scores = np.full((len(probes), len(references.counts)), -np.inf, np.float32)
    starts = references.counts.cumsum() - references.counts
    # `score_table` needs pools that all have the same number of views.
    by_views = defaultdict(list)
    for row, probe in enumerate(probes):
        if probe:
            for pool in probe.pools:
                by_views[len(pool.views)].append((row, probe, pool))
    for listed in by_views.values():
        for start in range(0, len(listed), CHUNK):
            rows, owners, pools = zip(*listed[start : start + CHUNK], strict=True)
            layout, calibration = owners[0].layout, owners[0].calibration
            views, spreads = [pool.views for pool in pools], np.array([pool.spread for pool in pools])
            correction = None
            if cohort:
                others = score_table(views, cohort.templates, layout, calibration.clusters)
                strangers = Strangers.of(others, spreads, cohort.owners, calibration)
                correction = strangers.correction(references.subject.tolist())
            table = score_table(views, references.pools, layout, calibration.clusters)
            lowered = table.calibrated(calibration, np.outer(spreads, references.spreads), correction)
            tries = np.outer([probe.tries for probe in owners], references.counts)
            best = best_of_each(np.maximum.reduceat(lowered, starts, axis=1), tries)
            for row, each in zip(rows, best, strict=True):
                np.maximum(scores[row], each, out=scores[row])
    return scores
