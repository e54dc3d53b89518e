"""Makes large batches of faces on the training device, each in a clear view and in a harder one.

Most faces are made up, by blending and bending real ones. Without them, a network learns the few training
people by heart. Inside this file, images are floats (batch, channels, height, width) from 0 to 255.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from msdgr.arrays import Floats, Pixels
from msdgr.capture.geometry import FACE_SIDE
from msdgr.training.common.machine import tensor
from msdgr.training.face.photos import WIDE_SIDE
from msdgr.training.face.views import FaceViews

BLENDED, BENT = 0.6, 0.7
PARTNERS = 24  # A face is blended with the one of so many others whose pose is most like its own.
MOST_LAYERS = 5000
LUMA = (0.3, 0.59, 0.11)
Layer = Callable[[Generator, Floats], Pixels]  # draws an RGBA cover for a face with these five landmarks


class Pair(NamedTuple):
    clear: Tensor  # (batch, 112, 112, 3)
    hard: Tensor  # the same faces, some of them covered, badly lit, blurred or badly aligned
    shown: Tensor  # (batch, 112, 112): how much of each pixel of `hard` is visible
    same: Tensor  # (batch,): whether the two views are the same


def _some(images: Tensor, share: float) -> Tensor:
    """Return (batch, 1, 1, 1) flags, of which about `share` are set."""
    return torch.rand(len(images), 1, 1, 1) < share


def _normal(images: Tensor, spread: float, channels: int = 1) -> Tensor:
    return spread * torch.randn(len(images), channels, 1, 1)


def _uniform(images: Tensor, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(len(images), 1, 1, 1)


def _resized(images: Tensor, side: int) -> Tensor:
    return F.interpolate(images, (side, side), mode="bilinear", antialias=side < images.shape[-1])


def _field(images: Tensor, cells: int, channels: int = 1) -> Tensor:
    """Return smooth noise of the images' size."""
    noise = torch.randn(len(images), channels, cells, cells)
    return F.interpolate(noise, images.shape[2:], mode="bicubic", align_corners=True)


def _smooth(images: Tensor) -> Tensor:
    return _resized(_resized(images, 10), images.shape[-1])


def _grey(images: Tensor) -> Tensor:
    return (images * torch.tensor(LUMA).view(3, 1, 1)).sum(1, keepdim=True)


def _over(under: Tensor, layer: Tensor) -> Tensor:
    return under.lerp(layer[:, :3], layer[:, 3:] / 255)


def _moves(images: Tensor, pixels: Tensor) -> Tensor:
    """Return random shifts, turns and zooms (batch, 2, 3), which move a landmark by about `pixels`."""
    zoom, turn, right, down = torch.randn(4, len(images)) * pixels.flatten() / (WIDE_SIDE / 2)
    return torch.stack([1.8 * zoom, -1.8 * turn, right, 1.8 * turn, 1.8 * zoom, down], 1).view(-1, 2, 3)


def _aligned(wide: Tensor, moves: Tensor) -> Tensor:
    into = (torch.eye(2, 3) + moves) * (FACE_SIDE / WIDE_SIDE)
    grid = F.affine_grid(into, [len(wide), 1, FACE_SIDE, FACE_SIDE], align_corners=False)
    return F.grid_sample(wide, grid, padding_mode="border", align_corners=False)


def _bent(wide: Tensor) -> Tensor:
    """Change the shape of some faces. Both sides change alike, as they do from one person to another."""
    bends = _field(wide, 9, 2)
    bends = (bends + 0.9 * bends.flip(3) * torch.tensor([-1, 1]).view(2, 1, 1)) * _some(wide, BENT)
    still = F.affine_grid(torch.eye(2, 3)[None], [1, 1, WIDE_SIDE, WIDE_SIDE], align_corners=False)
    grid = still + (bends * _uniform(wide, 0.006, 0.02)).permute(0, 2, 3, 1)
    return F.grid_sample(wide, grid, mode="bicubic", padding_mode="border", align_corners=False)


def _recoloured(images: Tensor) -> Tensor:
    saturation = (1 + _normal(images, 0.15)) * ~_some(images, 0.06)
    gain = (_normal(images, 0.14) + _normal(images, 0.04, 3) * saturation).exp()
    coloured = _grey(images).lerp(images, saturation) * gain + 64 * (1 - gain) + _normal(images, 8)
    return coloured.clamp(0, 255)


def _spoiled(images: Tensor, share: float) -> Tensor:
    """Give some of the images uneven light, some glare, some few pixels, and some noise."""
    light = (_field(images, 3) * _uniform(images, 0.1, 0.6) - 0.1) * _some(images, share * 0.6)
    glare = (_field(images, 4) * 0.15 + _uniform(images, 0, 0.4)).clamp(0, 0.7) * _some(images, share * 0.3)
    images = (images * light.exp()).lerp(_uniform(images, 150, 255), glare)
    for side in (24, 32, 44, 64):
        small = _resized(images, side)
        small = small + torch.randn_like(small) * _uniform(images, 0, 5)
        images = torch.where(_some(images, share / 5), _resized(small, FACE_SIDE), images)
    grain = torch.randn_like(images[:, :1]) * _uniform(images, 0, 7) * _some(images, share * 0.6)
    return (images + grain).clamp(0, 255)


