"""Turns a raw score into −log10 of the chance that an impostor reaches it, whatever the two images show.

Impostors score higher when both images hide the same parts, when both are poor, and where the feature
space is crowded. So the raw score is first measured against the level and spread that impostors have
under the pair's conditions. It is then corrected for the camera, and looked up in a table of their tail.
"""

import math
from functools import cached_property
from statistics import NormalDist
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeFloat, model_validator

from msdgr.arrays import Flags, Floats
from msdgr.matching.crowding import Clusters, crowding_and_flaws
from msdgr.matching.graph import Stack
from msdgr.matching.layout import HIDDEN_WEIGHT, Frozen, Layout
from msdgr.matching.patches import PatchPairs

CONDITIONS = 6
# An iris that is less smooth than usual gets no advantage, because a sensor's noise could be the cause.
USUAL_SMOOTHNESS = 0.15


def conditions(
    probes: Stack, references: Stack, layout: Layout, clusters: Clusters | None, patches: PatchPairs
) -> Floats:
    """Describe each pair by what raises impostors' scores: hidden parts, poor quality and crowding.

    The result is (probes, references, conditions). There are 6 conditions. `clusters` adds the sum of the two
    images' crowding, and for each flaw how strongly both have it. Then there is one for irises, or two for
    patches. The order of a pair's images does not matter.
    """
    ours, theirs = probes.seen, references.seen
    shared = (ours * layout.importance) @ theirs.T
    both_hide = ((1 - ours) * layout.importance) @ (1 - theirs).T
    poor, other_poor = 1 - probes.utility[:, None], 1 - references.utility
    terms: list[Floats] = [
        np.ones_like(shared),
        1 - shared,
        (1 - shared) ** 2,
        both_hide,
        poor + other_poor,
        poor * other_poor,
    ]
    if clusters:
        crowding, flaws = crowding_and_flaws(probes, clusters)
        other_crowding, other_flaws = crowding_and_flaws(references, clusters)
        terms += [crowding[:, None] + other_crowding, *(flaws[:, :, None] * other_flaws[:, None])]
    if layout.wraps:
        terms.append(smoothness(probes, layout)[:, None] + smoothness(references, layout))
    if layout.patches:
        terms += [patches.total_weight, (patches.weight * patches.in_both).sum(-1)]
    return np.stack(terms, -1)


def smoothness(irises: Stack, layout: Layout) -> Floats:
    """Return by how much the mean cosine of neighbouring nodes, at the middle scale, exceeds the usual one.

    Where an iris has little pattern of its own, its nodes describe light and shadow, which change slowly
    around the ring. Such an iris has fewer independent nodes, so strangers match it by chance more often.
    """
    scale = (len(layout.scales) - 1) // 2
    nodes, span = irises.nodes[scale], layout.spans[scale]
    weights = irises.seen[:, span] * np.sqrt(layout.importance[span])
    weights = weights[:, 1:] * weights[:, :-1]
    cosines = np.einsum("tnd,tnd->tn", nodes[:, 1:], nodes[:, :-1])
    mean: Floats = (cosines * weights).sum(1) / weights.sum(1).clip(1e-12)
    return (mean - USUAL_SMOOTHNESS).clip(0)


class Correction(NamedTuple):
    """The mean and the standard deviation of strangers' scores, where the calibration expects 0 and 1."""

    mean: Floats | float
    spread: Floats | float = 1.0


