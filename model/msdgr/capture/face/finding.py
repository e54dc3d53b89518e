"""Finds people's faces in photos that real cameras make: badly lit, turned, squeezed or tightly cropped.

The detector's ordinary search comes first. The later searches run only when its result gives a reason.
"""

import math
from dataclasses import dataclass, replace

from msdgr.arrays import Pixels
from msdgr.capture import geometry
from msdgr.capture.face.checking import Check, check
from msdgr.capture.face.choosing import COMPARABLE_AREA
from msdgr.capture.face.detection import (
    DOUBTFUL_LOGIT,
    FACE_LOGIT,
    MIN_PIXELS,
    Face,
    FaceDetector,
    Network,
    distinct,
    filling,
    without_doubtful,
)
from msdgr.capture.face.lighting import brighten
from msdgr.capture.face.pyramid import Pyramid
from msdgr.capture.face.views import View

# A face's evidence is the checker's logit plus this share of the refiner's. A face with less than
# MIN_EVIDENCE is an animal, an object or a drawing.
REFINER_SHARE, MIN_EVIDENCE = 0.5, 1.0
# A face that only a later search finds needs more, because each search also finds some false faces.
MIN_LATER_EVIDENCE = 4.5
# Squeezing 16:9 to 4:3 multiplies a face's width by this factor. The reverse is not undone, because many
# faces are about that wide by nature, and their templates would differ from those stored earlier.
SQUEEZE = 3 / 4
# A measured log stretch above the first value is ignored. Below the second it is taken to be that squeeze.
# Between them, only the measured amount is undone.
SLIGHT_LOG_SQUEEZE, CLEAR_LOG_SQUEEZE = -0.15, -0.21
# The later searches look at copies with these longer sides: first for large faces, then for smaller ones.
SMALL_COPY, LARGE_COPY = 144, 400
MIN_COPY_FACE = 22
# Light is evened out over this many pixels: of such a copy, and of the view around one face.
COPY_LIGHT_RADIUS, FACE_LIGHT_RADIUS = 6, 8
# When the largest face has this share of the image's longer side, no larger one is looked for.
LARGE_SHARE = 0.4
# A tightly cropped photo is resized to this longer side and gets this margin. Its sides differ by less
# than this factor.
CROP_COPY, CROP_MARGIN, MAX_CROP_RATIO = 72, 20, 1.7
MIN_CROP_EVIDENCE = 2.5


@dataclass(frozen=True)
class FoundFaces:
    faces: list[Face]  # the most confident first
    lookalikes: int = 0  # how many other faces were found that are not photos of people


