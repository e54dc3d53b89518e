"""Detects faces and their five landmarks with two networks.

The proposer scans reduced copies of the image and guesses where faces are. The refiner then looks at a
crop around each guess, and moves it until it settles on a face. Large faces are searched for first,
because they are much cheaper to find than small ones.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.capture.face.pyramid import Pyramid

Network = Callable[[Pixels], Floats]

STRIDE = 8
# The proposer finds faces from this many pixels to twice as many. A face's size is its box's longer side.
LEVEL_FACE = 19
CROP_SIDE = 64
CROP_FACE = 52
MAX_PROPOSALS = 48
# The logit that a guess needs: from the proposer, after the refiner's first look, after a later look,
# and to count as a face.
PROPOSAL_LOGIT, FIRST_LOOK_LOGIT, LATER_LOOK_LOGIT, FACE_LOGIT = -2.0, -3.0, -2.0, 0.5
# A guess with this logit from the proposer is nearly always a face.
STRONG_LOGIT = 2.0
# A face under the first logit is doubtful. It is dropped if another face's logit is higher by the second.
DOUBTFUL_LOGIT, SURER_BY = 4.5, 3.0
MAX_LOOKS = 4
# How far, as a share of its size, a face may move in one look and count as settled.
SLACK, LAST_SLACK = 0.04, 0.1
# The face sizes at which the search starts and ends, as shares of the image's longer side, and the
# smallest size in pixels.
FIRST_SHARE, LAST_SHARE, MIN_PIXELS = 1 / 6, 1 / 40, 28
# Once a face is sure, the search ends at this share of its size. The proposer also sees slightly smaller
# faces, so those down to a third of that size are found.
BESIDE_SHARE = 0.38
# Each face has the right size in only one reduced copy, and the proposer sometimes misses it there.
# If no face is sure, large faces are also searched for at these sizes between the usual ones.
BETWEEN_LEVELS = (2 ** (1 / 3), 2 ** (2 / 3))
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_UPRIGHT = ((geometry.FACE_POINTS - geometry.FACE_POINTS.mean(0)) @ [1, 1j]).conj()


@dataclass(frozen=True)
class Face:
    centre: Floats
    size: Floats  # the box's width and height, along the face's own axes
    angle: float  # radians, clockwise from upright
    logit: float
    landmarks: Floats | None = None  # (5, 2); a proposal has none
    stretch: float = 1.0  # how many times wider than in life the image shows it

    @cached_property
    def place(self) -> complex:
        """The centre, as a complex number."""
        return complex(*self.centre.tolist())

    @cached_property
    def side(self) -> float:
        return float(max(self.size.tolist()))

    @property
    def area(self) -> float:
        return float(math.prod(self.size.tolist()))

    @property
    def is_sideways(self) -> bool:
        return abs(math.sin(self.angle)) > abs(math.cos(self.angle))

    def into_crop(self) -> Floats:
        middle = np.full(2, (CROP_SIDE - 1) / 2)
        return geometry.similarity(self.centre, middle, CROP_FACE / self.side, -self.angle)

    def unstretching(self) -> Floats:
        """Return the transform that undoes the stretch. A camera stretches along the image's own axes."""
        factor = math.sqrt(1 / self.stretch if self.is_sideways else self.stretch)
        return np.array([[1 / factor, 0, 0], [0, factor, 0]])

    def moved(self, transform: Floats) -> "Face":
        """Return the face in another image's coordinates. `transform` may scale, shift and turn."""
        landmarks = None if self.landmarks is None else geometry.apply(transform, self.landmarks)
        centre, size = geometry.apply(transform, self.centre), self.size * geometry.scale_of(transform)
        angle = math.remainder(self.angle + math.atan2(transform[1, 0], transform[0, 0]), math.tau)
        return replace(self, centre=centre, size=size, angle=angle, landmarks=landmarks)


