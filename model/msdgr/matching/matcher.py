"""Compares a probe with references, and gives node pairs, raw scores and calibrated scores."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from msdgr.arrays import Flags, Floats, Ints
from msdgr.matching.calibration import Calibration, Correction, conditions, graph_shares
from msdgr.matching.crowding import Clusters
from msdgr.matching.graph import NodePairs, Stack, all_graph_scores, pair_nodes
from msdgr.matching.layout import Layout
from msdgr.matching.patches import pair_patches
from msdgr.matching.shared import shared_by_region, shared_scores
from msdgr.matching.template import Template, require_one_pack


@dataclass(frozen=True)
class ScoreTable:
    """The scores of many pairs. Each array's first axes are the probe and the reference, or the pair."""

    shared_score: Floats
    graph_score: Floats  # without the patches
    patch_score: Floats
    patch_weight: Floats  # 0 to 1: how much the patches count
    terms: Floats  # the pair's conditions
    view: Ints  # which of the probe's views matched best

    @classmethod
    def joined(cls, tables: Sequence["ScoreTable"]) -> "ScoreTable":
        if len(tables) == 1:
            return tables[0]
        return cls(*(np.concatenate([getattr(each, f.name) for each in tables]) for f in fields(cls)))

    def take(self, pairs: Any) -> "ScoreTable":
        """Return the pairs that a NumPy index chooses."""
        return ScoreTable(*(getattr(self, f.name)[pairs] for f in fields(self)))

    def of_best_views(self, views: int) -> "ScoreTable":
        """Make one row of each probe's `views` rows. For each reference, the best graph score chooses."""
        if views == 1:
            return self
        best = self.graph_score.reshape(-1, views, self.graph_score.shape[1]).argmax(1)
        rows, columns = np.ogrid[: best.shape[0], : best.shape[1]]
        return replace(self.take((rows * views + best, columns)), view=best)

    def raw(self, graph_share: tuple[float, float], patch_share: float = 0) -> Floats:
        """Return the raw scores: a weighted mean of the shared score, the graph score and the patches'."""
        graph, patches = graph_shares(self.terms, graph_share), patch_share * self.patch_weight
        without_patches = (1 - graph) * self.shared_score + graph * self.graph_score
        raw: Floats = (1 - patches) * without_patches + patches * self.patch_score
        return raw

    def calibrated(
        self, calibration: Calibration, spreads: Floats | float = 1, correction: Correction | None = None
    ) -> Floats:
        raw = self.raw(calibration.graph_share, calibration.patch_share)
        return calibration.score(raw, self.terms, spreads, correction)


def score_table(
    probes: Sequence[Sequence[Template]], references: Stack, layout: Layout, clusters: Clusters | None = None
) -> ScoreTable:
    """Score every probe against every reference.

    A probe is given as its views: one for a face, and one for each tilt of an iris.
    """
    views = Stack.of([view for probe in probes for view in probe])
    return stack_table(views, references, layout, clusters).of_best_views(len(probes[0]))


def stack_table(probes: Stack, references: Stack, layout: Layout, clusters: Clusters | None) -> ScoreTable:
    """Score every template of one stack against every template of another."""
    patches = pair_patches(probes, references, layout)
    return ScoreTable(
        shared_scores(probes, references, layout),
        all_graph_scores(probes, references, layout),
        patches.score(),
        patches.total_weight,
        conditions(probes, references, layout, clusters, patches),
        np.zeros((len(probes), len(references)), np.int16),
    )


@dataclass(frozen=True)
class Comparisons:
    """One probe against several references. Each array's first axis is the reference.

    The pack's patches come after its other nodes, and after its other regions.
    """

    views: Sequence[Template]  # the probe's view that was used for each reference
    global_score: Floats  # the cosine of the whole global features
    shared_score: Floats  # the same without hidden regions, if the pack's templates have parts
    graph_score: Floats
    raw: Floats
    score: Floats
    evidence: Flags  # whether the two show enough of the same parts to be compared
    pairs: NodePairs
    region_scores: Floats  # 0 where the two show too little of the region
    region_visible: Flags
    contributions: Floats  # what each region adds to `raw`; the rest comes from a feature without parts
    terms: Floats  # each pair's conditions
    calibration: Calibration  # what turned `raw` and `terms` into `score`


def regions_of(pairs: NodePairs, layout: Layout) -> tuple[Floats, Flags]:
    """Return each region's score, and whether both images show at least a third of it."""
    scores, weight = pairs.by_group(layout.membership)
    visible = weight >= layout.region_importance / 3
    return scores * visible, visible


def compare(
    probe: Sequence[Template], references: Sequence[Template], layout: Layout, calibration: Calibration
) -> Comparisons:
    require_one_pack([*probe, *references])
    layout = layout.with_hidden_weight(calibration.hidden_weight)
    return compare_stack(probe, Stack.of(references), layout, calibration)


def compare_stack(
    probe: Sequence[Template], stack: Stack, layout: Layout, calibration: Calibration,
    views: Stack | None = None,
) -> Comparisons:  # fmt: skip
    """Compare a probe with each template of a stack. `views` is the probe as a stack, if there is one."""
    views, columns = views or Stack.of(probe), np.arange(len(stack))
    chosen = all_graph_scores(views, stack, layout).argmax(0) if probe[1:] else np.zeros_like(columns)
    pairs = pair_nodes(views.take(chosen) if probe[1:] else views, stack, layout)
    patches = pair_patches(views, stack, layout)
    terms = conditions(views, stack, layout, calibration.clusters, patches)[chosen, columns]
    cosines = (views.embeddings @ stack.embeddings.T)[chosen, columns]

    # Each node's share of the raw score. The patches take theirs first, and the shared score gets the rest.
    patch_shares = calibration.patch_share * patches.weight[chosen, columns]
    patch_scores, counted = patches.similarity[chosen, columns] * (patch_shares > 0), patch_shares > 0
    rest, weight = 1 - patch_shares.sum(1, keepdims=True), pairs.weight * pairs.kept
    graph_share = rest * graph_shares(terms, calibration.graph_share)[:, None]
    total = weight.sum(1, keepdims=True).clip(1e-12)
    contributions = (graph_share * pairs.similarity * weight / total) @ layout.membership

    shared, shared_share = cosines, rest - graph_share
    raw = contributions.sum(1) + (patch_shares * patch_scores).sum(1)
    if (by_region := shared_by_region(views, stack, layout)) is not None:
        shared = by_region[chosen, columns].sum(1)
        contributions += shared_share * by_region[chosen, columns]
    raw += shared_share[:, 0] * shared

    region_scores, region_visible = regions_of(pairs, layout)
    pairs = NodePairs(
        np.hstack([pairs.similarity, patch_scores]),
        np.hstack([pairs.weight, patch_shares * total / graph_share.clip(1e-12)]),
        np.hstack([pairs.kept, counted]),
    )
    return Comparisons(
        [probe[view] for view in chosen.tolist()],
        cosines,
        shared,
        pairs.score(),
        raw,
        calibration.score(raw, terms),
        calibration.has_evidence(terms),
        pairs,
        np.hstack([region_scores, patch_scores]),
        np.hstack([region_visible, counted]),
        np.hstack([contributions, patch_shares * patch_scores]),
        terms,
        calibration,
    )
