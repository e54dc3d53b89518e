"""Simulates what printing a photo, or showing it on a screen, does to it. Then simulates a camera.

Live faces and attacks go through the same `camera`, so that blur, noise and compression say nothing
about the label.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from msdgr.arrays import Floats, Pixels
from msdgr.training.common.degrade import compressed

LEVELS = np.linspace(0, 1, 256)[:, None]
LUMA = np.array([[0.3, 0.59, 0.11]])
BLUISH = np.array([-1.0, 0.0, 1.0])
# Drawing noise is slow, so each image takes a random window of this one.
NOISE_SIDE = 1200
_NOISE = np.random.default_rng(0).standard_normal((NOISE_SIDE, NOISE_SIDE, 3), np.float32)


def _toned(pixels: Pixels, curves: Floats) -> Pixels:
    """Apply one tone curve (256, 3), from 0 to 1, to each channel."""
    table = (np.broadcast_to(curves, (256, 3)).clip(0, 1) * 255).round().astype(np.uint8)
    return cv2.LUT(pixels, np.ascontiguousarray(table[:, None]))


def _remixed(pixels: Pixels, rng: Generator, saturation: float, crosstalk: float) -> Pixels:
    """Change the saturation, and shift the hues a little. Grey stays grey."""
    shift = rng.normal(0, crosstalk, (3, 3))
    mix = saturation * np.eye(3) + (1 - saturation) * LUMA + shift - shift.mean(1, keepdims=True)
    return cv2.transform(pixels, mix)


def _contrasted(strength: float, middle: float) -> Floats:
    """Return an S-shaped tone curve. A strength of 1 changes nothing."""
    low, high = (
        (LEVELS / middle) ** strength * middle,
        ((1 - LEVELS) / (1 - middle)) ** strength * (1 - middle),
    )
    return low / (low + high)


def _plus(pixels: Pixels, light: Floats) -> Pixels:
    light = np.ascontiguousarray(np.broadcast_to(np.atleast_3d(light), pixels.shape), np.float32)
    return cv2.add(pixels, light, dtype=cv2.CV_8U)


def _noisy(pixels: Pixels, rng: Generator, spread: float, grain: float) -> Pixels:
    """Add noise whose specks are `grain` pixels wide. It has a random amount of colour."""
    height, width = (min(int(side / grain) + 1, NOISE_SIDE - 1) for side in pixels.shape[:2])
    top, left = rng.integers([NOISE_SIDE - height, NOISE_SIDE - width])
    colour = rng.random() ** 2
    mix = spread * (colour * np.eye(3) + (1 - colour) * np.array([[1.0, 0, 0]]))
    noise = cv2.transform(_NOISE[top : top + height, left : left + width], mix)
    return _plus(pixels, np.asarray(cv2.resize(noise, pixels.shape[1::-1]), np.float32))


def _smooth_field(rng: Generator, pixels: Pixels, cells: int) -> Floats:
    values = rng.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(values, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _moire(pixels: Pixels, rng: Generator) -> Pixels:
    """Multiply by bent stripes, which is how a grid of pixels or ink dots beats with a camera's grid."""
    rows, columns = (np.arange(side, dtype=np.float32) for side in pixels.shape[:2])
    frequency, depth = 2 * np.pi / np.exp(rng.uniform(0.8, 3.2)), np.exp(rng.uniform(-4.3, -2.6))
    angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.05)
    colour, gain = rng.choice([0, rng.uniform(0, 2.1)]), np.ones(pixels.shape, np.float32)
    for turn in range(rng.integers(1, 3)):
        across, down = (float(frequency * part(angle + turn * np.pi / 2)) for part in (np.cos, np.sin))
        phase = across * columns + down * rows[:, None] + _smooth_field(rng, pixels, 3) * rng.uniform(0, 5)
        gain += float(depth) * cv2.merge([np.sin(phase + float(colour * at)) for at in range(3)])
    return cv2.multiply(pixels, gain, dtype=cv2.CV_8U)