@dataclass(frozen=True)
class FaceDetector:
    proposer: Network
    refiner: Network

    def find(self, pixels: Pixels, every: bool = False, reduced: int = 1) -> list[Face]:
        """Return the faces at any angle, down to a fortieth of the image's size, the most confident first.

        Unless `every` is true, faces under a third of the largest one's size may be missed.
        `reduced` says how many times smaller than the original image `pixels` are.
        """
        return without_doubtful(self.search(Pyramid(pixels), every, reduced))

    def search(self, pyramid: Pyramid, every: bool = False, reduced: int = 1) -> list[Face]:
        """Do what `find` does, in a pyramid that the caller keeps, but drop no doubtful face."""
        pixels, longer = pyramid.pixels, max(pyramid.pixels.shape[:2])
        last = max(LAST_SHARE * longer, min(MIN_PIXELS / reduced, longer / 2))
        smallest, largest = max(FIRST_SHARE * longer, last), math.inf
        faces: list[Face] = []
        while smallest < largest:
            faces = self.joined(faces, pyramid, smallest, largest)
            sides = [face.side for face in faces if face.logit > DOUBTFUL_LOGIT and not every]
            smallest, largest = max(smallest / 2, last, BESIDE_SHARE * max(sides, default=0)), smallest
        for between in BETWEEN_LEVELS:
            if every or not faces or faces[0].logit <= DOUBTFUL_LOGIT:
                faces = self.joined(faces, pyramid, between * max(FIRST_SHARE * longer, last), math.inf)
        if not faces:
            return [face for face in self.settle(pyramid, filling(pixels)) if face.logit > DOUBTFUL_LOGIT]
        return faces

    def closer(self, pixels: Pixels, face: Face) -> Face:
        """Measure again, in `pixels`, a face that was found in a reduced copy of them."""
        return next(iter(self.settle(Pyramid(pixels), [face])), face)

    def joined(self, faces: list[Face], pyramid: Pyramid, smallest: float, largest: float) -> list[Face]:
        """Return `faces` together with any other faces between the two sizes."""
        guesses = _beside(faces, propose(self.proposer, pyramid, smallest, largest))
        # A face is often guessed at two sizes. A guess that lies on a strong one waits, and is rarely needed.
        leading: list[Face] = []
        waiting: list[Face] = []
        for guess in guesses:
            waits = any(other.logit > STRONG_LOGIT and _within(guess, other) for other in leading)
            (waiting if waits else leading).append(guess)
        faces = faces + self.settle(pyramid, leading)
        return distinct(faces + self.settle(pyramid, _beside(faces, waiting)), 0.4)

    def settle(self, pyramid: Pyramid, unsettled: list[Face]) -> list[Face]:
        """Refine guesses until they stop moving. Return those that are faces, the most confident first."""
        faces = []
        for look in range(MAX_LOOKS):
            if not unsettled:
                break
            moves = zip(unsettled, self.look_at(pyramid, unsettled), strict=True)
            unsettled = []
            for before, after in moves:
                slack = LAST_SLACK if look == MAX_LOOKS - 1 else SLACK
                if look and after.logit > FACE_LOGIT and _settled(before, after, slack):
                    faces.append(after)
                elif after.logit > (LATER_LOOK_LOGIT if look else FIRST_LOOK_LOGIT):
                    unsettled.append(after)
            unsettled = distinct(unsettled, 0.15)
        return distinct(faces, 0.4)

    def look_at(self, pyramid: Pyramid, faces: list[Face]) -> list[Face]:
        """Run the refiner once on a crop around each face. Points here are complex numbers."""
        centres = [face.place for face in faces]
        steps = [cmath.rect(face.side / CROP_FACE, face.angle) for face in faces]
        crops = [pyramid.crop(centre, step, CROP_SIDE) for centre, step in zip(centres, steps, strict=True)]
        rows, step = self.refiner(np.array(crops)).astype(np.float64), np.array(steps)[:, None]
        offsets = (rows[:, 1:13] * CROP_SIDE + 0.5).view(complex)
        points = offsets * step + np.array(centres)[:, None]
        sizes = np.exp(rows[:, 13:].clip(-1, 1)) * (CROP_FACE * abs(step))
        angles = np.angle(points[:, :5] @ _UPRIGHT).tolist()
        seen = zip(points.view(np.float64).reshape(-1, 6, 2), sizes, angles, rows[:, 0].tolist(), strict=True)
        return [Face(places[5], size, angle, logit, places[:5]) for places, size, angle, logit in seen]


