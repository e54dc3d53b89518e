"""MobileFaceNet (Chen, Liu, Gao and Han, 2018), twice as wide, with a linear head over its last map.

The head makes the global feature a sum over the cells of the last map, so a comparison can leave
hidden cells out. Inside this file, maps are (batch, channels, height, width).
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FEATURES = 512
LAST_MAP = (7, 7, 64)  # height, width and channels
# The (x, y) in the input on which each cell of the last map is centred, to within two pixels.
CELL_CENTRES = tuple((16.0 * column + 2, 16.0 * row + 2) for row in range(7) for column in range(7))
STEM_WIDTH = 128
# Each bottleneck's input, hidden and output channels, and its stride.
BOTTLENECKS = (
    (128, 128, 128, 2), *[(128, 128, 128, 1)] * 4,
    (128, 256, 256, 2), *[(256, 256, 256, 1)] * 6,
    (256, 512, 256, 2), *[(256, 256, 256, 1)] * 2,
)  # fmt: skip


class _TwoSlopes(torch.autograd.Function):
    """Compute a·x + b·|x|. On a CPU, this trains faster than torch's own PReLU."""

    @staticmethod
    def forward(context: Any, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        sign = x.sign()
        slope = torch.addcmul(a, sign, b)
        context.save_for_backward(x, sign, slope)
        return x * slope

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, sign, slope = context.saved_tensors
        product = (gradient * x).flatten(0, 2)
        return gradient * slope, product.sum(0), product.mul_(sign.flatten(0, 2)).sum(0)


class Activation(nn.Module):
    """A PReLU in which both slopes are learnt, so that a channel can change its sign while it trains."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.linear = nn.Parameter(torch.full((channels,), 0.5))
        self.absolute = nn.Parameter(torch.full((channels,), 0.5))

    def forward(self, maps: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            # ONNX Runtime runs depthwise convolutions much faster than PRelu or a product.
            slopes = ((maps, self.linear - self.absolute), (maps.relu(), 2 * self.absolute))
            below, above = (F.conv2d(x, slope.view(-1, 1, 1, 1), groups=len(slope)) for x, slope in slopes)
            return below + above
        # Slopes of another precision than the maps would make torch copy every map.
        linear, absolute = self.linear.to(maps.dtype), self.absolute.to(maps.dtype)
        if not (torch.is_grad_enabled() and (maps.requires_grad or linear.requires_grad)):
            return maps.abs().mul_(absolute.view(-1, 1, 1)).addcmul_(maps, linear.view(-1, 1, 1))
        two_slopes: Callable[..., Tensor] = _TwoSlopes.apply
        bent = two_slopes(maps.permute(0, 2, 3, 1), linear, absolute)
        return bent.permute(0, 3, 1, 2)


class Filter(nn.Conv2d):
    """A 3×3 convolution of each channel by itself."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__(channels, channels, 3, stride, 1, groups=channels)

    def forward(self, input: Tensor) -> Tensor:
        if self.stride[0] == 1 or not torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        # With a stride, a CPU computes the gradient ten times faster in 32 bits than in 16.
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


class Block(nn.Module):
    """A part of the network that can be taught on its own.

    It knows the usual level and spread of its input and output. All its weights can then have about
    the same size and learning rate. These constants are folded into the weights, so they cost no time.
    """

    input_mean: Tensor
    input_gain: Tensor
    output_mean: Tensor
    output_gain: Tensor
    residual = False

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("input_mean", torch.zeros(inputs))
        self.register_buffer("input_gain", torch.ones(inputs))
        self.register_buffer("output_mean", torch.zeros(outputs))
        self.register_buffer("output_gain", torch.ones(()))

    def fit_scales(self, inputs: Tensor, outputs: Tensor) -> None:
        """Measure the constants on examples of what the block must learn."""
        change, spread = outputs - inputs if self.residual else outputs, inputs.std((0, 2, 3))
        self.input_mean.copy_(inputs.mean((0, 2, 3)))
        self.input_gain.copy_(1 / spread.clamp_min(0.1 * spread.median()))
        self.output_mean.copy_(change.mean((0, 2, 3)))
        self.output_gain.copy_(change.var((0, 2, 3)).mean().sqrt())


class Convolution(Block):
    """A 3×3 convolution and its activation."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__(inputs, outputs)
        self.convolve = nn.Conv2d(inputs, outputs, 3, stride, 1, groups=groups)
        self.activate = Activation(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        layer = self.convolve
        assert layer.bias is not None
        gain = self.input_gain.view(layer.groups, -1, 1, 1) * self.output_gain
        bias = layer.bias * self.output_gain
        activated: Tensor = self.activate(
            F.conv2d(maps, layer.weight * gain, bias, layer.stride, 1, groups=layer.groups)
        )
        return activated


class Bottleneck(Block):
    """Expand the channels, filter each one, and project them. Without a `stride`, nothing is filtered."""

    def __init__(self, inputs: int, hidden: int, outputs: int, stride: int | None, spare: float) -> None:
        super().__init__(inputs, outputs)
        self.hidden, self.residual = hidden, stride == 1
        width = round(hidden * (1 + spare))
        self.expand = nn.Linear(inputs, width)
        self.filter = nn.Sequential(Activation(width))
        if stride:
            self.filter.extend([Filter(width, stride), Activation(width)])
        self.project = nn.Linear(width, outputs)
        self.project.weight.data.mul_(0.3)

    def hidden_maps(self, maps: Tensor) -> Tensor:
        weight = self.expand.weight * self.input_gain
        bias = self.expand.bias - (weight * self.input_mean).sum(1)
        hidden: Tensor = self.filter(F.conv2d(maps, weight[..., None, None], bias))
        return hidden

    def forward(self, maps: Tensor) -> Tensor:
        weight = self.project.weight * self.output_gain
        bias = self.project.bias * self.output_gain + self.output_mean
        change = F.conv2d(self.hidden_maps(maps), weight[..., None, None], bias)
        return maps + change if self.residual else change


class LastActivation(Block):
    """The activation before the head.

    It is a block of its own, because it can hide the sign of its input. A bottleneck that is taught through
    it gets stuck at ten times the error.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)
        self.activate = Activation(channels)

    def forward(self, maps: Tensor) -> Tensor:
        activated: Tensor = self.activate(maps)
        return activated


