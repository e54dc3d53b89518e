"""Things in front of training faces. Each is an RGBA layer over a wide crop.

None is filled with per-pixel noise, so that the paper's test occlusions stay unseen.
"""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from msdgr.arrays import Flags, Floats, Pixels
from msdgr.capture import geometry
from msdgr.evaluation.folders import COVERS
from msdgr.training.common.degrade import recolour
from msdgr.training.face.photos import MARGIN, WIDE_SIDE, FaceSet
from msdgr.training.face.scenery import Scenery

# Outlines in an aligned face's pixels: (surely covered, perhaps covered).
MASK_SEEDS = (
    [(56, 72), (72, 80), (74, 98), (56, 104), (38, 98), (40, 80)],
    [(56, 57), (100, 64), (98, 100), (72, 126), (40, 126), (14, 100), (12, 64)],
)
SUNGLASSES_SEEDS = (
    [(30, 47), (45, 47), (56, 49), (67, 47), (82, 47), (81, 57), (68, 57), (56, 50), (44, 57), (31, 57)],
    [(12, 36), (100, 36), (96, 71), (62, 71), (56, 60), (50, 71), (16, 71)],
)  # fmt: skip


def _filled(outline: Floats) -> Pixels:
    alpha = np.zeros((WIDE_SIDE, WIDE_SIDE), np.uint8)
    return cv2.fillPoly(alpha, [(outline + MARGIN).round().astype(np.int32)], 255)


def _seeds(cover: str) -> tuple[Flags, Flags]:
    sure, likely = MASK_SEEDS if cover == "masked" else SUNGLASSES_SEEDS
    return _filled(np.array(sure, np.float64)) > 0, _filled(np.array(likely, np.float64)) > 0


@cache
def real_cover_shown(cover: int) -> Floats:
    """Return a wide crop's map for one of `COVERS`: 1 if visible, 0 if hidden, NaN if unsure."""
    if not cover:
        return np.ones((WIDE_SIDE, WIDE_SIDE), np.float32)
    sure, likely = _seeds(COVERS[cover])
    return np.select([sure, likely], [0, np.nan], 1).astype(np.float32)


