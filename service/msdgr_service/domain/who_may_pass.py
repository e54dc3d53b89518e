"""Who may pass. This is the only place that decides it, for /verify and /identify alike.

To add a rule, add a `Reason`, give `decide` the facts that the rule needs, and add one check there.
"""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import Barred, Profile

# A score that is higher by 2 is a hundred times less likely to be a stranger's.
CLEARLY_HIGHER = 2.0


class Reason(StrEnum):
    MATCHED = "matched"  # the only reason that lets somebody pass
    NO_MATCH = "no_match"
    SUSPENDED = "suspended"
    EXPIRED = "expired"
    NOT_YET_VALID = "not_yet_valid"
    ERASURE_DUE = "erasure_due"
    NOT_IN_GROUP = "not_in_group"
    NOT_LIVE = "not_live"


@dataclass(frozen=True)
class Attempt:
    """What the policy knows about an attempt, apart from whom the probe looks like."""

    key: Key
    now: datetime  # in the site's time zone
    failed_liveness: bool = False  # True only if liveness is required, and the probe is not live
    given_up: bool = False  # The person has left, and their visit's last look is repeated for its event.
    earliest_now: datetime | None = None  # It is before `now` while the clock is doubted.


def decide(score: float, threshold: float, profile: Profile | None, attempt: Attempt) -> Reason:
    """Return why the person in the probe may, or may not, pass as this subject.

    `profile` is None when two images are compared. The order of the checks limits what a caller learns.
    Liveness is first, so that a photo does not reveal whether its person is enrolled. Recognition is next,
    so that a stranger learns nothing about the subject's status.
    """
    if attempt.failed_liveness:
        return Reason.NOT_LIVE
    recognised = score >= threshold
    if not recognised:
        return Reason.NO_MATCH
    if profile and (status := barred(profile, attempt)):
        return Reason(status)
    # A repeated look could match if the gallery has changed. It must not open a door that the person left.
    return Reason.NO_MATCH if attempt.given_up else Reason.MATCHED


def decide_for_nobody(attempt: Attempt) -> Reason:
    """Return the reason for a search that found no subject at all."""
    return decide(0, math.inf, None, attempt)


def barred(profile: Profile, attempt: Attempt) -> Barred | None:
    """Return why the subject may not pass here and now, whatever the probe shows, or None if they may."""
    if (status := profile.status(attempt.now)) != "active":
        return status
    if attempt.earliest_now and profile.is_not_yet_valid(attempt.earliest_now):
        return "not_yet_valid"
    return None if attempt.key.admits(profile) else "not_in_group"


@dataclass(frozen=True)
class Finding:
    """A subject that a search found."""

    profile: Profile
    score: float
    threshold: float  # It is higher for a subject outside the key's groups, who is one among more people.
    frames: frozenset[int]  # the frames that gave the score, and the others that show the same person


def decide_faces(
    searches: Mapping[int, Sequence[Finding]], attempt: Attempt
) -> dict[int, list[tuple[int, Reason]]]:
    """Decide the search of each face in one image. Only the face that is most like a subject is them."""
    names: dict[int, str] = {}
    while True:
        reasons = {
            face: decide_search(findings, attempt, {names[other] for other in names if other != face})
            for face, findings in searches.items()
        }
        recognised = {
            face: searches[face][own[0][0]]
            for face, own in reasons.items()
            if face not in names and own and own[0][1] != Reason.NO_MATCH
        }
        if not recognised:
            return reasons
        best = max(recognised, key=lambda face: recognised[face].score)
        names[best] = recognised[best].profile.subject_id


def decide_search(
    findings: Sequence[Finding], attempt: Attempt, named: Container[str] = ()
) -> list[tuple[int, Reason]]:
    """Return each finding's position and reason. The first of them is the decision of the search.

    Those who may pass come first, then those who are recognised but may not pass, and then the others.
    The subjects in `named` are other faces of the same image.
    """
    reasons = [decide(each.score, each.threshold, each.profile, attempt) for each in findings]
    for at, each in enumerate(findings):
        overruled = each.profile.subject_id in named or any(
            _overrules(other, each, attempt) for other in findings
        )
        if overruled and reasons[at] != Reason.NOT_LIVE:
            reasons[at] = Reason.NO_MATCH
    return sorted(
        enumerate(reasons), key=lambda pair: (pair[1] != Reason.MATCHED, pair[1] == Reason.NO_MATCH)
    )


def _overrules(other: Finding, finding: Finding, attempt: Attempt) -> bool:
    """Return whether the person may well be `other`, and only looks like the finding."""
    is_member, other_is_member = attempt.key.admits(finding.profile), attempt.key.admits(other.profile)
    if not is_member:
        # The attempt must not be recorded as that of a non-member who is only the second best.
        return other_is_member and other.score > finding.score
    if not other_is_member:
        # The search lists a non-member only if chance does not explain their score. All frames count:
        # a non-member could otherwise pass with one more frame, in which they are hard to recognise.
        return finding.score < other.score + CLEARLY_HIGHER
    return (
        bool(other.frames & finding.frames)
        and barred(other.profile, attempt) is not None
        and barred(finding.profile, attempt) is None
        and other.score >= finding.score + CLEARLY_HIGHER
    )
