"""Teach MobileFaceNet block by block, from random weights.

Each block takes the teacher's input and learns the teacher's output. A block that has exactly the
teacher's width gets stuck with about five times the error of one that is a quarter wider. So the
blocks first learn with spare channels, then lose the channels that they need least, and learn again.
"""

from collections import deque
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from msdgr.nn.mobilefacenet import Block, Bottleneck, Convolution, MobileFaceNet
from msdgr.training.common.machine import tensor
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap
from msdgr.training.face.onnx_teacher import OnnxTeacher, sample_of
from msdgr.training.face.photos import FaceSet
from msdgr.training.face.views import FaceViews

SPARE = 0.25
WIDE_SHARE = 0.75  # of the time
WIDE_RATE, NARROW_RATE, DECAY = 0.022, 0.005, 0.07
# Images in a batch, by the side of the block's output. A large map is many samples in one image.
BATCHES = {56: 1, 28: 1, 14: 3, 7: 10}
FRESH_IMAGES, REMEMBERED_IMAGES, FIRST_IMAGES = 2, 640, 64
CHECKED_IMAGES = 64
COVERED = 0.35
DEPTHWISE, RESTART_EVERY = 1, 400  # the block whose channels can get stuck, and the steps between restarts


class Examples:
    """The teacher's maps for recent faces. The teacher is slow, so each face is used several times."""

    def __init__(self, teacher: OnnxTeacher, views: FaceViews) -> None:
        self._teacher, self._views = teacher, views
        self._recent: deque[list[Tensor]] = deque(maxlen=REMEMBERED_IMAGES)
        self._unsummed: list[Tensor] = []
        self._products = torch.zeros((), dtype=torch.float64)
        self.add(FIRST_IMAGES)

    def add(self, count: int) -> None:
        for _ in range(count):
            face = tensor(self._views.anyone(COVERED)[None]).float()
            *maps, feature = self._teacher(face)
            self._recent.append([each.half() for each in (MobileFaceNet.scaled(face).movedim(1, -1), *maps)])
            self._unsummed.append(torch.cat([torch.ones(1), maps[-1].flatten(), feature[0]]))

    def draw(self, block: int, count: int | None = None) -> tuple[Tensor, Tensor]:
        """Return some inputs of one block, and the teacher's outputs for them."""
        count = count or BATCHES[self._recent[0][block + 1].shape[1]]
        chosen = [self._recent[row] for row in self._views.rng.integers(len(self._recent), size=count)]
        inputs, outputs = (torch.cat([maps[at] for maps in chosen]).float() for at in (block, block + 1))
        return inputs.permute(0, 3, 1, 2), outputs.permute(0, 3, 1, 2)

    @torch.no_grad()
    def fit_head(self, student: MobileFaceNet) -> None:
        """Fit the linear head on all the faces so far. Where they say nothing, it keeps its weights."""
        if self._unsummed:
            rows, self._unsummed = torch.stack(self._unsummed), []
            self._products = self._products + (rows.T @ rows).double()
        count, sums, size = self._products[0, 0], self._products[0, 1:], student.head.in_features
        covariance = self._products[1:, 1:] - torch.outer(sums, sums) / count
        inputs, before = covariance[:size, :size], student.head.weight.T.double()
        ridge = inputs.diagonal().mean() / count * torch.eye(size)
        change = torch.linalg.solve(inputs + ridge, covariance[:size, size:] - inputs @ before)
        student.head.weight.copy_((before + change).T)
        student.usual_cells.copy_((sums[:size] / count).view_as(student.usual_cells))


@torch.no_grad()
def narrow(wide: Bottleneck, inputs: Tensor) -> dict[str, Tensor]:
    """Return a block's weights without its spare channels.

    The channel that the others can best stand in for is removed first, and they take over its work
    (Hassibi and Stork's Optimal Brain Surgeon).
    """
    hidden = wide.hidden_maps(inputs).movedim(1, -1).flatten(0, 2).double()
    covariance, weight = hidden.T.cov(), wide.project.weight.double()
    inverse = (covariance + 1e-6 * covariance.diagonal().mean() * torch.eye(len(covariance))).inverse()
    kept = torch.ones(len(covariance), dtype=torch.bool)
    while kept.sum() > wide.hidden:
        channel = (weight.square().sum(0) / inverse.diagonal()).masked_fill(~kept, torch.inf).argmin()
        shares = inverse[channel] / inverse[channel, channel]
        weight = weight - torch.outer(weight[:, channel], shares)
        inverse = inverse - torch.outer(inverse[:, channel], shares)
        kept[channel] = False
    weights = {
        name: values[kept] if name.startswith(("expand", "filter")) else values
        for name, values in wide.state_dict().items()
    }
    weights["project.weight"] = weight[:, kept]
    weights["project.bias"] = wide.project.bias + (wide.project.weight - weight) @ hidden.mean(0)
    return weights


