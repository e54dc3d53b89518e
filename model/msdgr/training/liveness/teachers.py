"""The three open liveness models that teach ours. Their ONNX graphs are run in torch, so a GPU can help."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional as F

from msdgr.errors import SetupError
from msdgr.nn.liveness import BOTTLENECKS
from msdgr.training.common.machine import tensor

# Each teacher's file, zoom and side, by the branch that it teaches. The first also teaches the blocks.
FILES = {
    "context": (("MiniFASNetV2.onnx", 2.7, 80), ("MiniFASNetV1SE.onnx", 4.0, 80)),
    "close": (("best_model.onnx", 1.7, 128),),
}
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Conv": lambda at, x, weight, bias=None: F.conv2d(
        x, weight, bias, stride=at["strides"], padding=at["pads"][:2], groups=at["group"]
    ),
    "PRelu": lambda _, x, slopes: F.prelu(x, slopes.flatten()),
    "BatchNormalization": lambda at, x, gain, bias, mean, variance: F.batch_norm(
        x, mean, variance, gain, bias, eps=at["epsilon"]
    ),
    "GlobalAveragePool": lambda _, x: x.mean((2, 3), keepdim=True),
    "Reshape": lambda _, x: x.flatten(1),  # The teachers use it only to flatten, so its shape is not read.
    "Relu": lambda _, x: x.relu(),
    "Sigmoid": lambda _, x: x.sigmoid(),
    "Add": lambda _, x, y: x + y,
    "Mul": lambda _, x, y: x * y,
    "MatMul": lambda _, x, y: x @ y,
}


class Teacher:
    def __init__(self, path: Path, zoom: float, side: int) -> None:
        self.zoom, self.side = zoom, side
        try:
            graph = onnx.load(path).graph
            self._weights = {
                each.name: tensor(numpy_helper.to_array(each).copy()) for each in graph.initializer
            }
            self._input, self._output = graph.input[0].name, graph.output[0].name
            self._classes = graph.output[0].type.tensor_type.shape.dim[1].dim_value
            self._steps: list[tuple[str, dict[str, Any], list[str], str]] = [
                (
                    node.op_type,
                    {each.name: helper.get_attribute_value(each) for each in node.attribute},
                    list(node.input[:1] if node.op_type == "Reshape" else node.input),
                    node.output[0],
                )
                for node in graph.node
                if node.op_type in OPERATORS
            ]
            # A bottleneck has three convolutions, besides those of its squeeze and excitation.
            squeezed = {
                node.output[0] for node in graph.node if node.op_type in ("GlobalAveragePool", "Relu")
            }
            layers = [node for node in graph.node if node.op_type == "Conv" and node.input[0] not in squeezed]
            starts = np.cumsum([1, 1, *[3] * len(BOTTLENECKS), 1])
            self._taps = [*(layers[start].input[0] for start in starts), layers[-1].output[0]]
            self.maps(torch.zeros(1, side, side, 3))
        except Exception as error:  # The errors of ONNX and torch have no common root.
            raise SetupError(
                f"{path} must be the teacher that docs/measurements/data.md describes: {error!r}"
            ) from error

    @torch.no_grad()
    def maps(self, pixels: Tensor) -> list[Tensor]:
        """Return the output of each block, for channels-last RGB. The last is the log odds of being live.

        Minivision's take BGR from 0 to 255, and the second of their three classes is live.
        The other takes RGB from 0 to 1, and the first of its two classes is live.
        """
        images, live = pixels.float().permute(0, 3, 1, 2), self._classes - 2
        values = {**self._weights, self._input: images.flip(1) if live else images / 255}
        for operator, attributes, inputs, output in self._steps:
            values[output] = OPERATORS[operator](attributes, *(values[name] for name in inputs))
        classes = list(values[self._output].unbind(1))
        log_odds = classes.pop(live) - torch.stack(classes).logsumexp(0)
        return [*(values[name] for name in self._taps), log_odds.view(-1, 1, 1, 1)]


def load_teachers(folder: Path, branch: str) -> list[Teacher]:
    return [Teacher(folder / name, zoom, side) for name, zoom, side in FILES[branch]]