def _reflection(pixels: Pixels, rng: Generator, scenes: Sequence[Pixels]) -> Pixels:
    """Add a faint image of the room, as glass or glossy paper does."""
    side = int(rng.choice([6, 12, 32, 64]))
    room = cv2.resize(scenes[int(rng.integers(len(scenes)))], (side, side), interpolation=cv2.INTER_AREA)
    room = _toned(_remixed(room, rng, 0.4, 0), LEVELS ** rng.uniform(1, 3))
    room = cv2.resize(room, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return cv2.addWeighted(pixels, rng.uniform(0.85, 1), room, rng.uniform(0.08, 0.4), 0)


def _glare(pixels: Pixels, rng: Generator) -> Pixels:
    """Add a patch of light that ignores the shape of the face."""
    light = (_smooth_field(rng, pixels, int(rng.integers(2, 5))) - rng.uniform(-0.5, 0.7)).clip(0, 1.5)
    return _plus(pixels, light * rng.uniform(10, 55))


def _blurred(pixels: Pixels, sigma: float) -> Pixels:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def on_screen(pixels: Pixels, rng: Generator, scenes: Sequence[Pixels]) -> Pixels:
    """A screen adds a second tone curve, is bluer than a room, and its bright parts are often clipped."""
    pixels = _remixed(pixels, rng, rng.uniform(0.65, 1.45), 0.05)
    cast = np.exp(BLUISH * rng.normal(0.08, 0.07) + rng.normal(0, 0.025, 3))
    curve = _contrasted(rng.uniform(1, 1.9), rng.uniform(0.3, 0.6)) * rng.uniform(0.9, 1.4) * cast
    black = rng.uniform(0, 0.16) * np.exp(BLUISH * rng.uniform(0, 0.5))
    pixels = _toned(pixels, black + (1 - black) * np.minimum(curve, rng.uniform(0.88, 1.1)))
    if rng.random() < 0.6:
        pixels = _blurred(pixels, rng.uniform(0.5, 1.8))
    if rng.random() < 0.5:
        pixels = _moire(pixels, rng)
    if rng.random() < 0.5:
        pixels = _reflection(pixels, rng, scenes)
    return _glare(pixels, rng) if rng.random() < 0.2 else pixels


def on_paper(pixels: Pixels, rng: Generator, scenes: Sequence[Pixels]) -> Pixels:
    """Ink has fewer colours than a face, and neither a deep black nor a bright highlight."""
    saturation = 0 if rng.random() < 0.04 else rng.uniform(0.45, 1.2)
    pixels = _remixed(pixels, rng, saturation, 0.08 * saturation)
    curve = _contrasted(rng.uniform(0.85, 1.7), rng.uniform(0.3, 0.6)) ** np.exp(rng.normal(0, 0.07, 3))
    curve = np.tanh(curve * (knee := rng.uniform(0.5, 2))) / np.tanh(knee)
    black = rng.uniform(0.05, 0.27) * np.exp(rng.normal(0, 0.12, 3))
    white = rng.uniform(0.6, 0.95) * np.exp(rng.normal(0, 0.035, 3))
    if rng.random() < 0.6:
        pixels = _blurred(pixels, rng.uniform(0.5, 1.5))
    pixels = _toned(pixels, black + (white - black) * curve)
    if rng.random() < 0.5:
        pixels = _noisy(pixels, rng, rng.uniform(1.5, 7), rng.uniform(1, 2.5))
    if rng.random() < 0.35:  # A print head leaves straight bands.
        axis = int(rng.integers(2))
        bands = rng.standard_normal(length := int(pixels.shape[axis])) * (rng.random(length) < rng.random())
        pixels = _plus(
            pixels, np.expand_dims(np.convolve(bands, [1, 1], "same"), 1 - axis) * rng.uniform(1, 3)
        )
    if rng.random() < 0.15:
        pixels = _moire(pixels, rng)
    if rng.random() < 0.2:
        pixels = _reflection(pixels, rng, scenes)
    return _glare(pixels, rng) if rng.random() < 0.4 else pixels


def camera(pixels: Pixels, rng: Generator) -> Pixels:
    """Vary the exposure, flare and white balance. Sometimes blur, add noise, sharpen and compress."""
    pixels = _remixed(pixels, rng, np.exp(rng.normal(-0.07, 0.14)), 0.015)
    gain = np.exp(rng.normal(-0.1, 0.2) + BLUISH * rng.normal(0.015, 0.045) + rng.normal(0, 0.015, 3))
    pixels = _toned(pixels, LEVELS ** np.exp(rng.normal(0, 0.12)) * gain + rng.normal(0, 0.018))
    if rng.random() < 0.5:  # In dim light or against the light, a live face is as flat as a print.
        flare = rng.uniform(0, 0.13) * np.exp(rng.normal(0, 0.15, 3))
        pixels = _toned(pixels, flare + LEVELS * rng.uniform(0.3, 1 - flare.mean()))
    if rng.random() < 0.55:
        pixels = cv2.GaussianBlur(
            pixels, (0, 0), (sigma := rng.uniform(0.4, 1.5)), sigmaY=sigma * rng.uniform(0.7, 1.3)
        )
    if rng.random() < 0.6:
        pixels = _noisy(pixels, rng, np.exp(rng.uniform(0, 1.9)), rng.uniform(1, 2.5))
    if rng.random() < 0.3:
        amount = rng.uniform(0.3, 1.2)
        pixels = cv2.addWeighted(pixels, 1 + amount, _blurred(pixels, rng.uniform(0.8, 2)), -amount, 0)
    return compressed(pixels, int(rng.integers(35, 98))) if rng.random() < 0.7 else pixels


def in_infrared(pixels: Pixels, rng: Generator) -> Pixels:
    """Take away the colour. Skin is often brighter at night, as it is in the red channel."""
    grey = cv2.transform(pixels, np.tile(rng.dirichlet([3, 2, 1]), (3, 1)))
    return _toned(grey, LEVELS ** rng.uniform(0.6, 1.1))
