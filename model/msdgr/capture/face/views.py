"""Changed copies of an image, in which the detector sees a face better."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.capture.face.detection import Face
from msdgr.capture.face.lighting import even_out, exposed
from msdgr.capture.face.pyramid import Pyramid

_QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
# A view around one face has this side, and is twice as wide as the face.
_AROUND_SIDE = 112
_MIDDLE = slice(41, 71)  # Its rows and columns that show only the face.


@dataclass(frozen=True)
class View:
    pixels: Pixels
    back: Floats  # (2, 3): the transform from `pixels` to the image

    @classmethod
    def whole(cls, pyramid: Pyramid) -> "View":
        return cls(pyramid.pixels, np.eye(2, 3))

    @classmethod
    def resized(cls, pyramid: Pyramid, longer_side: int) -> "View":
        size = np.array(pyramid.pixels.shape[1::-1])
        resized = np.maximum(size * longer_side / size.max(), 1).round().astype(int)
        step = size / resized
        return cls(pyramid.shrunk(*resized.tolist()), np.column_stack([np.diag(step), (step - 1) / 2]))

    @classmethod
    def around(cls, pyramid: Pyramid, face: Face) -> "View":
        """Return a small square around a face, along the image's axes, without the face's stretch."""
        step, middle = 2 * face.side / _AROUND_SIDE, np.full(2, (_AROUND_SIDE - 1) / 2)
        pixels = pyramid.crop(complex(*face.centre.tolist()), step, _AROUND_SIDE)
        view = cls(pixels, geometry.similarity(middle, face.centre, step))
        if face.stretch == 1:
            return view
        undo = face.unstretching()
        undo[:, 2] = middle - undo[:, :2] @ middle
        return view._changed(geometry.warp(pixels, undo, _AROUND_SIDE), geometry.invert(undo))

    def turned(self, turns: int) -> "View":
        """Return the view turned anticlockwise by one, two or three quarter turns."""
        pixels = cv2.rotate(self.pixels, _QUARTER_TURNS[turns])
        source, target = ((np.array(each.shape[1::-1]) - 1) / 2 for each in (pixels, self.pixels))
        return self._changed(pixels, geometry.similarity(source, target, 1, turns * math.pi / 2))

    def extended(self, margin: int) -> "View":
        """Return the view with its outermost pixels repeated for `margin` pixels on each side."""
        pixels = cv2.copyMakeBorder(self.pixels, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        return self._changed(pixels, geometry.similarity(np.full(2, margin), np.zeros(2), 1))

    def evenly_lit(self, radius: float) -> "View":
        return View(even_out(self.pixels, radius), self.back)

    def exposed_for_its_middle(self) -> "View":
        """Return a view `around` a face with the exposure that suits the face, whatever lies behind it."""
        grey = cv2.blur(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), (2, 2))
        levels = grey[_MIDDLE, _MIDDLE].astype(np.float32).ravel()
        return View(exposed(self.pixels.astype(np.float32), levels), self.back)

    def from_image(self, faces: list[Face]) -> list[Face]:
        """Return faces of the image in this view's coordinates."""
        into = geometry.invert(self.back)
        return [face.moved(into) for face in faces]

    def to_image(self, faces: list[Face]) -> list[Face]:
        """Return faces of this view in the image's coordinates."""
        return [face.moved(self.back) for face in faces]

    def _changed(self, pixels: Pixels, to_this_view: Floats) -> "View":
        return View(pixels, geometry.compose(to_this_view, self.back))
