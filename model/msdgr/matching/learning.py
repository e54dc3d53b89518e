"""What a gallery learns from its doors, and how much the learnt templates count.

Two rules keep anybody from moving a subject towards their own face, step by step. Only an enrolled template
can admit a new one. And whatever was learnt, a score stays close to that of the enrolled templates alone.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from msdgr.matching.pooling import Probe
from msdgr.matching.search import Match, match_person
from msdgr.matching.template import Template

MOST_LEARNT = 8  # for one subject
# To be learnt, a face must reach this score, and must exceed its door's threshold by this margin.
LEAST_SCORE, MARGIN = 5.5, 1.5
# How much learnt templates can add to a score, and take from it. If they could only add, a stranger would get
# the better of two tries.
MOST_GAIN, MOST_LOSS = 1.5, 0.3
# A face adds nothing if its cosine to one of the subject's templates is as high as this.
NEAR_COPY = 0.98
# A face replaces a learnt one only if its highest cosine is lower by this much. So the replacements end.
CLEARLY_MORE_VARIED = 0.05


def admitted_by(
    probe: Probe, enrolled: Sequence[Template], threshold: float, owner: Hashable = None
) -> int | None:
    """Return the place of the enrolled template that admits the probe, or None if none does.

    One template must do so alone, because what it admits is deleted together with it.
    """
    scores = [match_person(probe, [template], owner).score for template in enrolled]
    return int(np.argmax(scores)) if max(scores, default=0) >= max(LEAST_SCORE, threshold + MARGIN) else None


def place_for(new: Template, enrolled: Sequence[Template], learnt: Sequence[Template]) -> int | None:
    """Return the new template's place among the learnt ones, or None if it is not worth keeping.

    While there is room, that is the end of the list. Later it is the place of the template that is most
    like another one, which the new template then replaces.
    """
    features = np.array([each.embedding for each in (new, *learnt, *enrolled)], np.float32)
    cosines = features @ features.T
    np.fill_diagonal(cosines, -1)
    if (nearest := cosines[0].max()) >= NEAR_COPY:
        return None
    if len(learnt) < MOST_LEARNT:
        return len(learnt)
    others_nearest = cosines[1 : 1 + len(learnt), 1:].max(1)
    return int(others_nearest.argmax()) if nearest < others_nearest.max() - CLEARLY_MORE_VARIED else None


def match_with_learnt(
    probe: Probe, enrolled: Sequence[Template], learnt: Sequence[Template], owner: Hashable = None
) -> Match:
    """Compare a probe with all of a subject's templates. The match numbers the enrolled ones first.

    They are pooled like any others, which keeps the stated rate.
    """
    plain = match_person(probe, enrolled, owner)
    if not learnt or not plain.evidence:
        return plain
    pooled = match_person(probe, [*enrolled, *learnt], owner)
    score = min(max(pooled.score, plain.score - MOST_LOSS), plain.score + MOST_GAIN)
    return replace(
        pooled, score=score, calibrate=lambda raw: (pooled.calibrate(raw) + score - pooled.score).clip(0)
    )
