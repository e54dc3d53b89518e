"""Decides whether something covers a face: a mask, a veil, sunglasses, a hand or a phone.

A beard, clear glasses and a headscarf that leaves the face free are not covers.
"""

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture.geometry import FACE_POINTS

# A landmark's visibility is the mean of the nodes within about this many pixels of it.
REACH = 7
# A corner of the mouth, or one eye alone, is hidden if its visibility is lower than this.
MIN_MOUTH, MIN_ONE_EYE = 0.5, 0.1
# The network also doubts eyes behind thick frames. So the darker the eyes are, as a share of the skin's
# brightness, the higher is the visibility that they need to count as free.
EYE_BRIGHTNESS, MIN_EYES = (0.3, 0.8), (0.9, 0.4)
_EYES = np.s_[47:60, 29:48], np.s_[47:60, 65:84]
_SKIN = np.s_[68:86, 34:78]


def is_covered(aligned: Pixels, places: Floats, visibility: Floats) -> bool:
    """Return whether an aligned face is covered, from its nodes' places (n, 2) and visibility (n,)."""
    distances = np.linalg.norm(FACE_POINTS[:, None] - places, axis=2)
    weights = np.exp(-0.5 * (distances / REACH) ** 2)
    shown = weights @ visibility / weights.sum(1)
    eyes, mouth = shown[:2], shown[3:]
    if mouth.min() < MIN_MOUTH or eyes.min() < MIN_ONE_EYE:
        return True
    if eyes.mean() >= max(MIN_EYES):
        return False
    return bool(eyes.mean() < np.interp(_eye_brightness(aligned), EYE_BRIGHTNESS, MIN_EYES))


def _eye_brightness(aligned: Pixels) -> float:
    """Return the brightness of the brighter eye, as a share of that of the nose and the cheeks."""
    grey = cv2.cvtColor(aligned, cv2.COLOR_RGB2GRAY)
    skin, *eyes = (float(np.percentile(grey[part], 60)) for part in (_SKIN, *_EYES))
    return max(eyes) / (skin + 1)