class Calibration(Frozen):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    graph_share: tuple[float, float]  # of the raw score, with all shown and with nothing shown
    least_shared: float  # with less node weight than this shown by both, there is no evidence
    level: tuple[float, ...]  # impostors' mean raw score, by condition
    log_spread: tuple[float, ...]  # from that mean to their top 0.1%, by condition
    tail: tuple[tuple[float, float], ...]  # (standardised raw score, calibrated score), rising
    slope: float  # of that table past its end
    clusters: Clusters | None = Field(None, validation_alias="kinds", serialization_alias="kinds")
    patch_share: Annotated[float, Field(ge=0, lt=1)] = 0  # of the raw score, where patches count in full
    # By how many deviations an unknown camera may raise strangers' scores. A gallery can show otherwise.
    caution: NonNegativeFloat = 1.0
    # The layout's weight when this was fitted. A site's calibration can be older than its pack's layout.
    hidden_weight: Annotated[float, Field(ge=0, le=1)] = HIDDEN_WEIGHT

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = CONDITIONS + (1 + len(self.clusters.flaw_directions) if self.clusters else 0)
        if len(self.level) != len(self.log_spread) or len(self.level) not in range(count, count + 3):
            raise ValueError(f"level and log_spread need {count} values, or up to two more")
        if len(self.tail) < 2 or (np.diff(self.tail, axis=0) <= 0).any() or self.slope <= 0:
            raise ValueError("the tail must rise")
        return self

    @property
    def measured_up_to(self) -> float:
        """The highest score that the calibration data itself supports."""
        return self.tail[-1][1]

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return (
            np.array(self.level, np.float32),
            np.array(self.log_spread, np.float32),
            np.array(self.tail).T.copy(),
        )

    def widened(self, factor: float) -> Self:
        """Return a stricter calibration, which expects impostors' scores to spread `factor` times as far."""
        first, *others = self.log_spread
        return self.model_validate(
            self.model_dump() | {"log_spread": (round(first + math.log(factor), 6), *others)}
        )

    def standardised(self, raw: Floats, terms: Floats) -> Floats:
        level, log_spread, _ = self._arrays
        # A calibration may leave out the smoothness or the patches, and a copy of its pack may lack patches.
        count = min(len(level), terms.shape[-1])
        terms = terms[..., :count]
        standard: Floats = (raw - terms @ level[:count]) / np.exp(terms @ log_spread[:count])
        return standard

    def has_evidence(self, terms: Floats) -> Flags:
        enough: Flags = 1 - terms[..., 1] >= self.least_shared
        return enough

    @cached_property
    def _normal(self) -> tuple[float, float]:
        """The median of impostors' standardised scores, and the step that stands for one deviation."""
        steps, scores = self._arrays[2]
        median, above = np.interp(-np.log10([0.5, NormalDist().cdf(-1)]), scores, steps).tolist()
        return median, max(above - median, 1e-6)

    def deviations(self, raw: Floats, terms: Floats, spreads: Floats | float = 1) -> Floats:
        """Return how many standard deviations each raw score lies above impostors' median.

        `spreads` says by how much pooling has widened impostors' scores.
        """
        standard, (median, step) = self.standardised(raw, terms), self._normal
        deviations: Floats = (np.minimum(standard, standard / spreads) - median) / step
        return deviations

    def score(
        self, raw: Floats, terms: Floats, spreads: Floats | float = 1, correction: Correction | None = None
    ) -> Floats:
        """Return the calibrated scores. Without a gallery's `correction`, the cautious one applies."""
        (mean, spread), (median, step) = correction or Correction(self.caution), self._normal
        # Pooling removes noise, so it raises what a camera adds to every photo too.
        standard = median + step * (self.deviations(raw, terms, spreads) - mean * spreads) / spread
        steps, scores = self._arrays[2]
        calibrated = np.interp(standard, steps, scores) + self.slope * np.maximum(standard - steps[-1], 0)
        return np.where(self.has_evidence(terms), calibrated, 0)

    def raw_needed(self, score: float, crowding: Floats) -> Floats:
        """Return the lowest raw score that reaches `score`, for pairs whose crowding adds up to `crowding`.

        It is that of two perfect images at a perfect camera, because no condition makes a match easier.
        """
        level, log_spread, (steps, scores) = self._arrays
        standard = np.interp(score, scores, steps) + max(score - scores[-1], 0) / self.slope
        shift, widening = (level[CONDITIONS], log_spread[CONDITIONS]) if self.clusters else (0, 0)
        raw: Floats = level[0] + shift * crowding + standard * np.exp(log_spread[0] + widening * crowding)
        return raw


def graph_shares(terms: Floats, graph_share: tuple[float, float]) -> Floats:
    """Return the graph's share of each pair's raw score. It depends on how much of the pair is hidden."""
    return graph_share[0] + (graph_share[1] - graph_share[0]) * terms[..., 1]


def all_of(scores: list[float]) -> float:
    """Combine independent scores that must all agree, such as a face's and an iris's.

    The chance that an impostor reaches the lowest score every time is the product of the single chances.
    """
    return len(scores) * min(scores)


def threshold_for(rate: float, subjects: int = 1) -> float:
    """Return the score at which a stranger matches any of `subjects` with the chance `rate`."""
    return -math.log10(-math.expm1(math.log1p(-rate) / max(subjects, 1)))
