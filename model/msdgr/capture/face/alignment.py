"""Cuts a face out of an image, so that its landmarks lie where the network expects them."""

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.capture.face.detection import Face


def alignment(face: Face) -> Floats:
    """Return the transform (2, 3) from the image to the aligned face."""
    assert face.landmarks is not None
    if face.stretch == 1:
        return geometry.fit_similarity(face.landmarks, geometry.FACE_POINTS)
    undo = face.unstretching()
    fitted = geometry.fit_similarity(geometry.apply(undo, face.landmarks), geometry.FACE_POINTS)
    return geometry.compose(undo, fitted)


def nose_offset(face: Face) -> float:
    """Return how many pixels to the right of the aligned face's middle the nose lies."""
    assert face.landmarks is not None
    return float(geometry.apply(alignment(face), face.landmarks[2])[0] - geometry.FACE_POINTS[2, 0])


def align(pixels: Pixels, face: Face) -> tuple[Pixels, Floats]:
    """Return the aligned face (112, 112, 3), and the transform from the image to it."""
    into = alignment(face)
    return geometry.warp(pixels, into, geometry.FACE_SIDE), into
