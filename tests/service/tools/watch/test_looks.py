"""The service's part of a visit: the fields `look`, `give_up` and `scene_hidden`."""

import pytest

from msdgr_service.server.decisions.looks import share_of_rate
from tests.service.clients import Grpc, Rest, refused
from tests.support import face


def test_all_looks_together_stay_within_the_rate():
    assert 0.99 < sum(map(share_of_rate, range(1, 100_000))) < 1


@pytest.mark.parametrize("kind", [Rest, Grpc])
def test_a_look_has_its_share_of_the_key_s_rate_and_a_visit_is_one_identification(rest, kind):
    rest.enroll("ann", face(5))
    door = kind(rest.service, rest.gallery).holder("match", fpir=0.002)
    answers = [door.identify(face(39), look=look) for look in (1, 4, 10)]
    answers += [door.identify(face(39), look=10, give_up=True), door.identify(face(5, 2), look=2)]
    entries = [rest.call("GetDecision", decision_id=each["decision_id"]) for each in answers]
    assert [each["action"] for each in entries] == ["look"] * 3 + ["identify"] * 2
    assert [each["details"]["fpir"] for each in entries] == pytest.approx([1e-3, 2e-5, 2e-6, 2e-6, 2e-3 / 6])
    assert [each["match"] for each in answers] == [False] * 4 + [True]


def test_giving_up_never_matches_but_keeps_a_refusal_s_reason(rest):
    rest.enroll("ann", face(5))
    answer = rest.identify(face(5), look=1, give_up=True)
    assert (answer["match"], answer["reason"], answer["subject_id"]) == (False, "no_match", None)
    assert not answer["candidates"][0]["match"]
    rest.update("ann", suspended=True)
    assert rest.identify(face(5), look=1, give_up=True)["reason"] == "suspended"


@pytest.mark.parametrize("fields", [{"look": 0}, {"give_up": True}, {"look": 1, "max_faces": 2}])
def test_a_look_that_makes_no_sense_is_refused(rest, fields):
    assert refused(rest.identify, face(5), **fields).code == "invalid_request"


@pytest.mark.parametrize("kind", [Rest, Grpc])
def test_a_frame_that_hides_the_scene_is_not_live(rest, kind):
    rest.enroll("ann", face(5))
    client = kind(rest.service, rest.gallery)
    answers = [client.identify(face(5), scene_hidden=True, liveness=mode) for mode in ("require", "observe")]
    told = [(each["reason"], each["live"], each["liveness_cause"]) for each in answers]
    assert told == [("not_live", False, "scene"), ("matched", False, "scene")]
    assert client.identify(face(5), scene_hidden=True)["match"]
