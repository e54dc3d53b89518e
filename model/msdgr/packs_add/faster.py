"""Rewrites a model so that ONNX Runtime runs it faster on a CPU. Its results stay the same."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from msdgr.packs_add import editing


def faster(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a faster copy of a model that `read_backbone` has read."""
    changed = editing.copied(model)
    _store_weights_as_floats(changed)
    _replace_prelu(changed.graph)
    return changed


def _store_weights_as_floats(model: onnx.ModelProto) -> None:
    """Convert quantised weights once. ONNX Runtime would convert them again for every face."""
    graph, kept = model.graph, []
    stored = {each.name: each for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and stored.keys() >= set(node.input):
            inputs = {name: numpy_helper.to_array(stored[name]) for name in node.input}
            (floats,) = ReferenceEvaluator(node, opsets={"": editing.opset_of(model)}).run(None, inputs)
            graph.initializer.append(numpy_helper.from_array(np.asarray(floats), node.output[0]))
        else:
            kept.append(node)
    editing.replace_nodes(graph, kept)


def _replace_prelu(graph: onnx.GraphProto) -> None:
    """Write PRelu as a·x + (1 − a)·relu(x), with each product as a depthwise 1×1 convolution.

    ONNX Runtime keeps its maps in a fast layout between convolutions, but has to leave it for PRelu.
    """
    stored, shapes, nodes = {each.name: each for each in graph.initializer}, editing.shapes(graph), []
    for node in graph.node:
        shape = shapes.get(node.input[0], []) if node.op_type == "PRelu" else []
        slope = stored.get(node.input[1]) if len(shape) == 4 else None
        if slope is None or slope.data_type != onnx.TensorProto.FLOAT or slope.dims[-3:] != [shape[1], 1, 1]:
            nodes.append(node)
            continue
        given, name, below = node.input[0], node.output[0], numpy_helper.to_array(slope).reshape(-1, 1, 1, 1)
        editing.add_constants(graph, {f"{name}/a": below, f"{name}/1-a": 1 - below})
        nodes += [
            helper.make_node("Conv", [given, f"{name}/a"], [f"{name}/line"], group=len(below)),
            helper.make_node("Relu", [given], [f"{name}/relu"]),
            helper.make_node("Conv", [f"{name}/relu", f"{name}/1-a"], [f"{name}/bend"], group=len(below)),
            helper.make_node("Add", [f"{name}/line", f"{name}/bend"], [name]),
        ]
    editing.replace_nodes(graph, nodes)
