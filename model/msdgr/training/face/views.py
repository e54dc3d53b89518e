"""Varied views of the training faces, bare and covered."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.training.common.degrade import blend, recolour, spoil
from msdgr.training.face.occluders import Occluders, real_cover_shown
from msdgr.training.face.photos import MARGIN, WIDE_SIDE, FaceSet
from msdgr.training.face.scenery import Scenery


@dataclass(frozen=True)
class FaceViews:
    faces: FaceSet
    scenery: Scenery
    occluders: Occluders
    rng: Generator

    def wide(self, index: int) -> tuple[Pixels, Floats]:
        """Return a wide RGBA crop, mirrored half the time, and its six points."""
        crop, points = self.faces.crops[index], self.faces.points[index]
        if self.rng.random() < 0.5:
            mirrored = points[[*geometry.MIRRORED_POINTS, 5]] * [-1, 1] + [WIDE_SIDE - 1, 0]
            return cv2.flip(crop, 1), mirrored
        return crop, points

    def surrounded(self, crop: Pixels) -> Pixels:
        """Return the crop in RGB. Most photos end at the face's edge, so a background is added."""
        kind = self.rng.random()
        if kind < 0.2:
            return np.ascontiguousarray(crop[..., :3])
        pixels = self.scenery.square(self.rng, WIDE_SIDE)
        donors = [self.faces.crops[self.rng.choice(self.faces.whole)]] if kind < 0.85 else []
        for layer in [*donors, crop]:
            inside = cv2.blur(cv2.erode(layer[..., 3], np.ones((7, 7), np.uint8)), (7, 7))
            pixels = blend(pixels, layer[..., :3], inside)
        return pixels

    def covered(self, pixels: Pixels, points: Floats) -> tuple[Pixels, Pixels]:
        """Return the wide crop with an occluder in front of it, and the occluder's alpha."""
        layer = self.occluders.draw(self.rng, points[:5])
        return blend(pixels, layer[..., :3], layer[..., 3]), np.ascontiguousarray(layer[..., 3])

    def misalignment(self, error: float) -> Floats:
        """Return the transform from a wide crop to an aligned face, with landmarks `error` pixels off."""
        found = geometry.FACE_POINTS + MARGIN + self.rng.normal(0, error, (5, 2))
        return geometry.fit_similarity(found, geometry.FACE_POINTS)

    def camera(self, pixels: Pixels, spoiled: float) -> Pixels:
        pixels = recolour(pixels, self.rng, 0.7)
        return spoil(pixels, self.rng) if self.rng.random() < spoiled else pixels

    def aligned(self, index: int, covered: bool) -> tuple[Pixels, Floats]:
        """Return an aligned face, and how much of each pixel is visible."""
        cover = self.faces.cover[index]
        crop, points = self.wide(index)
        pixels, shown = self.surrounded(crop), real_cover_shown(cover)
        if covered and not cover:
            pixels, alpha = self.covered(pixels, points)
            shown = 1 - alpha.astype(np.float32) / 255
        into = self.misalignment(2.2 if covered else 1.2)
        pixels = self.camera(geometry.warp(pixels, into, geometry.FACE_SIDE), 0.3)
        softened = cv2.GaussianBlur(geometry.warp(shown, into, geometry.FACE_SIDE), (5, 5), 2)
        return pixels, np.asarray(softened, np.float32)

    def anyone(self, covered: float = 0.2) -> Pixels:
        """Return a random aligned face. A third are blends of two people, which adds variety."""
        crop, points = self.wide(int(self.rng.integers(len(self.faces))))
        pixels = self.surrounded(crop)
        if self.rng.random() < 0.33:
            other = self.surrounded(self.wide(self.rng.choice(self.faces.bare))[0])
            shares = (self.rng.beta(0.7, 0.7, (4, 2)) * 255).astype(np.uint8)
            pixels = blend(pixels, other, cv2.resize(shares, (WIDE_SIDE, WIDE_SIDE)))
        if self.rng.random() < covered:
            pixels, _ = self.covered(pixels, points)
        return self.camera(geometry.warp(pixels, self.misalignment(2), geometry.FACE_SIDE), 0.2)
