"""Tells the faces that are part of the scene, such as posters, from those of people.

Nobody can keep their head within half a pixel for long. So a face is a poster for as long as it stands
exactly where it was first seen, if nobody saw it arrive there or if it has stood there for a long time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2

from msdgr.arrays import Floats, Pixels
from msdgr.capture.face.detection import Face
from msdgr_service.tools.watch.detail import Detail
from msdgr_service.tools.watch.sightings import Sighting
from msdgr_service.tools.watch.tracking import GAP_SECONDS, JUMP, can_reach

# This share of a face's size is compared, at this many pixels. So none of the background is in it.
PATCH_SHARE, PATCH_SIDE = 0.7, 32
# A face has not moved if this share of it is the same, and within this many of the frame's pixels.
# The rest may be behind somebody. On NUAA, noise gives up to 0.2 pixels, and every sitter moves by 1.
SAME_SHARE, STILL_PIXELS = 0.2, 0.5
# A face that has stood still for this long in all is a poster, and stays one even if the camera shakes,
# while its thumbnail has this correlation. Another photo of the same person has less.
POSTER_SECONDS, SAME_THUMBNAIL = 10, 0.98
# A face that has stood still for this long is remembered while it is covered, up to this many faces.
REMEMBERED_SECONDS, REMEMBERED = 1, 64


@dataclass(eq=False)
class _Place:
    """Where a face stands, and what it looked like when it was first seen there."""

    face: Face
    patch: Detail = field(repr=False)
    thumbnail: Floats = field(repr=False)
    seen_at: float
    has_arrived: bool  # whether the face was seen to come here
    seconds: float = 0  # for how long it has been seen here

    @property
    def is_poster(self) -> bool:
        return not self.has_arrived or self.seconds >= POSTER_SECONDS

    def has(self, sighting: Sighting, pixels: Pixels) -> bool:
        face = sighting.face
        if math.dist(self.face.centre, face.centre) > JUMP * self.face.side:
            return False
        if self.seconds >= POSTER_SECONDS and float(self.thumbnail @ sighting.thumbnail) >= SAME_THUMBNAIL:
            return True
        return _is_unmoved(self.patch, _patch(pixels, self.face), self.face)


class Posters:
    def __init__(self) -> None:
        self._places: list[_Place] = []
        self._previous_time = -math.inf
        self._recent: list[tuple[Face, float]] = []  # the faces of the last moments, and when each was seen
        self.in_view: list[Sighting] = []  # the posters in the latest frame

    @property
    def lasting(self) -> int:
        """How many posters are known that have been seen for more than a moment."""
        return sum(each.is_poster and each.seconds >= REMEMBERED_SECONDS for each in self._places)

    @property
    def may_be_people(self) -> bool:
        """Whether a poster in view is so new that it may be somebody who has not moved yet."""
        in_view = [each for each in self._places if each.is_poster and each.seen_at == self._previous_time]
        return any(each.seconds < REMEMBERED_SECONDS for each in in_view)

    def people_among(
        self, sightings: Sequence[Sighting], now: float, scene: Pixels | None, must_move: bool
    ) -> list[Sighting]:
        """Return the faces that are not posters.

        `scene` is a grey frame of the empty scene. Without one, nobody can tell whether a new face was
        always there. With `must_move`, it then counts as a poster until it moves.
        """
        self.in_view, seen = [], []
        self._recent = [(face, at) for face, at in self._recent if now - at <= GAP_SECONDS]
        for each in sightings:
            pixels = each.found.pixels
            if place := next((place for place in self._places if place.has(each, pixels)), None):
                place.seconds += now - place.seen_at if place.seen_at == self._previous_time else 0
                place.seen_at = now
            else:
                has_arrived = self._has_arrived(each, now, scene, must_move)
                place = _Place(each.face, _patch(pixels, each.face), each.thumbnail, now, has_arrived)
            seen.append(place)
            if place.is_poster:
                self.in_view.append(each)
        kept = [each for each in self._places if each.is_poster or each.seconds >= REMEMBERED_SECONDS]
        # Posters come first: they are compared first, and forgotten last.
        ranked = sorted(dict.fromkeys(seen + kept), key=lambda each: (not each.is_poster, -each.seen_at))
        self._places, self._previous_time = ranked[:REMEMBERED], now
        self._recent += [(each.face, now) for each in sightings]
        return [each for each in sightings if each not in self.in_view]

    def _has_arrived(self, sighting: Sighting, now: float, scene: Pixels | None, must_move: bool) -> bool:
        face, pixels = sighting.face, sighting.found.pixels
        if scene is not None and scene.shape == pixels.shape[:2]:
            return not _is_unmoved(_patch(scene, face), _patch(pixels, face), face)
        return not must_move or any(can_reach(other, face, now - at) for other, at in self._recent)


def _patch(pixels: Pixels, face: Face) -> Detail:
    side, (x, y) = round(PATCH_SHARE * face.side), face.centre.tolist()
    patch = cv2.resize(
        cv2.getRectSubPix(pixels, (side, side), (x, y)), (PATCH_SIDE,) * 2, interpolation=cv2.INTER_AREA
    )
    return Detail.of((cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY) if patch.ndim == 3 else patch).astype("uint8"))


def _is_unmoved(before: Detail, after: Detail, face: Face) -> bool:
    same, scale = before.is_same(after), PATCH_SHARE * face.side / PATCH_SIDE
    return bool(same.mean() >= SAME_SHARE) and scale * before.distance_moved(after, same) < STILL_PIXELS
