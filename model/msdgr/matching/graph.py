"""Dynamic graph matching: node i against node i, without the pairs that either image hides.

Equation numbers are those of the MS-DGR paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Flags, Floats, Ints, unit
from msdgr.matching.layout import Layout
from msdgr.matching.template import Template

VISIBLE = 0.5


@dataclass(frozen=True)
class Stack:
    """Templates as arrays whose first axis is the template."""

    embeddings: Floats
    nodes: tuple[Floats, ...]  # by scale: (templates, nodes, features), each node of length 1
    visibility: Floats
    utility: Floats

    @classmethod
    def of(cls, templates: Sequence[Template]) -> "Stack":
        scales = zip(*(template.nodes for template in templates), strict=True)
        return cls(
            unit(np.array([template.embedding for template in templates], np.float32)),
            tuple(unit(np.array(scale, np.float32)) for scale in scales),
            np.array([template.visibility for template in templates], np.float32) / 255,
            np.array([template.utility for template in templates], np.float32),
        )

    def __len__(self) -> int:
        return len(self.utility)

    def take(self, rows: Ints) -> "Stack":
        nodes = tuple(scale[rows] for scale in self.nodes)
        return Stack(self.embeddings[rows], nodes, self.visibility[rows], self.utility[rows])

    @property
    def seen(self) -> Floats:
        """Visibility, with hidden nodes at zero."""
        return self.visibility * (self.visibility >= VISIBLE)


@dataclass(frozen=True)
class NodePairs:
    """Every node pair of some comparisons, each array (comparisons, nodes)."""

    similarity: Floats
    weight: Floats
    kept: Flags

    def score(self) -> Floats:
        """(comparisons,): the kept pairs' weighted mean similarity, or 0 if none is kept."""
        return self.by_group(np.ones((self.kept.shape[1], 1)))[0][:, 0]

    def by_group(self, membership: Floats) -> tuple[Floats, Floats]:
        """The same mean, and the kept weight, within each column of (nodes, groups)."""
        weight = self.weight * self.kept
        total = weight @ membership
        return (weight * self.similarity) @ membership / np.maximum(total, 1e-12), total


def _similarities(probes: Stack, references: Stack) -> Floats:
    scales = zip(probes.nodes, references.nodes, strict=True)
    return np.concatenate([np.einsum("...d,...d->...", ours, theirs) for ours, theirs in scales], -1)


def pair_nodes(probes: Stack, references: Stack, layout: Layout) -> NodePairs:
    """Compare row with row; a single probe meets every reference.

    Pairs are dropped by visibility alone. Dropping by similarity, as Eq. 14 does, would keep an
    impostor's luckiest half.
    """
    return NodePairs(
        _similarities(probes, references),
        layout.importance * probes.visibility * references.visibility,
        (probes.visibility >= VISIBLE) & (references.visibility >= VISIBLE),
    )


def all_graph_scores(probes: Stack, references: Stack, layout: Layout) -> Floats:
    """(probes, references): `pair_nodes(...).score()` for every pair, as matrix products."""
    ours, theirs = probes.seen * layout.importance, references.seen
    total = np.zeros((len(probes), len(references)), np.float32)
    for span, left, right in zip(layout.spans, probes.nodes, references.nodes, strict=True):
        rows = (left * ours[:, span, None]).reshape(len(probes), -1)
        total += rows @ (right * theirs[:, span, None]).reshape(len(references), -1).T
    scores: Floats = total / np.maximum(ours @ theirs.T, 1e-12)
    return scores


def adjacency(places: Floats, reach: float, wrap: float | None = None) -> Floats:
    """Eq. 2: places (nodes, 2) to (nodes, nodes). With `wrap`, x runs round a circle that long."""
    across, down = np.abs(places[:, None] - places).transpose(2, 0, 1)
    if wrap:
        across = np.minimum(across % wrap, wrap - across % wrap)
    squared = (across**2 + down**2) / reach**2
    edges: Floats = np.exp(-squared / 2) * (squared < 1)
    return edges


def paper_match(probe: Template, reference: Template, layout: Layout) -> tuple[float, NodePairs]:
    """The paper's own rule and score, for comparison with ours.

    Eq. 14 and 15 drop each scale's pairs below its mean. Eq. 11 is the cosine of all that is left,
    joined with the global feature. Eq. 12 is a distance, so it is subtracted in Eq. 10.
    """
    ours, theirs = Stack.of([probe]), Stack.of([reference])
    similarity = _similarities(ours, theirs)[0]
    kept = np.concatenate([similarity[span] >= similarity[span].mean() - 1e-6 for span in layout.spans])
    cosine = (similarity[kept].sum() + ours.embeddings[0] @ theirs.embeddings[0]) / (kept.sum() + 1)
    distances = []
    for scale, span in zip(layout.scales, layout.spans, strict=True):
        first, second = (
            adjacency(t.places[span][kept[span]].astype(np.float64), scale.reach, layout.wraps * layout.width)
            for t in (probe, reference)
        )
        distances.append(np.linalg.norm(first - second) / len(first) ** 2)
    pairs = NodePairs(similarity[None], np.ones_like(similarity)[None], kept[None])
    return float(cosine - np.mean(distances)), pairs
