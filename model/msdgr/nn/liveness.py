"""The liveness network. It has two branches, each with its teacher's block layout.

The context branch sees the face with its surroundings, where the edge of a photo or a screen may show.
The close branch sees the face at a higher resolution, and judges mostly by colour, tone and texture.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from msdgr.nn.mobilefacenet import Activation, Block, Bottleneck, Convolution

# The side of the views. Each branch shrinks its view further. A third of it is the context branch's side.
SIDE = 240
CONTEXT_ZOOM, CLOSE_ZOOM = ZOOMS = (2.7, 1.7)
# The input, hidden and output channels, and the stride, of each bottleneck in the teachers.
BOTTLENECKS = (
    (32, 103, 64, 2), *[(64, 13, 64, 1)] * 4,
    (64, 231, 128, 2), *[(128, hidden, 128, 1) for hidden in (231, 52, 26, 77, 26, 26)],
    (128, 308, 128, 2), *[(128, 26, 128, 1)] * 2,
)  # fmt: skip
CLOSE_GATES = (4, 11, 14)  # the bottlenecks that have squeeze and excitation in the close branch's teacher
# A block learns its teacher's output much better if it has more hidden channels than the teacher's block.
SPARE_CHANNELS = 16


class GatedBottleneck(Bottleneck):
    """A bottleneck with squeeze and excitation: each channel's change is scaled by what the map shows."""

    def __init__(self, inputs: int, hidden: int, outputs: int, stride: int, spare: float) -> None:
        super().__init__(inputs, hidden, outputs, stride, spare)
        self.gate = nn.Sequential(
            nn.Linear(hidden, outputs // 2), nn.ReLU(), nn.Linear(outputs // 2, outputs), nn.Sigmoid()
        )

    def forward(self, maps: Tensor) -> Tensor:
        hidden = self.hidden_maps(maps)
        weight = self.project.weight * self.output_gain
        bias = self.project.bias * self.output_gain + self.output_mean
        gate: Tensor = 2 * self.gate(hidden.mean((2, 3)))
        return maps + F.conv2d(hidden, weight[..., None, None], bias) * gate[..., None, None]


class Unpadded(Block):
    """A convolution without padding, which may have an activation."""

    def __init__(self, inputs: int, outputs: int, side: int = 1, groups: int = 1, bent: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.convolve = nn.Conv2d(inputs, outputs, side, groups=groups)
        self.activate = Activation(outputs) if bent else None

    def forward(self, maps: Tensor) -> Tensor:
        standard = (maps - self.input_mean.view(-1, 1, 1)) * self.input_gain.view(-1, 1, 1)
        result: Tensor = self.convolve(standard) * self.output_gain
        return self.activate(result) if self.activate else result + self.output_mean.view(-1, 1, 1)


class Branch(nn.Module):
    """It has one block for each of its teacher's. The last one gives the log odds of being live."""

    def __init__(self, zoom: float, side: int, gates: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.zoom, self.side = zoom, side
        self.blocks: list[Block] = [
            Convolution(3, 32, stride=2),
            Convolution(32, 32, groups=32),
            *(
                (GatedBottleneck if at in gates else Bottleneck)(
                    inputs, 8 * round((hidden + SPARE_CHANNELS) / 8), outputs, stride, 0
                )
                for at, (inputs, hidden, outputs, stride) in enumerate(BOTTLENECKS)
            ),
            Unpadded(128, 512, bent=True),
            Unpadded(512, 512, side=side // 16, groups=512),
            Unpadded(512, 1),
        ]
        self.layers = nn.Sequential(*self.blocks)

    def scaled(self, pixels: Tensor) -> Tensor:
        """Turn channels-last pixels into the first block's input. Black is 0, as the teachers' padding is."""
        return F.interpolate(pixels.float().permute(0, 3, 1, 2), self.side, mode="bilinear") / 127.5

    def maps(self, pixels: Tensor) -> list[Tensor]:
        """Return each block's output."""
        maps = [self.scaled(pixels)]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        return maps[1:]

    def forward(self, pixels: Tensor) -> Tensor:
        return self.maps(pixels)[-1].flatten()


class LivenessNetwork(nn.Module):
    """Takes (batch, views, side, side, 3), with one view for each of `ZOOMS`. Returns log odds of live."""

    mix: Tensor  # the weight of each branch, and a constant

    def __init__(self) -> None:
        super().__init__()
        self.context, self.close = Branch(CONTEXT_ZOOM, 80), Branch(CLOSE_ZOOM, 128, CLOSE_GATES)
        self.register_buffer("mix", torch.tensor([1.0, 1.0, 0.0]))

    def branches(self, pixels: Tensor) -> Tensor:
        return torch.stack([self.context(pixels[:, 0]), self.close(pixels[:, 1])], 1)

    def joined(self, branches: Tensor) -> Tensor:
        """Add the branches' odds of an attack, so that a sharp face cannot outweigh a phone's edge."""
        return self.mix[2] - (-branches * self.mix[:2]).logsumexp(1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.joined(self.branches(pixels))
