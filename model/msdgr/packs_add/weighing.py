"""Chooses how much a borrowed model counts against our own feature and graph."""

import itertools
from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Floats
from msdgr.evaluation.metrics import Scores
from msdgr.packs_add.faces import Faces

OUR_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
# The graph's nodes also describe pose and light, which a copy shares with its photo. So copies flatter
# the graph, and it never gets more than its share in the embedded pack.
GRAPH_SHARES = (0.0, 0.1, 0.2)
# A model that separates people this many times as well as our feature is used alone. On the hard pairs that
# a small folder lacks, its lead is probably larger.
CLEAR_LEAD = 1.1
# Ours gets the smallest share that reaches this much of the best separation. Our network was trained on drawn
# covers, so the copies flatter it.
NEARLY_BEST = 0.98
FEWEST_GENUINE = 30  # real pairs of one person are used if there are this many


@dataclass(frozen=True)
class Weights:
    ours: float  # our feature's share of the global feature
    graph: float  # the graph's share of the raw score
    lead: float  # the model's separation divided by that of our feature


def trials_of(faces: Faces, scores: Floats) -> list[Scores]:
    """Sort the scores of all faces against the plain photos, (faces, plain photos), into trials.

    The first trial compares the copies with the photos. If some people have several photos, the second
    compares the photos with each other.
    """
    plain, is_copy = faces.plain, faces.flaw[:, None] > 0
    same_photo = faces.photo[:, None] == faces.photo[plain]
    different = faces.family[:, None] != faces.family[plain]
    real = (faces.person[:, None] == faces.person[plain]) & ~same_photo & ~is_copy
    trials = [Scores(scores[same_photo & is_copy], scores[different & is_copy])]
    if real.sum() >= FEWEST_GENUINE:
        trials.append(Scores(scores[real], scores[different & ~is_copy]))
    return trials


def weigh(theirs: list[Scores], ours: list[Scores], graph: list[Scores]) -> Weights:
    """Return the shares that separate people best. Each argument gives one score on the same trials."""
    lead = max(a.separation() / max(b.separation(), 1e-3) for a, b in zip(theirs, ours, strict=True))
    if lead >= CLEAR_LEAD:
        return Weights(0, 0, lead)

    def separation(shares: tuple[float, float]) -> float:
        our_share, graph_share = shares
        weights = np.array([(1 - our_share) * (1 - graph_share), our_share * (1 - graph_share), graph_share])
        return sum(
            Scores(weights @ [s.genuine for s in trial], weights @ [s.impostor for s in trial]).separation()
            for trial in zip(theirs, ours, graph, strict=True)
        )

    found = {shares: separation(shares) for shares in itertools.product(OUR_SHARES, GRAPH_SHARES)}
    best = max(found.values())
    good = [shares for shares, value in found.items() if value >= best - (1 - NEARLY_BEST) * abs(best)]
    return Weights(*min(good, key=lambda shares: (shares[0], -found[shares])), lead)
