"""Compares small grey pictures window by window, so that other light or a partial cover matters little."""

from dataclasses import dataclass

import cv2
import numpy as np

from msdgr.arrays import Flags, Floats, Pixels

# Detail is what a blur of this many pixels removes. It is compared in windows with this side.
BLUR, WINDOW = 1.5, 7
# A window is plain if its detail is under this many grey levels. Sensor noise stays below that.
PLAIN_LEVELS = 1.5
# Two windows with this correlation show the same thing.
SAME = 0.85


@dataclass(frozen=True)
class Detail:
    """A picture's fine detail. Each array has the picture's shape."""

    values: Floats
    strength: Floats  # the root mean square of the values, in the window around each pixel
    brightness: Floats  # the mean grey level in that window

    @classmethod
    def of(cls, grey: Pixels) -> "Detail":
        levels = grey.astype(np.float32)
        values = levels - cv2.GaussianBlur(levels, (0, 0), BLUR)
        return cls(values, np.sqrt(_window_means(values**2).clip(1e-6)), _window_means(levels))

    @property
    def is_plain(self) -> Flags:
        return self.strength < PLAIN_LEVELS

    def is_same(self, other: "Detail") -> Flags:
        """Return whether each window has the same detail as that window of another picture."""
        return _window_means(self.values * other.values) > SAME * self.strength * other.strength

    def distance_moved(self, other: "Detail", where: Flags) -> float:
        """Return how far the detail at `where` has moved, if that is under a pixel (Lucas and Kanade)."""
        before, after = self.values / self.strength, other.values / other.strength
        slopes = np.column_stack([np.gradient(before, axis=axis)[where] for axis in (0, 1)])
        return float(np.linalg.norm(np.linalg.lstsq(slopes, (after - before)[where], rcond=None)[0]))


def _window_means(values: Floats) -> Floats:
    return np.asarray(cv2.blur(values, (WINDOW, WINDOW)))
