"""Splits a model's feature into one part for each region of the face.

Most face models end in a linear head: only linear layers lie between their last map and their feature.
The feature is then a sum over that map's cells. A region's part is what the head gives when the cells of
all other regions are set to zero.
"""

from dataclasses import dataclass

import onnx
from onnx import helper

from msdgr.capture.face.regions import cells_of_regions
from msdgr.packs_add import editing

# These layers are linear, apart from a constant, if only one of their inputs depends on the image.
LINEAR = {
    "Add", "AveragePool", "BatchNormalization", "Conv", "Div", "Dropout", "Gemm", "GlobalAveragePool",
    "Identity", "MatMul", "Mul", "ReduceMean", "Sub", "Transpose",
}  # fmt: skip
RESHAPING = {"Flatten", "Reshape", "Squeeze"}
# Smaller maps have no cell for some regions. Larger ones are not a last map.
SIDES = range(7, 15)
REGION_OUTPUTS = "region_outputs"


@dataclass(frozen=True)
class Head:
    """The last map of a model, and the linear layers after it, in order."""

    last_map: str
    shape: list[int]  # of the last map, for one image
    layers: list[onnx.NodeProto]


def linear_head(model: onnx.ModelProto) -> Head | None:
    """Find the head of a model that `read_backbone` has read. Return None if it is not linear."""
    graph, layers = model.graph, list[onnx.NodeProto]()
    shapes, computed = editing.shapes(graph), editing.computed_from_input(graph)
    makers = {node.output[0]: node for node in graph.node}
    name = graph.output[0].name
    while node := makers.get(name):
        inputs, shape = [each for each in node.input if each in computed], shapes.get(name, [])
        if layers and len(shape) == 4 and shape[2] in SIDES and shape[2] in (shape[1], shape[3]):
            return Head(name, shape[1:], layers[::-1])
        if node.op_type in RESHAPING and len(shape) == 2:
            # The model's own layer may insist on a batch of one.
            layers.append(helper.make_node("Flatten", node.input[:1], [name]))
        elif node.op_type in LINEAR and len(inputs) == 1:
            layers.append(node)
        elif node.op_type in ("LpNormalization", "Div", "Mul") and all(
            each.op_type == "Identity" for each in layers
        ):
            layers.clear()  # It scales the feature to length 1, which changes no cosine.
            inputs.sort(key=lambda each: shapes.get(each, [])[-1:] == [1])  # The length may come first.
        else:
            return None
        name = inputs[0] if inputs else ""
    return None


def add_region_outputs(graph: onnx.GraphProto, head: Head, features: int) -> None:
    """Add the value `REGION_OUTPUTS`, (batch, 1 + regions, features).

    It is the head's output for the whole last map, and then for each region's cells alone.
    """
    cells, channels_last = cells_of_regions(head.shape[1]), head.shape[1] != head.shape[2]
    masks = [mask[..., None] if channels_last else mask[None] for mask in (cells.sum(0), *cells)]
    editing.add_constants(
        graph,
        {
            "region_masks": masks, "region_axis": [1], "one_map_a_row": [-1, *head.shape],
            "one_face_a_row": [-1, len(masks), features],
        },
    )  # fmt: skip
    previous, name = head.last_map, "region_maps"
    graph.node.append(helper.make_node("Unsqueeze", [previous, "region_axis"], ["whole_map"]))
    graph.node.append(helper.make_node("Mul", ["whole_map", "region_masks"], ["masked_maps"]))
    graph.node.append(helper.make_node("Reshape", ["masked_maps", "one_map_a_row"], [name]))
    for layer in head.layers:
        inputs = [name if each == previous else each for each in layer.input]
        previous, name = layer.output[0], f"by_region/{layer.output[0]}"
        graph.node.append(helper.make_node(layer.op_type, inputs, [name]))
        graph.node[-1].attribute.extend(layer.attribute)
    graph.node.append(helper.make_node("Reshape", [name, "one_face_a_row"], [REGION_OUTPUTS]))
