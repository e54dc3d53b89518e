"""Affine transforms, as (2, 3) matrices that take one image's (x, y) to another's.

A pixel's centre has whole coordinates, as in OpenCV.
"""

import cmath
import math

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels

FACE_SIDE = 112
# ArcFace's five points in an aligned face: the eyes, the nose and the mouth's corners, each pair
# from the image's left to its right.
FACE_POINTS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)  # fmt: skip
MIRRORED_POINTS = [1, 0, 2, 4, 3]


def similarity(source: Floats, target: Floats, scale: float, angle: float = 0.0) -> Floats:
    """Return the transform that scales and turns (in radians) about `source`, and moves it to `target`."""
    factor = cmath.rect(scale, angle)
    return as_matrix(factor, complex(*target.tolist()) - factor * complex(*source.tolist()))


def as_matrix(factor: complex, shift: complex) -> Floats:
    """Return the similarity that takes the point z = x + iy to factor · z + shift."""
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def enlargement(factor: float) -> Floats:
    """Return the transform from a copy that was reduced by `factor` to the full image."""
    return as_matrix(factor, (factor - 1) * (0.5 + 0.5j))


def fit_similarity(source: Floats, target: Floats) -> Floats:
    """Return the least-squares similarity from the points `source` (n, 2) to `target` (n, 2)."""
    return as_matrix(*fit_factor_and_shift(source, target))


def fit_factor_and_shift(source: Floats, target: Floats) -> tuple[complex, complex]:
    """Return that similarity in complex numbers. For a few points, plain Python is faster than NumPy."""
    before, after = ([complex(x, y) for x, y in points.tolist()] for points in (source, target))
    start, end = sum(before) / len(before), sum(after) / len(after)
    product = sum((old - start).conjugate() * new for old, new in zip(before, after, strict=True))
    factor = product / max(sum(abs(old - start) ** 2 for old in before), 1e-9)
    return factor, end - factor * start


def apply(transform: Floats, points: Floats) -> Floats:
    return points @ transform[:, :2].T + transform[:, 2]


def compose(first: Floats, second: Floats) -> Floats:
    """Return the transform that applies `first` and then `second`."""
    both: Floats = second @ np.array([*first.tolist(), [0, 0, 1]])
    return both


def invert(transform: Floats) -> Floats:
    return np.asarray(cv2.invertAffineTransform(transform), np.float64)


def scale_of(transform: Floats) -> float:
    """Return how many times the transform enlarges. If it also stretches, this is the geometric mean."""
    (a, b), (c, d) = transform[:, :2].tolist()
    return math.sqrt(abs(a * d - b * c))


def warp(pixels: Pixels, transform: Floats, side: int, border: int = cv2.BORDER_CONSTANT) -> Pixels:
    """Return the square that `transform` leads to, without aliasing. By default it is black outside."""
    scale = scale_of(transform)
    if scale < 0.6:
        corners = apply(invert(transform), np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]) * side)
        left, top = np.maximum(corners.min(0) - 2 / scale, 0).astype(int)
        right, bottom = np.maximum(corners.max(0) + 2 / scale, 0).astype(int)
        part = pixels[top:bottom, left:right]
        if part.size:
            size = np.array(part.shape[1::-1])
            shrunk = np.maximum(np.round(size * scale * 1.25), 1).astype(int)
            pixels = cv2.resize(part, shrunk.tolist(), interpolation=cv2.INTER_AREA)
            step = size / shrunk
            origin = apply(transform, np.array([left, top]) + (step - 1) / 2)
            transform = np.column_stack([transform[:, :2] * step, origin])
    return cv2.warpAffine(pixels, transform, (side, side), borderMode=border)
