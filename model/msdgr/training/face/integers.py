"""Writes a trained MobileFaceNet network, for a whole face or a patch, with its backbone in 8-bit integers.

Nothing is trained. ONNX Runtime's own quantiser gives each map one step size, which changes the features
too much. Here each channel has its own step size, which is folded into the weights before and after it.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional as F

from msdgr.capture.geometry import FACE_SIDE
from msdgr.nn.face import COVER_TAP, NetworkWithParts
from msdgr.nn.mobilefacenet import Activation, Bottleneck, Convolution, MobileFaceNet
from msdgr.nn.patch import GREY, PatchNetwork
from msdgr.runtime.session import BATCH_AXIS, INPUT_NAME
from msdgr.training.common.export import OPSET, exported
from msdgr.training.common.machine import on_the_cpu
from msdgr.training.face.views import FaceViews

EXTENSIONS = "com.microsoft"  # ONNX Runtime's own operators, which take maps with the channels last
# Weights have only 7 bits. With 8, the sums would overflow on x86 processors without the VNNI instructions.
LARGEST_WEIGHT = 63
EXAMPLE_FACES = 192
WINDOWS = 20_000  # about how many of a layer's inputs are used to round its weights
MIDDLE = 128


@dataclass(frozen=True)
class _Map:
    """A map of bytes in the graph. In each channel, its true values are `offset + step * (byte - zero)`."""

    name: str
    values: Tensor  # the true values for the example faces, as (faces, channels, height, width)
    step: Tensor
    offset: Tensor
    zero: int = MIDDLE  # A convolution pads the map with this byte.


@dataclass(frozen=True)
class _Layer:
    """A convolution, with the constants of its block folded in."""

    weight: Tensor
    bias: Tensor
    stride: int = 1
    groups: int = 1

    def __call__(self, maps: Tensor) -> Tensor:
        return F.conv2d(maps, self.weight, self.bias, self.stride, self.weight.shape[-1] // 2, 1, self.groups)


def _by_channel(values: Tensor) -> Tensor:
    return values.view(-1, 1, 1)


def _range(values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the lowest and the highest value that each channel must hold."""
    low, high = values.amin((0, 2, 3)), values.amax((0, 2, 3))
    return low, torch.maximum(high, low + 1e-6)


