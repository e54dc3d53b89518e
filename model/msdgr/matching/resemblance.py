"""A gallery's own impostor scores, and how far they raise a threshold. They never lower one.

A calibrated score is turned into the normal deviate with the same tail. Among people like the
calibration's, the k-th highest of n impostors then lies at the deviate of k/n. Among people who
resemble each other more, those deviates are shifted and stretched, and the threshold's is too.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist, median

import numpy as np

from msdgr.arrays import Floats

# A score this high is taken for one person under two names, and says nothing of strangers.
SAME_PERSON, OUTLIER = 8.0, 5.0
MOST_RAISE, MOST_STRETCH = 4.0, 1.5
GALLERY_SAMPLE = 200
PAIRS_FOR_STRETCH = 200
# In a search, the highest two may be the person and a relative.
FIRST_RANK, LAST_RANK = 3, 24
SEARCH_NOISE = 0.15
# An iris's rolls score much alike. On validation eyes, the best of nine passes about twice as often as one.
MOST_CHANCES = 2
_NORMAL = NormalDist()


def _deviates(chances: Floats) -> Floats:
    return -np.array(list(map(_NORMAL.inv_cdf, chances.clip(1e-300, 0.999).tolist())))


@dataclass(frozen=True)
class Resemblance:
    shift: float = 0.0
    stretch: float = 1.0

    def raised(self, threshold: float) -> float:
        if self == Resemblance():
            return threshold
        deviate = self.shift + self.stretch * -_NORMAL.inv_cdf(min(max(10**-threshold, 1e-300), 0.999))
        wanted = -math.log10(max(math.erfc(deviate / math.sqrt(2)) / 2, 1e-300))
        return min(max(wanted, threshold), threshold + MOST_RAISE)

    @classmethod
    def in_gallery(cls, scores: Floats, views: int = 1) -> "Resemblance":
        """From (subjects, subjects): one stored template of each against every other.

        A stored template is one view, where a probe has the best of `views`.
        """
        lower, tries = np.tri(len(scores), k=-1, dtype=bool), min(views, MOST_CHANCES)
        if not lower.any():
            return cls()
        # A pair far above what the bulk of the pairs predicts is one person, too.
        found, expected = _deviates(np.array([10 ** -np.quantile(scores[lower], 0.9), 1 - 0.9**tries]))
        one_person = min(cls(found - expected).raised(OUTLIER), SAME_PERSON)
        distinct = ~(lower & (scores >= one_person)).any(1)
        pairs = np.sort(scores[np.ix_(distinct, distinct)][np.tri(distinct.sum(), k=-1, dtype=bool)])[::-1]
        # No one person, who is in many pairs, may decide the highest rank alone.
        first, last = max(FIRST_RANK, distinct.sum() // 4), len(pairs) // (4 * tries)
        if last < first:
            return cls()
        ranks = np.geomspace(first, last, 8).round().astype(int)
        expected = _deviates(1 - (1 - (ranks - 0.5) / len(pairs)) ** tries)
        found = _deviates(10.0 ** -pairs[ranks - 1])
        stretch = 1.0
        if len(pairs) >= PAIRS_FOR_STRETCH and last >= 4 * first:
            stretch = float(np.polyfit(expected, found, 1)[0].clip(1, MOST_STRETCH))
        return cls(float(np.mean(found - stretch * expected)) - 3 / math.sqrt(len(pairs)), stretch)

    @classmethod
    def in_search(cls, scores: Floats, searched: int) -> "Resemblance":
        """From one probe's scores against the shortlisted of `searched` subjects."""
        strangers = np.sort(scores[scores < SAME_PERSON])[::-1]
        others = searched - len(scores) + len(strangers)
        ranks = np.arange(FIRST_RANK, min(LAST_RANK, others // 4, len(strangers)) + 1)
        if len(ranks) < 3:
            return cls()
        excess = _deviates(10.0 ** -strangers[ranks - 1]) - _deviates((ranks - 0.5) / others)
        return cls(median(excess.tolist()) - SEARCH_NOISE - 0.5 / len(ranks))
