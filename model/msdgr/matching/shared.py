"""The shared score: the cosine of two global features, without the regions that either photo hides.

A network that ends in a linear layer gives a global feature that is a sum of parts, one for each
region. A comparison weights both photos' parts in the same way, and only then adds them up.
"""

import numpy as np

from msdgr.arrays import Floats
from msdgr.matching.graph import Stack, once_per_stack
from msdgr.matching.layout import Layout


@once_per_stack
def region_weights(stack: Stack, layout: Layout) -> Floats:
    """(templates, regions): 1 where a region is fully visible, and lower where it is hidden."""
    shown = (stack.seen * layout.importance) @ layout.membership / layout.region_importance
    weights: Floats = layout.hidden_weight + (1 - layout.hidden_weight) * shown
    return weights


def shared_by_region(probes: Stack, references: Stack, layout: Layout) -> Floats | None:
    """(probes, references, regions): each region's share of the shared score. None without parts.

    The product of one photo's region with another region of the other photo is split evenly between the two.
    """
    if probes.parts is None or references.parts is None or references.part_products is None:
        return None
    weights = np.minimum(region_weights(probes, layout)[:, None], region_weights(references, layout))
    regions, features = references.parts.shape[1:]
    theirs, their_products = references.parts.reshape(-1, features), references.part_products
    shares = np.empty_like(weights)
    for row, (parts, weight) in enumerate(zip(probes.parts, weights, strict=True)):
        products = (theirs @ parts.T).reshape(-1, regions, regions)
        our_square = ((weight @ (parts @ parts.T)) * weight).sum(1)
        their_square = np.einsum("nrs,nr,ns->n", their_products, weight, weight)
        both_ways = np.einsum("nrs,ns->nr", products + products.mT, weight)
        shares[row] = weight * both_ways / (2 * np.sqrt((our_square * their_square).clip(1e-12)))[:, None]
    return shares


def shared_scores(probes: Stack, references: Stack, layout: Layout) -> Floats:
    """(probes, references): the shared scores. For templates without parts, they are the global cosines."""
    shares = shared_by_region(probes, references, layout)
    return probes.embeddings @ references.embeddings.T if shares is None else shares.sum(-1)