def _rounded(weight: Tensor, inputs: Tensor, layer: _Layer, largest: int) -> Tensor:
    """Round weights one input at a time. The weights that are not yet rounded make up for each error.

    This is GPTQ (Frantar, Ashkboos, Hoefler and Alistarh, 2023).
    """
    side, faces = weight.shape[-1], max(WINDOWS * layer.stride**2 // inputs[0, 0].numel(), 1)
    windows = F.unfold(inputs[:faces], side, padding=side // 2, stride=layer.stride)
    windows = windows.transpose(0, 1).reshape(layer.groups, weight[0].numel(), -1)
    windows = windows - windows.mean(2, keepdim=True)
    products = (windows @ windows.mT).double()
    diagonal = products.diagonal(0, 1, 2)
    diagonal += 1e-3 * diagonal.mean(1, keepdim=True) + 1
    spread = torch.linalg.cholesky(products.inverse(), upper=True).float()
    rows = weight.reshape(layer.groups, -1, weight[0].numel()).clone()
    for at in range(rows.shape[2]):
        whole = rows[..., at].round().clamp(-largest, largest)
        rows -= ((rows[..., at] - whole) / spread[:, at, at, None])[..., None] * spread[:, at, None]
    return rows.round().view_as(weight)


class _Builder:
    """Adds layers to a graph, and runs each on the example faces to find its range."""

    def __init__(self, portable: bool) -> None:
        """A `portable` graph is a little slower, but also runs on older versions of ONNX Runtime."""
        self._portable = portable
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._one, self._signed_zero = self._constant(1, np.float32), self._constant(0, np.int8)

    def _constant(self, values: Tensor | float, kind: type[np.generic]) -> str:
        array = np.asarray(values).astype(kind)
        self.constants.append(numpy_helper.from_array(array, f"integers/constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def _node(self, kind: str, *inputs: str, name: str = "", **attributes: object) -> str:
        name = name or f"integers/map{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))  # type: ignore[arg-type]
        return name

    def _coding(self, maps: _Map) -> tuple[str, str]:
        return self._one, self._constant(maps.zero, np.uint8)

    def convolve(self, source: _Map, layer: _Layer, result: _Map) -> _Map:
        """Add the layer. `result` says how its bytes stand for values, and is returned with its name."""

        def for_weights(values: Tensor) -> Tensor:
            return values.view(layer.groups, -1, 1, 1)

        weight = layer.weight * for_weights(source.step) / result.step.view(-1, 1, 1, 1)
        largest = LARGEST_WEIGHT if layer.groups == 1 else 127
        steps = weight.abs().amax((1, 2, 3)).clamp_min(1e-4) / largest
        inputs = (source.values - _by_channel(source.offset)) / _by_channel(source.step)
        rounded = _rounded(weight / steps.view(-1, 1, 1, 1), inputs, layer, largest)
        bias = layer.bias + (layer.weight * for_weights(source.offset)).sum((1, 2, 3)) - result.offset
        # The bias also makes up for what rounding the weights does to the mean input.
        mean = for_weights(inputs.mean((0, 2, 3)))
        bias = bias / result.step + ((weight - rounded * steps.view(-1, 1, 1, 1)) * mean).sum((1, 2, 3))
        name = self._node(
            "QLinearConv", source.name, *self._coding(source),
            self._constant(rounded, np.int8), self._constant(steps, np.float32), self._signed_zero,
            *self._coding(result), self._constant((bias / steps).round(), np.int32),
            domain=EXTENSIONS, channels_last=1, group=layer.groups, strides=[layer.stride] * 2,
            pads=[weight.shape[-1] // 2] * 4,
        )  # fmt: skip
        return replace(result, name=name)

    def add(self, maps: _Map, change: _Map) -> _Map:
        """Add two maps that have the same steps. The sum is coded like the first."""
        both = (maps.name, *self._coding(maps), change.name, *self._coding(change))
        return replace(maps, name=self._node("QLinearAdd", *both, *self._coding(maps), domain=EXTENSIONS))

    def _bent(self, plain: _Map, slope: Tensor) -> str:
        """Add max(x, slope * x), and return its name."""

        def times(factor: Tensor, result: _Map) -> _Map:
            return self.convolve(
                plain, _Layer(factor.view(-1, 1, 1, 1), 0 * slope, groups=len(slope)), result
            )

        if not self._portable:
            return self._node("Max", plain.name, times(slope, plain).name)
        # This is x + relu((slope - 1) * x). A byte cannot go below 0, which gives the ReLU.
        return self.add(plain, times(slope - 1, replace(plain, offset=0 * slope, zero=0))).name

    def activated(self, source: _Map, layer: _Layer, activation: Activation, padded_next: bool) -> _Map:
        """Add the layer and its activation, which has two slopes in each channel.

        The activation is written as factor * max(x, slope * x), with a slope from -1 to 1. For that, a
        channel whose negative side is the steeper one changes its sign. The next layer takes in the factor.
        """
        above, below = activation.linear + activation.absolute, activation.linear - activation.absolute
        turned = below.abs() > above.abs()
        sign, factor = 1 - 2 * turned.float(), torch.where(turned, -below, above)
        slope = torch.where(turned, above / below, below / above).nan_to_num()
        layer = replace(layer, weight=layer.weight * sign.view(-1, 1, 1, 1), bias=layer.bias * sign)
        values = layer(source.values)
        low, high = _range(values)
        low, high = torch.minimum(low, slope * low), torch.maximum(high, slope * low)
        if padded_next:  # One byte must then stand for 0 in all channels.
            zeros = torch.arange(16, 240)[:, None]
            steps = torch.maximum(-low / zeros, high / (255 - zeros))
            best = int((steps / (high - low)).square().sum(1).argmin())
            plain = _Map("", values, steps[best], torch.zeros_like(low), int(zeros[best]))
        else:
            plain = _Map("", values, (high - low) / 255, low, 0)
        plain = self.convolve(source, layer, plain)
        name = self._bent(plain, slope)
        values = torch.maximum(values, values * _by_channel(slope)) * _by_channel(factor)
        factor = factor.where(factor != 0, 1e-12)
        return _Map(name, values, plain.step * factor, plain.offset * factor, plain.zero)

    def convolution(self, source: _Map, block: Convolution, padded_next: bool) -> _Map:
        plain = block.convolve
        assert plain.bias is not None
        weight = plain.weight * block.input_gain.view(plain.groups, -1, 1, 1) * block.output_gain
        layer = _Layer(weight, plain.bias * block.output_gain, plain.stride[0], plain.groups)
        return self.activated(source, layer, block.activate, padded_next)

    def bottleneck(self, source: _Map, block: Bottleneck, followers: Sequence[nn.Module]) -> _Map:
        """Add a bottleneck. `followers` are the next blocks that add to its output, and share its steps."""
        weight = block.expand.weight * block.input_gain
        layers = [_Layer(weight[..., None, None], block.expand.bias - (weight * block.input_mean).sum(1))]
        for each in block.filter:
            if isinstance(each, nn.Conv2d) and each.bias is not None:
                layers.append(_Layer(each.weight, each.bias, each.stride[0], each.groups))
        hidden, activations = source, (each for each in block.filter if isinstance(each, Activation))
        for layer, activation in zip(layers, activations, strict=True):
            hidden = self.activated(hidden, layer, activation, padded_next=layer is not layers[-1])
        weight = (block.project.weight * block.output_gain)[..., None, None]
        project = _Layer(weight, block.project.bias * block.output_gain + block.output_mean)
        values = project(hidden.values)
        if block.residual:
            change = self.convolve(hidden, project, _Map("", values, source.step, 0 * source.offset))
            return replace(self.add(source, change), values=source.values + values)
        (low, high), later = _range(values), values
        for follower in followers:
            lower, higher = _range(later := follower(later))
            low, high = torch.minimum(low, lower), torch.maximum(high, higher)
        return self.convolve(hidden, project, _Map("", values, (high - low) / 255, low, 0))

    def cut_patch(self, inside: Tensor) -> str:
        """Cut the input to the size of `inside`, and make it grey where that is false."""
        starts, ends, axes = (
            self._constant(torch.tensor(each), np.int64) for each in ((0, 0), inside.shape[:2], (1, 2))
        )
        cut = self._node("Slice", INPUT_NAME, starts, ends, axes)
        kept = self._constant(inside.expand(-1, -1, 3), np.bool_)
        return self._node("Where", kept, cut, self._constant(GREY, np.uint8))

    def backbone(self, backbone: MobileFaceNet, name: str, examples: Tensor) -> list[_Map]:
        """Add every block but the last activation, and return the map after each."""
        blocks, step = list(backbone.blocks[:-1]), torch.full((3,), 1 / 127.5)
        maps = [_Map(name, backbone.scaled(examples), step, step / 2)]
        for place, block in enumerate(blocks):
            if isinstance(block, Convolution):
                maps.append(self.convolution(maps[-1], block, isinstance(blocks[place + 1], Convolution)))
            elif isinstance(block, Bottleneck):
                followers = takewhile(lambda each: bool(each.residual), blocks[place + 1 :])
                maps.append(self.bottleneck(maps[-1], block, list(followers)))
        return maps[1:]

    def joined(self, tapped: Mapping[str, _Map], rest: nn.Module, outputs: Sequence[str]) -> onnx.ModelProto:
        """Return the whole model. `rest` stays in floats, and takes the maps in `tapped`."""
        ends = [self._add_output(each, name) for name, each in tapped.items()]
        inputs = {name: each.values[:2].permute(0, 2, 3, 1).contiguous() for name, each in tapped.items()}
        floats = exported(rest, inputs, outputs)
        shape: list[str | int] = [BATCH_AXIS, FACE_SIDE, FACE_SIDE, 3]
        pixels = helper.make_tensor_value_info(INPUT_NAME, onnx.TensorProto.UINT8, shape)
        integers = helper.make_model(
            helper.make_graph(self.nodes, "integers", [pixels], ends, self.constants),
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(EXTENSIONS, 1)],
            ir_version=floats.ir_version,
        )
        return onnx.compose.merge_models(integers, floats, [(name, name) for name in tapped])

    def _add_output(self, maps: _Map, name: str) -> onnx.ValueInfoProto:
        """Add the true values of a map, with the channels last."""
        steps = self._node("DequantizeLinear", maps.name, *self._coding(maps))
        scaled = self._node("Mul", steps, self._constant(maps.step, np.float32))
        self._node("Add", scaled, self._constant(maps.offset, np.float32), name=name)
        shape = [BATCH_AXIS, *maps.values.permute(0, 2, 3, 1).shape[1:]]
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


class _Rest(NetworkWithParts):
    """The part of the network that stays in floats: the last activation, the head and the graph blocks."""

    def __init__(self, network: NetworkWithParts) -> None:
        super().__init__()
        self.load_state_dict(network.state_dict())
        self.backbone.blocks = self.backbone.blocks[-1:]

    def forward(self, last: Tensor, middle: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        tapped = [*[_last_map(self.backbone, last)] * len(self.graphs.blocks), middle]
        parts = self.parts(tapped)
        return (*self.graphs(tapped, parts.sum(1)), parts)


class _PatchRest(nn.Module):
    """The part of a patch's network that stays in floats: the last activation and the head."""

    def __init__(self, network: PatchNetwork) -> None:
        super().__init__()
        self.backbone = network.backbone
        self.backbone.blocks = self.backbone.blocks[-1:]

    def forward(self, last: Tensor) -> Tensor:
        return F.normalize(self.backbone.head(_last_map(self.backbone, last).flatten(1)))


def _last_map(backbone: MobileFaceNet, last: Tensor) -> Tensor:
    activated: Tensor = backbone.blocks[-1](last.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    return activated - backbone.usual_cells


@torch.no_grad()
def export_in_integers(network: NetworkWithParts | PatchNetwork, views: FaceViews, path: Path) -> None:
    """Write the network. Each channel gets the range that it has on some faces, half of them covered."""
    # A small set gives several views of each face. With fewer examples, the ranges would be too narrow.
    chosen = np.resize(views.rng.permutation(len(views.faces)), EXAMPLE_FACES).tolist()
    faces = np.array([views.aligned(face, covered=at % 2 == 1)[0] for at, face in enumerate(chosen)])
    with on_the_cpu():
        network, examples = copy.deepcopy(network).cpu().eval(), torch.tensor(faces)
        # A patch has no copy in floats to fall back on.
        builder = _Builder(portable=isinstance(network, PatchNetwork))
        if isinstance(network, PatchNetwork):
            maps = builder.backbone(
                network.backbone, builder.cut_patch(network.inside), network.cut(examples)
            )
            model = builder.joined({"last": maps[-1]}, _PatchRest(network), ["feature"])
        else:
            maps = builder.backbone(network.backbone, INPUT_NAME, examples.float())
            model = builder.joined(
                {"last": maps[-1], "middle": maps[COVER_TAP]}, _Rest(network), network.outputs
            )
    onnx.save(model, path)
