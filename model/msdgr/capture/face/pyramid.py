"""Keeps an image at its full size, a half, a quarter and so on, to make small views without aliasing."""

import cv2

from msdgr.arrays import Pixels
from msdgr.capture.geometry import as_matrix

# Neighbouring pixels of a crop are at most this far apart in the level that it is taken from.
LONGEST_STEP = 1.67


class Pyramid:
    def __init__(self, pixels: Pixels) -> None:
        self.pixels, self._levels = pixels, [pixels]

    def _level(self, step: float, longest: float) -> tuple[Pixels, int]:
        """Return the largest level on which `step` is at most `longest` pixels, and its reduction."""
        depth = 0
        while step > longest * 2**depth and min(self._levels[depth].shape[:2]) > 1:
            if depth + 1 == len(self._levels):
                height, width = (side // 2 for side in self._levels[depth].shape[:2])
                self._levels.append(
                    cv2.resize(self._levels[depth][: 2 * height, : 2 * width], (width, height))
                )
            depth += 1
        return self._levels[depth], 2**depth

    def shrunk(self, width: int, height: int) -> Pixels:
        # Bilinear resizing by two at most averages nearly as well as INTER_AREA, and is far faster.
        level, _ = self._level(max(self.pixels.shape[:2]) / max(width, height), 2)
        return cv2.resize(level, (width, height))

    def crop(self, centre: complex, step: complex, side: int) -> Pixels:
        """Return a square around `centre`. One pixel to the right in it is a move by `step` in the image."""
        level, reduced = self._level(abs(step), LONGEST_STEP)
        step /= reduced
        corner = (centre + 0.5 + 0.5j) / reduced - (0.5 + 0.5j) - step * (1 + 1j) * (side - 1) / 2
        back = as_matrix(step, corner)
        return cv2.warpAffine(level, back, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
