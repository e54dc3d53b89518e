"""Faces and their five landmarks: proposals from an image pyramid, then a closer look at each."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry

Network = Callable[[Pixels], Floats]

STRIDE = 8
# The proposer knows faces of this size and up to twice it. Sizes are a box's longer side.
LEVEL_FACE = 19
CROP_SIDE = 64
CROP_FACE = 52
MAX_PROPOSALS = 48
PROPOSAL_LOGIT, FIRST_LOOK_LOGIT, LATER_LOOK_LOGIT, FACE_LOGIT = -2.0, -3.0, -2.0, 0.5
DOUBTFUL_LOGIT, SURER_BY = 4.5, 3.0
MAX_LOOKS = 4
# How far, as a share of its size, a face may move in one look and count as settled.
SLACK, LAST_SLACK = 0.04, 0.1


@dataclass(frozen=True)
class Face:
    centre: Floats
    size: Floats  # the box's width and height, along the face's own axes
    angle: float  # radians, clockwise from upright
    logit: float
    landmarks: Floats | None = None  # (5, 2); a proposal has none

    @property
    def area(self) -> float:
        return float(self.size.prod())

    def into_crop(self) -> Floats:
        middle = np.full(2, (CROP_SIDE - 1) / 2)
        return geometry.similarity(self.centre, middle, CROP_FACE / self.size.max(), -self.angle)


@dataclass(frozen=True)
class FaceDetector:
    proposer: Network
    refiner: Network

    def find(self, pixels: Pixels) -> list[Face]:
        """Every face, at any angle, whose size is at least a fortieth of the image's."""
        faces = self._settle(pixels, propose(self.proposer, pixels))
        if not faces:
            return [face for face in self._settle(pixels, _filling(pixels)) if face.logit > DOUBTFUL_LOGIT]
        # Beside a much surer face, a doubtful one is most often a pattern in the background.
        return [face for face in faces if face.logit > min(DOUBTFUL_LOGIT, faces[0].logit - SURER_BY)]

    def _settle(self, pixels: Pixels, unsettled: list[Face]) -> list[Face]:
        """The guesses that come to rest on a face, best first."""
        faces = []
        for look in range(MAX_LOOKS):
            if not unsettled:
                break
            moves = zip(unsettled, self.look_at(pixels, unsettled), strict=True)
            unsettled = []
            for before, after in moves:
                slack = LAST_SLACK if look == MAX_LOOKS - 1 else SLACK
                if look and after.logit > FACE_LOGIT and _settled(before, after, slack):
                    faces.append(after)
                elif after.logit > (LATER_LOOK_LOGIT if look else FIRST_LOOK_LOGIT):
                    unsettled.append(after)
            unsettled = _distinct(unsettled, 0.15)
        return _distinct(faces, 0.4)

    def look_at(self, pixels: Pixels, faces: list[Face]) -> list[Face]:
        """Each face again, as the refiner sees it in its own crop."""
        transforms = [face.into_crop() for face in faces]
        rows = self.refiner(np.stack([geometry.warp(pixels, t, CROP_SIDE) for t in transforms]))
        seen = []
        for into, row in zip(transforms, rows, strict=True):
            points = geometry.apply(geometry.invert(into), (row[1:13].reshape(6, 2) + 0.5) * CROP_SIDE)
            size = np.exp(row[13:].clip(-1, 1)) * CROP_FACE / geometry.scale_of(into)
            upright = geometry.fit_similarity(geometry.FACE_POINTS, points[:5])
            angle = math.atan2(upright[1, 0], upright[0, 0])
            seen.append(Face(points[5], size, angle, float(row[0]), points[:5]))
        return seen


def propose(proposer: Network, pixels: Pixels) -> list[Face]:
    """Likely faces, best first. All levels of the pyramid share one canvas and one pass."""
    full = np.array(pixels.shape[1::-1])
    smallest_face = max(full.max() / 40, min(28, full.max() / 2))
    sizes = [np.maximum(np.round(full * LEVEL_FACE / smallest_face), 1).astype(int)]
    while sizes[-1].max() > 1.5 * LEVEL_FACE:
        sizes.append((sizes[-1] + 1) // 2)
    gap = 2 * STRIDE
    corners = [np.array([STRIDE, STRIDE]), np.array([sizes[0][0] + STRIDE + gap, STRIDE])]
    for size in sizes[1:-1]:
        corners.append(corners[-1] + [0, size[1] + gap])
    levels = list(zip(corners, sizes, strict=False))
    extent = np.max([corner + size for corner, size in levels], axis=0) + STRIDE
    canvas = np.zeros((extent[1], extent[0], 3), np.uint8)
    level = pixels
    for (left, top), (width, height) in levels:
        level = _shrink(level, width, height)
        canvas[top : top + height, left : left + width] = level

    cells = proposer(canvas[None])[0]
    logits = np.ascontiguousarray(cells[..., 0])
    peaks = (logits > PROPOSAL_LOGIT) & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8)))
    best = np.argsort(-logits[peaks])[:MAX_PROPOSALS]
    faces = []
    for (row, column), cell in zip(np.argwhere(peaks)[best], cells[peaks][best], strict=True):
        centre = (np.array([column, row]) + cell[1:3]) * STRIDE
        for corner, size in levels:
            if (corner - 2 <= centre).all() and (centre < corner + size + 2).all():
                step = full / size
                side = math.exp(cell[3]) * LEVEL_FACE * step.min()
                faces.append(Face((centre - corner + 0.5) * step - 0.5, np.full(2, side), 0, cell[0]))
    return _distinct(faces, 0.15)


def _filling(pixels: Pixels) -> list[Face]:
    """Guesses at a face that fills the frame, where the proposer has no outline to go by."""
    size = np.array(pixels.shape[1::-1], np.float64)
    return [Face((size - 1) / 2, size * share, angle, 0) for share in (0.85, 1.1) for angle in (-0.3, 0, 0.3)]


def _shrink(pixels: Pixels, width: int, height: int) -> Pixels:
    # Bilinear resizing by two at most averages nearly as well as INTER_AREA, and is far faster.
    while pixels.shape[1] > 2 * width + 1 and pixels.shape[0] > 2 * height + 1:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(pixels, (width, height))


def _settled(before: Face, after: Face, slack: float) -> bool:
    moved = np.linalg.norm(after.centre - before.centre) / after.size.max()
    turned = abs(math.remainder(after.angle - before.angle, math.tau))
    grown = abs(math.log(after.size.max() / before.size.max()))
    return bool(max(moved, turned / 2.5, grown / 2.2) < slack)


def _distinct(faces: list[Face], apart: float) -> list[Face]:
    """Best first, without those that are within `apart` of a better one in place and size."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.logit):
        if not any(_same(face, other, apart) for other in kept):
            kept.append(face)
    return kept


def _same(face: Face, other: Face, apart: float) -> bool:
    small, large = sorted((face.size.max(), other.size.max()))
    return bool(math.dist(face.centre, other.centre) < apart * large and small > (1 - 2 * apart) * large)
