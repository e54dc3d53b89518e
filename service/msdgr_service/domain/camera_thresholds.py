"""A camera's own liveness threshold, and how it follows from the scores of the camera's visits.

Nobody can tell a live visit from a print by its score alone. So the threshold is learnt only from visits
that passed it, and a refused print changes nothing. It lies a margin below their lowest scores. If live
scores drift down, some visits pass within that margin, and the threshold follows them.

By itself it never goes below the model's threshold. Refused visits only lead to a suggestion for an admin.
"""

import math
from collections.abc import Sequence
from statistics import median, quantiles
from typing import Literal

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.record import Record

Light = Literal["day", "night"]
Source = Literal["model", "accepted", "learnt"]

FEWEST_VISITS, RECENT_VISITS, PASSED_VISITS = 15, 60, 100
# The margin below the scores' low end is this share of that end's distance from their median. It is larger
# while there are fewer than USUAL_VISITS. The least margin is for tomorrow's light, which one day's visits do
# not show. All margins are in log odds.
LOW_END, MARGIN, LEAST_MARGIN, USUAL_VISITS = 0.05, 0.4, 0.35, 30
# A lower threshold is suggested if more than this share of the recent visits is refused.
MOST_REFUSED, SUGGESTED_MARGIN = 0.05, 0.25
# A suggestion moves with each visit, so a value that the admin saw may be this much below it.
ACCEPTED_BELOW = 0.25
MINUTE = 60 * 10**6
# A full list of passed visits takes one this often, so that at a busy door it spans a whole day's light.
PASSED_EVERY = 10 * MINUTE
# If nobody has passed for this long, what was learnt is dropped. It is longer than a weekend, in which
# somebody with prints could be the only visitor.
LONGEST_LOCKOUT = 3 * 24 * 60 * MINUTE


class CameraScores(Record):
    """What is known of one camera in one light, with one model. The scores name no person and no time.

    Each `default` is the model's threshold. Times are in microseconds since 1970.
    """

    recent: tuple[float, ...] = ()  # the scores of the latest visits, oldest first
    passed: tuple[float, ...] = ()  # the scores of visits that passed, oldest first
    passed_at: int = 0  # when `passed` last changed
    refusing_since: int | None = None  # when the first visit after the last passed one was refused
    learnt: float | None = None
    accepted: float | None = None  # An admin's value takes the place of the model's.
    changed_at: int = 0

    def threshold(self, default: float) -> float:
        return max(self.accepted or default, self.learnt or 0)

    def source(self, default: float) -> Source:
        if self.threshold(default) > (self.accepted or default):
            return "learnt"
        return "accepted" if self.accepted else "model"

    def refused_share(self, default: float) -> float | None:
        """Return the share of the recent visits that today's threshold would refuse."""
        threshold = self.threshold(default)
        return sum(score < threshold for score in self.recent) / len(self.recent) if self.recent else None

    def suggested(self, default: float) -> float | None:
        """Return a lower threshold that would fit the recent visits, if this one refuses too many."""
        if len(self.recent) < FEWEST_VISITS:
            return None
        # Scores far below the usual ones are probably prints, so Tukey's rule for outliers leaves them out.
        # If enough visits are live by the model's threshold, those alone say what is usual.
        threshold = self.threshold(default)
        live = [score for score in self.recent if score >= min(threshold, default)]
        lower, _, upper = quantiles(map(_log_odds, live if len(live) >= FEWEST_VISITS else self.recent))
        usual = sorted(score for score in self.recent if _log_odds(score) >= lower - 1.5 * (upper - lower))
        may_be_refused = int(MOST_REFUSED * len(usual))
        if usual[may_be_refused] >= threshold:
            return None
        return _score(_log_odds(usual[max(may_be_refused - 1, 0)]) - SUGGESTED_MARGIN)

    def with_visit(self, score: float, default: float, now: int) -> "CameraScores":
        recent, threshold = (*self.recent, score)[-RECENT_VISITS:], self.threshold(default)
        passed, passed_at, refusing_since = self.passed, self.passed_at, None
        if score < threshold:
            refusing_since = self.refusing_since or now
            if now - refusing_since >= LONGEST_LOCKOUT and max(recent[-FEWEST_VISITS:]) < threshold:
                passed = ()
        elif len(passed) < PASSED_VISITS or abs(now - passed_at) >= PASSED_EVERY:
            passed, passed_at = (*passed, score)[-PASSED_VISITS:], now
        # The latest visits show a change of light first.
        fitted = (_fitted(passed), _fitted(passed[-USUAL_VISITS:])) if len(passed) >= FEWEST_VISITS else ()
        return CameraScores(
            recent=recent,
            passed=passed,
            passed_at=passed_at,
            refusing_since=refusing_since,
            learnt=min(fitted, default=None),
            accepted=self.accepted,
            changed_at=now,
        )

    def with_accepted(self, value: float, default: float, now: int) -> "CameraScores":
        """Make an admin's value the threshold, from which it may rise again."""
        suggested = self.suggested(default)
        lowest = _score(_log_odds(suggested) - ACCEPTED_BELOW) if suggested else default
        if value < min(default, lowest):
            raise MsdgrError(
                Code.INVALID_REQUEST,
                f"threshold: It may be below the model's {default} only if that is suggested, and the "
                f"suggestion for this camera and light is now {suggested or 'none'}.",
            )
        return CameraScores(recent=self.recent, accepted=value, changed_at=now)


def _fitted(scores: Sequence[float]) -> float:
    values = sorted(map(_log_odds, scores))
    low = values[int(LOW_END * len(values))]
    margin = max(MARGIN * (median(values) - low), LEAST_MARGIN)
    return _score(low - margin * max(USUAL_VISITS / len(values), 1))


def _log_odds(score: float) -> float:
    score = min(max(score, 1e-9), 1 - 1e-9)
    return math.log(score / (1 - score))


def _score(log_odds: float) -> float:
    """Return the score, with only as many digits as tell it from 0 and from 1."""
    score = 1 / (1 + math.exp(-log_odds))
    return round(score, 2 - math.floor(math.log10(min(score, 1 - score))))
