"""Cuts out what a liveness network sees of a face, and pools its answers over the frames of a visit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture.face.detection import Face

# What a frame lacks for a fair check. With "some light", the face is dim but not dark.
Lack = Literal["framing", "light", "colour", "some light"]
Cause = Literal["attack", "scene", "framing", "light", "colour"]
WHY: dict[Cause, str] = {
    "attack": "The face looks like a printed photo or a screen.",
    "scene": "The frame shows none of the camera's usual scene, as when a picture fills it. If the camera "
    "was moved, step out of its view for a moment.",
    "framing": "Too little shows around the face to check that it is live. Send the camera's whole frame.",
    "light": "The face is too dark to check that it is live. Add light at the camera.",
    "colour": "The image has no colour, as in a camera's infrared mode, and the face could not be confirmed "
    "as live. Add light, or set the camera to colour.",
}
# An image's longer side must be this many times the face's size. In a tighter crop, the edge of a photo
# or a screen may have been cut away.
MIN_IMAGE_TO_FACE = 1.5
# The level, of 255, that the brightest twentieth of a face must reach. Highlights depend less on the
# skin's tone than the mean does.
MIN_HIGHLIGHT = 32
# Below this level a face can pass, but live faces often do not. So a refusal names the light.
GOOD_HIGHLIGHT = 64
# The least spread of colour, in levels, in a frame. An even tint has none.
MIN_COLOUR = 1.0
MEASURED_SIDE = 32


@dataclass(frozen=True)
class Views:
    """The squares around one face that a liveness network sees."""

    pixels: Pixels = field(repr=False)  # (views, side, side, 3)
    lacks: Lack | None


@dataclass(frozen=True)
class FaceLiveness:
    """The network's answer for one face in one frame."""

    score: float  # from 0 for an attack to 1 for a live face
    lacks: Lack | None = None

    @property
    def judged(self) -> bool:
        """Say whether the score counts. A tight crop or darkness would hide the signs of an attack."""
        return self.lacks not in ("framing", "light")

    @property
    def counted(self) -> float:
        """Return the score that decides."""
        return self.score if self.judged else 0.0


@dataclass(frozen=True)
class LivenessResult:
    """Whether the frames of one visit show a live face."""

    live: bool
    score: float
    why: str  # why the face is not live; empty if it is
    cause: Cause | None = None  # the same as one word


def square_around(pixels: Pixels, centre: Floats, size: float, side: int) -> Pixels:
    """Return a square of the image, resized to `side`. It is shrunk and moved to stay inside the image.

    The resizing does not smooth first, so that fine patterns of paper and screens still show.
    """
    height, width = pixels.shape[:2]
    length = max(min(round(size), height, width), 1)
    left = min(max(round(centre[0] - length / 2), 0), width - length)
    top = min(max(round(centre[1] - length / 2), 0), height - length)
    return cv2.resize(pixels[top : top + length, left : left + length], (side, side))


def what_lacks(pixels: Pixels, face: Face) -> Lack | None:
    """Return what keeps the frame from a fair check, if anything does."""
    if max(pixels.shape[:2]) < MIN_IMAGE_TO_FACE * face.side:
        return "framing"
    size = math.sqrt(face.area)
    inside = square_around(pixels, face.centre, 0.8 * size, MEASURED_SIDE)
    if (highlight := np.quantile(inside.max(2), 0.95)) < MIN_HIGHLIGHT:
        return "light"
    # The whole frame is measured, so that a grey print in a coloured room does not count as infrared.
    whole = cv2.cvtColor(cv2.resize(pixels, (MEASURED_SIDE, MEASURED_SIDE)), cv2.COLOR_RGB2YCrCb)
    if whole[..., 1:].std((0, 1)).max() < MIN_COLOUR:
        return "colour"
    return "some light" if highlight < GOOD_HIGHLIGHT else None


def cut_views(pixels: Pixels, face: Face, zooms: Sequence[float], side: int) -> Views:
    """Return one square for each zoom, which is the square's size divided by the face's size.

    A face that lies on its side or is upside down is turned upright by quarter turns.
    """
    size = math.sqrt(face.area)
    squares = np.stack([square_around(pixels, face.centre, zoom * size, side) for zoom in zooms])
    upright = np.rot90(squares, round(face.angle / (math.pi / 2)), axes=(1, 2))
    return Views(upright, what_lacks(pixels, face))


def pooled(frames: Sequence[FaceLiveness], threshold: float) -> LivenessResult:
    """Return the verdict for one or more frames. It is live only if more than half of the frames are.

    The score is the lower median. So more frames give an attack no more chances to pass.
    """
    middle = sorted(frames, key=lambda frame: frame.counted)[(len(frames) - 1) // 2]
    if middle.judged and middle.score >= threshold:
        return LivenessResult(True, middle.score, "")
    cause: Cause = "light" if middle.lacks == "some light" else middle.lacks or "attack"
    return LivenessResult(False, middle.counted, WHY[cause], cause)
