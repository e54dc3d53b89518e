"""Prepares a network for a GPU: matrix products in half precision, and inputs of a few fixed sizes."""

import copy
import math
from collections.abc import Callable

import numpy as np
import onnx
from onnx import TensorProto, helper

from msdgr.arrays import Floats, Pixels
from msdgr.runtime.batching import Batcher
from msdgr.runtime.session import INPUT_NAME, Runner, in_parts

# With a variable batch size, shapes would be computed on the CPU, and cuDNN would make a new plan for
# each size.
BATCH_SIZES = (1, 4, 16, 64)
# For the same reason, an image of any size is padded to a square with one of these sides.
IMAGE_SIDES = (192, 448, 832)
# Other operators stay in single precision, because the graph blocks divide by small variances.
HALVED = ("Conv", "Gemm", "MatMul")
# A function that loads a graph for a fixed batch size, or for any size if that is None.
Loader = Callable[[bytes, int | None], Runner]


def trial_graph() -> bytes:
    """Return a tiny network that needs both ONNX Runtime's own GPU code and cuDNN."""
    graph: bytes = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 18]>
        trial (uint8[1, 1, 4, 4] {INPUT_NAME}) => (float[1, 1, 3, 3] sums)
        <float[1, 1, 2, 2] ones = {{1, 1, 1, 1}}> {{
            floats = Cast<to = 1>({INPUT_NAME})
            sums = Conv(floats, ones)
        }}
    """).SerializeToString()
    return graph


def in_half_precision(model: onnx.ModelProto) -> bytes:
    """Return the graph with its convolutions and matrix products in half precision."""
    nodes = []
    for place, node in enumerate(model.graph.node):
        if node.op_type not in HALVED:
            nodes.append(node)
            continue
        half = onnx.NodeProto()
        half.CopyFrom(node)
        for slot, name in enumerate(node.input):
            if name:
                half.input[slot] = f"fp16/{place}/{slot}"
                nodes.append(helper.make_node("Cast", [name], [half.input[slot]], to=TensorProto.FLOAT16))
        half.output[0] = f"fp16/{place}"
        nodes += [half, helper.make_node("Cast", half.output, node.output, to=TensorProto.FLOAT)]
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    changed.graph.ClearField("node")
    changed.graph.node.extend(nodes)
    graph: bytes = changed.SerializeToString()
    return graph


def with_mask(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a chain of convolutions whose input has a fourth channel: 1 in the image, and 0 in the padding.

    Each convolution then sees zeros outside the image, so padding does not change the result.
    """
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    graph, node = changed.graph, helper.make_node
    image, mask = graph.input[0].name, "mask/0"
    graph.input[0].type.tensor_type.shape.dim[3].dim_value = 4
    graph.initializer.append(helper.make_tensor("mask/sizes", TensorProto.INT64, [2], [3, 1]))
    nodes = [
        node("Cast", [image], ["mask/input"], to=TensorProto.FLOAT),
        node("Split", ["mask/input", "mask/sizes"], ["mask/colours", "mask/channel"], axis=3),
        node("Transpose", ["mask/channel"], [mask], perm=[0, 3, 1, 2]),
    ]
    for place, step in enumerate(copy.deepcopy(list(graph.node)), 1):
        step.input[:] = ["mask/colours" if name == image else name for name in step.input]
        if step.op_type == "Conv":
            strides = next((list(each.ints) for each in step.attribute if each.name == "strides"), [1, 1])
            nodes.append(node("Mul", [step.input[0], mask], [f"masked/{place}"]))
            nodes.append(node("MaxPool", [mask], [f"mask/{place}"], kernel_shape=[1, 1], strides=strides))
            step.input[0], mask = f"masked/{place}", f"mask/{place}"
        nodes.append(step)
    graph.ClearField("node")
    graph.node.extend(nodes)
    return changed


def at_fixed_sides(model: onnx.ModelProto, load: Loader) -> Runner:
    """Return a function that runs a chain of convolutions, such as the proposer, on images of any size.

    ONNX Runtime keeps cuDNN's plans only for a session's latest input shape, so each side gets a session.
    The outputs must be maps (batch, rows, columns, channels). The part that the padding adds is cut off.
    """
    masked = in_half_precision(with_mask(model))
    runners = {side: load(masked, None) for side in IMAGE_SIDES}
    for_larger = load(in_half_precision(model), None)

    def padded(pixels: Pixels) -> list[Floats]:
        height, width = pixels.shape[1:3]
        side = next((side for side in IMAGE_SIDES if side >= max(height, width)), None)
        if side is None:
            return for_larger(pixels)
        square = np.zeros((len(pixels), side, side, 4), np.uint8)
        square[:, :height, :width, :3], square[:, :height, :width, 3] = pixels, 1
        maps = runners[side](square)
        return [
            each[:, : math.ceil(height * each.shape[1] / side), : math.ceil(width * each.shape[2] / side)]
            for each in maps
        ]

    return padded


def takes_batches(run: Runner, shape: list[int]) -> bool:
    """Say whether two images of this shape give the same outputs together as they do one by one."""
    pair = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    pair[1] //= 4
    try:
        together = run(pair)
    except Exception:  # ONNX Runtime's errors have no root of their own.
        return False
    # Half precision rounds differently in a batch.
    return all(
        joint.shape == single.shape and np.linalg.norm(joint - single) <= 0.05 * np.linalg.norm(single)
        for joint, single in zip(together, in_parts(run)(pair), strict=True)
    )


def on_gpu(graph: bytes, load: Loader, batched: bool = True) -> Runner:
    """Return a function that runs the graph in half precision, and in batches if its input size is fixed."""
    model = onnx.load_from_string(graph)
    halved = in_half_precision(model)
    shape = [axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim[1:]]
    if not batched:
        run = load(halved, None)
        if not (all(shape) and takes_batches(run, shape)):
            return in_parts(run)
    if not all(shape):
        return at_fixed_sides(model, load)
    runners = {rows: load(halved, rows) for rows in BATCH_SIZES}
    # A first run can take many seconds, which no caller should have to wait for.
    for rows, first in runners.items():
        first(np.zeros((rows, *shape), np.uint8))

    def padded(pixels: Pixels) -> list[Floats]:
        rows = next(size for size in BATCH_SIZES if size >= len(pixels))
        filled = np.concatenate([pixels, np.zeros((rows - len(pixels), *pixels.shape[1:]), np.uint8)])
        return [output[: len(pixels)] for output in runners[rows](filled)]

    return Batcher(padded, BATCH_SIZES[-1])
