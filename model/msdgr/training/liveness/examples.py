"""Draws training examples: live faces, real attacks, and attacks that are simulated from live faces."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from msdgr.arrays import Pixels
from msdgr.capture import geometry
from msdgr.capture.face.liveness import square_around
from msdgr.nn.liveness import SIDE
from msdgr.training.common.degrade import blend
from msdgr.training.liveness.photos import Photo
from msdgr.training.liveness.recapture import camera, in_infrared, on_paper, on_screen

# A photo with less room than this has no surroundings of its own.
ROOMY = 1.6
FACE_SIZES = (40, 170)  # in pixels
# The right half of a mask's outline, in face sizes from the face's centre.
MASK_OUTLINE = np.array([(0, -0.02), (0.17, 0.03), (0.42, 0.06), (0.38, 0.34), (0.2, 0.54), (0, 0.6)])
MASK_COLOURS = np.array([(235, 235, 240), (150, 195, 230), (25, 25, 30)])  # white, light blue and black


def view(photo: Photo, zoom: float) -> Pixels:
    return square_around(photo.pixels, photo.centre, zoom * photo.size, SIDE)


def views(photos: Sequence[Photo], zooms: Sequence[float], side: int) -> Pixels:
    """Return (photos, zooms, side, side, 3), shrunk in the same two steps as when a model is served."""
    return np.array([[cv2.resize(view(photo, zoom), (side, side)) for zoom in zooms] for photo in photos])


class Examples:
    def __init__(self, sources: Sequence[Sequence[Photo]], scenes: Sequence[Pixels], rng: Generator) -> None:
        """Each source is drawn equally often, so that a large one does not drown a small one."""
        self._live = [source for source in sources if source[0].live]
        self._attacks = [source for source in sources if not source[0].live]
        roomy = ([photo for photo in source if photo.room >= ROOMY] for source in self._live)
        self._roomy = [source for source in roomy if source] or self._live
        self._scenes, self.rng = scenes, rng

    def _any(self, sources: Sequence[Sequence[Photo]]) -> Photo:
        source = sources[int(self.rng.integers(len(sources)))]
        return source[int(self.rng.integers(len(source)))]

    def _framed(self, photo: Photo, zoom: float, size: float) -> Photo:
        """Crop a photo, move and turn its face a little, and mirror it half of the time."""
        rng = self.rng
        photo = photo.cropped(zoom)
        photo = photo.resized(size, cv2.INTER_AREA if size < 0.6 * photo.size else cv2.INTER_LINEAR)
        pixels, centre = photo.pixels, photo.centre + rng.normal(0, 0.03 * size, 2)
        if rng.random() < 0.5:
            pixels, centre = cv2.flip(pixels, 1), np.array([pixels.shape[1] - 1 - centre[0], centre[1]])
        return replace(photo, pixels=pixels, centre=centre, size=size * np.exp(rng.normal(0, 0.05)))

    def _recaptured(self, photo: Photo) -> Photo:
        medium = on_screen if self.rng.random() < 0.6 else on_paper
        return replace(photo, pixels=medium(photo.pixels, self.rng, self._scenes), live=False)

    def _scene(self, size: tuple[int, int]) -> Pixels:
        """Return a picture, or a nearly plain wall."""
        rng = self.rng
        if rng.random() < 0.25:
            wall = rng.uniform(40, 220) + rng.normal(0, rng.uniform(1, 15), (*rng.integers(2, 7, 2), 3))
            return cv2.resize(wall.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
        return cv2.resize(self._scenes[int(rng.integers(len(self._scenes)))], size)

    def _masked(self, photo: Photo) -> Photo:
        """Draw a cloth mask on a face."""
        rng, size = self.rng, photo.pixels.shape[1::-1]
        outline = np.vstack([MASK_OUTLINE, MASK_OUTLINE[-2:0:-1] * [-1, 1]]) * rng.uniform(0.9, 1.15)
        outline = photo.centre + photo.size * (outline + rng.normal(0, 0.015, outline.shape))
        alpha = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [outline.round().astype(np.int32)], 255)
        colour = rng.choice(np.vstack([MASK_COLOURS, rng.uniform(0, 255, 3)]))
        folds = rng.normal(1, rng.uniform(0, 0.1), (rng.integers(4, 60), rng.integers(2, 12), 1))
        light = min(view(photo, 0.7).mean() / 150, 1)
        cloth = cv2.resize((colour * folds * light).clip(0, 255).astype(np.uint8), size)
        return replace(photo, pixels=blend(photo.pixels, cloth, cv2.blur(alpha, (2, 2))), covered=True)

    def _with_face_of(self, photo: Photo, other: Photo) -> Photo:
        """Put the face of a tight crop into a photo that has surroundings."""
        other, size = other.resized(photo.size), photo.pixels.shape[1::-1]
        shift = geometry.similarity(other.centre, photo.centre, 1)
        face = cv2.warpAffine(other.pixels, shift, size, borderMode=cv2.BORDER_REPLICATE)
        oval = (photo.centre.tolist(), (0.9 * photo.size, 1.2 * photo.size), 0)
        alpha = cv2.ellipse(np.zeros(size[::-1], np.uint8), oval, (255,), cv2.FILLED)
        alpha = cv2.blur(alpha, (int(photo.size / 8),) * 2)
        return replace(photo, pixels=blend(photo.pixels, face, alpha), covered=other.covered)

    def _on_canvas(self, photo: Photo, zoom: float) -> Photo:
        """Return a square of this zoom with the face in its middle. The photo is mirrored where it ends."""
        side = round(zoom * photo.size)
        centre = np.full(2, side / 2)
        shift = geometry.similarity(photo.centre, centre, 1).round()
        pixels = cv2.warpAffine(
            photo.pixels, shift, (side, side), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
        )
        return replace(photo, pixels=pixels, centre=centre)

    def _before_scene(self, photo: Photo) -> Photo:
        """Put a head and shoulders in front of a scene, so that not every straight edge means an attack."""
        rng, size, (x, y) = self.rng, photo.pixels.shape[1::-1], photo.centre
        alpha = np.zeros(size[::-1], np.uint8)
        head = photo.size * np.array([1.2, 1.7]) * rng.uniform(0.9, 1.35)
        cv2.ellipse(alpha, ((x, y - 0.1 * photo.size), head.tolist(), 0), (255,), cv2.FILLED)
        if rng.random() < 0.8:
            body = ((x, y + 2.1 * photo.size), (rng.uniform(2, 3) * photo.size, 3 * photo.size), 0)
            cv2.ellipse(alpha, body, (255,), cv2.FILLED)
        soft = cv2.blur(alpha, (int(photo.size * rng.uniform(0.02, 0.15)) + 2,) * 2)
        return replace(photo, pixels=blend(self._scene(size), photo.pixels, soft))

    def _held_up(self, photo: Photo) -> Photo:
        """Show a photo in front of a scene. It may have a white margin or a dark frame, and fingers on it."""
        rng, size = self.rng, photo.pixels.shape[1::-1]
        scene, sides = self._scene(size), photo.size * rng.uniform([1.05, 1.4], [2.2, 3.2])
        centre = (photo.centre + photo.size * rng.normal(0, [0.06, 0.15])).tolist()
        angle = rng.normal(0, rng.choice([1, 7]))

        def corners(margin: float) -> Pixels:
            return cv2.boxPoints((centre, (sides + margin).tolist(), angle)).round().astype(np.int32)

        frame = [int(rng.choice([rng.uniform(0, 50), rng.uniform(170, 255)]))] * 3
        cv2.fillConvexPoly(scene, corners(photo.size * max(rng.uniform(-0.15, 0.4), 0)), frame, cv2.LINE_AA)
        alpha = cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), corners(0), 255)
        pixels = blend(scene, photo.pixels, cv2.blur(alpha, (2, 2)))
        skin = view(photo, 0.4).mean((0, 1)) * rng.uniform(0.6, 1.2)
        for _ in range(rng.integers(-3, 6)):
            place = centre + np.array([rng.choice([-0.58, 0.58]), rng.uniform(-0.2, 0.5)]) * sides
            finger = (
                place.tolist(),
                (photo.size * rng.uniform(0.4, 0.9), photo.size * 0.18),
                rng.normal(0, 25),
            )
            cv2.ellipse(pixels, finger, (skin * rng.uniform(0.8, 1.1)).tolist(), cv2.FILLED, cv2.LINE_AA)
        return replace(photo, pixels=pixels, live=False)

    def _person(self, zoom: float, size: float) -> Photo:
        """Return a live person with surroundings."""
        rng = self.rng
        photo = self._framed(self._any(self._roomy), zoom, size)
        if rng.random() < 0.4:
            photo = self._with_face_of(photo, self._any(self._live))
        if not photo.covered and rng.random() < 0.08:
            photo = self._masked(photo)
        return self._before_scene(self._on_canvas(photo, zoom)) if rng.random() < 0.3 else photo

    def _filmed(self, photo: Photo) -> Photo:
        pixels = camera(photo.pixels, self.rng) if self.rng.random() < 0.75 else photo.pixels
        return replace(photo, pixels=in_infrared(pixels, self.rng) if self.rng.random() < 0.08 else pixels)

    def _framing(self) -> tuple[float, float]:
        """Return a zoom and a face size. As in a camera's frame, a large face has less room around it."""
        size = float(np.exp(self.rng.uniform(*np.log(FACE_SIZES))))
        return min(self.rng.uniform(1.5, 4.2), 400 / size), size

    def draw(self) -> Photo:
        """Return a training example, as a camera would show it. Half of them are live."""
        rng, kind, (zoom, size) = self.rng, self.rng.random(), self._framing()
        if kind < 0.17:
            return self._filmed(self._framed(self._any(self._attacks), zoom, size))
        photo = self._person(zoom, size)
        if kind < 0.33:
            photo = self._recaptured(photo)
        elif kind < 0.5:  # A sharp screen leaves no sign but its edge.
            photo = self._on_canvas(photo, max(zoom, 2.4))
            photo = self._held_up(self._recaptured(photo) if rng.random() < 0.6 else photo)
        return self._filmed(photo)

    def for_validation(self, count: int) -> list[Photo]:
        """Return real live faces and real attacks in turn, as cameras of all kinds would show them."""
        sources = (self._roomy, self._attacks)
        return [
            self._filmed(self._framed(self._any(sources[at % 2]), *self._framing())) for at in range(count)
        ]
