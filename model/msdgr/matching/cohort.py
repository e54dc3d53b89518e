"""Corrects a score for how the probe scores against the gallery's other people.

One camera adds the same thing to every face that it sees, and a gallery's people may be alike. Both raise
all of a probe's scores. So the probe is also compared with a cohort, which is a sample of the gallery, and
its score is measured against the mean and the spread that it has there. Few people say little, so both
start from a cautious prior.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Flags, Floats, Ints
from msdgr.matching.calibration import Calibration, Correction
from msdgr.matching.graph import Stack
from msdgr.matching.matcher import ScoreTable

COHORT_SIZE = 48
# The prior's mean and spread count as this many people.
PRIOR_FOR_MEAN, PRIOR_FOR_SPREAD = 3, 30
# A score this many deviations above the probe's median is no stranger's. It is the person under another id,
# or a relative, and is left out. That limit stays within the range.
OUTLIER, OUTLIER_RANGE = 3.0, (4.0, 6.5)


@dataclass(frozen=True)
class Cohort:
    """One template each of up to `COHORT_SIZE` subjects of a gallery."""

    templates: Stack
    owners: Sequence[Hashable]

    def take(self, rows: Ints) -> "Cohort | None":
        return Cohort(self.templates.take(rows), [self.owners[row] for row in rows]) if len(rows) else None


@dataclass(frozen=True)
class Strangers:
    """How some probes score against a cohort. Each array is (probes, cohort)."""

    deviations: Floats
    usable: Flags
    owners: Sequence[Hashable]
    caution: float

    @classmethod
    def of(
        cls, table: ScoreTable, spreads: Floats, owners: Sequence[Hashable], calibration: Calibration
    ) -> "Strangers":
        """`table` scores pools of frames against the cohort's templates, and `spreads` are those pools'."""
        raw = table.raw(calibration.graph_share, calibration.patch_share)
        deviations = calibration.deviations(raw, table.terms, spreads[:, None])
        prior = np.full((len(raw), PRIOR_FOR_MEAN), calibration.caution)
        limit = (np.median(np.hstack([prior, deviations]), 1) + OUTLIER).clip(*OUTLIER_RANGE)
        usable = (deviations < limit[:, None]) & calibration.has_evidence(table.terms)
        return cls(deviations, usable, owners, calibration.caution)

    def correction(self, subjects: Sequence[Hashable]) -> Correction:
        """Return the correction (probes, subjects). A subject is not part of their own cohort.

        It never makes a match easier than the calibration does. Otherwise, a gallery of mixed people
        would let in more strangers who are like its few members of one origin.
        """
        places = {owner: place for place, owner in enumerate(self.owners)}
        others = np.arange(len(self.owners))[:, None] != [places.get(each, -1) for each in subjects]
        values = np.where(self.usable, self.deviations, 0).astype(np.float64)
        count, total, squares = (each @ others for each in (self.usable * 1.0, values, values**2))
        mean = (PRIOR_FOR_MEAN * self.caution + total) / (PRIOR_FOR_MEAN + count)
        scatter = squares - total**2 / count.clip(1)
        variance = (PRIOR_FOR_SPREAD + scatter) / (PRIOR_FOR_SPREAD + (count - 1).clip(0))
        return Correction(mean.clip(0), np.sqrt(variance.clip(1)))
