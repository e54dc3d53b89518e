"""A key with groups lets in only their members, as if the gallery held nobody else."""

import pytest

from msdgr.matching.search import SHORTLIST
from msdgr_service.server.index import members
from tests.service.clients import Direct, Rest, refused
from tests.support import eye, face


def decision(answer):
    return answer["reason"], answer.get("subject_id")


@pytest.fixture(params=["faiss", "redis"])
def replicas(request, new_services):
    """Two servers on one database."""
    on_redis = request.param == "redis"
    settings = {"index": "redis", "redis_url": request.getfixturevalue("cluster")[0].url} if on_redis else {}
    return Direct(new_services(**settings)), Direct(new_services(**settings))


def test_a_door_lets_in_only_members_of_its_groups(client):
    client.enroll("ann", face(1), groups=["lab", "ward"])
    client.enroll("bob", face(9), groups=["ward"])
    client.enroll("cy", face(5))
    door = client.holder("match", groups=["lab", "roof"])
    for name, person, expected in [
        ("ann", 1, ("matched", "ann")),
        ("bob", 9, ("not_in_group", None)),
        ("cy", 5, ("not_in_group", None)),
        ("bob", 12, ("no_match", None)),
    ]:
        answer = door.identify(face(person, 3))
        assert decision(answer) == decision(door.verify(face(person, 3), name)) == expected
        if person != 12:
            entry = client.call("GetDecision", decision_id=answer["decision_id"])
            assert (entry["subject"]["subject_id"], entry["details"]["searched"]) == (name, 1)


def test_a_door_whose_groups_are_empty_lets_in_nobody(rest):
    rest.enroll("ann", face(1), groups=["lab"])
    rest.enroll("bob", eye(0), modality="iris", groups=["roof"])
    door = rest.holder("match", "scores", groups=["roof"])
    assert decision(door.identify(face(1, 3))) == ("not_in_group", None)
    assert (answer := door.identify(face(9)))["reason"] == "no_match"
    assert answer["candidates"] == []
    assert decision(door.identify(eye(0), modality="iris")) == ("matched", "bob")


def test_a_door_with_groups_does_not_compare_two_images(rest):
    error = refused(rest.holder("match", groups=["lab"]).verify, face(1), reference_image=face(1))
    assert (error.code, "reference_image" in error.detail) == ("forbidden", True)


@pytest.mark.parametrize("fpir", [None, 1e-5])
def test_a_non_member_is_not_taken_for_a_member_who_looks_like_them(rest, fpir):
    rest.enroll("member", face(1, 2), groups=["lab"])
    door = rest.holder("match", groups=["lab"], fpir=fpir)
    assert decision(door.identify(face(1))) == ("matched", "member")
    rest.enroll("twin", face(1), force=True)
    assert decision(door.identify(face(1))) == ("not_in_group", None)
    assert decision(door.identify(face(1, 2))) == ("matched", "member")


@pytest.mark.parametrize(("member", "other"), [(1, 2), (30, 5)])
def test_look_alikes_pass_only_at_their_own_doors(replicas, member, other):
    admin = replicas[0]
    admin.enroll("member", face(member), groups=["lab"])
    door = admin.holder("match", groups=["lab"], fpir=0.3)
    probes = [face(other, photo) for photo in range(1, 5)]
    assert any(door.identify(probe)["match"] for probe in probes)  # As a stranger, they would pass.
    admin.enroll("other", probes[0], force=True)
    assert {decision(door.identify(probe)) for probe in probes} == {("not_in_group", None)}
    assert decision(door.identify(face(member, 3))) == ("matched", "member")


@pytest.mark.parametrize("modality", ["face", "iris"])
def test_a_non_member_does_not_pass_with_one_more_frame_that_looks_like_a_member(replicas, modality):
    admin = replicas[0]
    own, shared, members_own = (
        (face(9), face(1, 3), face(1)) if modality == "face" else (eye(1), eye(0, 1), eye(0))
    )
    admin.enroll("member", members_own, modality=modality, groups=["lab"])
    admin.enroll("other", own, modality=modality)
    door = admin.holder("match", groups=["lab"])
    assert decision(door.identify(shared, modality=modality)) == ("matched", "member")
    assert decision(door.identify(shared, more_images=[own], modality=modality)) == ("not_in_group", None)


