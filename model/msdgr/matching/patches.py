"""Compares patches: parts of a face that each have their own network, which sees nothing else.

The other nodes read a map that sees the whole face, so a cover disturbs all of them. A patch beside the
cover is not disturbed. Its feature lies in the space of the global feature. So a bare face adds the two
together, and a template that has no patches is compared by its global feature.
"""

from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Flags, Floats, unit
from msdgr.matching.graph import Stack, once_per_stack
from msdgr.matching.layout import Layout

# A patch starts to count when this much more of it is visible than of the rest of the face, and then
# counts in full from the second value.
NEEDED_BETWEEN = (0.1, 0.4)
LEAST_SHOWN = 1 / 3  # of a patch, in both images


def needs(seen: Floats, layout: Layout) -> Floats:
    """Return how much each image needs each patch, (images, patches), from its nodes' visibilities.

    An image needs one patch at most: the one that avoids its cover best. A bare face needs none.
    """
    inside, outside = layout.patch_nodes
    lead = seen @ inside - seen @ outside
    need: Floats = np.interp(lead, NEEDED_BETWEEN, (0, 1)).astype(np.float32)
    need[np.arange(len(layout.patches)) != lead.argmax(1)[:, None]] = 0
    return need


@once_per_stack
def needs_of(stack: Stack, layout: Layout) -> Floats:
    return needs(stack.seen, layout)


@dataclass(frozen=True)
class PatchPairs:
    """The patches of many comparisons. Each array is (probes, references, patches)."""

    similarity: Floats
    weight: Floats  # 0 to 1. A comparison's weights add up to 1 at most.
    in_both: Flags  # whether both templates have the patch's own feature

    @property
    def total_weight(self) -> Floats:
        total: Floats = self.weight.sum(-1)
        return total

    def score(self) -> Floats:
        """Return the weighted mean similarity, or 0 where no patch counts."""
        mean: Floats = (self.weight * self.similarity).sum(-1) / self.total_weight.clip(1e-12)
        return mean


def pair_patches(probes: Stack, references: Stack, layout: Layout) -> PatchPairs:
    """Compare every probe with every reference, in the patches that either of them needs."""
    shape = (len(probes), len(references), len(layout.patches))
    similarity, weight = np.zeros((2, *shape), np.float32)
    in_both = np.zeros(shape, bool)
    if not layout.patches:
        return PatchPairs(similarity, weight, in_both)
    need = np.maximum(needs_of(probes, layout)[:, None], needs_of(references, layout))
    for patch in np.flatnonzero(need.any((0, 1))).tolist():
        ours, we_have, we_show = _side(probes, patch, layout)
        theirs, they_have, they_show = _side(references, patch, layout)
        similarity[..., patch] = ours @ theirs.T
        weight[..., patch] = need[..., patch] * np.outer(we_show, they_show) * (we_have[:, None] | they_have)
        in_both[..., patch] = np.outer(we_have, they_have)
    return PatchPairs(similarity, weight / weight.sum(-1, keepdims=True).clip(1), in_both)


def _side(stack: Stack, patch: int, layout: Layout) -> tuple[Floats, Flags, Flags]:
    """Return each template's vector for a patch, whether it has the patch, and whether it shows it."""
    own = np.zeros_like(stack.embeddings) if stack.patches is None else stack.patches[:, patch]
    shown = stack.seen @ layout.patch_nodes[0][:, patch] >= LEAST_SHOWN
    has_it: Flags = np.asarray(own.any(1))
    need = needs_of(stack, layout)[:, patch]
    return unit(own + (1 - need * has_it)[:, None] * stack.embeddings), has_it, shown
