"""Examines one camera's frames: what moves, which faces are people, and whether the scene shows."""

import logging
import math
from collections.abc import Sequence

import cv2
import numpy as np

from msdgr.arrays import Pixels
from msdgr.matching.template import Template
from msdgr.packs.extractor import Sample
from msdgr.packs.pack import Pack
from msdgr_service.tools.watch.config import WHOLE_PICTURE, Camera
from msdgr_service.tools.watch.frames import Converter, Frame
from msdgr_service.tools.watch.motion import AFTER_MOTION_SECONDS, Motion
from msdgr_service.tools.watch.posters import Posters
from msdgr_service.tools.watch.scene import Scene
from msdgr_service.tools.watch.sightings import Spotter
from msdgr_service.tools.watch.tracking import NEAR_SCORE, Confirmed, Tracker

log = logging.getLogger(__name__)


class Observer:
    def __init__(self, camera: Camera, pack: Pack) -> None:
        self._pack, self._admits_photos = pack, camera.liveness in ("off", "observe")
        self._to_pixels, self._spotter = Converter("rgb24"), Spotter(pack, camera)
        self.motion, self.tracker = Motion(camera), Tracker(pack, self._spotter)
        self._scene, self._posters = Scene(), Posters()
        self._person_at = -math.inf  # when a face that is no poster was last in view
        self._label, self._posters_logged = camera.label, 0

    def faces_in(self, frame: Frame) -> list[Confirmed]:
        """Go on to the next frame, and return the people whose templates were made in it."""
        now, area = frame.time, self.motion.area_to_search(frame)
        small, is_empty = self.motion.small, now - self._person_at >= AFTER_MOTION_SECONDS
        if learns := self._scene.should_learn(small, self.motion.still_pixels, is_empty, now):
            area = WHOLE_PICTURE
        if not (area or self.tracker.tracks):
            return []
        sightings = self._spotter.sightings(pixels := self._to_pixels(frame), area)
        view = self._scene.empty_view_in(small) if sightings else None
        # A picture over the lens is refused rather than ignored, so that the attempt is an event.
        must_move = self._admits_photos or not self._scene.is_known
        people = self._posters.people_among(sightings, now, view.grey if view else None, must_move)
        confirmed = self.tracker.update(people, now)
        if people:
            self._person_at, is_empty = now, False
        if self._posters.lasting > self._posters_logged:
            self._posters_logged = self._posters.lasting
            log.info("%s: A face does not move, so it counts as a poster and makes no visit.", self._label)
        if learns and not self._posters.may_be_people:
            self._learn(pixels, is_empty, may_be_picture=self._scene.is_known and view is None)
        return confirmed

    def hides_scene(self, sample: Sample) -> bool:
        """Return whether the latest frame, which has this face, shows none of the camera's scene."""

        def is_among(faces: Sequence[Template]) -> bool:
            # Somebody may come to the door while their own portrait hangs behind them.
            return self._is_among(sample, faces) and not self._is_among(sample, self._poster_templates())

        return self._scene.is_hidden(self.motion.small, is_among)

    def _is_among(self, sample: Sample, faces: Sequence[Template]) -> bool:
        return bool(faces and self._pack.compare(sample, faces).score.max() >= NEAR_SCORE)

    def _poster_templates(self) -> list[Template]:
        return [sample.template for sample in map(self._spotter.sample, self._posters.in_view) if sample]

    def _learn(self, pixels: Pixels, is_empty: bool, may_be_picture: bool) -> None:
        faces = self._poster_templates() if may_be_picture else []
        if is_empty:
            self._scene.learn(self.motion.small, faces, np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)))
        elif self.tracker.tracks:
            faces += [track.best.template for track in self.tracker.tracks]
            self._scene.learn(self.motion.small, faces, None)
