"""Compares a probe with references, and gives node pairs, raw scores and calibrated scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Flags, Floats, Ints
from msdgr.matching.calibration import Calibration, conditions, fuse, graph_shares
from msdgr.matching.graph import NodePairs, Stack, all_graph_scores, pair_nodes
from msdgr.matching.kinds import Kinds
from msdgr.matching.layout import Layout
from msdgr.matching.shared import shared_by_region, shared_scores
from msdgr.matching.template import Template, require_one_pack


@dataclass(frozen=True)
class ScoreTable:
    """The scores of many pairs. Each array's first two axes are the probe and the reference."""

    shared_score: Floats
    graph_score: Floats
    terms: Floats  # the pair's conditions
    view: Ints  # which of the probe's views matched best

    def raw(self, graph_share: tuple[float, float]) -> Floats:
        return fuse(self.shared_score, self.graph_score, self.terms, graph_share)

    def calibrated(self, calibration: Calibration) -> Floats:
        return calibration.score(self.raw(calibration.graph_share), self.terms)


def score_table(
    probes: Sequence[Sequence[Template]], references: Stack, layout: Layout, kinds: Kinds | None = None
) -> ScoreTable:
    """Score every probe against every reference.

    A probe is given as its views: one for a face, and one for each tilt of an iris. For each reference,
    the view whose graph matches best is used.
    """
    views = Stack.of([view for probe in probes for view in probe])
    shape = (len(probes), -1, len(references))
    graph = all_graph_scores(views, references, layout).reshape(shape)
    best = graph.argmax(1)
    rows, columns = np.ogrid[: len(probes), : len(references)]
    shared = shared_scores(views, references, layout).reshape(shape)
    terms = conditions(views, references, layout, kinds).reshape(*graph.shape, -1)
    return ScoreTable(
        shared[rows, best, columns], graph[rows, best, columns], terms[rows, best, columns], best
    )


@dataclass(frozen=True)
class Comparisons:
    """One probe against several references. Each array's first axis is the reference."""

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
    return compare_stack(probe, Stack.of(references), layout, calibration)


def compare_stack(
    probe: Sequence[Template], stack: Stack, layout: Layout, calibration: Calibration
) -> Comparisons:
    views, columns = Stack.of(probe), np.arange(len(stack))
    chosen = all_graph_scores(views, stack, layout).argmax(0) if probe[1:] else np.zeros_like(columns)
    pairs = pair_nodes(views.take(chosen) if probe[1:] else views, stack, layout)
    cosines, graph = (views.embeddings @ stack.embeddings.T)[chosen, columns], pairs.score()
    terms = conditions(views, stack, layout, calibration.kinds)[chosen, columns]
    share, weight = graph_shares(terms, calibration.graph_share)[:, None], pairs.weight * pairs.kept
    by_node = share * pairs.similarity * weight / np.maximum(weight.sum(1, keepdims=True), 1e-12)
    shared, contributions = cosines, by_node @ layout.membership
    if (by_region := shared_by_region(views, stack, layout)) is not None:
        shared = by_region[chosen, columns].sum(1)
        contributions += (1 - share) * by_region[chosen, columns]
    raw = fuse(shared, graph, terms, calibration.graph_share)
    return Comparisons(
        [probe[view] for view in chosen.tolist()],
        cosines,
        shared,
        graph,
        raw,
        calibration.score(raw, terms),
        calibration.has_evidence(terms),
        pairs,
        *regions_of(pairs, layout),
        contributions,
        terms,
        calibration,
    )
