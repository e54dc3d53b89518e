"""Cuts out what a liveness network sees of a face, and pools its answers over the frames of a visit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture.face.detection import Face

# An image's longer side must be this many times the face's size. In a tighter crop, the edge of a photo
# or a screen may have been cut away.
MIN_IMAGE_TO_FACE = 1.5
TOO_TIGHT = "Too little shows around the face to check that it is live. Send the camera's whole frame."
LIKE_AN_ATTACK = "The face looks like a printed photo or a screen."


@dataclass(frozen=True)
class Views:
    """The squares around one face that a liveness network sees."""

    pixels: Pixels = field(repr=False)  # (views, side, side, 3)
    too_tight: bool


@dataclass(frozen=True)
class FaceLiveness:
    """The network's answer for one face in one frame."""

    score: float  # from 0 for an attack to 1 for a live face
    too_tight: bool = False

    @property
    def counted(self) -> float:
        """Return the score that decides. A crop that is too tight counts as 0."""
        return 0.0 if self.too_tight else self.score


@dataclass(frozen=True)
class LivenessResult:
    """Whether the frames of one visit show a live face."""

    live: bool
    score: float
    why: str  # why the face is not live; empty if it is


def square_around(pixels: Pixels, centre: Floats, size: float, side: int) -> Pixels:
    """Return a square of the image, resized to `side`. It is shrunk and moved to stay inside the image.

    The resizing does not smooth first, so that fine patterns of paper and screens still show.
    """
    height, width = pixels.shape[:2]
    length = max(min(round(size), height, width), 1)
    left = min(max(round(centre[0] - length / 2), 0), width - length)
    top = min(max(round(centre[1] - length / 2), 0), height - length)
    return cv2.resize(pixels[top : top + length, left : left + length], (side, side))


def cut_views(pixels: Pixels, face: Face, zooms: Sequence[float], side: int) -> Views:
    """Return one square for each zoom, which is the square's size divided by the face's size.

    A face that lies on its side or is upside down is turned upright by quarter turns.
    """
    size = math.sqrt(face.area)
    squares = np.stack([square_around(pixels, face.centre, zoom * size, side) for zoom in zooms])
    upright = np.rot90(squares, round(face.angle / (math.pi / 2)), axes=(1, 2))
    return Views(upright, max(pixels.shape[:2]) < MIN_IMAGE_TO_FACE * face.side)


def pooled(frames: Sequence[FaceLiveness], threshold: float) -> LivenessResult:
    """Return the verdict for one or more frames. It is live only if more than half of the frames are.

    The score is the lower median. So more frames give an attack no more chances to pass.
    """
    middle = sorted(frames, key=lambda frame: frame.counted)[(len(frames) - 1) // 2]
    why = TOO_TIGHT if middle.too_tight else LIKE_AN_ATTACK if middle.score < threshold else ""
    return LivenessResult(not why, middle.counted, why)
