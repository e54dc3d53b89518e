"""Remembers what a camera shows when nobody is there. A picture that fills the frame hides all of it.

The scene is a few views, such as those by day and by night. Whenever the picture has changed and then
stands still, it becomes a view, so other light or a moved camera needs no set-up. A picture that is held
over the lens stands still too. So a view keeps the faces that it was learnt with, and never counts for them.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from msdgr.arrays import Flags, Pixels
from msdgr.matching.template import Template
from msdgr_service.tools.watch.detail import Detail

# A frame shows a view if these shares of it agree: in their detail, or as plain areas that are equally
# bright, or as plain areas in other light. A crowd on ChokePoint leaves 0.25 of the detail, and of other
# pictures 1 in 100 reaches 0.01 by chance.
DETAIL_SHARE, PLAIN_SHARE, RELIT_SHARE = 0.02, 0.08, 0.3
# The largest ratios of brightness that count as equal, and as other light. Black counts as this grey level.
EQUAL_LIGHT, OTHER_LIGHT, BLACK_LEVEL = 1.05, 3.0, 8
# A camera that was knocked may have turned by this share of its picture.
MAX_TURN = 0.2
# The picture is examined this often. It is learnt if the first share of it stands still, and less than the
# second share of that part agrees with the latest view.
CHECK_SECONDS, STILL_SHARE, KNOWN_SHARE = 0.5, 1 / 3, 0.75
# A view whose mean is under this grey level shows too little to tell what the scene looks like when lit.
DARK_LEVEL = 20
# So many views are kept without faces, and as many with faces.
VIEWS = 6


@dataclass(frozen=True, eq=False)
class View:
    detail: Detail = field(repr=False)  # of the small picture that `Motion` makes
    faces: Sequence[Template] = field(repr=False)  # those who may be part of a picture over the lens
    grey: Pixels | None = field(repr=False)  # the whole frame, if nobody was at the door

    @property
    def is_dark(self) -> bool:
        return bool(self.detail.brightness.mean() < DARK_LEVEL)

    def shows_in(self, small: Pixels) -> bool:
        """Return whether a frame shows a part of this view, in its place or after a small turn."""
        if small.shape != self.detail.values.shape:
            return False
        if self._agrees(detail := Detail.of(small)):
            return True
        turn = np.array(cv2.phaseCorrelate(self.detail.values, detail.values)[0])
        if not (np.abs(turn) <= MAX_TURN * np.array(small.shape[::-1])).all():
            return False
        back = np.column_stack([np.eye(2), -turn])
        turned = cv2.warpAffine(small, back, small.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        return self._agrees(Detail.of(np.asarray(turned, np.uint8)))

    def is_like(self, detail: Detail, where: Flags | None = None) -> bool:
        """Return whether most of a picture, or of a part of it, is as in this view."""
        if detail.values.shape != self.detail.values.shape:
            return False
        detailed, plain, _ = self._agreement(detail)
        return bool(np.mean(detailed | plain, where=True if where is None else where) >= KNOWN_SHARE)

    def _agrees(self, detail: Detail) -> bool:
        detailed, plain, relit = (float(each.mean()) for each in self._agreement(detail))
        return detailed >= DETAIL_SHARE or plain >= PLAIN_SHARE or relit >= RELIT_SHARE

    def _agreement(self, other: Detail) -> tuple[Flags, Flags, Flags]:
        own = self.detail
        plain = own.is_plain & other.is_plain
        light = np.abs(np.log((own.brightness + BLACK_LEVEL) / (other.brightness + BLACK_LEVEL)))
        equal, relit = (plain & (light < math.log(ratio)) for ratio in (EQUAL_LIGHT, OTHER_LIGHT))
        return own.is_same(other) & ~plain, equal, relit


class Scene:
    def __init__(self) -> None:
        self._empty: deque[View] = deque(maxlen=VIEWS)  # the latest first
        self._with_faces: deque[View] = deque(maxlen=VIEWS)
        self._latest: View | None = None
        self._checked_at = -math.inf

    @property
    def is_known(self) -> bool:
        return any(not view.is_dark for view in self._empty)

    def empty_view_in(self, small: Pixels) -> View | None:
        """Return the latest view without faces that a frame shows."""
        return next((view for view in self._empty if view.shows_in(small)), None)

    def is_hidden(self, small: Pixels, is_among: Callable[[Sequence[Template]], bool]) -> bool:
        """Return whether a frame shows none of the scene. `is_among` looks for the visitor in faces."""
        return (
            self.is_known
            and not self.empty_view_in(small)
            and not any(view.shows_in(small) and not is_among(view.faces) for view in self._with_faces)
        )

    def should_learn(self, small: Pixels, still: Flags, is_empty: bool, now: float) -> bool:
        """Return whether a frame is a new view. `still` marks its pixels that have not changed lately."""
        if now - self._checked_at < CHECK_SECONDS:
            return False
        is_first, self._checked_at = self._checked_at == -math.inf, now
        if still.mean() < STILL_SHARE:
            return is_first
        if not self._latest or (is_empty and self._latest.grey is None):
            return True
        return not self._latest.is_like(Detail.of(small), still)

    def learn(self, small: Pixels, faces: Sequence[Template], grey: Pixels | None) -> None:
        """Add a view. It replaces the views that are like it, but one with faces replaces no empty one."""
        view = self._latest = View(Detail.of(small), faces, grey)
        views = self._with_faces if faces else self._empty
        # A dark view is kept only while it is dark, because anybody can make one by covering the lens.
        for old in [each for each in views if each.is_dark or each.is_like(view.detail)]:
            views.remove(old)
        views.appendleft(view)
