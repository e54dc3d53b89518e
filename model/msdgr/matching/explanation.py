"""A comparison's node pairs, in the pixels of the two images."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from msdgr.arrays import Floats
from msdgr.matching.layout import Layout
from msdgr.matching.matcher import Comparisons
from msdgr.matching.template import Template


# The next two classes are not frozen, because an answer can have 1,700 objects of them, and frozen
# objects take three times as long to make.
@dataclass(unsafe_hash=True)
class Circle:
    x: float
    y: float
    radius: float


@dataclass(unsafe_hash=True)
class NodePair:
    scale: str
    node: int
    probe: Circle
    reference: Circle
    similarity: float
    weight: float
    kept: bool
    region: str  # the name of the region that the node belongs to


@dataclass(frozen=True)
class Region:
    name: str
    score: float
    visible: bool
    contribution: float  # what the region adds to the raw score, or takes away if it is negative
    evidence: float  # how rarely strangers agree as well here, on the scale of the calibrated score


@dataclass(frozen=True)
class Explanation:
    """Where a comparison's score comes from.

    The graph score is the weighted mean of the kept node pairs' similarities. The raw score, from which
    the calibrated score is computed, is `base` plus the contributions of all regions.
    """

    node_pairs: list[NodePair]
    regions: list[Region]
    base: float  # what a global feature without parts adds to the raw score


def region_evidence(
    comparisons: Comparisons, row: int, layout: Layout, calibrate: Callable[[Floats], Floats] | None
) -> Floats:
    """(regions,): the calibrated score of one comparison, as each of its regions sees it. 0 if it is hidden.

    A node's similarity alone says little, because strangers' nodes are similar too, and more so under a
    cover. So the raw score is moved by how far the region lies above or below the graph score, and is then
    calibrated. A region with the share w of the weight varies about 1/√w times as much as the whole graph,
    so that distance is multiplied by √w. A stranger's region then reaches a value about as rarely as a
    stranger reaches the same score.
    """
    pairs = comparisons.pairs
    by_node, nodes = pairs.weight[row] * pairs.kept[row], len(layout.membership)
    weight = np.append(by_node[:nodes] @ layout.membership, by_node[nodes:])
    distance = comparisons.region_scores[row] - comparisons.graph_score[row]
    raw = comparisons.raw[row] + distance * np.sqrt(weight / max(weight.sum(), 1e-12))
    evidence = calibrate(raw) if calibrate else comparisons.calibration.score(raw, comparisons.terms[row])
    return np.where(comparisons.region_visible[row], evidence, 0)


def explain(
    comparisons: Comparisons,
    row: int,
    reference: Template,
    layout: Layout,
    locate: Callable[[Template], Floats],
    calibrate: Callable[[Floats], Floats] | None = None,
) -> Explanation:
    """Explain one comparison. `locate` gives each node of a template as x, y and radius in its image.

    For a `Match`, give its `calibrate`, so that the regions' evidence is corrected as its score was.
    A patch is listed only if it counted.
    """
    evidence = region_evidence(comparisons, row, layout, calibrate).astype(float)
    ours, theirs = (
        starmap(Circle, locate(template).round(2).tolist())
        for template in (comparisons.views[row], reference)
    )
    pairs = comparisons.pairs
    patches, last = [patch.name for patch in layout.patches], layout.scales[-1]
    counts = {scale.name: scale.nodes for scale in layout.scales} | {last.name: last.nodes + len(patches)}
    scales = [name for name, count in counts.items() for _ in range(count)]
    nodes = [node for count in counts.values() for node in range(count)]
    names = [layout.regions[region] for region in layout.region_of_node] + patches
    values = (array[row].tolist() for array in (pairs.similarity, pairs.weight, pairs.kept))
    regions = zip(
        (*layout.regions, *patches),
        comparisons.region_scores[row].tolist(),
        comparisons.region_visible[row].tolist(),
        comparisons.contributions[row].tolist(),
        evidence.round(2).tolist(),
        strict=True,
    )
    return Explanation(
        [
            pair
            for pair in map(NodePair, scales, nodes, ours, theirs, *values, names)
            if pair.kept or pair.region not in patches
        ],
        [region for region in starmap(Region, regions) if region.visible or region.name not in patches],
        round(float(comparisons.raw[row] - comparisons.contributions[row].sum()), 6) + 0.0,
    )
