"""Cuts one face out of a frame for the service, so that the service decides for that face and no other."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture.face.detection import Face
from msdgr_client.answers import Box
from msdgr_service.tools.watch.sightings import Sighting

# The crop is this many times as large as the face, because the liveness check needs the surroundings.
CONTEXT = 3.0
MAX_FACE_PIXELS, JPEG_QUALITY = 200, 95


@dataclass(frozen=True)
class Crop:
    jpeg: bytes = field(repr=False)
    centre: tuple[float, float]  # of the face, in the crop's pixels
    side: float  # of the face

    def has_face_at(self, box: Box) -> bool:
        """Return whether a box in the service's answer is the face that this crop was made for."""
        x, y = self.centre
        return max(abs(box.x + box.width / 2 - x), abs(box.y + box.height / 2 - y)) < 0.3 * self.side


def crop_of(sighting: Sighting) -> Crop:
    face, frame = sighting.face, sighting.found.pixels
    corner = (face.centre - CONTEXT * face.side / 2).clip(0).round()
    original = frame[_square(face.centre, CONTEXT * face.side)]
    pixels = original.copy()
    # The service takes the largest face that it finds. That is even a small neighbour, if it misses this one.
    for other in sighting.neighbours:
        _paint_over(pixels, other, corner, frame[_square(other.centre, other.side / 2)])
    own = _square(face.centre - corner, face.size)
    pixels[own] = original[own]
    scale = min(MAX_FACE_PIXELS / face.side, 1)
    smaller = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(smaller, cv2.COLOR_RGB2BGR), options)[1].tobytes()
    x, y = ((face.centre - corner) * scale).tolist()
    return Crop(jpeg, (x, y), face.side * scale)


def _square(centre: Floats, size: float | Floats) -> tuple[slice, slice]:
    """Return the rows and the columns of a box."""
    (left, top), (right, bottom) = ((centre + way * size / 2).clip(0).round().astype(int) for way in (-1, 1))
    return slice(top, bottom), slice(left, right)


def _paint_over(pixels: Pixels, face: Face, corner: Floats, skin: Pixels) -> None:
    """Fill a face with its own colour. A grey box would look like the edge of a printed photo."""
    outline = ((face.centre - corner).tolist(), (1.1 * face.size).tolist(), float(np.degrees(face.angle)))
    cv2.ellipse(pixels, outline, cv2.mean(skin)[:3] if skin.size else (128, 128, 128), cv2.FILLED)