@torch.no_grad()
def restart_stuck_channels(block: Block, inputs: Tensor, outputs: Tensor) -> None:
    """Give new random weights to the channels of a depthwise block that are still far from the teacher's.

    Each channel learns alone, so no other channel can make up for one that is in a local minimum.
    """
    errors = (block(inputs) - outputs).square().mean((0, 2, 3))
    stuck = errors > 0.1 * outputs.var((0, 2, 3)) + 0.01 * block.output_gain**2
    fresh = Convolution(len(stuck), len(stuck), groups=len(stuck))
    for weights, random in zip(block.parameters(), fresh.parameters(), strict=True):
        weights[stuck] = random[stuck]


def distil(
    student: MobileFaceNet, teacher: OnnxTeacher, views: FaceViews, validation: FaceSet, path: Path,
    minutes: float, trained: bool = False,
) -> None:  # fmt: skip
    """Train `student`, and keep the weights whose feature is nearest to the teacher's on validation faces.

    A student that is already `trained` goes on from its weights, without spare channels.
    """
    if not minutes:
        return
    examples, checked = Examples(teacher, views), sample_of(validation, CHECKED_IMAGES)
    wanted = torch.cat([teacher(faces)[-1] for faces in checked.split(8)])

    def teach(net: MobileFaceNet, checkpoint: Path, share: float, full_rate: float) -> None:
        def distance() -> float:
            examples.fit_head(net)
            features = torch.cat([net(faces)[-1] for faces in checked.split(4)])
            return 1 - F.cosine_similarity(features, wanted).mean().item()

        run = Run(net, checkpoint, share * minutes, distance, must_gain=trained)
        optimisers, errors = [Soap(block.parameters()) for block in net.blocks], np.full(len(net.blocks), 0.1)
        weights = np.array([_weight(_block(net, index)) for index in range(len(net.blocks))])
        for step, rate in enumerate(run.rates(), 1):
            examples.add(FRESH_IMAGES)
            if net is not student and step % RESTART_EVERY == 0 and rate > 0.5:
                restart_stuck_channels(_block(net, DEPTHWISE), *examples.draw(DEPTHWISE, 8))
            # Blocks that are further from the teacher get more turns.
            chances = np.sqrt(errors * weights)
            for index in views.rng.choice(len(errors), len(errors), p=chances / chances.sum()):
                block, (inputs, outputs) = _block(net, index), examples.draw(index)
                error = F.mse_loss(block(inputs), outputs) / block.output_gain**2
                run.descend(**{f"block{index:02}": error})
                optimisers[index].step(full_rate * rate, DECAY * rate)
                errors[index] += 0.05 * (error.item() - errors[index])

    if not trained:
        wide = MobileFaceNet(SPARE)
        for index in range(len(wide.blocks)):
            _block(wide, index).fit_scales(*examples.draw(index, FIRST_IMAGES))
        teach(wide, path.with_stem(f"{path.stem}-wide"), WIDE_SHARE, WIDE_RATE)
        student.load_state_dict(_without_spare_channels(wide, examples))
    teach(student, path, 1 if trained else 1 - WIDE_SHARE, NARROW_RATE)


def _without_spare_channels(wide: MobileFaceNet, examples: Examples) -> dict[str, Tensor]:
    weights = wide.state_dict()
    for index, block in enumerate(wide.blocks):
        if isinstance(block, Bottleneck):
            narrowed = narrow(block, examples.draw(index, 24 * len(examples.draw(index)[0]))[0])
            weights |= {f"blocks.{index}.{name}": values for name, values in narrowed.items()}
    return weights


def _weight(block: Block) -> int:
    """Say how much a block's error matters. A bottleneck with no shortcut passes all of its error on."""
    return 6 if isinstance(block, Bottleneck) and not block.residual else 1


def _block(net: MobileFaceNet, index: int) -> Block:
    block = net.blocks[index]
    assert isinstance(block, Block)
    return block
