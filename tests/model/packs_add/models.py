"""ONNX face models with random weights, in the shapes that other projects export."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from msdgr.packs_add import editing

HEADS = {
    "flatten": "flat = Flatten(map) \n feature = Gemm(flat, head)",
    "batch of one": "flat = Reshape(map, one_row) \n feature = MatMul(flat, head)",
    "channels last": """turned = Transpose<perm = [0, 2, 3, 1]>(map)
        flat = Flatten(turned)
        feature = MatMul(flat, head)""",
    "depthwise": "cell = Conv<group = 16>(map, depthwise) \n feature = Flatten(cell)",
    "normalised": """flat = Flatten(map)
        long = MatMul(flat, head)
        length = ReduceL2<axes = [1]>(long)
        feature = Div(long, length)""",
    "times one over its length": """flat = Flatten(map)
        long = MatMul(flat, head)
        length = ReduceL2<axes = [1]>(long)
        factor = Reciprocal(length)
        feature = Mul(factor, long)""",
    "one number": "flat = Flatten(map) \n feature = ReduceMean<axes = [1]>(flat)",
    "not linear": "flat = Flatten(map) \n linear = MatMul(flat, head) \n feature = Tanh(linear)",
    "batch of one, not linear": """flat = Reshape(map, one_row)
        linear = MatMul(flat, head)
        feature = Tanh(linear)""",
    "constant": "flat = Flatten(map) \n linear = MatMul(flat, head) \n feature = Sub(linear, linear)",
}


def _saved(path, nodes, weights, features, opset, side=112):
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("feature", TensorProto.FLOAT, [1, features])],
    )
    editing.add_constants(graph, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=7), path)
    return path


def tiny_model(path, head="flatten", side=112):
    """One convolution to a map of 16×7×7, and one of the `HEADS`."""
    rng = np.random.default_rng(0)
    weights = {
        "filters": rng.normal(0, 0.04, (16, 3, 16, 16)), "slopes": rng.uniform(0, 0.5, (16, 1, 1)),
        "head": rng.normal(0, 0.04, (784, 64)), "depthwise": rng.normal(0, 0.1, (16, 1, 7, 7)),
        "one_row": [1, -1],
    }  # fmt: skip
    body = "cells = Conv<strides = [16, 16]>(input, filters) \n map = PRelu(cells, slopes) \n"
    return _saved(
        path, editing.parsed(body + HEADS[head]), weights, 16 if head == "depthwise" else 64, 13, side
    )


def resnet_50(path):
    """The IResNet-50 that InsightFace trains with ArcFace, with 43.6 million weights."""
    rng, nodes, weights = np.random.default_rng(0), [], {}

    def layer(kind, inputs, *stored, **attributes):
        names = [f"weight{len(weights) + place}" for place in range(len(stored))]
        weights.update(zip(names, stored, strict=True))
        nodes.append(helper.make_node(kind, [*inputs, *names], [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def random(*shape, gain=1):
        return (rng.random(shape, np.float32) - 0.5) * float(gain * np.sqrt(12 / np.prod(shape[1:])))

    def convolved(value, before, after, size=3, stride=1, gain=1):
        filters = random(after, before, size, size, gain=gain)
        return layer("Conv", [value], filters, strides=[stride] * 2, pads=[size // 2] * 4)

    def normalised(value, width):
        return layer("BatchNormalization", [value], *(np.full(width, each) for each in (1.0, 0.1, 0.0, 1.0)))

    def activated(value, width):
        return layer("PRelu", [value], np.full((width, 1, 1), 0.25))

    value, before = activated(convolved("input", 3, 64), 64), 64
    for width, blocks in ((64, 3), (128, 4), (256, 14), (512, 3)):
        for stride in (2, *[1] * (blocks - 1)):
            change = activated(convolved(normalised(value, before), before, width), width)
            change = convolved(change, width, width, stride=stride, gain=0.3)
            shortcut = convolved(value, before, width, 1, 2) if stride == 2 else value
            value, before = layer("Add", [change, shortcut]), width
    flat = layer("Flatten", [normalised(value, 512)])
    normalised(layer("Gemm", [flat], random(512, 512 * 49), np.zeros(512), transB=1), 512)
    nodes[-1].output[0] = "feature"
    return _saved(path, nodes, weights, 512, 11)
