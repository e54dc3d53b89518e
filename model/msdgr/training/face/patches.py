"""Trains the network of one patch, on bare faces.

Its target is the whole face's feature, so a patch can be compared with templates that have no patches.
"""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from msdgr.arrays import Floats, Pixels, unit
from msdgr.capture import geometry
from msdgr.evaluation.folders import COVERS
from msdgr.evaluation.metrics import Scores
from msdgr.nn.patch import PatchNetwork
from msdgr.nn.precision import fast
from msdgr.training.common.degrade import blend
from msdgr.training.common.machine import tensor
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap
from msdgr.training.face.batches import Guide, Lessons
from msdgr.training.face.network import Centres
from msdgr.training.face.photos import MARGIN, WIDE_SIDE, FaceSet
from msdgr.training.face.views import FaceViews

RATE, HEAD_RATE = 4e-4, 1e-5
PHOTOS, BLENDS = 40, 8
COPY_WEIGHT, MARGIN_WEIGHT = 15, 0.4
# The first blocks cost the most and change the least. They learn only once the rate has fallen this far.
EARLY_BLOCKS, EARLY_BLOCKS_BELOW = 7, 0.3
MOST_BARE, MOST_COVERED = 1200, 800


def train_patch(
    net: PatchNetwork, lessons: Lessons, views: FaceViews, validation: "PatchValidation", path: Path,
    minutes: float,
) -> None:  # fmt: skip
    faces, rng, backbone = views.faces, views.rng, net.backbone
    person = tensor(faces.person)
    targets = F.normalize(2 * lessons.photos + lessons.people[person])
    chances = np.bincount(faces.person)[faces.person[faces.bare]] ** -0.5
    centres = Centres(views, targets.shape[1], lessons)
    early = backbone.blocks[:EARLY_BLOCKS]
    optimisers = [
        (Soap(early.parameters()), RATE),
        (Soap(backbone.blocks[EARLY_BLOCKS:].parameters()), RATE),
        (Soap(backbone.head.parameters()), HEAD_RATE),
    ]
    run, highest = Run(net, path, minutes, validation), 0.0
    for rate in run.rates():
        early.requires_grad_(rate < min(highest, EARLY_BLOCKS_BELOW))
        highest = max(highest, rate)
        photos = rng.choice(faces.bare, PHOTOS, p=chances / chances.sum())
        # Blends of two people keep the network from learning the few people there are by heart.
        blends = tensor(np.stack([_blended(views) for _ in range(BLENDS)]))
        pixels = torch.cat([tensor(np.stack([_view(views, photo) for photo in photos])), blends])
        with fast():
            with torch.no_grad():
                wanted = torch.cat([targets[photos], F.normalize(lessons.guide(blends.float()).float())])
            features = net(pixels)
        run.descend(
            copy=COPY_WEIGHT * (1 - (features * wanted).sum(1)).mean(),
            margin=MARGIN_WEIGHT * centres(features[:PHOTOS], person[photos]),
        )
        for soap, full_rate in optimisers:
            soap.step(full_rate * rate)


def _blended(views: FaceViews) -> Pixels:
    first, second = (views.wide(row)[0][..., :3] for row in views.rng.choice(views.faces.bare, 2))
    mixed = blend(first, second, np.full(first.shape[:2], views.rng.integers(64, 192), np.uint8))
    return views.camera(geometry.warp(mixed, views.misalignment(1.2), geometry.FACE_SIDE), 0)


def _view(views: FaceViews, photo: int) -> Pixels:
    """Return a face as a door sees a covered one: less well aligned, and often under a cap or a scarf."""
    rng = views.rng
    crop, points = views.wide(photo)
    pixels, kind = views.surrounded(crop), rng.random()
    if kind < 0.3:
        pixels = blend(pixels, views.occluders.fill(rng), _headwear(rng))
    elif kind < 0.45:
        layer = views.occluders.draw_cover(rng, "masked", points[:5] - [0, rng.uniform(0, 4)])
        pixels = blend(pixels, layer[..., :3], layer[..., 3])
    into = views.misalignment(rng.uniform(1, 3))
    return views.camera(geometry.warp(pixels, into, geometry.FACE_SIDE), 0.4)


def _headwear(rng: np.random.Generator) -> Pixels:
    """Return the alpha of cloth that leaves an opening: a cap, a headscarf or a veil."""
    top, bottom = rng.uniform(14, 43), rng.choice([rng.uniform(60, 72), rng.uniform(105, 125), 200])
    half_width = rng.uniform(36, 50) if rng.random() < 0.6 else 150
    centre = (MARGIN + 56 + rng.normal(0, 3), MARGIN + (top + bottom) / 2)
    alpha = np.full((WIDE_SIDE, WIDE_SIDE), 255, np.uint8)
    cv2.ellipse(alpha, (centre, (2 * half_width, bottom - top), rng.normal(0, 4)), 0, cv2.FILLED)
    return cv2.GaussianBlur(alpha, (5, 5), rng.uniform(0.3, 2))


class PatchValidation:
    """Measures the misses at FMR 0.1% of a probe's patch, against a reference's two features.

    The probes wear `cover` if any validation photos do, and are bare otherwise.
    """

    def __init__(self, net: PatchNetwork, guide: Guide, faces: FaceSet, cover: str) -> None:
        rng = np.random.default_rng(0)
        bare = rng.permutation(faces.bare)[:MOST_BARE]
        covered = rng.permutation(np.flatnonzero(faces.cover == COVERS.index(cover)))[:MOST_COVERED]
        probes = covered if len(covered) else bare[:MOST_COVERED]
        self._net, self._pixels = net, [tensor(faces.aligned(rows)) for rows in (probes, bare)]
        self._same = (faces.person[probes, None] == faces.person[bare]) & (probes[:, None] != bare)
        self._different = faces.family[probes, None] != faces.family[bare]
        self._whole = self._features(guide, self._pixels[1])

    def __call__(self) -> float:
        probes, references = (self._features(self._net, pixels) for pixels in self._pixels)
        scores = probes @ unit(references + self._whole).T
        return 1 - Scores(scores[self._same], scores[self._different]).tar_at(1e-3)

    @staticmethod
    @torch.no_grad()
    def _features(network: Guide, pixels: Tensor) -> Floats:
        with fast():
            features = torch.cat([network(batch.float()).float() for batch in pixels.split(16)])
        return F.normalize(features).numpy(force=True)
