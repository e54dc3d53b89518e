"""Which of the subjects nearest to a probe are compared in full: those who could match or be listed."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from msdgr.matching.crowding import crowding_and_flaws
from msdgr.matching.patches import needs_of
from msdgr.matching.pooling import Probe

Subject = TypeVar("Subject")

# A pair's global cosine is taken to be at least this share of its raw score, less this margin. The share
# allows for a pool of templates, and the margin for the graph and the patches. Among 1,900 photos, a third of
# them covered, every pair that reached a score of 4 or more was at least 0.07 above that limit.
COSINE_SHARE, COSINE_MARGIN = 0.75, 0.12
# Where the graph counts for more than this, as for irises, the cosine says too little about the score.
MOST_GRAPH_SHARE = 0.25
# To list some subjects, this many times as many are compared, because the full score changes their order.
COMPARED_PER_LISTED = 2


def lowest_cosine(probe: Probe, threshold: float) -> float:
    """Return the global cosine below which a template cannot reach the threshold against this probe."""
    calibration = probe.calibration
    if max(calibration.graph_share) > MOST_GRAPH_SHARE:
        return -np.inf
    crowding = np.zeros(1)
    if clusters := calibration.clusters:
        # A template that matches lies in the probe's part of the feature space.
        crowding = 2 * np.concatenate([crowding_and_flaws(pool.stack, clusters)[0] for pool in probe.pools])
    return COSINE_SHARE * float(calibration.raw_needed(threshold, crowding).min()) - COSINE_MARGIN


def worth_comparing(
    probe: Probe, cosines: Mapping[Subject, float], threshold: float, listed: int
) -> list[Subject]:
    """Return the subjects who could reach the threshold, or be among the first `listed`.

    `cosines` has each subject's highest global cosine, the nearest subject first.
    """
    if (
        listed
        and probe.layout.patches
        and any(needs_of(pool.stack, probe.layout).any() for pool in probe.pools)
    ):
        return list(cosines)  # A patch can lift a covered face's subject from far down the list.
    lowest, first = lowest_cosine(probe, threshold), COMPARED_PER_LISTED * listed
    return [each for place, (each, cosine) in enumerate(cosines.items()) if place < first or cosine >= lowest]
