"""A network that holds only a borrowed model, and nothing that we trained.

Each region's part of the model's feature is also that region's node. A linear classifier, fitted on the
user's photos with masks drawn on them, says whether the lower regions are hidden. Without a linear head,
the whole face is one node that is always visible.
"""

import numpy as np
from scipy.special import expit

from msdgr.arrays import Flags, Floats, unit
from msdgr.capture.face.regions import REGIONS
from msdgr.capture.geometry import FACE_SIDE
from msdgr.matching.fapsm import Fapsm
from msdgr.matching.layout import Layout, Scale
from msdgr.packs_add import editing
from msdgr.packs_add.faces import Faces
from msdgr.packs_add.model import Model
from msdgr.packs_add.network import Network, templates_from
from msdgr.packs_add.parts import add_their_parts, fit_offsets, set_pack_outputs, their_parts

WHOLE_FACE = {"face": (56.0, 64.0)}
MASK_TOP = 60  # a mask hides the regions whose centres are below this row
# The classifier is a ridge regression to 1 for a mask and 0 for none. Real masks get less than drawn ones.
RIDGE, MASK_THRESHOLD, STEEPNESS = 3.0, 0.45, 16.0
BASE_WEIGHT = 16.0  # FAPSM's, as in the embedded packs


def lone_network(model: Model, outputs: Floats, faces: Faces) -> Network:
    """Build a pack's network around a model. `outputs` are the model's for `faces`."""
    offsets = fit_offsets(outputs[faces.plain])
    regions, parts = WHOLE_FACE if offsets is None else REGIONS, their_parts(outputs, offsets)
    count, centres, nodes = len(regions), np.array(list(regions.values())), unit(parts)
    layout = Layout(
        width=FACE_SIDE,
        height=FACE_SIDE,
        wraps=False,
        scales=(Scale(name="large", nodes=count, reach=35 if count > 1 else 140),),
        regions=tuple(regions),
        region_of_node=tuple(range(count)),
        importance_of_node=(1 / count,) * count,
    )
    under_mask = ((centres[:, 1] > MASK_TOP) & (count > 1)).astype(np.float32)
    weights, bias = _fit_mask_classifier(nodes * under_mask[:, None], faces.masked)
    visibility = 1 - expit(np.tensordot(nodes, weights) + bias)[:, None] * under_mask

    whole = editing.copied(model.graph)
    add_their_parts(whole.graph, offsets)
    editing.add_constants(
        whole.graph,
        {
            "mask_weights": weights.reshape(-1, 1), "mask_bias": bias, "under_mask": under_mask,
            "centres": centres[None], "one": [1.0], "inner_axes": [1, 2],
        },
    )  # fmt: skip
    whole.graph.node.extend(
        editing.parsed("""
            parts = Identity(their_parts)
            part_lengths = ReduceL2(parts, last_axis)
            part_divisors = Max(part_lengths, tiny)
            nodes = Div(parts, part_divisors)
            node_row = Flatten(nodes)
            mask_sum = MatMul(node_row, mask_weights)
            mask_logit = Add(mask_sum, mask_bias)
            mask_chance = Sigmoid(mask_logit)
            hidden = Mul(mask_chance, under_mask)
            visibility = Sub(one, hidden)
            zero_a_node = Sub(part_lengths, part_lengths)
            places = Add(centres, zero_a_node)
            zero_a_face = ReduceSum<keepdims = 0>(zero_a_node, inner_axes)
            utility = Add(one, zero_a_face)
        """)
    )
    set_pack_outputs(whole.graph, offsets is not None)
    # Until it is fitted, a region is taken to be as reliable as its score is high.
    fapsm = Fapsm(
        weights=tuple(map(tuple, np.eye(count).tolist())),
        patch_weights=layout.importance_of_node,
        base_weight=BASE_WEIGHT,
    )
    places = np.broadcast_to(centres, (len(parts), count, 2))
    templates = templates_from(layout, parts, nodes, places, visibility, np.ones(len(parts)))
    return Network(whole, layout, (0, 1), fapsm, templates)


def _fit_mask_classifier(nodes: Floats, masked: Flags) -> tuple[Floats, float]:
    """Return the weights (regions, features) and the bias that give the logit of a mask."""
    rows = nodes.reshape(len(nodes), -1).astype(np.float64)
    mean = rows.mean(0)
    rows -= mean
    weights = rows.T @ np.linalg.solve(rows @ rows.T + RIDGE * np.eye(len(rows)), masked - masked.mean())
    bias = masked.mean() - mean @ weights - MASK_THRESHOLD
    return STEEPNESS * weights.reshape(nodes.shape[1:]), STEEPNESS * float(bias)
