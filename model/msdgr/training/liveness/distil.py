"""The three stages in which one branch learns: block by block, as a whole, and from labels."""

import copy
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from msdgr.nn.liveness import Branch
from msdgr.nn.mobilefacenet import Block
from msdgr.training.common.machine import tensor
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap
from msdgr.training.face.distil_mobilefacenet import DEPTHWISE, restart_stuck_channels
from msdgr.training.liveness.batches import batches
from msdgr.training.liveness.examples import Examples, views
from msdgr.training.liveness.photos import Photo
from msdgr.training.liveness.teachers import Teacher

BLOCK_RATE, WHOLE_RATE, LABEL_RATE, DECAY = 0.015, 4e-4, 3e-4, 0.02
LAST_BLOCK_SHARE = 0.1  # of the rate; that block sums many inputs, so its steps add up
RESTART_EVERY, CELLS_PER_IMAGE = 150, 100
# How much the maps count beside the answer. They hold what a teacher knows of attacks that we do not have.
MAP_WEIGHT = 10.0
# Where a branch is wrong or unsure, it learns these log odds for the right label.
MARGIN = 5.0

Loss = Callable[[Tensor, Tensor], Tensor]  # of pixels and labels


def _block_error(block: Block, given: Tensor, wanted: Tensor) -> Tensor:
    """Return a block's relative error. A large map is many samples in one image, so it gets fewer images."""
    rows = max(2, len(given) * CELLS_PER_IMAGE // wanted[0, 0].numel())
    return F.mse_loss(block(given[:rows]), wanted[:rows]) / block.output_gain**2


class Lesson:
    """One branch, with its training examples and the photos that validate it."""

    def __init__(self, branch: Branch, examples: Examples, checked: Sequence[Photo]) -> None:
        self.branch, self._examples, self._checked = branch, examples, checked

    def _steps(
        self, loss: Loss, zooms: Sequence[float], path: Path, minutes: float, validated: Loss | None = None
    ) -> Iterator[tuple[float, Tensor]]:
        """Back-propagate `loss` for each batch, and yield the share of the learning rate and the pixels."""
        side = self.branch.side
        pixels, live = tensor(views(self._checked, zooms, side)), tensor([p.live for p in self._checked])

        def validate() -> float:
            return torch.stack([*map(validated or loss, pixels.split(32), live.split(32))]).mean().item()

        run = Run(self.branch, path, minutes, validate)
        for rate, batch in zip(run.rates(), batches(self._examples, zooms, side), strict=False):
            run.descend(loss=loss(*batch))
            yield rate, batch[0]

    def _loss(self, pixels: Tensor, maps: Sequence[Tensor], answer: Tensor) -> Tensor:
        """Return how far the whole branch is from the wanted maps and answer."""
        *own, own_answer = self.branch.maps(pixels[:, 0])
        errors = [F.mse_loss(ours, theirs) / theirs.var() for ours, theirs in zip(own, maps, strict=True)]
        return F.smooth_l1_loss(own_answer.flatten(), answer) + MAP_WEIGHT * torch.stack(errors).mean()

    def _tune(self, loss: Loss, zooms: Sequence[float], path: Path, minutes: float, rate: float) -> None:
        optimiser = Soap(self.branch.parameters())
        for share, _ in self._steps(loss, zooms, path, minutes):
            optimiser.step(share * rate)

    def copy_blocks(self, teacher: Teacher, path: Path, minutes: float, trained: bool) -> None:
        """Each block takes the teacher's input and learns the teacher's output."""
        branch, zooms = self.branch, [teacher.zoom]

        def maps_of(pixels: Tensor) -> list[Tensor]:
            return [branch.scaled(pixels[:, 0]), *teacher.maps(pixels[:, 0])]

        def loss(pixels: Tensor, _: Tensor) -> Tensor:
            pairs = zip(branch.blocks, maps := maps_of(pixels), maps[1:], strict=False)
            return torch.stack([_block_error(*each) for each in pairs]).mean()

        def distance(pixels: Tensor, _: Tensor) -> Tensor:
            return F.l1_loss(branch(pixels[:, 0]), maps_of(pixels)[-1].flatten())

        if not trained:
            maps = maps_of(tensor(views([self._examples.draw() for _ in range(64)], zooms, branch.side)))
            for block, given, wanted in zip(branch.blocks, maps, maps[1:], strict=False):
                block.fit_scales(given, wanted)
        body, last = Soap(branch.layers[:-1].parameters()), Soap(branch.blocks[-1].parameters())
        for step, (share, pixels) in enumerate(self._steps(loss, zooms, path, minutes, distance), 1):
            body.step(share * BLOCK_RATE, DECAY)
            last.step(share * BLOCK_RATE * LAST_BLOCK_SHARE)
            if not trained and step % RESTART_EVERY == 0 and share > 0.7:
                restart_stuck_channels(branch.blocks[DEPTHWISE], *maps_of(pixels)[DEPTHWISE : DEPTHWISE + 2])

    def copy_whole(self, teachers: Sequence[Teacher], path: Path, minutes: float) -> None:
        """The blocks take each other's outputs, and learn the mean answer of the teachers."""

        def loss(pixels: Tensor, _: Tensor) -> Tensor:
            maps = [teacher.maps(pixels[:, at]) for at, teacher in enumerate(teachers)]
            return self._loss(
                pixels, maps[0][:-1], torch.stack([each[-1] for each in maps]).mean(0).flatten()
            )

        self._tune(loss, [teacher.zoom for teacher in teachers], path, minutes, WHOLE_RATE)

    def learn_labels(self, path: Path, minutes: float) -> None:
        """The branch corrects its wrong answers, and otherwise stays as it was."""
        before = copy.deepcopy(self.branch).requires_grad_(False)

        def loss(pixels: Tensor, live: Tensor) -> Tensor:
            *maps, answer = before.maps(pixels[:, 0])
            answer = answer.flatten()
            return self._loss(pixels, maps, answer.clamp(min=MARGIN).where(live, answer.clamp(max=-MARGIN)))

        self._tune(loss, [self.branch.zoom], path, minutes, LABEL_RATE)
