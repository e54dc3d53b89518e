"""Batches of recent examples. Drawing an example is slow, so other processes do it, and each is reused."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from msdgr.arrays import Flags, Pixels
from msdgr.training.common.machine import on_the_cpu, tensor
from msdgr.training.liveness.examples import Examples, views

GPU_BATCH, CPU_BATCH = 64, 8
REMEMBERED, USES, WORKERS = 4096, 4, 2


class _Drawn(IterableDataset[tuple[Pixels, Flags]]):
    def __init__(self, examples: Examples, zooms: Sequence[float], side: int, count: int) -> None:
        self._examples, self._zooms, self._side, self._count = examples, zooms, side, count

    def __iter__(self) -> Iterator[tuple[Pixels, Flags]]:
        cv2.setNumThreads(0)
        self._examples.rng = np.random.default_rng()  # Each process must draw other examples.
        while True:
            photos = [self._examples.draw() for _ in range(self._count)]
            yield views(photos, self._zooms, self._side), np.array([photo.live for photo in photos])


def batches(examples: Examples, zooms: Sequence[float], side: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield pixels (batch, zooms, side, side, 3), and whether each face is live."""
    size = CPU_BATCH if torch.get_default_device().type == "cpu" else GPU_BATCH
    new = size // USES
    with on_the_cpu():
        drawn = _Drawn(examples, zooms, side, new)
        fresh = iter(DataLoader(drawn, None, num_workers=WORKERS, collate_fn=tuple, prefetch_factor=8))
    pixels = torch.empty(REMEMBERED, len(zooms), side, side, 3, dtype=torch.uint8)
    live, count = torch.empty(REMEMBERED, dtype=torch.bool), 0
    for arrays in fresh:
        rows = slice(count % REMEMBERED, count % REMEMBERED + new)
        pixels[rows], live[rows] = map(tensor, arrays)
        count += new
        if count >= size:
            # Each use of an example has its own exposure and white balance, and half of them are mirrored.
            chosen = torch.randint(min(count, REMEMBERED), (size,))
            first, second = pixels[chosen].chunk(2)
            gain = (0.08 * torch.randn(size, 1, 1, 1, 1) + 0.015 * torch.randn(size, 1, 1, 1, 3)).exp()
            yield (torch.cat([first, second.flip(3)]) * gain).clamp(max=255).round(), live[chosen]