def propose(proposer: Network, pyramid: Pyramid, smallest: float, largest: float = math.inf) -> list[Face]:
    """Return guesses at faces between the two sizes, the most confident first.

    All the reduced copies are placed on one canvas, so that the proposer runs only once.
    """
    full_height, full_width = pyramid.pixels.shape[:2]
    levels: list[tuple[int, int, int, int]] = []
    left, top, side = STRIDE, STRIDE, smallest
    while side < largest and (not levels or max(levels[-1][2:]) > 1.5 * LEVEL_FACE):
        width, height = (max(round(full * LEVEL_FACE / side), 1) for full in (full_width, full_height))
        levels.append((left, top, width, height))
        left, top = (left, top + height + 2 * STRIDE) if levels[1:] else (left + width + 2 * STRIDE, top)
        side *= 2
    right, bottom = max(x + width for x, _, width, _ in levels), max(y + height for _, y, _, height in levels)
    canvas = np.zeros((bottom + STRIDE, right + STRIDE, 3), np.uint8)
    for x, y, width, height in levels:
        canvas[y : y + height, x : x + width] = pyramid.shrunk(width, height)

    cells = proposer(canvas[None])[0]
    logits = np.ascontiguousarray(cells[..., 0])
    rows, columns = np.nonzero((logits > PROPOSAL_LOGIT) & (logits >= cv2.dilate(logits, _NEIGHBOURS)))
    peaks = sorted(zip(cells[rows, columns].tolist(), rows.tolist(), columns.tolist(), strict=True))
    faces = []
    for (logit, across, down, growth), row, column in peaks[-MAX_PROPOSALS:]:
        for left, top, width, height in levels:
            x, y = (column + across) * STRIDE - left, (row + down) * STRIDE - top
            if -2 <= x < width + 2 and -2 <= y < height + 2:
                centre = [(x + 0.5) * full_width / width - 0.5, (y + 0.5) * full_height / height - 0.5]
                side = math.exp(growth) * LEVEL_FACE * min(full_width / width, full_height / height)
                faces.append(Face(np.array(centre), np.array([side, side]), 0, logit))
    return distinct(faces, 0.15)


def without_doubtful(faces: list[Face]) -> list[Face]:
    """Drop doubtful faces if there is a much surer one. They are mostly patterns in the background."""
    best = max((face.logit for face in faces), default=0)
    return [face for face in faces if face.logit > min(DOUBTFUL_LOGIT, best - SURER_BY)]


def filling(pixels: Pixels) -> list[Face]:
    """Return guesses at a face that fills the image. The proposer misses it, because it has no outline."""
    size = np.array(pixels.shape[1::-1], np.float64)
    return [Face((size - 1) / 2, size * share, angle, 0) for share in (0.85, 1.1) for angle in (-0.3, 0, 0.3)]


def _settled(before: Face, after: Face, slack: float) -> bool:
    moved = abs(after.place - before.place) / after.side
    turned = abs(math.remainder(after.angle - before.angle, math.tau))
    grown = abs(math.log(after.side / before.side))
    return max(moved, turned / 2.5, grown / 2.2) < slack


def _beside(faces: list[Face], guesses: list[Face]) -> list[Face]:
    """Return the guesses that do not lie on a sure face."""
    sure = [face for face in faces if face.logit > DOUBTFUL_LOGIT]
    return [guess for guess in guesses if not any(_within(guess, face) for face in sure)]


def _within(guess: Face, face: Face) -> bool:
    return abs(guess.place - face.place) < 0.35 * face.side


def distinct(faces: list[Face], apart: float) -> list[Face]:
    """Sort faces by confidence, and drop repeats. `apart` is the share by which two faces must differ."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.logit):
        if not any(_same(face, other, apart) for other in kept):
            kept.append(face)
    return kept


def _same(face: Face, other: Face, apart: float) -> bool:
    small, large = sorted((face.side, other.side))
    return small > (1 - 2 * apart) * large and abs(face.place - other.place) < apart * large
