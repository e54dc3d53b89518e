"""Scores a probe against one person or against a shortlist of subjects, with pooling on both sides."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Floats
from msdgr.matching.calibration import Correction
from msdgr.matching.fapsm import Fapsm
from msdgr.matching.graph import Stack
from msdgr.matching.matcher import Comparisons, compare_stack
from msdgr.matching.pooling import Probe, References
from msdgr.matching.template import Template, require_one_pack

SHORTLIST = 64  # the most subjects that a search compares in full
CONTENDERS = 8  # how many of those have their templates pooled


@dataclass(frozen=True)
class Match:
    """How a probe compares with one subject: the best pair of a pool of frames and a pool of templates."""

    score: float  # for the whole call, however many frames and templates there are
    comparisons: Comparisons  # its raw scores and node pairs are those of the two pools
    row: int  # in `comparisons`
    frames: tuple[int, ...]  # the places of the pooled frames, the best frame first
    reference: int  # the place of the pooled template that is most like the probe
    calibrate: Callable[[Floats], Floats]  # turns other raw scores into scores, with the same corrections

    @property
    def frame(self) -> int:
        """The place of the frame that an answer describes with its box, quality and explanation."""
        return self.frames[0]

    @property
    def evidence(self) -> bool:
        """Whether the two pools show enough of the same parts to be compared."""
        return bool(self.comparisons.evidence[self.row])


@dataclass(frozen=True)
class Matches:
    """How a probe compares with several subjects. Each array's first axis is the subject."""

    scores: Floats
    raw: Floats  # divided by the pools' spreads, so that many templates give no advantage in a ranking
    region_scores: Floats
    match: Callable[[int], Match]  # gives the details for one subject

    def votes(self, fapsm: Fapsm) -> Floats:
        """Return FAPSM's score for each subject. It orders the candidates, and decides no match."""
        return fapsm.scores(self.region_scores, self.raw)


def match_person(probe: Probe, references: Sequence[Template], owner: Hashable = None) -> Match:
    """Compare a probe with one person's templates. `owner` is what the probe's cohort calls that person."""
    if not references:
        raise ValueError("a person needs at least one template to be compared")
    require_one_pack([probe.pools[0].views[0], *references])
    return match_subjects(probe, Stack.of(references), [owner] * len(references)).match(0)


def match_subjects(probe: Probe, templates: Stack, owners: Iterable[Hashable]) -> Matches:
    """Compare a probe with a shortlist. `owners` names the subject of each template.

    Subjects are numbered in the order in which they first appear. To save time, only the `CONTENDERS`
    who score highest have their templates pooled. The others keep the score of their best template.
    """
    numbers: dict[Hashable, int] = {}
    subject = np.array([numbers.setdefault(owner, len(numbers)) for owner in owners])
    singles, names = References.unpooled(templates, subject), list(numbers)

    def pooled(chosen: Sequence[int]) -> Matches:
        rows = [np.flatnonzero(subject == each).tolist() for each in chosen]
        references = References.pooled(templates, rows, probe.layout, probe.calibration)
        return _compare(probe, references, [names[each] for each in chosen])

    if len(numbers) <= CONTENDERS and len(numbers) < len(templates):
        return pooled(range(len(numbers)))
    first = _compare(probe, singles, names)
    leading = np.argsort(-first.scores, kind="stable")[:CONTENDERS]
    if not (contenders := leading[singles.counts[leading] > 1].tolist()):
        return first
    second = pooled(contenders)
    scores, raw, regions = first.scores.copy(), first.raw.copy(), first.region_scores.copy()
    scores[contenders], raw[contenders], regions[contenders] = second.scores, second.raw, second.region_scores

    def match(number: int) -> Match:
        return second.match(contenders.index(number)) if number in contenders else first.match(number)

    return Matches(scores, raw, regions, match)


def _compare(probe: Probe, references: References, owners: Sequence[Hashable]) -> Matches:
    """Compare every pool of frames with every pool of templates, and keep each subject's best pair."""
    calibration, counts = probe.calibration, references.counts
    found = [
        compare_stack(pool.views, references.pools, probe.layout, calibration, pool.stack)
        for pool in probe.pools
    ]
    spreads = np.outer([pool.spread for pool in probe.pools], references.spreads)
    raw, terms = np.array([each.raw for each in found]), np.array([each.terms for each in found])
    correction = (
        probe.strangers.correction([owners[each] for each in references.subject]) if probe.strangers else None
    )
    table = calibration.score(raw, terms, spreads, correction)
    ranked = np.where([each.evidence for each in found], table, -1)
    rows = np.lexsort((-ranked.max(0), references.subject))[counts.cumsum() - counts]
    pools, tries = ranked.argmax(0)[rows], probe.tries * counts
    scores = best_of_each(table[pools, rows], tries)

    def match(number: int) -> Match:
        pool, row = int(pools[number]), int(rows[number])
        members = references.members[row]
        cosines = references.templates.embeddings[members] @ found[pool].views[row].embedding
        own = correction and Correction(*(np.asarray(each)[pool, row] for each in correction))

        def calibrate(other: Floats) -> Floats:
            single = calibration.score(other, terms[pool, row], spreads[pool, row], own)
            return best_of_each(single, tries[number])

        frames, reference = probe.pools[pool].frames, members[int(cosines.argmax())]
        return Match(float(scores[number]), found[pool], row, frames, reference, calibrate)

    regions = np.array([each.region_scores for each in found])
    return Matches(scores, (raw / spreads)[pools, rows], regions[pools, rows], match)


def best_of_each(scores: Floats, tries: Floats) -> Floats:
    """Lower each score that is the best of several tries. Each try is another chance for an impostor."""
    if (tries == 1).all():
        return scores
    # Above 12 the chance is simply multiplied, and 10 to the minus score could underflow.
    capped = scores.astype(np.float64).clip(1e-12, 12)
    chances = -np.expm1(tries * np.log1p(-(10**-capped)))
    return np.where(tries == 1, scores, np.abs(np.log10(chances)) + np.maximum(scores - 12, 0))
