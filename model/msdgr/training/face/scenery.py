"""Pictures without faces: backgrounds for the detector, and things to hold in front of a face."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from msdgr.arrays import Pixels
from msdgr.capture import geometry
from msdgr.errors import Code, MsdgrError
from msdgr.evaluation.folders import images_in
from msdgr.training.face.photos import Finder


@dataclass(frozen=True)
class Scenery:
    scenes: list[Pixels]  # RGB
    things: list[Pixels]  # RGBA, cut out

    @classmethod
    def painted(cls) -> "Scenery":
        """Make pictures of coloured blotches.

        They serve as covers and backgrounds, but cannot train a detector.
        """
        rng = np.random.default_rng(0)

        def blotches(channels: int, most: int) -> Pixels:
            cells = rng.normal(rng.uniform(40, 215, channels), 60, (*rng.integers(3, most, 2), channels))
            painted: Pixels = cv2.resize(
                cells.clip(0, 255).astype(np.uint8), (160, 160), interpolation=cv2.INTER_CUBIC
            )
            return painted

        shapes = (blotches(1, 6) for _ in range(64))
        things = [
            np.dstack([blotches(3, 20), (shape > np.median(shape)) * np.uint8(255)]) for shape in shapes
        ]
        return cls([blotches(3, 40) for _ in range(128)], things)

    def square(self, rng: Generator, side: int) -> Pixels:
        """Return a square from a random scene, at a random angle and size."""
        scene = self.scenes[rng.integers(len(self.scenes))]
        size = np.array(scene.shape[1::-1])
        scale = np.exp(rng.uniform(np.log(min(side / size.min(), 1)), 0.4))
        angle = rng.uniform(-3, 3) * (rng.random() < 0.4)
        into = geometry.similarity(size * rng.uniform(0.15, 0.85, 2), np.full(2, side / 2), scale, angle)
        return cv2.warpAffine(scene, into, (side, side), borderMode=cv2.BORDER_REFLECT)

    def thing(self, rng: Generator, side: int, width: float) -> Pixels:
        """Return an RGBA square that holds one object, about `width` pixels across."""
        thing = self.things[rng.integers(len(self.things))]
        size = np.array(thing.shape[1::-1])
        place = rng.uniform(0.1, 0.9, 2) * side
        into = geometry.similarity(size / 2, place, width / size.max(), rng.normal(0, 0.6))
        return cv2.warpAffine(thing, into, (side, side))


def scenery_of(data: Path, work: Path, find: Finder) -> Scenery:
    """Return the pictures in the data's folder `scenery`, or painted ones if there is no such folder."""
    folder = data / "scenery"
    return load_scenery(folder, work / "scenery.npz", find) if folder.is_dir() else Scenery.painted()


def load_scenery(folder: Path, cache: Path, find: Finder) -> Scenery:
    """Load opaque pictures as scenes and transparent ones as objects. Skip those with a face."""
    if not cache.exists():
        kept = []
        for path in images_in(folder):
            with Image.open(path) as image:
                image.thumbnail((640, 640))
                rgba = np.asarray(image.convert("RGBA"))
            if min(rgba.shape[:2]) < 48 or any(
                face.logit > 1.1 for face in find(np.ascontiguousarray(rgba[..., :3]))
            ):
                continue
            if (rgba[..., 3] < 128).mean() > 0.05:
                shrink = min(160 / max(rgba.shape), 1)
                kept.append(cv2.resize(rgba, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA))
            else:
                kept.append(rgba[..., :3])
        if {picture.shape[2] for picture in kept} != {3, 4}:
            raise MsdgrError(
                Code.INVALID_REQUEST,
                f"{folder} needs pictures without faces: some opaque, and some with transparency.",
            )
        np.savez(cache, *kept)
    with np.load(cache) as stored:
        pictures = list(stored.values())
    return Scenery(*([p for p in pictures if p.shape[2] == channels] for channels in (3, 4)))
