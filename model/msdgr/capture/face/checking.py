"""Asks the checker network whether a detected face is a photo of a person, and whether it is stretched."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from msdgr.arrays import Pixels
from msdgr.capture.face.backlight import is_backlit, without_glare
from msdgr.capture.face.detection import Face, Network
from msdgr.capture.face.lighting import exposed
from msdgr.capture.face.pyramid import Pyramid
from msdgr.capture.geometry import FACE_POINTS, fit_factor_and_shift

# The checker sees a square of the aligned face, with this centre and width, at 64×64 pixels.
CHECKED_SIDE = 64
_CENTRE, _WIDTH = np.array([55.5, 66.0]), 100
_POINTS = (FACE_POINTS - _CENTRE) * CHECKED_SIDE / _WIDTH
# Where the five landmarks lie in the checker's input.
CHECKED_POINTS = _POINTS + (CHECKED_SIDE - 1) / 2
# The mirror image is not checked if the first view has a higher person logit and log stretch than these.
CLEAR_PERSON, CLEAR_LOG_STRETCH = 3.0, -0.08


@dataclass(frozen=True)
class Check:
    person_logit: float  # high for a photo of a person, and low for an animal, an object or a drawing
    log_stretch: float  # the log of how many times wider than in life the face is
    is_backlit: bool


def check(checker: Network, pyramid: Pyramid, faces: list[Face]) -> list[Check]:
    """Return each face's check. Unless it is clear, it is the mean for the face and its mirror image."""
    if not faces:
        return []
    crops = np.array([_checked_crop(pyramid, face) for face in faces])
    backlit = [is_backlit(crop) for crop in crops]
    for row in compress(range(len(faces)), backlit):  # The checker takes a flat, dark shape for an object.
        crops[row] = exposed(*without_glare(crops[row]))
    rows = checker(crops)
    if not all(logit > CLEAR_PERSON and stretch > CLEAR_LOG_STRETCH for logit, stretch in rows.tolist()):
        rows = (rows + checker(crops[:, :, ::-1])) / 2
    return list(map(Check, *rows.T.tolist(), backlit))


def _checked_crop(pyramid: Pyramid, face: Face) -> Pixels:
    """Return the checker's input for a face."""
    assert face.landmarks is not None
    factor, shift = fit_factor_and_shift(face.landmarks, _POINTS)
    step = 1 / (factor or 1)
    return pyramid.crop(-shift * step, step, CHECKED_SIDE)
