"""Finds the faces in a camera's frames, and says which of them are at the door."""

import itertools
import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture.face.alignment import align
from msdgr.capture.face.checking import check
from msdgr.capture.face.detection import BETWEEN_LEVELS, DOUBTFUL_LOGIT, Face, distinct, filling, propose
from msdgr.capture.face.finding import MIN_EVIDENCE, REFINER_SHARE, FaceFinder
from msdgr.capture.face.lighting import brighten
from msdgr.capture.face.pyramid import Pyramid
from msdgr.capture.face.yunet import SURE_LOGIT
from msdgr.packs.extractor import Sample, result_or_error
from msdgr.packs.face import AlignedFace, Detection, FaceExtractor
from msdgr.packs.pack import Pack
from msdgr_service.tools.watch.config import WHOLE_PICTURE, Camera, Zone
from msdgr_service.tools.watch.motion import part_of

# Unless the camera has `min_face`, a face needs this many pixels, and this share of the shorter side.
MIN_FACE_PIXELS, MIN_FACE_SHARE = 48, 1 / 15
# A face that is already followed may shrink to this share of the least size, so that a person who stands
# at the limit makes only one visit.
FOLLOWED_SHARE = 0.8
THUMBNAIL_SIDE = 16
# Two faces whose centres are nearer than this share of their size are one.
APART = 0.4


@dataclass(frozen=True, eq=False)
class Sighting:
    """One face in the camera's zone, in one frame."""

    face: Face
    found: Detection = field(repr=False)  # the frame, and every face in it
    is_close: bool  # whether the face has the camera's least size
    is_certain: bool  # whether the detector has no doubt that it is a face
    thumbnail: Floats = field(repr=False)  # The product of two is the correlation of the aligned faces.

    @property
    def neighbours(self) -> list[Face]:
        return [other for other in self.found.faces if other is not self.face]

    @property
    def is_overlapped(self) -> bool:
        """Whether another face is so near that this one's pixels may show parts of both."""
        return any(
            math.dist(self.face.centre, other.centre) < 0.35 * (self.face.side + other.side)
            for other in self.neighbours
        )


class Spotter:
    """Looks at one camera's frames with the pack's own networks. It knows no gallery and no names."""

    def __init__(self, pack: Pack, camera: Camera) -> None:
        assert isinstance(pack.extractor, FaceExtractor)
        self._extractor, self._finder = pack.extractor.for_probes(), pack.extractor.finder
        self._camera, self._certain_logit = camera, DOUBTFUL_LOGIT if self._finder else SURE_LOGIT
        # The detector can miss a face at one scale. A video lets it try another scale in each frame.
        self._scales = itertools.cycle((1, *BETWEEN_LEVELS))
        self._known: list[Face] = []

    def sightings(self, pixels: Pixels, area: Zone | None) -> list[Sighting]:
        """Return the faces in the zone. Known faces are followed, and `area` is searched for new ones."""
        height, width = pixels.shape[:2]
        least = self._camera.min_face or max(MIN_FACE_PIXELS, MIN_FACE_SHARE * min(height, width))
        self._known = (
            self._search(self._finder, pixels, area, least)
            if self._finder
            else self._extractor.detector.find(pixels)  # YuNet always searches the whole frame.
        )
        found = Detection(pixels, pixels, 1, self._known)
        return [
            Sighting(
                face, found, face.side >= least, face.logit > self._certain_logit, _thumbnail(pixels, face)
            )
            for face in found.faces
            if self._camera.watches(face.centre[0] / width, face.centre[1] / height)
            and face.side >= FOLLOWED_SHARE * least
        ]

    def sample(self, sighting: Sighting) -> Sample | None:
        """Return a face's template and quality, or None if the face is too poor to match."""
        aligned = result_or_error(lambda: self._extractor.align(sighting.found, sighting.face))
        sample = self._extractor.samples_of([aligned])[0] if isinstance(aligned, AlignedFace) else None
        return sample if isinstance(sample, Sample) else None

    def _search(self, finder: FaceFinder, pixels: Pixels, area: Zone | None, least: float) -> list[Face]:
        detector, pyramid = finder.detector, Pyramid(brighten(pixels))
        faces = detector.settle(pyramid, self._known)
        if area:
            scale, (rows, columns) = next(self._scales), part_of(pixels.shape, area)
            back = np.array([[1.0, 0, columns.start], [0, 1, rows.start]])
            part = Pyramid(pyramid.pixels[rows, columns])
            guesses = [guess.moved(back) for guess in propose(detector.proposer, part, scale * least)]
            new = [guess for guess in guesses if not any(_is_inside(guess, face) for face in faces)]
            faces = distinct(faces + detector.settle(pyramid, new), APART)
            if not faces and area == WHOLE_PICTURE:
                faces = detector.settle(pyramid, filling(pixels))
        checks = zip(faces, check(finder.checker, pyramid, faces), strict=True)
        return [
            face for face, each in checks if each.person_logit + REFINER_SHARE * face.logit >= MIN_EVIDENCE
        ]


def _is_inside(guess: Face, face: Face) -> bool:
    return face.logit > DOUBTFUL_LOGIT and math.dist(guess.centre, face.centre) < APART * face.side


def _thumbnail(pixels: Pixels, face: Face) -> Floats:
    grey = cv2.cvtColor(align(pixels, face)[0][24:104, 16:96], cv2.COLOR_RGB2GRAY)
    values = cv2.resize(grey, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).ravel().astype(np.float64)
    values -= values.mean()
    unit: Floats = values / max(float(np.linalg.norm(values)), 1e-6)
    return unit
