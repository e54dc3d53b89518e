"""Follows each face from frame to frame.

A track belongs to a face, not to a place. Its place and its thumbnail only save work: whenever either
leaves a doubt, and at regular times, the face's template is compared with the track's. So two people who
cross keep their own tracks, and a person who takes another's place gets a new one.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from msdgr.arrays import Floats
from msdgr.capture.face.detection import Face
from msdgr.matching.template import Template
from msdgr.packs.extractor import Sample
from msdgr.packs.pack import Pack
from msdgr_service.tools.watch.sightings import Sighting, Spotter

# A track ends when its face has been out of sight for this long.
GAP_SECONDS = 1.5
# The score that a face needs to continue a track: where the track can have moved to, and anywhere else.
# Frames of one camera look alike. Of NUAA's frames of other people, 0.5% reach 2.3, and none 3.1.
NEAR_SCORE, FAR_SCORE = 2.7, 3.5
# A face can move by the first number of its own sizes at once, and by the second in each second.
JUMP, SPEED = 0.5, 3.0
# Thumbnails with this correlation show the same face, without a comparison of templates.
UNCHANGED = 0.9
# In so many frames, a pattern in the background sometimes passes for a face. So a face that the detector
# doubts starts a track only if it has this quality.
DOUBTFUL_QUALITY = 0.25
RECENT_TEMPLATES = 5
# A track with fewer templates than this may be only a few poor frames of a person who has another track.
ESTABLISHED = 3


def can_reach(start: Face, end: Face, seconds: float) -> bool:
    """Return whether a face can move from one place and size to another in this time."""
    reach = start.side * (JUMP + SPEED * seconds)
    return math.dist(start.centre, end.centre) < reach and 0.5 < end.side / start.side < 2


@dataclass(eq=False)
class Track:
    face: Face
    thumbnail: Floats = field(repr=False)  # from the last time that the template was compared
    best: Sample = field(repr=False)
    seen_at: float
    close_at: float  # when the face last had the camera's least size
    compared_at: float
    compare_every: float = 0  # seconds. The track's visit sets this, by how soon it needs more frames.
    is_replaced: bool = False  # whether another track's face is now where this one was
    recent: deque[Template] = field(default_factory=lambda: deque(maxlen=RECENT_TEMPLATES), repr=False)

    def can_reach(self, face: Face, now: float) -> bool:
        return can_reach(self.face, face, now - self.seen_at)

    def move_to(self, sighting: Sighting, now: float) -> None:
        self.face, self.seen_at, self.is_replaced = sighting.face, now, False
        if sighting.is_close:
            self.close_at = now

    def learn(self, sighting: Sighting, sample: Sample, now: float) -> None:
        self.thumbnail, self.compared_at = sighting.thumbnail, now
        # A template with parts of two faces would let the track slide from one to the other.
        if not sighting.is_overlapped:
            self.recent.append(sample.template)
            self.best = max(self.best, sample, key=lambda each: each.quality)


@dataclass(frozen=True)
class Confirmed:
    """A face whose template showed which track it belongs to."""

    track: Track
    sighting: Sighting
    sample: Sample


class Tracker:
    def __init__(self, pack: Pack, spotter: Spotter) -> None:
        self._pack, self._spotter = pack, spotter
        self.tracks: list[Track] = []
        self.faces_in_view = 0  # in the zone, in the latest frame
        self._previous_time = -math.inf

    def update(self, sightings: Sequence[Sighting], now: float) -> list[Confirmed]:
        """Move the tracks to a new frame's faces, and start tracks for the new ones."""
        in_view = [track for track in self.tracks if track.seen_at == self._previous_time]
        doubtful, free = [], list(self.tracks)
        for sighting in sightings:
            near = [track for track in free if track.can_reach(sighting.face, now)]
            if same := [track for track in near if track in in_view and _is_unchanged(track, sighting, now)]:
                same[0].move_to(sighting, now)
                free.remove(same[0])
            elif (sighting.is_close or near) and (sample := self._spotter.sample(sighting)):
                doubtful.append((sighting, sample))
        confirmed = self._assign(doubtful, free, now)
        for track in self.tracks:
            track.is_replaced |= track.seen_at < now and any(
                math.dist(each.sighting.face.centre, track.face.centre) < JUMP * track.face.side
                for each in confirmed
            )
        # A face that is too poor to match has no track, but it may be somebody who slips in behind another.
        certain = sum(each.is_certain for each in sightings)
        self.faces_in_view = max(certain, sum(track.seen_at == now for track in self.tracks))
        self._previous_time = now
        return confirmed

    def forget(self, now: float) -> None:
        """End the tracks that have been out of sight for too long."""
        self.tracks = [track for track in self.tracks if now - track.seen_at <= GAP_SECONDS]

    def _assign(
        self, doubtful: Sequence[tuple[Sighting, Sample]], free: Sequence[Track], now: float
    ) -> list[Confirmed]:
        """Give each face to the free track that it matches, or else to a new track."""
        fits = np.array([[self._fit(track, *each, now) for track in free] for each in doubtful])
        pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True) if fits.size else ()
        owners = {row: free[column] for row, column in pairs if fits[row, column] > 0}
        confirmed = []
        for row, (sighting, sample) in enumerate(doubtful):
            track = owners.get(row)
            is_plausible = sighting.is_certain or sample.quality >= DOUBTFUL_QUALITY
            if track is None and sighting.is_close and is_plausible:
                self.tracks.append(track := Track(sighting.face, sighting.thumbnail, sample, now, now, now))
            if track:
                track.move_to(sighting, now)
                track.learn(sighting, sample, now)
                confirmed.append(Confirmed(track, sighting, sample))
        return confirmed

    def _fit(self, track: Track, sighting: Sighting, sample: Sample, now: float) -> float:
        """Return how well a face continues a track, or 0 if it does not."""
        score = float(self._pack.compare(sample, [track.best.template, *track.recent]).score.max())
        if score < (NEAR_SCORE if track.can_reach(sighting.face, now) else FAR_SCORE):
            return 0
        return score if len(track.recent) >= ESTABLISHED else score / 10


def _is_unchanged(track: Track, sighting: Sighting, now: float) -> bool:
    """Return whether a face is so plainly the track's that its template is not needed."""
    return (
        now - track.compared_at < track.compare_every
        and float(track.thumbnail @ sighting.thumbnail) >= UNCHANGED
        and not any(track.can_reach(other, now) for other in sighting.neighbours)
    )
