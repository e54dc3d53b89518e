"""Asks the checker network whether a detected face is a photo of a person, and whether it is stretched."""

from dataclasses import dataclass

import numpy as np

from msdgr.arrays import Pixels
from msdgr.capture.face.backlight import is_backlit, without_glare
from msdgr.capture.face.detection import Face, Network
from msdgr.capture.face.lighting import exposed
from msdgr.capture.face.pyramid import Pyramid
from msdgr.capture.geometry import FACE_POINTS

# The checker sees a square of the aligned face, with this centre and width, at 64×64 pixels.
CHECKED_SIDE = 64
_CENTRE, _WIDTH = np.array([55.5, 66.0]), 100
_POINTS = (FACE_POINTS - _CENTRE) * CHECKED_SIDE / _WIDTH
# Where the five landmarks lie in the checker's input.
CHECKED_POINTS = _POINTS + (CHECKED_SIDE - 1) / 2
_WANTED = _POINTS @ [1, 1j]


@dataclass(frozen=True)
class Check:
    person_logit: float  # high for a photo of a person, and low for an animal, an object or a drawing
    log_stretch: float  # the log of how many times wider than in life the face is
    is_backlit: bool


def check(checker: Network, pyramid: Pyramid, faces: list[Face]) -> list[Check]:
    """Return each face's check. It is the mean for the face and its mirror image."""
    if not faces:
        return []
    crops = np.array([_checked_crop(pyramid, face) for face in faces])
    backlit = [is_backlit(crop) for crop in crops]
    for row in np.flatnonzero(backlit):  # The checker takes a flat, dark shape for an object.
        crops[row] = exposed(*without_glare(crops[row]))
    rows = checker(np.concatenate([crops, crops[:, :, ::-1]]))
    person_logits, log_stretches = rows.reshape(2, len(faces), 2).mean(0).T.tolist()
    return list(map(Check, person_logits, log_stretches, backlit))


def _checked_crop(pyramid: Pyramid, face: Face) -> Pixels:
    """Return the checker's input for a face. Points here are complex numbers."""
    assert face.landmarks is not None
    found = face.landmarks @ [1, 1j]
    offsets = found - found.mean()
    step = np.vdot(offsets, offsets) / (np.vdot(offsets, _WANTED - _WANTED.mean()) or 1)
    return pyramid.crop(complex(found.mean() - step * _WANTED.mean()), complex(step), CHECKED_SIDE)