@dataclass(frozen=True)
class FaceFinder:
    detector: FaceDetector
    checker: Network

    def find(self, pixels: Pixels, every: bool = False, reduced: int = 1) -> FoundFaces:
        """Return the faces of people. The arguments are those of `FaceDetector.find`."""
        pyramid = Pyramid(brighten(pixels))
        faces = self._without_patterns(pyramid, self.detector.search(pyramid, every, reduced))
        people = self._people(pyramid, faces, MIN_EVIDENCE)
        lookalikes = len(faces) - len(people)
        people = self._with_turned(people, pyramid, reduced)
        people = self._with_shaded(people, pyramid)
        return FoundFaces(
            self._without_patterns(pyramid, people) or self._tightly_cropped(pyramid), lookalikes
        )

    def closer(self, pixels: Pixels, face: Face) -> Face:
        """Measure again, in `pixels`, a face that was found in a reduced copy of them."""
        pixels = brighten(pixels)
        if face.stretch != 1:
            return self._measured(View.around(Pyramid(pixels), face), face)
        closer = self.detector.closer(pixels, face)
        # A face in shadow was measured better in even light.
        return closer if closer.logit > min(face.logit - 1, DOUBTFUL_LOGIT) else face

    def _without_patterns(self, pyramid: Pyramid, faces: list[Face]) -> list[Face]:
        """Drop the doubtful faces beside a much surer one, except for far larger ones that are people.

        The detector doubts a veiled or backlit face. A bystander must not be chosen in its place.
        """
        kept = without_doubtful(faces)
        larger = [face for face in faces if all(COMPARABLE_AREA * face.area > other.area for other in kept)]
        checked = zip(larger, check(self.checker, pyramid, larger), strict=True)
        return kept + [face for face, each in checked if _evidence(face, each) >= MIN_LATER_EVIDENCE]

    def _with_turned(self, faces: list[Face], pyramid: Pyramid, reduced: int) -> list[Face]:
        """Add the faces that show when the image is turned. The detector is best at upright faces."""
        if not _sure(faces):
            small = _copy(pyramid, SMALL_COPY)
            for view in map(small.turned, (1, 2, 3)):
                found = self.detector.joined([], Pyramid(view.pixels), MIN_PIXELS, math.inf)
                found = self.detector.settle(pyramid, view.to_image(_sure(found)))
                faces = distinct(faces + self._people(pyramid, found, MIN_LATER_EVIDENCE), 0.4)
        # If the best face is turned, the whole photo probably is, and it may show other faces.
        if faces and (turns := round(faces[0].angle / (math.pi / 2)) % 4):
            view = View.whole(pyramid).turned(turns)
            found = view.to_image(self.detector.find(view.pixels, True, reduced))
            faces = distinct(faces + self._people(pyramid, found, MIN_EVIDENCE), 0.4)
        return faces

    def _with_shaded(self, faces: list[Face], pyramid: Pyramid) -> list[Face]:
        """Add the faces that show when the light is evened out, if they are about as large as those known."""
        longer = max(pyramid.pixels.shape[:2])
        if _largest_side(faces) < LARGE_SHARE * longer:
            faces = self._search_evenly_lit(faces, pyramid, SMALL_COPY)
        if not _sure(faces) and longer > SMALL_COPY:
            faces = self._search_evenly_lit(faces, pyramid, LARGE_COPY)
        return faces

    def _search_evenly_lit(self, faces: list[Face], pyramid: Pyramid, copy_side: int) -> list[Face]:
        view = _copy(pyramid, copy_side).evenly_lit(COPY_LIGHT_RADIUS)
        known = view.from_image(_sure(faces))
        smallest = max(0.8 * _largest_side(faces) / geometry.scale_of(view.back), MIN_COPY_FACE)
        found = self.detector.joined(known, Pyramid(view.pixels), smallest, math.inf)
        new = view.to_image([face for face in found if all(face is not other for other in known)])
        new = [self._measured(View.around(pyramid, face).evenly_lit(FACE_LIGHT_RADIUS), face) for face in new]
        # The checker takes a half-shadowed face for a squeezed one, so its stretch is not used here.
        people = [
            self._out_of_backlight(pyramid, face, checked)
            for face, checked in zip(new, check(self.checker, pyramid, new), strict=True)
            if _evidence(face, checked) >= MIN_LATER_EVIDENCE
        ]
        return distinct(faces + people, 0.4)

    def _tightly_cropped(self, pyramid: Pyramid) -> list[Face]:
        """Return the face that fills the image, if there is one.

        The networks see black where a photo ends, and then miss a masked face. So the photo is extended.
        """
        shorter, longer = sorted(pyramid.pixels.shape[:2])
        if longer > MAX_CROP_RATIO * shorter:
            return []
        view = View.resized(pyramid, CROP_COPY).extended(CROP_MARGIN)
        extended, faces = Pyramid(view.pixels), view.from_image(filling(pyramid.pixels))
        for min_logit in (-6, -3, FACE_LOGIT):
            faces = faces and [
                face for face in self.detector.look_at(extended, faces) if face.logit > min_logit
            ]
        faces += self.detector.joined([], extended, 0.55 * CROP_COPY, math.inf)
        evidence = list(map(_evidence, faces, check(self.checker, extended, faces)))
        if max(evidence, default=-math.inf) < MIN_CROP_EVIDENCE:
            return []
        return view.to_image([faces[evidence.index(max(evidence))]])

    def _people(self, pyramid: Pyramid, faces: list[Face], min_evidence: float) -> list[Face]:
        """Return those of the faces that are people, each with its stretch."""
        return [
            self._unstretched(pyramid, self._out_of_backlight(pyramid, face, checked), checked)
            for face, checked in zip(faces, check(self.checker, pyramid, faces), strict=True)
            if _evidence(face, checked) >= min_evidence
        ]

    def _unstretched(self, pyramid: Pyramid, face: Face, checked: Check) -> Face:
        """Return a squeezed face with its stretch, and with landmarks measured in its true shape."""
        if checked.log_stretch > SLIGHT_LOG_SQUEEZE or face.logit <= DOUBTFUL_LOGIT:
            return face
        is_clear = checked.log_stretch < CLEAR_LOG_SQUEEZE
        face = replace(face, stretch=SQUEEZE if is_clear else math.exp(checked.log_stretch))
        return self._measured(View.around(pyramid, face), face)

    def _out_of_backlight(self, pyramid: Pyramid, face: Face, checked: Check) -> Face:
        """Return a backlit face with landmarks that are measured at a good exposure."""
        if not checked.is_backlit:
            return face
        return self._measured(View.around(pyramid, face).exposed_for_its_middle(), face)

    def _measured(self, view: View, face: Face) -> Face:
        """Return the face as the refiner sees it in `view`, or unchanged if the refiner loses it there."""
        found = view.to_image(self.detector.settle(Pyramid(view.pixels), view.from_image([face])))
        return replace(found[0], stretch=face.stretch) if found else face


def _evidence(face: Face, checked: Check) -> float:
    return checked.person_logit + REFINER_SHARE * face.logit


def _sure(faces: list[Face]) -> list[Face]:
    return [face for face in faces if face.logit > DOUBTFUL_LOGIT]


def _largest_side(faces: list[Face]) -> float:
    """Return the size of the largest sure face, or 0."""
    return max((face.side for face in _sure(faces)), default=0)


def _copy(pyramid: Pyramid, max_side: int) -> View:
    return View.resized(pyramid, min(max_side, max(pyramid.pixels.shape[:2])))
