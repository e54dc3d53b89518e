"""Small helpers for editing ONNX graphs."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper


def sizes(value: onnx.ValueInfoProto) -> list[int]:
    """Return a value's shape. An axis of unknown size has the size 0."""
    return [axis.dim_value for axis in value.type.tensor_type.shape.dim]


def shapes(graph: onnx.GraphProto) -> dict[str, list[int]]:
    return {value.name: sizes(value) for value in (*graph.input, *graph.value_info, *graph.output)}


def opset_of(model: onnx.ModelProto) -> int:
    return max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))


def at_least_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    return onnx.version_converter.convert_version(model, opset) if opset_of(model) < opset else model


def computed_from_input(graph: onnx.GraphProto) -> set[str]:
    """Name the values that depend on the graph's input. All others are weights."""
    names = {graph.input[0].name}
    for node in graph.node:
        if names.intersection(node.input):
            names.update(node.output)
    return names


def parsed(text: str) -> list[onnx.NodeProto]:
    """Return the nodes that `text` lists in ONNX's own syntax, one on each line."""
    return [onnx.parser.parse_node(line) for line in text.strip().splitlines()]


def add_constants(graph: onnx.GraphProto, constants: Mapping[str, ArrayLike]) -> None:
    """Add weights to a graph. Floats are stored in 32 bits."""
    for name, given in constants.items():
        values = np.asarray(given)
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        graph.initializer.append(numpy_helper.from_array(values, name))


def replace_nodes(graph: onnx.GraphProto, nodes: Iterable[onnx.NodeProto]) -> None:
    copies = helper.make_graph(list(nodes), "copies", [], []).node
    graph.ClearField("node")
    graph.node.extend(copies)


def set_outputs(graph: onnx.GraphProto, ranks: Mapping[str, int]) -> None:
    """Replace the outputs, each given with its number of axes. Remove what they do not need."""
    graph.ClearField("output")
    graph.output.extend(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * rank)
        for name, rank in ranks.items()
    )
    if any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        return  # A branch or a loop may use values that its node does not list.
    needed, kept = set(ranks), []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    replace_nodes(graph, reversed(kept))
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name not in needed:
            del graph.initializer[place]


def copied(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
