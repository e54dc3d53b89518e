"""The labelled photos that liveness is trained on. Each is cut around its face once, and kept on disk."""

import logging
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.errors import MsdgrError, SetupError
from msdgr.evaluation.captures import with_progress
from msdgr.evaluation.liveness import LIVE, read_kinds
from msdgr.packs.face import FaceExtractor

log = logging.getLogger(__name__)

KEPT_ZOOM = 4.0
SMALLEST_FACE, LARGEST_FACE = 56, 170  # A smaller face is left out, and a larger one is shrunk.


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    centre: Floats  # the face's
    size: float  # the square root of the face's area
    live: bool
    covered: bool = False  # by a mask or sunglasses

    @property
    def room(self) -> float:
        """Return the largest zoom that fits in the photo."""
        return float(min(self.pixels.shape[:2]) / self.size)

    def cropped(self, zoom: float) -> "Photo":
        """Return the square of this zoom around the face, as far as it lies in the photo."""
        left, top = np.maximum(self.centre - zoom * self.size / 2, 0).astype(int)
        right, bottom = (self.centre + zoom * self.size / 2).astype(int) + 1
        pixels = self.pixels[top:bottom, left:right]
        return Photo(pixels, self.centre - [left, top], self.size, self.live, self.covered)

    def resized(self, size: float, method: int = cv2.INTER_AREA) -> "Photo":
        """Return the photo at the scale where the face has this size."""
        scale = size / self.size
        pixels = cv2.resize(self.pixels, None, fx=scale, fy=scale, interpolation=method)
        centre = geometry.apply(geometry.enlargement(scale), self.centre)
        return Photo(pixels, centre, size, self.live, self.covered)


def _photo(extractor: FaceExtractor, path: Path, live: bool) -> Photo | None:
    try:
        found = extractor.detect(path.read_bytes())
    except MsdgrError as error:
        log.warning("skipped %s: %s", path, error)
        return None
    face = max(found.faces, key=lambda face: face.area, default=None)
    if face is None or face.area < SMALLEST_FACE**2 or abs(face.angle) > math.pi / 4:
        return None
    covered = path.name.lower().startswith(("masked", "sunglasses"))
    photo = Photo(found.pixels, face.centre, math.sqrt(face.area), live, covered).cropped(KEPT_ZOOM)
    return photo.resized(min(photo.size, LARGEST_FACE))


def load_photos(folder: Path, cache: Path, extractor: FaceExtractor) -> list[list[Photo]]:
    """Return the photos of each source. A source is a folder inside `live`, or inside a kind of attack.

    The first call fills `cache`, and later ones read it.
    """
    if not cache.exists():
        sources: dict[Path, int] = {}
        pixels, labels = [], []
        for kind, paths in read_kinds(folder).items():
            for path in with_progress(paths, f"Finding the faces in {folder / kind}"):
                if photo := _photo(extractor, path, kind == LIVE):
                    source = sources.setdefault(
                        Path(*path.parent.relative_to(folder).parts[:2]), len(sources)
                    )
                    pixels.append(photo.pixels)
                    labels.append([*photo.centre, photo.size, photo.live, photo.covered, source])
        if len({label[3] for label in labels}) < 2:
            raise SetupError(f"{folder} needs live faces and attacks, of {SMALLEST_FACE} pixels or more.")
        partial = cache.with_suffix(".partial.npz")
        np.savez(partial, *pixels, labels=np.array(labels))
        partial.replace(cache)
    photos = defaultdict(list)
    with np.load(cache) as stored:
        for row, (x, y, size, live, covered, source) in enumerate(stored["labels"].tolist()):
            photos[source].append(
                Photo(stored[f"arr_{row}"], np.array([x, y]), size, bool(live), bool(covered))
            )
    return list(photos.values())
