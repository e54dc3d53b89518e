"""The measures of an aligned face's quality."""

import cv2

from msdgr.arrays import Pixels
from msdgr.capture.geometry import FACE_POINTS
from msdgr.capture.quality import Assessment, Limits, assess, sharpness, spread

ALIGNED_EYE_DISTANCE = float(FACE_POINTS[1, 0] - FACE_POINTS[0, 0])
COVERED = "The face is partly covered. Uncover the eyes, the nose and the mouth."
OTHERWISE = "The face is hard to recognise. Face the camera, in even light."
# A covered face keeps only this share of its quality above the first value, which enrolment asks for.
# So it always has less than a third and gets advice, but the cover alone never causes a refusal.
USABLE_QUALITY, COVERED_SHARE = 0.25, 0.1
LIMITS: Limits = {
    "eye_distance": (8, 28, "The face is too small. Move closer."),
    "sharpness": (0.25, 0.36, "The face is blurred. Hold still, and check the focus."),
    "contrast": (0.8, 18, "The face is too dark or washed out. Change the light."),
    "visible_share": (0.1, 0.7, COVERED),
}


def measure(aligned: Pixels, scale: float, shown: float) -> Assessment:
    """Measure an aligned face.

    `scale` is how many times alignment enlarged it, and `shown` is the share of it that is visible.
    """
    grey = cv2.cvtColor(aligned[36:100, 28:84], cv2.COLOR_RGB2GRAY)
    measures = {
        "eye_distance": ALIGNED_EYE_DISTANCE / scale,
        "sharpness": sharpness(grey),
        "contrast": spread(grey),
        "visible_share": shown,
    }
    return assess(measures, LIMITS, OTHERWISE)


def with_cover(quality: float, weakness: str) -> tuple[float, str]:
    """Return the quality and the advice for a face that is known to be covered."""
    lowered = min(quality, USABLE_QUALITY + COVERED_SHARE * (quality - USABLE_QUALITY))
    return lowered, COVERED if weakness in (COVERED, OTHERWISE) else f"{COVERED} {weakness}"
