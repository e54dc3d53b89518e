"""Reads another project's ONNX face model, and makes it take our aligned faces."""

from collections.abc import Sequence
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from msdgr.capture.geometry import FACE_SIDE
from msdgr.errors import SetupError
from msdgr.packs_add import editing
from msdgr.packs_add.catalogue import PixelFormat
from msdgr.runtime.session import BATCH_AXIS, INPUT_NAME

OPSET = 18  # that of our own networks
FEATURE = "global_feature"
# The order of the channels, and then m and s in the scaling (pixel − m) / s.
PIXEL_FORMATS: dict[PixelFormat, tuple[tuple[int, int, int], float, float]] = {
    "rgb": ((0, 1, 2), 127.5, 127.5), "rgb-255": ((0, 1, 2), 0.0, 1.0), "rgb-1": ((0, 1, 2), 0.0, 255.0),
    "bgr": ((2, 1, 0), 127.5, 127.5), "bgr-255": ((2, 1, 0), 0.0, 1.0), "bgr-1": ((2, 1, 0), 0.0, 255.0),
}  # fmt: skip


def read_backbone(path: Path) -> onnx.ModelProto:
    """Return the model in a file, with its values' shapes. Refuse a file that is not a face model."""
    model = _loaded(path)
    graph, weights = model.graph, {stored.name for stored in model.graph.initializer}
    used = {name for node in graph.node for name in node.input}  # Some models list their weights as inputs.
    inputs = [value for value in graph.input if value.name in used - weights]
    if not (len(inputs) == 1 and graph.output and _takes_faces(inputs[0])):
        found = ", ".join(helper.printable_value_info(value).lstrip("%") for value in inputs) or "nothing"
        raise SetupError(
            f"{path} is not a face model. A face model takes floats of the shape (batch, 3, 112, 112) "
            f"or (batch, 112, 112, 3), and this one takes {found}."
        )
    if editing.sizes(inputs[0])[-1] == 3:
        given, inputs[0].name = inputs[0].name, f"{inputs[0].name}/channels_first"
        graph.node.insert(0, helper.make_node("Transpose", [inputs[0].name], [given], perm=[0, 2, 3, 1]))
    _drop_spatial_flags(graph)
    for axis, size in zip(inputs[0].type.tensor_type.shape.dim, (1, 3, FACE_SIDE, FACE_SIDE), strict=True):
        axis.dim_value = size
    for field in ("input", "value_info"):
        graph.ClearField(field)
    graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 10)
    try:
        model = onnx.shape_inference.infer_shapes(editing.at_least_opset(model, OPSET), data_prop=True)
    except Exception as error:  # The converter's errors have no root of their own.
        raise SetupError(f"{path} cannot be converted to ONNX's opset {OPSET}: {error}") from None
    return onnx.compose.add_prefix(model, "backbone/")


def _loaded(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
    except Exception as error:  # Protobuf raises many kinds.
        raise SetupError(f"{path} is not an ONNX model: {error}") from None
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except Exception as error:  # So does the reader of external data.
        raise SetupError(
            f"{path} keeps its weights in another file, which must lie beside it and not be a link: {error}"
        ) from None
    return model


def _drop_spatial_flags(graph: onnx.GraphProto) -> None:
    """Remove the `spatial` flag of BatchNormalization. MXNet wrote it wrongly, and later opsets refuse it."""
    for node in graph.node:
        if node.op_type == "BatchNormalization":
            for flag in [each for each in node.attribute if each.name == "spatial"]:
                node.attribute.remove(flag)


def _takes_faces(value: onnx.ValueInfoProto) -> bool:
    """Say whether an input fits aligned faces. Its height and width may be left open."""
    return value.type.tensor_type.elem_type == TensorProto.FLOAT and editing.sizes(value)[1:] in (
        [3, FACE_SIDE, FACE_SIDE],
        [3, 0, 0],
        [FACE_SIDE, FACE_SIDE, 3],
        [0, 0, 3],
    )


def output_names(maps: int) -> list[str]:
    return [*(f"map{index}" for index in range(maps)), FEATURE]


def for_our_pixels(
    model: onnx.ModelProto, pixel_format: PixelFormat, taps: Sequence[str] = ()
) -> onnx.ModelProto:
    """Return a model that takes our pixels, and gives the maps `taps`, channels last, and the feature."""
    changed = editing.copied(model)
    graph, outputs = changed.graph, output_names(len(taps))
    editing.add_constants(
        graph, dict(zip(("order", "middle", "scale"), PIXEL_FORMATS[pixel_format], strict=True))
    )
    nodes = [
        helper.make_node("Cast", [INPUT_NAME], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Gather", ["floats", "order"], ["ordered"], axis=3),
        helper.make_node("Sub", ["ordered", "middle"], ["centred"]),
        helper.make_node("Div", ["centred", "scale"], ["scaled"]),
        helper.make_node("Transpose", ["scaled"], [graph.input[0].name], perm=[0, 3, 1, 2]),
        *graph.node,
        *(
            helper.make_node("Transpose", [tap], [name], perm=[0, 2, 3, 1])
            for tap, name in zip(taps, outputs, strict=False)
        ),
        helper.make_node("Flatten", [graph.output[0].name], [FEATURE]),
    ]
    editing.replace_nodes(graph, nodes)
    for field in ("input", "value_info"):
        graph.ClearField(field)
    shape: list[str | int] = [BATCH_AXIS, FACE_SIDE, FACE_SIDE, 3]
    graph.input.append(helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, shape))
    editing.set_outputs(graph, dict(zip(outputs, [4] * len(taps) + [2], strict=True)))
    return changed
