"""Trains the proposer and the refiner on faces that YuNet has labelled, pasted into scenery.

An occluder is added after the labelling, so a covered face keeps its true landmarks.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.capture.face.detection import (
    CROP_FACE,
    CROP_SIDE,
    LEVEL_FACE,
    MIN_PIXELS,
    STRIDE,
    Face,
    FaceDetector,
    Network,
    propose,
)
from msdgr.capture.face.pyramid import Pyramid
from msdgr.nn.detector import Proposer, Refiner
from msdgr.training.common.degrade import blend, recolour, spoil
from msdgr.training.common.machine import tensor
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap
from msdgr.training.detector.surroundings import continued, set_in
from msdgr.training.face.photos import WIDE_SIDE
from msdgr.training.face.views import FaceViews

CANVAS = 96
POOL, REUSE = 1500, 5
FIRST_MINED = 200  # canvases that are searched for hard crops before the refiner trains
CHECKED_CANVASES, CHECKED_CROPS = 400, 1500
DECEIVED_LOGIT = -3.5
MIDDLE = np.full(2, WIDE_SIDE / 2)


@dataclass(frozen=True)
class Head:
    pixels: Pixels  # a wide crop
    half: Pixels  # the same at half the size, with an alpha that fades out
    points: Floats
    size: Floats


class Scenes:
    """Makes training samples for both networks. Heads are slow to make, so each is used a few times."""

    def __init__(self, views: FaceViews) -> None:
        self._views, self._rng = views, views.rng
        self._really_covered = np.flatnonzero(views.faces.cover)
        self._heads = [self._new_head() for _ in range(POOL // 5)]
        self._lookalikes: list[Pixels] = []
        self._fade = cv2.blur(np.pad(np.full((68, 68), 255, np.uint8), 6), (11, 11))

    def _new_head(self) -> Head:
        views, faces = self._views, self._views.faces
        kind = self._rng.random()
        pool = faces.whole if kind < 0.12 else self._really_covered if kind < 0.22 else ()
        index = self._rng.choice(pool) if len(pool) else self._rng.integers(len(faces))
        crop, points = views.wide(int(index))
        if self._rng.random() < 0.75:
            face = continued(crop, self._rng)
            pixels = set_in(face, self._backdrop(), points[5], faces.sizes[index], self._rng)
        else:
            pixels = views.surrounded(crop)
        if faces.cover[index] == 0 and self._rng.random() < 0.45:
            pixels, _ = views.covered(pixels, points)
        pixels = recolour(pixels, self._rng, 1.4)
        if self._rng.random() < 0.25:
            pixels = spoil(pixels, self._rng, 0.15)
        return Head(pixels, cv2.resize(pixels, None, fx=0.5, fy=0.5), points, faces.sizes[index])

    def _backdrop(self) -> Pixels:
        faces = self._views.faces
        if self._rng.random() < 0.3:
            return continued(faces.crops[self._rng.choice(faces.whole)], self._rng)
        return self._views.scenery.square(self._rng, WIDE_SIDE)

    def _head(self) -> Head:
        if self._rng.random() < 1 / REUSE:
            self._heads = [*self._heads[-POOL:], self._new_head()]
        return self._heads[self._rng.integers(len(self._heads))]

    def _angle(self, spread: float) -> float:
        quarter_turns = self._rng.integers(1, 4) * (self._rng.random() < 0.15)
        return float(self._rng.normal(0, spread) + quarter_turns * math.pi / 2)

    def _background(self, side: int) -> Pixels:
        """Return a square with no face to detect: scenery, objects, or a detail of a huge face."""
        rng, scenery = self._rng, self._views.scenery
        if rng.random() < 0.15:
            place = MIDDLE + rng.normal(0, 25, 2)
            zoom = rng.uniform(1.1, 3) * side / CANVAS
            into = geometry.similarity(place, np.full(2, side / 2), zoom, self._angle(0.3))
            return cv2.warpAffine(self._head().pixels, into, (side, side))
        pixels = scenery.square(rng, side)
        if rng.random() < 0.4:
            thing = scenery.thing(rng, side, rng.uniform(0.25, 1) * side)
            pixels = blend(pixels, thing[..., :3], thing[..., 3])
        if rng.random() < 0.3:
            pixels = np.ascontiguousarray(pixels[..., rng.permutation(3)])
        return recolour(pixels, rng, 1.4)

    def canvas(self) -> tuple[Pixels, Floats]:
        """Return a scene, and each cell's targets: 1 (a face), 0 or -1 (ignored), then offset and size."""
        rng, pixels = self._rng, self._background(CANVAS)
        cells = np.stack(np.meshgrid(*[np.arange(CANVAS // STRIDE)] * 2), -1)
        target = np.zeros((*cells.shape[:2], 4), np.float32)
        for quarter in np.array([[24, 24], [72, 24], [24, 72], [72, 72]]):
            kind = rng.random()
            if kind < 0.35:
                continue
            head, side = self._head(), LEVEL_FACE * 2 ** rng.uniform(-0.2, 1.2)
            centre = quarter + rng.uniform(-7, 7, 2)
            into = geometry.similarity(
                head.points[5] / 2, centre, 2 * side / head.size.max(), self._angle(0.25)
            )
            piece = head.half if kind > 0.45 else self._background(WIDE_SIDE // 2)
            layer = cv2.warpAffine(np.dstack([piece, self._fade]), into, (CANVAS, CANVAS))
            # A neighbour's surroundings must not hide an earlier face.
            layer[: max(quarter[1] - 27, 0), :, 3] = layer[:, : max(quarter[0] - 27, 0), 3] = 0
            pixels = blend(pixels, layer[..., :3], layer[..., 3])
            if kind > 0.45:
                offsets = centre / STRIDE - cells
                distance = np.abs(offsets).max(-1)
                target[distance < 1.4, 0] = -1
                hit = distance < 0.7
                target[hit] = np.insert(offsets[hit], [0, 2], [1, math.log(side / LEVEL_FACE)], axis=1)
        return pixels, target

    def mine(self, detector: FaceDetector) -> None:
        """Keep the crops of a faceless scene that the detector takes for faces.

        The refiner moves each crop to where it looks most like a face, so those crops are the hardest.
        """
        scene = recolour(self._views.scenery.square(self._rng, 256), self._rng)
        pyramid = Pyramid(scene)
        found = propose(detector.proposer, pyramid, MIN_PIXELS)[:12]
        kept = found[:2]
        for _ in range(2):
            if found:
                found = [face for face in detector.look_at(pyramid, found) if face.logit > DECEIVED_LOGIT]
                kept += found
        crops = [geometry.warp(scene, face.into_crop(), CROP_SIDE) for face in kept]
        self._lookalikes = [*self._lookalikes[-20000:], *crops]

    def crop(self) -> tuple[Pixels, Floats]:
        """Return a crop, and the refiner's targets: 1 and the face's geometry, or zeros for no face."""
        rng, kind = self._rng, self._rng.random()
        if kind < 0.3 and self._lookalikes:
            middle = np.full(2, CROP_SIDE / 2)
            into = geometry.similarity(
                middle + rng.normal(0, 2, 2), middle, rng.uniform(0.95, 1.2), rng.normal(0, 0.15)
            )
            crop = self._lookalikes[rng.integers(len(self._lookalikes))]
            crop = recolour(cv2.flip(crop, 1) if rng.random() < 0.5 else crop, rng)
            return cv2.warpAffine(crop, into, crop.shape[:2], borderMode=cv2.BORDER_REFLECT), np.zeros(15)
        if kind < 0.33:
            return self._background(CROP_SIDE), np.zeros(15)
        head = self._head()
        face = Face(head.points[5], head.size, 0, 0)
        if kind < 0.38:
            # A part of a face, which would count as a second one.
            part = replace(
                face, centre=face.centre + rng.normal(0, 25, 2), size=face.size * rng.uniform(0.2, 0.5)
            )
            return geometry.warp(
                head.pixels, replace(part, angle=self._angle(0.4)).into_crop(), CROP_SIDE
            ), np.zeros(15)
        error, angle = (1.0, self._angle(0.35)) if kind < 0.7 else (0.35, rng.normal(0, 0.08))
        centre = face.centre + rng.normal(0, 0.07 * error, 2) * face.size.max()
        into = Face(centre, face.size * math.exp(rng.normal(0.08, 0.2) * error), angle, 0).into_crop()
        border = cv2.BORDER_CONSTANT if rng.random() < 0.15 else cv2.BORDER_REPLICATE
        if geometry.scale_of(into) < 0.6:
            halved = into * [2, 2, 1] + np.column_stack([np.zeros((2, 2)), into[:, :2].sum(1) / 2])
            pixels = cv2.warpAffine(head.half, halved, (CROP_SIDE, CROP_SIDE), borderMode=border)
        else:
            pixels = cv2.warpAffine(head.pixels, into, (CROP_SIDE, CROP_SIDE), borderMode=border)
        points = geometry.apply(into, head.points) / CROP_SIDE - 0.5
        size = np.log(head.size * geometry.scale_of(into) / CROP_FACE)
        return pixels, np.concatenate([[1], points.ravel(), size])


def _batch(samples: list[tuple[Pixels, Floats]]) -> tuple[Tensor, Tensor]:
    pixels, targets = zip(*samples, strict=True)
    return tensor(np.stack(pixels)), tensor(np.stack(targets)).float()


def _proposer_losses(net: Proposer, pixels: Tensor, target: Tensor) -> dict[str, Tensor]:
    cells = net(pixels)
    face, empty = target[..., 0] == 1, target[..., 0] == 0
    found = F.softplus(-cells[face][:, 0]).sum() + F.softplus(cells[empty][:, 0]).sum()
    box = F.smooth_l1_loss(cells[face][:, 1:], target[face][:, 1:], beta=0.1)
    return {"found": found / face.sum(), "box": 2 * box}


def _refiner_losses(net: Refiner, pixels: Tensor, target: Tensor) -> dict[str, Tensor]:
    rows, face = net(pixels), target[:, 0] == 1
    errors = F.smooth_l1_loss(rows[face, 1:], target[face, 1:], beta=0.005, reduction="none")
    return {
        "found": F.binary_cross_entropy_with_logits(rows[:, 0], target[:, 0]),
        "points": 15 * errors[:, :12].mean(),
        "size": errors[:, 12:].mean(),
    }


def _on_arrays(net: Proposer | Refiner) -> Network:
    return torch.no_grad()(lambda pixels: net.eval()(tensor(pixels)).numpy(force=True))


def train_proposer(net: Proposer, views: FaceViews, held_out: FaceViews, path: Path, minutes: float) -> None:
    scenes, checks = Scenes(views), Scenes(held_out)
    checked = _batch([checks.canvas() for _ in range(CHECKED_CANVASES)])
    run = Run(net, path, minutes, lambda: float(sum(_proposer_losses(net, *checked).values())))
    soap = Soap(net.parameters())
    for rate in run.rates():
        run.descend(**_proposer_losses(net, *_batch([scenes.canvas() for _ in range(16)])))
        soap.step(6e-3 * rate, decay=0.02)


def train_refiner(
    net: Refiner, proposer: Proposer, views: FaceViews, held_out: FaceViews, path: Path, minutes: float
) -> None:
    scenes, checks = Scenes(views), Scenes(held_out)
    detector = FaceDetector(_on_arrays(proposer), _on_arrays(net))
    for _ in range(FIRST_MINED):
        scenes.mine(detector)
        checks.mine(detector)
    checked = _batch([checks.crop() for _ in range(CHECKED_CROPS)])
    run = Run(net, path, minutes, lambda: float(sum(_refiner_losses(net, *checked).values())))
    soap = Soap(net.parameters())
    for rate in run.rates():
        scenes.mine(detector)
        net.train()
        run.descend(**_refiner_losses(net, *_batch([scenes.crop() for _ in range(64)])))
        soap.step(4e-3 * rate, decay=0.02)
