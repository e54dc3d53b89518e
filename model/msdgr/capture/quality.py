"""Simple measures of an image. They set an upper limit on its quality, and say what to fix."""

from dataclasses import dataclass

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels

# For each measure: the value that gives a quality of 0, the value that gives 1, and advice for a low value.
Limits = dict[str, tuple[float, float, str]]


@dataclass(frozen=True)
class Assessment:
    measures: dict[str, float]
    ceiling: float  # the quality that the worst measure allows
    weakness: str


def assess(measures: dict[str, float], limits: Limits, otherwise: str) -> Assessment:
    """Grade the measures. The weakness is the worst measure's advice, or `otherwise` if none is low."""
    grades = {
        name: min(max((measures[name] - worst) / (best - worst), 0), 1)
        for name, (worst, best, _) in limits.items()
    }
    weakest = min(grades, key=grades.__getitem__)
    rounded = {name: round(value, 3) for name, value in measures.items()}
    return Assessment(rounded, grades[weakest], limits[weakest][2] if grades[weakest] < 0.6 else otherwise)


def sharpness(grey: Pixels) -> float:
    """Return the ratio of fine detail to coarse detail. It ignores contrast, and most noise."""
    levels = grey.astype(np.float32)
    fine, middle, coarse = (cv2.GaussianBlur(levels, (0, 0), sigma) for sigma in (0.8, 1.6, 4))
    return spread(fine - middle) / (spread(middle - coarse) + 1e-3)


def spread(plane: Pixels | Floats) -> float:
    """Return the standard deviation of a one-channel image. OpenCV finds it faster than NumPy."""
    return float(cv2.meanStdDev(plane)[1].item())
