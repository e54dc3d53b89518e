"""From a probe's comparisons with shortlisted templates to one score and one vote for each subject."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Floats
from msdgr.matching.calibration import best_of, threshold_for
from msdgr.matching.fapsm import Fapsm
from msdgr.matching.matcher import Comparisons
from msdgr.matching.resemblance import Resemblance

SHORTLIST = 64


@dataclass(frozen=True)
class Ranking:
    """One entry for each subject."""

    rows: list[int]  # the subject's best comparison
    scores: Floats  # allowing for how many templates the subject has
    votes: Floats  # FAPSM's


def rank(found: Comparisons, owners: Iterable[Hashable], fapsm: Fapsm) -> Ranking:
    albums = defaultdict(list)
    for row, owner in enumerate(owners):
        albums[owner].append(row)
    scores = found.score.tolist()
    if len(albums) == len(scores):
        return Ranking(list(range(len(scores))), found.score, fapsm.scores(found.region_scores, found.raw))
    rows = [max(album, key=scores.__getitem__) for album in albums.values()]
    best = [best_of(scores[row], len(album)) for row, album in zip(rows, albums.values(), strict=True)]
    return Ranking(rows, np.array(best), fapsm.scores(found.region_scores[rows], found.raw[rows]))


def search_threshold(fpir: float, searched: int, scores: Floats, gallery: Resemblance) -> float:
    """Raised by what the gallery or this search's own runners-up show, whichever is more."""
    stated = threshold_for(fpir, searched)
    return max(gallery.raised(stated), Resemblance.in_search(scores, searched).raised(stated))