class MobileFaceNet(nn.Module):
    """`spare` adds that share of hidden channels, which distillation uses and then removes."""

    usual_cells: Tensor

    def __init__(self, spare: float = 0.0) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            [
                Convolution(3, STEM_WIDTH, stride=2),
                Convolution(STEM_WIDTH, STEM_WIDTH, groups=STEM_WIDTH),
                *(Bottleneck(*shape, spare) for shape in BOTTLENECKS),
                Bottleneck(256, 512, LAST_MAP[2], None, spare),
                LastActivation(LAST_MAP[2]),
            ]
        )
        self.register_buffer("usual_cells", torch.zeros(LAST_MAP))
        self.head = nn.Linear(math.prod(LAST_MAP), FEATURES, bias=False)

    @staticmethod
    def scaled(pixels: Tensor) -> Tensor:
        """Turn channels-last pixels into the first block's input."""
        return ((pixels - 127.5) / 127.5).permute(0, 3, 1, 2)

    def maps(self, pixels: Tensor) -> list[Tensor]:
        """Return each block's channels-last map. The last map is centred."""
        maps = [self.scaled(pixels)]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        *earlier, last = (each.permute(0, 2, 3, 1) for each in maps[1:])
        return [*earlier, last - self.usual_cells]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """Return the maps, and then the global feature."""
        maps = self.maps(pixels)
        return [*maps, self.head(maps[-1].flatten(1))]

    def by_cell(self, last_map: Tensor) -> Tensor:
        """Return each cell's part of the global feature, as (cells, batch, features)."""
        weights = torch.unflatten(self.head.weight.T, 0, (len(CELL_CENTRES), -1))
        return last_map.flatten(1, 2).transpose(0, 1) @ weights
