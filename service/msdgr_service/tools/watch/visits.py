"""A visit is one person's stay at a camera. This file decides when to ask the service, and with what.

Each call is a look. The looks of a visit are numbered, and the service gives each a share of the error
rate, so that the rate holds for all of them together. A refused look is no event. So a visit that ends
without a match repeats one of its looks with `give_up`, and that is its one event.
"""

import math
import secrets
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime

from msdgr.packs.extractor import Sample
from msdgr.packs.pack import Pack
from msdgr_client import Identification
from msdgr_service.tools.watch.crops import Crop
from msdgr_service.tools.watch.tracking import NEAR_SCORE, Track

# The first look waits this long for frames, and needs this many.
FIRST_LOOK_SECONDS, FIRST_LOOK_FRAMES = 0.09, 2
# The pause between looks grows by the first value with each look, up to the second.
PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.39, 3.0
# A frame whose quality is higher by this, as when a mask comes off, cuts a longer pause short.
CLEARLY_BETTER = 0.1
# A look has the best frames since the last look, and the best that were sent before.
NEW_FRAMES, OLD_FRAMES = 3, 2
# After `not_live`, this many frames from all over the visit are sent again, whatever their quality. Most of
# a look's frames must be live, so a photo that is held up for long does not get in by a lucky moment.
DOUBTED_FRAMES = 8
# They are chosen from at most this many. When there are more, every second one is forgotten.
KEPT_FRAMES = 64
# How often a face's template is made: before the first look, between looks, and when no frames are needed.
EAGER_SECONDS, USUAL_SECONDS, RESTING_SECONDS = 0.09, 0.19, 0.99
# A person counts as at the door for this long after their face was last seen there.
AT_DOOR_SECONDS = 1.0
# A person who stays is reported as refused after this long. The looks go on.
REFUSE_AFTER_SECONDS = 10
# With these reasons nobody was recognised, so a better frame may still match.
UNRECOGNISED = ("no_match", "not_live")


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame of a visit."""

    crop: Crop
    sample: Sample = field(repr=False)
    hides_scene: bool = False  # whether the frame shows none of the camera's scene


@dataclass(frozen=True)
class Look:
    number: int
    shots: Sequence[Shot]
    gives_up: bool = False

    @property
    def hides_scene(self) -> bool:
        return any(shot.hides_scene for shot in self.shots)


@dataclass(eq=False)
class Visit:
    track: Track
    started_at: float  # like every other time here, by the frames' clock
    date: datetime  # the start, by the calendar
    request_id: str = field(default_factory=lambda: secrets.token_hex(8))  # of all its calls
    looks: int = 0  # how many looks the service has decided
    most_faces: int = 1  # the most faces that were in view at once, with this one
    asked_at: float | None = None
    refusal: tuple[Look, Identification] | None = None  # the latest refused look
    match: Identification | None = None
    unanswered: Future[Identification] | None = None  # the latest call that failed or took too long
    is_reported: bool = False
    has_opened: bool = False
    _new: list[Shot] = field(default_factory=list)
    _sent: list[Shot] = field(default_factory=list)
    _judged: list[Shot] = field(default_factory=list)  # the frames of all looks
    _is_doubted: bool = False  # whether the latest look was not live
    _newest: Shot | None = None

    def add(self, shot: Shot) -> None:
        self._new, self._newest = _best([shot, *self._new], NEW_FRAMES), shot
        self.track.compare_every = self._frame_interval()

    def is_at_door(self, now: float) -> bool:
        return now - self.track.close_at <= AT_DOOR_SECONDS and not self.track.is_replaced

    def next_look(self, pack: Pack, now: float, hurry: bool = False) -> Look | None:
        """Return the look that is due, if there is one. With `hurry`, a first look waits for nothing."""
        if self.match or not (self._new and self._newest and self.is_at_door(now)):
            return None
        if not ((hurry and self.asked_at is None) or self._is_due(now)):
            return None
        # Only frames that match the newest one are sent. So even if the track has slid from one person
        # to another, the answer is about the person who is there now.
        shots = [*self._new, *(_spread(self._judged, DOUBTED_FRAMES) if self._is_doubted else self._sent)]
        shots = list(dict.fromkeys(shots))
        # A frame that shows the scene must not lend it to one that does not.
        shots = [shot for shot in shots if shot.hides_scene == self._newest.hides_scene] or [self._newest]
        scores = pack.compare(self._newest.sample, [shot.sample.template for shot in shots]).score
        same = [shot for shot, score in zip(shots, scores, strict=True) if score >= NEAR_SCORE]
        if not any(shot in same for shot in self._new):
            same.insert(0, self._newest)
        # Clearly poorer frames would only pull the pool's score down. But until a look has been live they
        # are kept, so that no single frame decides that.
        if self.looks and not self._is_doubted:
            least = _quality([shot for shot in same if shot not in self._sent]) - CLEARLY_BETTER
            same = [shot for shot in same if shot.sample.quality > least]
        self._new, self._sent, self.asked_at = [], _best(same, OLD_FRAMES), now
        return Look(self.looks + 1, same)

    def answered(self, look: Look, answer: Identification) -> None:
        self.looks = look.number
        if not look.hides_scene:
            was_live, self._is_doubted = self._judged and not self._is_doubted, answer.reason == "not_live"
            if was_live and self._is_doubted:
                # One bad look does not outweigh the earlier ones, so it is repeated at once, with them.
                self._new, self.asked_at = _best([*self._new, *look.shots], NEW_FRAMES), -math.inf
            judged = list(dict.fromkeys([*self._judged, *look.shots]))
            self._judged = judged[::2] if len(judged) > KEPT_FRAMES else judged
        if answer.match:
            self.match, self.refusal, self._new, self._sent, self._judged = answer, None, [], [], []
            self.track.compare_every = RESTING_SECONDS
        else:
            self.refusal = look, answer

    def closing_look(self, now: float, has_ended: bool) -> Look | None:
        """Return the look that records the visit's refusal, if it is time for that."""
        if self.is_reported or self.refusal is None:
            return None
        look, answer = self.refusal
        if has_ended or answer.reason not in UNRECOGNISED or now - self.started_at >= REFUSE_AFTER_SECONDS:
            return Look(look.number, look.shots, gives_up=True)
        return None

    def _is_due(self, now: float) -> bool:
        if self.asked_at is None:
            return len(self._new) >= FIRST_LOOK_FRAMES and now - self.started_at >= FIRST_LOOK_SECONDS
        is_better = _quality(self._new) >= _quality(self._sent) + CLEARLY_BETTER
        return now - self.asked_at >= (PAUSE_SECONDS if is_better else self._pause())

    def _pause(self) -> float:
        return min(PAUSE_SECONDS * max(self.looks, 1), LONGEST_PAUSE_SECONDS)

    def _frame_interval(self) -> float:
        if self.asked_at is None:
            return EAGER_SECONDS if len(self._new) >= FIRST_LOOK_FRAMES else 0
        return max(USUAL_SECONDS, self._pause() / (2 * NEW_FRAMES))


def _best(shots: Sequence[Shot], count: int) -> list[Shot]:
    return sorted(shots, key=lambda shot: -shot.sample.quality)[:count]


def _spread(shots: Sequence[Shot], count: int) -> list[Shot]:
    """Return up to `count` shots, at even steps."""
    count = min(count, len(shots))
    return [shots[(2 * at + 1) * len(shots) // (2 * count)] for at in range(count)]


def _quality(shots: Sequence[Shot]) -> float:
    return max((shot.sample.quality for shot in shots), default=0)
