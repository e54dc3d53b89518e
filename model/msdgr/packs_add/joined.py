"""A network in which a borrowed model runs beside an embedded pack's network.

Ours gives the nodes, their visibility and the quality. The global feature is both features side by side,
scaled so that its cosine is a weighted mean of their two cosines.
"""

import math

import numpy as np
import onnx

from msdgr.arrays import Floats
from msdgr.matching.graph import Stack, all_graph_scores, unit_sum
from msdgr.matching.layout import Layout
from msdgr.matching.shared import shared_scores
from msdgr.packs.pack import Pack, pack_folder
from msdgr.packs_add import editing
from msdgr.packs_add.faces import Faces, on_every_core
from msdgr.packs_add.model import Model
from msdgr.packs_add.network import Network, templates_from
from msdgr.packs_add.parts import add_their_parts, fit_offsets, scaled_to_one, set_pack_outputs, their_parts
from msdgr.packs_add.weighing import trials_of, weigh
from msdgr.runtime.session import INPUT_NAME, Session

# Our regions vote in FAPSM. With this base weight, their votes only decide between nearly equal scores.
STRONG_BASE_WEIGHT = 256.0


def joined_network(model: Model, outputs: Floats, faces: Faces, base: Pack, jobs: int | None) -> Network:
    """Weigh a model against the embedded pack `base`, and join them. `outputs` are those for `faces`."""
    # Our patches lie in our own feature space, so the new pack cannot use them. Nor does it get the integers.
    layout = Layout.model_validate(base.manifest.layout.model_dump(exclude={"patches", "hidden_weight"}))
    offsets = fit_offsets(outputs[faces.plain])
    # The joined network holds ours in floats, so it is fitted on that one, and not on the integer network.
    our_graph = base.manifest.file(pack_folder(base.id), "network.onnx")
    in_floats = Session(our_graph, "cpu" if base.extractor.network.device == "cpu" else "cuda")
    rows = on_every_core(lambda face: in_floats.outputs(face[None]), faces.pixels, f"Running {base.id}", jobs)
    _, nodes, places, visibility, utility, our_parts = map(np.concatenate, zip(*rows, strict=True))
    theirs = their_parts(outputs, offsets)
    ours = unit_sum(our_parts.sum(1, keepdims=True) if offsets is None else our_parts)
    graph_outputs = nodes, places, visibility, utility
    their_stack, our_stack = (
        Stack.of(templates_from(layout, each, *graph_outputs)) for each in (theirs, ours)
    )
    plain = np.flatnonzero(faces.plain)
    weights = weigh(
        trials_of(faces, shared_scores(their_stack, their_stack.take(plain), layout)),
        trials_of(faces, shared_scores(our_stack, our_stack.take(plain), layout)),
        trials_of(faces, all_graph_scores(our_stack, our_stack.take(plain), layout)),
    )
    parts, fapsm = theirs, base.calibration.fapsm
    if weights.ours:
        parts = np.concatenate([math.sqrt(1 - weights.ours) * theirs, math.sqrt(weights.ours) * ours], -1)
    if not weights.graph:
        fapsm = fapsm.model_copy(update={"base_weight": STRONG_BASE_WEIGHT})
    return Network(
        _joined(model.graph, onnx.load_from_string(our_graph), offsets, weights.ours),
        layout,
        base.manifest.utility_range,
        fapsm,
        templates_from(layout, parts, *graph_outputs),
        weights,
    )


def _joined(
    theirs: onnx.ModelProto, ours: onnx.ModelProto, offsets: Floats | None, our_share: float
) -> onnx.ModelProto:
    whole = editing.copied(theirs)
    graph = whole.graph
    added = onnx.compose.add_prefix(editing.at_least_opset(ours, editing.opset_of(theirs)), "ours_").graph
    graph.node.extend([*editing.parsed(f"ours_{INPUT_NAME} = Identity({INPUT_NAME})"), *added.node])
    graph.initializer.extend(added.initializer)
    for name in ("nodes", "places", "visibility", "utility"):
        graph.node.extend(editing.parsed(f"{name} = Identity(ours_{name})"))
    add_their_parts(graph, offsets)
    if our_share:
        editing.add_constants(
            graph, {"their_gain": math.sqrt(1 - our_share), "our_gain": math.sqrt(our_share)}
        )
        split_like_theirs = "ReduceSum(ours_parts, part_axis)" if offsets is None else "Identity(ours_parts)"
        graph.node.extend(editing.parsed(f"our_unscaled = {split_like_theirs}"))
        graph.node.extend(scaled_to_one("our_unscaled", "our_parts"))
        graph.node.extend(
            editing.parsed("""
                their_half = Mul(their_parts, their_gain)
                our_half = Mul(our_parts, our_gain)
                parts = Concat<axis = 2>(their_half, our_half)
            """)
        )
    else:
        graph.node.extend(editing.parsed("parts = Identity(their_parts)"))
    set_pack_outputs(graph, offsets is not None)
    return whole
