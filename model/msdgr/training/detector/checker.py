"""Trains the checker, which tells people from animals and drawings, and measures a stretch."""

import math
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.capture.face.checking import CHECKED_POINTS, CHECKED_SIDE
from msdgr.nn.detector import Checker
from msdgr.training.common.degrade import compressed, recolour, spoil
from msdgr.training.common.machine import tensor
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap
from msdgr.training.detector.drawings import draw_face
from msdgr.training.detector.surroundings import continued
from msdgr.training.face.photos import MARGIN
from msdgr.training.face.views import FaceViews

# Squeezing 16:9 to 4:3 is a log stretch of -0.29.
MAX_LOG_STRETCH = 0.42
# Each step makes FRESH samples, and learns from BATCH of the latest POOL samples.
FRESH, BATCH, POOL = 32, 64, 20_000
FIRST_SAMPLES, CHECKED_SAMPLES = 20 * BATCH, 1000
_PLACES = np.add.outer(1j * np.arange(CHECKED_SIDE), np.arange(CHECKED_SIDE)) - (1 + 1j) * CHECKED_SIDE / 2


@dataclass(frozen=True)
class Examples:
    """Makes the checker's samples. People and lookalikes are degraded alike, so that only content differs."""

    views: FaceViews
    lookalikes: Pixels  # wide crops

    def sample(self) -> tuple[Pixels, Floats]:
        """Return a crop, and its targets: 1 for a person or else 0, and the log of the stretch."""
        rng, kind = self.views.rng, self.views.rng.random()
        is_person = kind < 0.62
        if is_person:
            wide, points = self._person()
        else:
            wide = draw_face(rng) if kind < 0.7 else self.lookalikes[rng.integers(len(self.lookalikes))]
            wide = cv2.flip(wide, 1) if rng.random() < 0.5 else wide
            points = geometry.FACE_POINTS + MARGIN + rng.normal(0, 2.5, (5, 2))
        log_stretch = rng.uniform(-MAX_LOG_STRETCH, MAX_LOG_STRETCH) * (rng.random() < 0.6)
        crop = self._degraded(self._aligned(wide, points, log_stretch), 0.2 if is_person else 0.35)
        return crop, np.array([is_person, log_stretch])

    def _person(self) -> tuple[Pixels, Floats]:
        views, rng = self.views, self.views.rng
        # Real masks and sunglasses are rare, so each is shown more often than its share.
        cover = rng.choice(3, p=[0.82, 0.09, 0.09])
        pool = np.flatnonzero(views.faces.cover == cover)
        index = int(rng.choice(pool) if len(pool) else rng.integers(len(views.faces)))
        crop, points = views.wide(index)
        # Where the photo ends would give away the stretch, so that edge is mostly hidden.
        pixels = continued(crop, rng) if rng.random() < 0.8 else np.ascontiguousarray(crop[..., :3])
        if not views.faces.cover[index] and rng.random() < 0.45:
            pixels, _ = views.covered(pixels, points)
        return pixels, points[:5]

    def _aligned(self, wide: Pixels, points: Floats, log_stretch: float) -> Pixels:
        """Tilt and stretch a wide crop, and align it as slightly wrong landmarks would."""
        rng = self.views.rng
        tilt = geometry.similarity(np.zeros(2), np.zeros(2), 1, rng.normal(0, 0.1))
        stretch = tilt * [[math.exp(log_stretch / 2)], [math.exp(-log_stretch / 2)]]
        found = geometry.apply(stretch, points) + rng.normal(0, rng.choice([2, 2, 5]), (5, 2))
        into = geometry.compose(stretch, geometry.fit_similarity(found, CHECKED_POINTS))
        source = cv2.GaussianBlur(wide, (3, 3), rng.uniform(0.1, 0.8))
        return cv2.warpAffine(source, into, (CHECKED_SIDE, CHECKED_SIDE))

    def _degraded(self, crop: Pixels, min_resolution: float) -> Pixels:
        rng = self.views.rng
        crop = recolour(crop, rng, 1.4)
        if rng.random() < 0.1:
            crop = np.dstack([cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)] * 3)
        if rng.random() < 0.4:
            crop = spoil(crop, rng, min_resolution)
        light = rng.random()
        if light < 0.1:  # a shadow
            across = (_PLACES * np.exp(1j * rng.uniform(0, math.tau))).real + rng.normal(0, 5)
            edge = rng.uniform(1, 18)
            crop = (crop * np.interp(across, [-edge, edge], [1, rng.uniform(0.05, 0.5)])[..., None]).astype(
                "u1"
            )
        elif light < 0.2:  # a dark or backlit face
            noise = rng.normal(0, rng.uniform(0, 2), (*crop.shape[:2], 1))
            dim = crop * rng.uniform(0.05, 0.3) + rng.uniform(0, 40) * rng.integers(2) + noise
            crop = compressed(dim.clip(0, 255).astype(np.uint8), 95)
        if rng.random() < 0.25:  # a photo that ends close to the face
            left, top, right, bottom = rng.integers(-8, 14, 4).clip(0)
            inside = crop[top : CHECKED_SIDE - bottom, left : CHECKED_SIDE - right]
            crop = cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_CONSTANT)
        return crop


def _batch(samples: list[tuple[Pixels, Floats]]) -> tuple[Tensor, Tensor]:
    pixels, targets = zip(*samples, strict=True)
    return tensor(np.stack(pixels)), tensor(np.stack(targets)).float()


def _losses(net: Checker, pixels: Tensor, targets: Tensor) -> dict[str, Tensor]:
    rows, people = net(pixels), targets[:, 0] == 1
    return {
        "person": F.binary_cross_entropy_with_logits(rows[:, 0], targets[:, 0]),
        "stretch": 25 * F.mse_loss(rows[people, 1], targets[people, 1]),
    }


def train_checker(net: Checker, train: Examples, held_out: Examples, path: Path, minutes: float) -> None:
    checked = _batch([held_out.sample() for _ in range(CHECKED_SAMPLES)])
    run = Run(net, path, minutes, lambda: float(torch.stack(list(_losses(net, *checked).values())).sum()))
    soap = Soap(net.parameters())
    # Making a sample takes longer than learning from it, so each one is used a few times.
    pool = deque((train.sample() for _ in range(FIRST_SAMPLES)), maxlen=POOL)
    for rate in run.rates():
        pool.extend(train.sample() for _ in range(FRESH))
        pixels, targets = _batch([pool[index] for index in train.views.rng.integers(len(pool), size=BATCH)])
        pixels[::2] = pixels[::2].flip(2)
        run.descend(**_losses(net, pixels, targets))
        soap.step(3e-3 * rate, decay=0.05)
