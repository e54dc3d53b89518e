"""What a key with few scopes cannot do or learn by indirect ways."""

from datetime import timedelta

import pytest

from tests.service.clients import Direct, outcome, refused
from tests.support import eye, face


def last_entry(admin):
    return admin.call("ListAudit")["entries"][0]


def test_enrolling_again_changes_metadata_only_with_edit_and_that_is_audited(rest):
    clerk = rest.holder("enroll")
    clerk.enroll("ann", face(1), metadata={"role": "visitor"})
    assert refused(clerk.enroll, "ann", face(1), metadata={"role": "chief"}).code == "forbidden"
    assert clerk.enroll("ann", face(1, 3), metadata={"role": "visitor"})["added"] == 1
    assert last_entry(rest)["details"]["metadata"] is False
    rest.holder("enroll", "edit").enroll("ann", face(1), metadata={"role": "nurse"})
    assert (last_entry(rest)["details"]["metadata"], rest.subject("ann")["metadata"]) == (
        True,
        {"role": "nurse"},
    )


def test_an_enroll_key_adds_only_images_that_match_the_subject(rest):
    rest.enroll("iris only", eye(0), modality="iris")
    rest.enroll("face only", face(1))
    emptied = rest.enroll("no templates", face(3))["templates"][0]
    rest.call("DeleteTemplate", template_id=emptied["template_id"])
    clerk, before = rest.holder("enroll"), rest.subjects()
    for subject_id, image, fields in (
        ("iris only", face(9), {}),
        ("iris only", face(9), {"mode": "replace"}),
        ("iris only", eye(2), {"modality": "iris"}),
        ("face only", eye(2), {"modality": "iris"}),
        ("no templates", face(9), {}),
    ):
        assert outcome(clerk.enroll, subject_id, image, **fields) == "forbidden", (subject_id, fields)
    assert rest.subjects() == before
    assert clerk.enroll("iris only", eye(0, 1), modality="iris")["added"] == 1
    assert rest.holder("enroll", "edit").enroll("iris only", face(9))["added"] == 1
    assert rest.holder("enroll", "force").enroll("face only", eye(2), modality="iris")["added"] == 1


def test_the_key_that_created_a_subject_may_add_their_eyes_for_a_while(new_services, monkeypatch):
    clerk = Direct(new_services()).holder("enroll")
    clerk.enroll("ann", face(1))
    assert [clerk.enroll("ann", eye(side), modality="iris")["added"] for side in (0, 1)] == [1, 1]
    monkeypatch.setattr("msdgr_service.server.enrolment.check.TIME_TO_ADD_EYES", timedelta(0))
    assert outcome(clerk.enroll, "ann", eye(2), modality="iris") == "forbidden"


def test_only_a_delete_key_cancels_an_erasure_date(client):
    client.enroll("ann", face(1), erase_on="2999-01-01")
    editor = client.holder("edit")
    assert outcome(editor.update, "ann", erase_on="") == "forbidden"
    assert client.subject("ann")["erase_on"] == "2999-01-01"
    client.holder("edit", "delete").update("ann", erase_on="")
    editor.update("ann", erase_on="", suspended=True)  # There is no date left to cancel.
    assert (client.subject("ann").get("erase_on"), client.subject("ann")["suspended"]) == (None, True)


def test_a_dry_run_is_audited(rest):
    rest.enroll("ann", face(1))
    clerk, before = rest.holder("enroll"), rest.subjects()
    for subject_id, image in (("ann", face(1, 3)), ("bob", face(9))):
        clerk.enroll(subject_id, image, dry_run=True)
        entry = rest.call("ListAudit", subject_id=subject_id)["entries"][0]
        assert (entry["action"], entry["outcome"], entry["key_id"]) == ("enroll", "dry_run", clerk.key_id)
    assert rest.subjects() == before


@pytest.mark.parametrize(("rate", "usual"), [("fmr", 1e-4), ("fpir", 1e-3)])
def test_a_door_s_stricter_rate_is_rounded_down_to_a_power_of_ten(rest, rate, usual):
    """Otherwise the door could find its score, by trying rates until the answer changes."""
    rest.enroll("ann", face(1))

    def used(key, asked):
        answer = key.verify(face(1), "ann", fmr=asked) if rate == "fmr" else key.identify(face(1), fpir=asked)
        return rest.call("GetDecision", decision_id=answer["decision_id"])["details"][rate]

    door = rest.holder("match")
    asked = [usual, 9.99e-6, 3e-6, 1e-6, 1e-12]
    assert [used(door, each) for each in asked] == [usual, 1e-6, 1e-6, 1e-6, 1e-12]
    assert used(rest.holder("match", **{rate: 3e-6}), 3e-6) == 3e-6
    assert used(rest.holder("match", "scores"), 3e-6) == 3e-6


@pytest.mark.parametrize("modality", ["face", "iris"])
def test_an_enroll_key_adds_only_what_the_gallery_s_doors_would_accept(rest, modality):
    first, second = (face(1), face(1, 2)) if modality == "face" else (eye(0), eye(0, 1))
    rest.enroll("ann", first, modality=modality)
    score = rest.verify(second, "ann", modality=modality)["score"]
    assert score > 3  # The check against mistakes accepts it.
    clerk = rest.holder("enroll", fmr=0.01)
    for margin, code in ((0.5, "forbidden"), (-0.5, None)):
        rest.call("UpdateGallery", fmr=10 ** -(score + margin))
        assert outcome(clerk.enroll, "ann", second, modality=modality) == code
