"""Altered copies of an aligned face. They stand in for the photos that a small folder lacks."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.capture.geometry import FACE_SIDE

Alteration = Callable[[Pixels, Generator], Pixels]
MIDDLE = np.full(2, (FACE_SIDE - 1) / 2)
MASK_COLOURS = ((160, 200, 225), (230, 230, 228), (28, 28, 32))


def retaken(face: Pixels, rng: Generator, shift: float = 1.5) -> Pixels:
    """Return the face mirrored, in another light, and out of alignment by about `shift` pixels."""
    moved = geometry.similarity(
        MIDDLE, MIDDLE + rng.normal(0, shift, 2), 1 + rng.normal(0, 0.02 * shift), rng.normal(0, 0.02 * shift)
    )
    warped = cv2.warpAffine(cv2.flip(face, 1), moved, (FACE_SIDE, FACE_SIDE), borderMode=cv2.BORDER_REPLICATE)
    light = 1 + rng.normal(0, 0.2) * np.linspace(-1, 1, FACE_SIDE)[:, None] + rng.normal(0, 0.04, 3)
    return _as_pixels(255 * (warped / 255) ** np.exp(rng.normal(0, 0.2)) * light)


def blurred(face: Pixels, rng: Generator) -> Pixels:
    """Return the face out of focus or far away, but usually not so much that it would be refused."""
    if rng.random() < 0.5:
        return cv2.GaussianBlur(face, (0, 0), rng.uniform(1.8, 3))
    side = int(rng.integers(22, 36))
    small = cv2.resize(face, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.resize(_as_pixels(small + rng.normal(0, 3, small.shape)), (FACE_SIDE, FACE_SIDE))


def masked(face: Pixels, rng: Generator) -> Pixels:
    """Return the face with a mask drawn from the nose to the chin."""
    top, half = rng.uniform(57, 66), rng.uniform(35, 44)
    right = np.array([(0, top), (0.4 * half, top + 4), (half, top + 8), (0.92 * half, 94), (0.5 * half, 116)])
    outline = np.vstack([right, right[::-1] * [-1, 1]]) + rng.normal((MIDDLE[0], 0), 1, (10, 2))
    shape = cv2.fillPoly(np.zeros((FACE_SIDE, FACE_SIDE), np.uint8), [outline.round().astype(np.int32)], 255)
    colour = MASK_COLOURS[rng.integers(3)] if rng.random() < 0.8 else rng.uniform(20, 230, 3)
    return _covered(face, shape, np.array(colour, float), rng)


def with_sunglasses(face: Pixels, rng: Generator) -> Pixels:
    shape = np.zeros((FACE_SIDE, FACE_SIDE), np.uint8)
    row, radii = int(rng.integers(51, 56)), (int(rng.integers(15, 19)), int(rng.integers(10, 15)))
    for column in (36, 76):
        cv2.ellipse(shape, (column, row), radii, 0, 0, 360, 255, cv2.FILLED)
    cv2.line(shape, (14, row - 6), (98, row - 6), 255, 3)
    return _covered(face, shape, rng.uniform(8, 45) + rng.normal(0, 5, 3), rng)


def _covered(face: Pixels, shape: Pixels, colour: Floats, rng: Generator) -> Pixels:
    """Fill a shape with a colour that has some light and shade."""
    shading = cv2.resize(rng.normal(0, 10, (9, 4)), (FACE_SIDE, FACE_SIDE), interpolation=cv2.INTER_CUBIC)
    opacity = cv2.GaussianBlur(shape, (3, 3), 0.7)[..., None] / 255
    return _as_pixels(opacity * (colour + shading[..., None]) + (1 - opacity) * face)


def _as_pixels(values: Floats) -> Pixels:
    return values.clip(0, 255).round().astype(np.uint8)


# The flaws that a copy can have. `Population.flaw` counts them from 1.
FLAWS: tuple[Alteration, ...] = (blurred, masked, with_sunglasses)