def test_a_suspended_member_s_attempt_is_not_recorded_as_that_of_a_non_member(rest):
    rest.enroll("member", face(1), groups=["lab"])
    rest.enroll("twin", face(1, 2), force=True)
    rest.update("member", suspended=True)
    answer = rest.holder("match", groups=["lab"]).identify(face(1))
    entry = rest.call("GetDecision", decision_id=answer["decision_id"])
    assert (answer["reason"], entry["subject"]["subject_id"]) == ("suspended", "member")


def test_a_person_with_two_ids_needs_a_badge_until_one_id_has_both_groups(replicas):
    writer, other = replicas
    doors = {group: other.holder("match", groups=[group]) for group in ("lab", "ward")}
    for group in doors:
        writer.enroll(f"ann-{group}", face(1), groups=[group], force=True)
    for group, door in doors.items():
        assert not door.identify(face(1, 3))["match"]
        for claimed in doors:
            reason = "matched" if claimed == group else "not_in_group"
            assert door.verify(face(1, 3), f"ann-{claimed}")["reason"] == reason
    writer.delete("ann-ward")
    writer.update("ann-lab", groups=list(doors))
    assert {decision(door.identify(face(1, 3))) for door in doors.values()} == {("matched", "ann-lab")}


def test_a_door_has_the_threshold_and_the_candidates_of_a_gallery_of_its_members(rest):
    alone = Rest(rest.service, f"{rest.gallery}-alone")
    for person in range(1, 25):
        rest.enroll(str(person), face(person), groups=["lab"] * (person % 3 == 0), force=True)
        if person % 3 == 0:
            alone.enroll(str(person), face(person), force=True)
    door = rest.holder("match", "scores", groups=["lab"])
    for probe in (face(9, 3), face(30)):
        ours, theirs, everybody = (each.identify(probe, explain=False) for each in (door, alone, rest))
        assert ours["threshold"] == pytest.approx(theirs["threshold"])
        assert ours["threshold"] < everybody["threshold"]
        for field in ("subject_id", "score", "reason"):
            values = [each[field] for each in theirs["candidates"]]
            assert [each[field] for each in ours["candidates"]] == pytest.approx(values, abs=1e-3)
    # A loose rate must not let the non-members' chance scores count against a member.
    loose = door.identify(face(9, 3), fpir=0.9, top_k=24, explain=False)
    strict = door.identify(face(9, 3), top_k=24, explain=False)
    assert len(loose["candidates"]) == len(strict["candidates"])


@pytest.mark.parametrize("scanned", [members.MAX_SCANNED, 0], ids=["few members", "many members"])
def test_non_members_do_not_crowd_a_member_out_of_the_shortlist(replicas, monkeypatch, scanned):
    monkeypatch.setattr(members, "MAX_SCANNED", scanned)
    admin = replicas[0]
    admin.enroll("far", face(9), groups=["lab"])
    admin.enroll("near", face(1, 2), groups=["lab"])
    admin.enroll("copied", face(1), force=True)
    with admin.service.store.writing("door") as gallery:
        (copied,) = gallery.templates([gallery.subject("copied")])
        for number in range(3 * SHORTLIST):
            subject = gallery.add_subject(
                copied.subject.profile.model_copy(update={"subject_id": str(number)})
            )
            gallery.add_template(subject, copied.notes, copied.template, None)
    answer = admin.holder("match", "scores", groups=["lab"]).identify(face(1), top_k=100, explain=False)
    assert [each["subject_id"] for each in answer["candidates"] if not each["barred"]] == ["near", "far"]


def test_a_change_of_group_holds_on_another_replica_when_the_call_returns(replicas):
    writer, other = replicas
    writer.enroll("ann", face(1), groups=["lab"])
    writer.enroll("bob", face(9))
    door = other.holder("match", groups=["lab"])
    assert [door.identify(face(person, 3))["reason"] for person in (1, 9)] == ["matched", "not_in_group"]
    writer.update("ann", groups=[])
    writer.update("bob", groups=["lab"])
    assert [door.identify(face(person, 3))["reason"] for person in (1, 9)] == ["not_in_group", "matched"]

    writer.delete("bob")
    assert len(other.service.indexes.members)
    other.service.indexes.follow()
    assert not len(other.service.indexes.members)  # Bob's features have left its memory.
    assert door.identify(face(9, 3))["reason"] == "no_match"
