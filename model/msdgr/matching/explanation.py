"""A comparison's node pairs, in the pixels of the two images."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap

from msdgr.arrays import Floats
from msdgr.matching.layout import Layout
from msdgr.matching.matcher import Comparisons
from msdgr.matching.template import Template


# An answer has some 1,700 of the next two, and frozen ones take three times as long to make.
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


@dataclass(frozen=True)
class Region:
    name: str
    score: float
    visible: bool


@dataclass(frozen=True)
class Explanation:
    """The graph score is the mean of the kept pairs' similarities, weighted by their weights."""

    node_pairs: list[NodePair]
    regions: list[Region]


def explain(
    comparisons: Comparisons,
    row: int,
    reference: Template,
    layout: Layout,
    locate: Callable[[Template], Floats],
) -> Explanation:
    """`locate` gives each node of a template as x, y and radius in its image."""
    ours, theirs = (
        starmap(Circle, locate(template).round(2).tolist())
        for template in (comparisons.views[row], reference)
    )
    pairs = comparisons.pairs
    scales = [scale.name for scale in layout.scales for _ in range(scale.nodes)]
    nodes = [node for scale in layout.scales for node in range(scale.nodes)]
    values = (array[row].tolist() for array in (pairs.similarity, pairs.weight, pairs.kept))
    regions = zip(
        layout.regions,
        comparisons.region_scores[row].tolist(),
        comparisons.region_visible[row].tolist(),
        strict=True,
    )
    return Explanation(
        list(map(NodePair, scales, nodes, ours, theirs, *values)),
        [Region(*region) for region in regions],
    )