def cut_out(crop: Pixels, cover: str) -> Pixels | None:
    """Cut a real mask or sunglasses out of a face with GrabCut. Return None if the cut looks wrong."""
    sure, likely = _seeds(cover)
    if not crop[..., 3][sure].all():
        return None
    near = cv2.dilate(sure.astype(np.uint8), np.ones((9, 13), np.uint8)) > 0
    labels = np.select(
        [crop[..., 3] < 255, sure, near & likely, likely],
        [cv2.GC_BGD, cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_FGD if cover == "masked" else cv2.GC_PR_BGD],
        cv2.GC_BGD,
    ).astype(np.uint8)
    colours = np.ascontiguousarray(crop[..., :3])
    cv2.grabCut(colours, labels, (0, 0, 1, 1), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    outlines, _ = cv2.findContours(labels & 1, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    alpha = np.zeros_like(labels)
    cv2.drawContours(alpha, [max(outlines, key=cv2.contourArea)], 0, 255, cv2.FILLED)
    if not 0.45 < np.count_nonzero(alpha) / likely.sum() < 0.9:
        return None
    return np.dstack([colours, alpha])


class Occluders:
    """Makes covers: real masks and sunglasses, placed by landmarks, and drawn covers of other kinds."""

    def __init__(self, faces: FaceSet, scenery: Scenery, each: int = 400) -> None:
        self._scenery = scenery
        self.real: dict[str, list[tuple[Pixels, Floats]]] = {}
        for index, cover in enumerate(COVERS[1:], 1):
            sharp = np.flatnonzero((faces.cover == index) & (faces.resolution > 0.55))
            cuts = (
                (cut_out(faces.crops[i], cover), faces.points[i, :5])
                for i in sharp[:: max(len(sharp) // each, 1)]
            )
            self.real[cover] = [(layer, points) for layer, points in cuts if layer is not None]

    def draw(self, rng: Generator, points: Floats) -> Pixels:
        """Return a random occluder for a face with these five landmarks."""
        kind = rng.random()
        if kind < 0.2 and self.real["masked"]:
            layer = self._worn(rng, "masked", points)
        elif kind < 0.42:
            layer = self._drawn_mask(rng, points)
        elif kind < 0.62 and self.real["sunglasses"]:
            layer = self._worn(rng, "sunglasses", points)
        elif kind < 0.72:
            layer = self._scenery.thing(rng, WIDE_SIDE, rng.uniform(50, 110))
        else:
            layer = np.dstack([self.fill(rng), _filled(_any_outline(rng))])
        layer[..., 3] = cv2.GaussianBlur(layer[..., 3], (3, 3), rng.uniform(0.2, 1))
        return layer

    def draw_cover(self, rng: Generator, cover: str, points: Floats) -> Pixels:
        """Return a mask or sunglasses: a real one, if the training photos have any, or else a drawn cover."""
        if cover == "masked" and (not self.real[cover] or rng.random() < 0.4):
            return self._drawn_mask(rng, points)
        return self._worn(rng, cover, points) if self.real[cover] else self.draw(rng, points)

    def draw_any(self, rng: Generator, points: Floats) -> Pixels:
        """Return an occluder as `draw` does, or else headwear or drawn sunglasses."""
        kind = rng.random()
        if kind < 0.13:
            return np.dstack([self.fill(rng), _headwear(rng)])
        return self._drawn_sunglasses(rng, points) if kind < 0.2 else self.draw(rng, points)

    def draw_beside_patch(self, rng: Generator, points: Floats) -> Pixels:
        """Return a drawn cover that leaves most of a patch free: headwear, a mask or something held up."""
        kind = rng.random()
        if kind < 0.3:
            return self._drawn_mask(rng, points)
        return np.dstack([self.fill(rng), _headwear(rng) if kind < 0.8 else _filled(_any_outline(rng))])

    def _drawn_sunglasses(self, rng: Generator, points: Floats) -> Pixels:
        """Draw two tinted lenses, which may mirror a scene, in a frame."""
        turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        circle = np.column_stack([np.cos(turns), np.sin(turns)])
        lens = np.sign(circle) * np.abs(circle) ** rng.uniform(0.45, 1) * rng.uniform([14, 9], [20, 16])
        lens[:, 1] += lens[:, 0] * rng.uniform(-0.1, 0.25) * (lens[:, 1] > 0)
        eyes = points[:2] + rng.normal([0, 2.5], 1.5) + np.outer([-1, 1], [rng.uniform(0, 4), 0])
        lenses = [
            (eye + lens * [side, 1]).round().astype(np.int32) for eye, side in zip(eyes, (-1, 1), strict=True)
        ]
        tint = rng.uniform(0, 45) + rng.normal(0, rng.choice([3, 25]), 3)
        glass = tint + self._scenery.square(rng, WIDE_SIDE) * rng.random() ** 3 * 0.7
        alpha = cv2.fillPoly(
            np.zeros((WIDE_SIDE, WIDE_SIDE), np.uint8), lenses, min(rng.uniform(150, 330), 255)
        )
        layer = np.dstack([glass.clip(0, 255).astype(np.uint8), alpha])
        left, right = (each[np.argsort(each[:, 0])[[0, -1]]] - [0, 3] for each in lenses)
        bars = [[left[0] - [12, 2], left[0]], [left[1], right[0]], [right[1], right[1] + [12, -2]]]
        colour = (rng.choice([15, 15, 60, 200]) + rng.normal(0, 12, 3)).clip(0, 255)
        cv2.polylines(
            layer, [*lenses, *np.array(bars, np.int32)], True, (*colour, 255), int(rng.integers(1, 4))
        )
        return cv2.GaussianBlur(layer, (3, 3), 0.7)

    def _worn(self, rng: Generator, cover: str, points: Floats) -> Pixels:
        layer, source = self.real[cover][rng.integers(len(self.real[cover]))]
        if rng.random() < 0.5:
            layer = layer[:, ::-1]
            source = source[geometry.MIRRORED_POINTS] * [-1, 1] + [WIDE_SIDE - 1, 0]
        anchors = slice(0, 5 if cover == "masked" else 2)
        target = points[anchors] + rng.normal(0, 1, points[anchors].shape)
        onto = geometry.fit_similarity(source[anchors], target)
        layer = cv2.warpAffine(np.ascontiguousarray(layer), onto, (WIDE_SIDE, WIDE_SIDE))
        colours = layer[..., rng.permutation(3)] if cover == "masked" else layer[..., :3]
        return np.dstack([recolour(np.ascontiguousarray(colours), rng), layer[..., 3]])

    def _drawn_mask(self, rng: Generator, points: Floats) -> Pixels:
        nose = points[2, 0] - MARGIN
        middle, top, half = 56 - (nose - 56) * 0.4, rng.uniform(57, 68), rng.uniform(33, 46)
        droop, chin = rng.uniform(0, 11), rng.uniform(110, 128)
        side = [
            (half * 0.4, top + droop * 0.6),
            (half, top + droop),
            (half * 0.95, 92),
            (half * 0.55, chin - 6),
        ]
        right, left = (np.array(side) * [sign, 1] + [middle, 0] for sign in (1, -1))
        outline = np.vstack([[nose, top], right, [nose, chin], left[::-1]])
        return np.dstack([self.fill(rng), _filled(outline + rng.normal(0, 1.2, outline.shape))])

    def fill(self, rng: Generator) -> Pixels:
        kind = rng.random()
        if kind < 0.35:
            return self._scenery.square(rng, WIDE_SIDE)
        # Cloth: one colour, most often dull, with shading or a print.
        colour = rng.choice([20, 235, rng.uniform(0, 255)]) + rng.normal(0, rng.choice([4, 25, 60]), 3)
        cells = (*np.exp(rng.uniform(0.7, 4.3, 2)).astype(int), rng.choice([1, 3]))
        pattern = rng.normal(0, 0 if kind > 0.85 else rng.choice([5, 15, 70]), cells)
        cloth = (colour + pattern).clip(0, 255).astype(np.uint8)
        stretched: Pixels = cv2.resize(cloth, (WIDE_SIDE, WIDE_SIDE), interpolation=int(rng.integers(3)))
        return stretched


def _any_outline(rng: Generator) -> Floats:
    """Return a blob on the face, or a straight edge across it at any angle."""
    if rng.random() < 0.5:
        turns = np.linspace(0, 2 * np.pi, rng.integers(4, 12), endpoint=False) + rng.uniform(0, 6)
        radii = rng.uniform(18, 46, 2) * rng.uniform(0.7, 1.2, (len(turns), 1))
        blob: Floats = rng.uniform(20, 92, 2) + radii * np.column_stack([np.cos(turns), np.sin(turns)])
        return blob
    near = rng.uniform(0, 32)
    far = near + rng.choice([200, rng.uniform(18, 40)])
    beyond = np.array([(near, -200), (far, -200), (far, 200), (near, 200)])
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.3)
    return geometry.apply(geometry.similarity(np.zeros(2), np.array([56.0, 60.0]), 1, angle), beyond)


def _headwear(rng: np.random.Generator) -> Pixels:
    """Return the alpha of cloth that leaves an opening: a cap, a headscarf or a veil."""
    top, bottom = rng.uniform(14, 43), rng.choice([rng.uniform(60, 72), rng.uniform(105, 125), 200])
    half_width = rng.uniform(36, 50) if rng.random() < 0.6 else 150
    centre = (MARGIN + 56 + rng.normal(0, 3), MARGIN + (top + bottom) / 2)
    alpha = np.full((WIDE_SIDE, WIDE_SIDE), 255, np.uint8)
    cv2.ellipse(alpha, (centre, (2 * half_width, bottom - top), rng.normal(0, 4)), 0, cv2.FILLED)
    return cv2.GaussianBlur(alpha, (5, 5), rng.uniform(0.3, 2))
