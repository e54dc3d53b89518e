"""Decides where new faces are searched for. Searching a still scene would waste most of the CPU time."""

import math

import cv2
import numpy as np

from msdgr.arrays import Flags, Floats, Pixels
from msdgr_service.tools.watch.config import WHOLE_PICTURE, Camera, Zone
from msdgr_service.tools.watch.frames import Converter, Frame

# Frames are compared at this size, which averages the sensor's noise away.
SMALL_SIZE = (64, 48)
# Something moves if this many pixels of the zone have changed by this many grey levels.
CHANGED_PIXELS, GREY_LEVELS = 3, 10
# A place is searched for the first time after it has changed. The whole picture is, once in the second.
AFTER_MOTION_SECONDS, WHOLE_SECONDS = 1.0, 10.0
# The search reaches this share of the picture beyond the changes.
MARGIN = 0.12


class Motion:
    def __init__(self, camera: Camera) -> None:
        self._zone, self._ignored, self._shrink = camera.zone, camera.ignore, Converter("gray", SMALL_SIZE)
        self.small: Pixels = np.zeros((0, 0), np.uint8)  # the latest frame, in grey
        self.still_pixels: Flags = np.zeros((0, 0), bool)  # those of it that have not changed lately
        self._before: Pixels = np.zeros((0, 0), np.uint8)  # each pixel's value when it last changed
        self._changed_at: Floats = np.zeros((0, 0))
        self._whole_at = -math.inf
        self.is_still = False

    def area_to_search(self, frame: Frame) -> Zone | None:
        """Return the part of the frame where a new face may be, or None if nothing has moved in the zone."""
        small = self.small = self._shrink(frame)
        if self._before.shape != small.shape:
            self._before, self._changed_at = small.copy(), np.full(small.shape, frame.time)
        changed = cv2.absdiff(self._before, small) > GREY_LEVELS
        self._before[changed], self._changed_at[changed] = small[changed], frame.time
        recent = self._changed_at >= frame.time - AFTER_MOTION_SECONDS
        self.still_pixels = ~recent
        for zone in self._ignored:
            recent[part_of(recent.shape, zone)] = False
        self.is_still = bool(np.count_nonzero(recent[part_of(recent.shape, self._zone)]) < CHANGED_PIXELS)
        if frame.time - self._whole_at >= WHOLE_SECONDS:
            self._whole_at = frame.time
            return WHOLE_PICTURE
        if self.is_still:
            return None
        x, y, width, height = cv2.boundingRect(recent.astype(np.uint8))
        edges = np.array([x, y, x + width, y + height]) / (small.shape[::-1] * 2)
        left, top, right, bottom = (edges + MARGIN * np.array([-1, -1, 1, 1])).clip(0, 1).tolist()
        return left, top, right, bottom


def part_of(shape: tuple[int, ...], zone: Zone) -> tuple[slice, slice]:
    """Return a zone's rows and columns in an image of this shape."""
    (height, width), (left, top, right, bottom) = shape[:2], zone
    rows = slice(int(top * height), math.ceil(bottom * height))
    return rows, slice(int(left * width), math.ceil(right * width))