class Pairs:
    def __init__(self, views: FaceViews, layer: Layer) -> None:
        faces, rng = views.faces, views.rng
        self._crops = tensor(faces.crops[faces.bare])
        self._roomy = tensor(np.searchsorted(faces.bare, faces.whole))
        count = min(4 * len(faces.bare), MOST_LAYERS)
        self._layers = tensor([layer(rng, faces.points[row, :5]) for row in rng.choice(faces.bare, count)])
        self._scenes = tensor([views.scenery.square(rng, WIDE_SIDE) for _ in range(count // 4)])
        # Where a face has its edges says how it is turned. Row n + i is the mirror image of face i.
        middles = self._crops[:, 60:124, 48:112, 1].float()[:, None]
        edges = F.avg_pool2d((middles - F.avg_pool2d(middles, 7, 1, 3, count_include_pad=False)).abs(), 8)
        poses = torch.cat([edges, edges.flip(3)]).flatten(1).sqrt()
        self._poses = F.normalize(poses - poses.mean(1, keepdim=True))

    def real(self) -> list[Tensor]:
        """Return the real faces as they are, in batches (batch, 112, 112, 3)."""
        inner = slice((WIDE_SIDE - FACE_SIDE) // 2, (WIDE_SIDE + FACE_SIDE) // 2)
        return list(self._crops[:, inner, inner, :3].split(128))

    def draw(self, count: int, covered: float, spoiled: float, same: float = 0) -> Pair:
        """Return `count` faces. The other arguments are the shares of the harder views that are so."""
        wide = self._made_up(count)
        alike = _some(wide, same)
        layers, shown = wide, torch.ones_like(wide[:, :1])
        has_cover = _some(wide, covered) & ~alike
        for chosen in (has_cover, has_cover & _some(wide, 0.15)):
            layer = self._any(self._layers, count)
            alpha = layer[:, 3:] * chosen / 255
            layers, shown = layers.lerp(_recoloured(layer[:, :3]), alpha), shown * (1 - alpha)
        # A detector places the landmarks less well on a covered face.
        moves, errors = _moves(wide, _uniform(wide, 0, 1.2)), _uniform(wide, 0, 1) * (1 + 1.5 * has_cover)
        clear = _aligned(wide, moves).clamp(0, 255)
        hard = _aligned(torch.cat([layers, shown], 1), moves + _moves(wide, errors * ~alike))
        hard, shown = _spoiled(_recoloured(hard[:, :3]), spoiled), hard[:, 3]
        clear = torch.where(alike, hard, clear)
        return Pair(clear.permute(0, 2, 3, 1), hard.permute(0, 2, 3, 1), shown, alike.flatten())

    @staticmethod
    def _any(bank: Tensor, count: int) -> Tensor:
        images = bank[torch.randint(len(bank), (count,))].permute(0, 3, 1, 2).float()
        return torch.where(_some(images, 0.5), images.flip(3), images)

    def _faces(self, rows: Tensor) -> Tensor:
        """Return RGBA crops whose edges are soft, so that they can be laid over a background."""
        crops = self._crops[rows % len(self._crops)].permute(0, 3, 1, 2).float()
        crops = torch.where((rows >= len(self._crops)).view(-1, 1, 1, 1), crops.flip(3), crops)
        alpha = F.avg_pool2d(-F.max_pool2d(-crops[:, 3:], 5, 1, 2), 5, 1, 2)
        return torch.cat([crops[:, :3], alpha], 1)

    def _made_up(self, count: int) -> Tensor:
        rows, others = (
            torch.randint(len(self._poses), (count,)),
            torch.randint(len(self._poses), (count, PARTNERS)),
        )
        likeness = (self._poses[others] @ self._poses[rows, :, None])[..., 0]
        first, second = self._faces(rows), self._faces(others[torch.arange(count), likeness.argmax(1)])
        # Most photos end at the face's edge. Other photos and scenes give them surroundings.
        donors = self._faces(self._roomy[torch.randint(len(self._roomy), (count,))])
        behind = self._any(self._scenes, count)
        behind = torch.where(_some(behind, 0.75), _over(behind, donors), behind * _some(behind, 0.4))
        one = _over(behind, first)
        other = _over(one, second)
        # Each place takes its details mostly from one of the two faces, and its light from the first.
        shares = _field(one, 6)
        shares = ((shares + shares.flip(3)) * _uniform(one, 0.5, 3)).sigmoid() * _some(one, BLENDED)
        light = _smooth(one)
        details = (one - light).lerp(other - _smooth(other), shares)
        return _bent(light + details * (shares**2 + (1 - shares) ** 2) ** -0.3)
