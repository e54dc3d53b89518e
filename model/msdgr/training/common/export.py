"""Exports networks to ONNX, and reads them back. Files store 16-bit weights and compute in 32 bits."""

import copy
import logging
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from msdgr.runtime.session import BATCH_AXIS
from msdgr.training.common.machine import on_the_cpu

OPSET = 18
HALF, BYTES, STEPS = ".half", ".bytes", ".steps"
# Smaller tensors stay exact: they cost little, and hold variances that half precision would lose.
SMALLEST_HALVED = 512


def _is_halved(name: str, size: int) -> bool:
    return size >= SMALLEST_HALVED and not name.endswith("running_var")


def _in_bytes_among(weights: Mapping[str, Tensor], every_matrix: bool) -> set[str]:
    """Return the names of the weights to store in 8 bits.

    A head that reads a whole map is half of a network's weights, and loses nothing by that.
    """
    if every_matrix:
        return {name for name, values in weights.items() if values.ndim == 2}
    return {
        name
        for name, values in weights.items()
        if name == "backbone.head.weight" and values.numel() > 5 * 10**5
    }


def _in_bytes(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return a matrix as 8-bit numbers, and each row's step."""
    steps = matrix.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
    return (matrix / steps).round().to(torch.int8), steps


def _tidied(model: onnx.ModelProto, weights: Collection[str]) -> onnx.ModelProto:
    """Optimise a model. The weights are declared as inputs meanwhile, so they keep their names and values.

    Training can then resume from the file, and ONNX Runtime folds the rest when it loads it.
    """
    graph, inputs = model.graph, len(model.graph.input)
    stored = [copy.deepcopy(each) for each in graph.initializer]
    graph.ClearField("initializer")
    graph.initializer.extend(each for each in stored if each.name not in weights)
    apart = [each for each in stored if each.name in weights]
    graph.input.extend(helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in apart)
    model = onnxscript.optimizer.optimize(model)
    del model.graph.input[inputs:]
    model.graph.initializer.extend(apart)
    return model


def export(
    net: nn.Module, shape: Sequence[int | None], outputs: Sequence[str], path: Path, small: bool = False
) -> None:
    """Write a network whose input is pixels. In `shape`, None stands for an axis of any size.

    With `small`, every matrix is stored in 8 bits.
    """
    example = torch.zeros([2, *(size or 64 for size in shape)], dtype=torch.uint8, device="cpu")
    free = [axis for axis, size in enumerate([None, *shape]) if size is None]
    onnx.save(exported(net, {"pixels": example}, outputs, free=free, small=small), path)


def exported(
    net: nn.Module,
    examples: dict[str, Tensor],
    outputs: Sequence[str],
    free: Sequence[int] = (0,),
    small: bool = False,
) -> onnx.ModelProto:
    """Return `net` as an ONNX model. Its own weights are first rounded in the same way as the model's."""
    in_bytes = _in_bytes_among(net.state_dict(), small)
    for name, values in net.eval().state_dict().items():
        if name in in_bytes:
            values.copy_(torch.mul(*_in_bytes(values)))
        elif _is_halved(name, values.numel()):
            values.copy_(values.half())
    net = copy.deepcopy(net).cpu()
    weights = net.state_dict()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), on_the_cpu():
        program = torch.onnx.export(
            net, tuple(examples.values()), input_names=list(examples), output_names=list(outputs),
            dynamic_shapes=[dict.fromkeys(free, torch.export.Dim.DYNAMIC) for _ in examples],
            opset_version=OPSET, optimize=False, verbose=False,
        )  # fmt: skip
    assert program is not None
    model = _tidied(program.model_proto, weights)
    graph = model.graph
    for value in (*graph.input, *graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = BATCH_AXIS
    unused = weights.keys() - {stored.name for stored in graph.initializer}
    graph.initializer.extend(
        numpy_helper.from_array(weights[name].numpy(), name)
        for name in sorted(unused)
        if weights[name].is_floating_point()
    )
    casts = []
    for stored in list(graph.initializer):
        values, name = numpy_helper.to_array(stored), stored.name
        if name in in_bytes:
            numbers, steps = _in_bytes(weights[name])
            stored.CopyFrom(numpy_helper.from_array(numbers.numpy(), name + BYTES))
            graph.initializer.append(numpy_helper.from_array(steps.numpy(), name + STEPS))
            casts.append(helper.make_node("Cast", [stored.name], [f"{name}.cast"], to=onnx.TensorProto.FLOAT))
            casts.append(helper.make_node("Mul", [f"{name}.cast", name + STEPS], [name]))
        elif name in weights and _is_halved(name, values.size):
            stored.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + HALF))
            casts.append(helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    for part in (graph, *nodes, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with the trainer's own paths
    for field in ("node", "value_info"):
        graph.ClearField(field)
    graph.node.extend(nodes)
    onnx.checker.check_model(model)
    return model


def load_weights(net: nn.Module, path: Path) -> None:
    """Fill `net` from a file that `export` wrote."""
    stored = {t.name.removesuffix(HALF): numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}
    weights = net.state_dict()
    for name in weights:
        if name + BYTES in stored:
            weights[name] = torch.tensor(stored[name + BYTES] * stored[name + STEPS])
        elif not name.endswith("num_batches_tracked"):
            weights[name] = torch.tensor(stored[name])
    net.load_state_dict(weights)
