"""Who may pass, and the reason that a decision gives."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.who_may_pass import Attempt, Finding, decide, decide_search
from tests.support import face

YESTERDAY, TODAY, TOMORROW = (date(2030, 5, day) for day in (9, 10, 11))
NOW = datetime(2030, 5, 10, 0, 30, tzinfo=ZoneInfo("Europe/Oslo"))  # In UTC it is still the day before.
SECOND = timedelta(seconds=1)


def attempt(*groups, failed_liveness=False):
    return Attempt(Key(key_id="1", name="door", scopes=["match"], groups=groups), NOW, failed_liveness)


def profile(**status):
    return Profile(subject_id="ann", metadata={}, created_at=datetime(2030, 1, 1, tzinfo=UTC), **status)


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ({}, "matched"),
        ({"valid_until": TODAY, "erase_on": TOMORROW}, "matched"),
        ({"suspended": True}, "suspended"),
        ({"valid_until": YESTERDAY}, "expired"),
        ({"valid_until": YESTERDAY, "suspended": True}, "expired"),
        ({"valid_from": TODAY, "valid_until": NOW + SECOND}, "matched"),
        ({"valid_from": NOW.astimezone(UTC)}, "matched"),
        ({"valid_until": NOW.astimezone(UTC)}, "expired"),
        ({"valid_from": TOMORROW}, "not_yet_valid"),
        ({"valid_from": NOW + SECOND}, "not_yet_valid"),
        ({"groups": ["lab", "ward"]}, "matched"),
        ({"groups": ["ward"]}, "not_in_group"),
        ({"groups": []}, "not_in_group"),
        ({"groups": [], "suspended": True}, "suspended"),
        ({"erase_on": TODAY}, "erasure_due"),
        ({"erase_on": TODAY, "valid_until": YESTERDAY, "suspended": True}, "erasure_due"),
    ],
)
def test_only_a_person_who_is_recognised_is_told_the_subject_s_status(status, reason):
    ann = profile(**{"groups": ["lab"], **status})
    assert decide(4.0, 4.0, ann, attempt("lab", "roof")) == reason
    assert decide(3.999, 4.0, ann, attempt("lab", "roof")) == "no_match"
    assert {decide(score, 4.0, ann, attempt("lab", failed_liveness=True)) for score in (0, 9)} == {"not_live"}


def test_two_images_are_decided_by_their_score_alone():
    assert [decide(score, 4.0, None, attempt()) for score in (4.0, 3.999)] == ["matched", "no_match"]


def test_a_score_or_a_threshold_that_is_not_a_number_is_no_match():
    assert decide(float("nan"), 4.0, profile(), attempt()) == "no_match"
    assert decide(9.0, float("nan"), profile(), attempt()) == "no_match"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, "matched"),
        ({"suspended": True}, "suspended"),
        ({"valid_until": "2020-01-01"}, "expired"),
        ({"valid_from": "2999-01-01T08:00:00+01:00"}, "not_yet_valid"),
    ],
)
def test_a_door_gets_the_reason_and_a_name_only_with_a_match(client, change, reason):
    client.enroll("ann", face(1))
    client.update("ann", **change)
    door, passes = client.holder("match"), reason == "matched"
    for answer in (door.verify(face(1, 3), "ann"), door.identify(face(1, 3))):
        assert (answer["reason"], answer["match"]) == (reason, passes)
        assert answer.get("subject_id") == ("ann" if passes else None)
        entry = client.call("GetDecision", decision_id=answer["decision_id"])
        assert (entry["reason"], entry["subject"]["subject_id"]) == (reason, "ann")
    assert {door.verify(face(9), "ann")["reason"], door.identify(face(9))["reason"]} == {"no_match"}


@pytest.mark.parametrize(
    ("score", "frames", "expected"),
    [
        (7.0, {0, 1}, [(1, "suspended"), (0, "no_match")]),
        (6.9, {0, 1}, [(0, "matched"), (1, "suspended")]),
        (20.0, {1}, [(0, "matched"), (1, "suspended")]),
    ],
)
def test_a_barred_subject_decides_a_search_only_with_a_clearly_higher_score_for_the_same_frames(
    score, frames, expected
):
    findings = [Finding(profile(), 5.0, 4.0, {0}), Finding(profile(suspended=True), score, 4.0, frames)]
    assert decide_search(findings, attempt()) == expected


@pytest.mark.parametrize(
    ("member", "outsider", "frames", "expected"),
    [
        (9.0, 9.0, {0}, [(0, "not_in_group"), (1, "no_match")]),
        (10.9, 9.0, {0}, [(0, "no_match"), (1, "no_match")]),
        (11.0, 9.0, {0}, [(1, "matched"), (0, "no_match")]),
        (5.0, 6.5, {0}, [(0, "no_match"), (1, "no_match")]),
        (5.0, 9.0, {1}, [(0, "not_in_group"), (1, "no_match")]),
    ],
)
def test_a_member_needs_a_clearly_higher_score_than_a_non_member_has_in_any_frame(
    member, outsider, frames, expected
):
    findings = [Finding(profile(), outsider, 7.0, frames), Finding(profile(groups=["lab"]), member, 4.0, {0})]
    assert decide_search(findings, attempt("lab")) == expected


def test_a_suspended_person_does_not_pass_as_a_subject_who_looks_like_them(rest):
    rest.enroll("ann", face(1))
    rest.enroll("twin", face(1, 2), force=True)
    rest.enroll("bob", face(9))
    assert [each["match"] for each in rest.identify(face(1))["candidates"]] == [True, True, False]
    rest.update("ann", suspended=True)
    answer = rest.identify(face(1))
    assert (answer["reason"], [each["match"] for each in answer["candidates"]]) == ("suspended", [False] * 3)
    assert rest.identify(face(1, 2))["subject_id"] == "twin"
    assert rest.identify(face(1), more_images=[face(9, 2)])["subject_id"] == "bob"
