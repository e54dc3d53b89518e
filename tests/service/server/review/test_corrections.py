"""From a refusal to a fix: who came closest, enrolling a snapshot, wrong matches, and the person's report."""

import base64
import uuid

import pytest

from examples.orl import encoded, orl
from msdgr_service.server.admin import erasing, galleries
from tests.service.clients import Direct, Grpc, outcome
from tests.service.stored import query, restored
from tests.support import face, opened, side_by_side

STRICT = {"fpir": 1e-12, "explain": False}  # At this rate, a door refuses ann's other photos.


def with_ann(client):
    client.call("CreateGallery", keep_images=True, snapshot_hours=1)
    client.ann = f"ann {uuid.uuid4()}"
    client.enroll(client.ann, face(1))
    return client


@pytest.fixture
def desk(rest):
    return with_ann(rest)


def refusal(client, person=1):
    answer = client.identify(face(person, 4), **STRICT)
    assert answer["reason"] == "no_match"
    return answer["decision_id"]


def ids(client, **filters):
    return [each["entry_id"] for each in client.call("ListAudit", **filters)["entries"]]


def pictured(client):
    """Return the decisions whose snapshots are in ann's report."""
    pictures = client.call("ReportPerson", subject_id=client.ann, pictures=True)["pictures"]
    return {each["decision_id"] for each in pictures if each.get("decision_id")}


def test_a_refusal_is_found_enrolled_and_erased_with_its_person(client):
    ann = with_ann(client).ann
    own, stranger = refusal(client), refusal(client, 35)
    client.identify(face(1, 4), look=1, **STRICT)
    assert ids(client, closest=ann) == [own]
    assert client.call("GetDecision", decision_id=own)["closest"] == ann
    assert not client.call("GetDecision", decision_id=stranger).get("closest")
    assert [each["entry_id"] for each in client.call("ReportPerson", subject_id=ann)["unconfirmed"]] == [own]
    assert pictured(client) == set()

    assert outcome(client.call, "EnrollSnapshot", decision_id=stranger, subject_id=ann) == "subject_mismatch"
    added = [client.call("EnrollSnapshot", decision_id=own, subject_id=ann)["added"] for _ in range(2)]
    assert added == [1, 0]
    before = client.call("GetDecision", decision_id=own)["details"]["best_score"]
    assert client.identify(face(1, 4), explain=False)["candidates"][0]["score"] > before + 1
    entry = client.call("ListAudit", action="enroll_snapshot")["entries"][1]
    assert (entry["subject"]["subject_id"], entry["details"]["decision_id"]) == (ann, own)
    assert own in pictured(client)

    client.delete(ann)
    client.enroll(ann, face(1))
    assert ids(client, closest=ann) == []
    assert [outcome(client.call, "GetSnapshot", decision_id=each) for each in (own, stranger)] == [
        "not_found",
        None,
    ]


def test_the_snapshot_of_an_unconfirmed_refusal_is_erased_with_who_came_closest(desk):
    own = refusal(desk)
    desk.delete(desk.ann)
    assert outcome(desk.call, "GetSnapshot", decision_id=own) == "not_found"


def test_a_refusal_that_was_somebody_else_s_leaves_the_person_and_goes_with_the_other(site, exported):
    first, second = with_ann(site()), site()
    first.enroll("twin", face(9))
    other, before = refusal(first), exported(first)
    first.call(
        "EnrollSnapshot", decision_id=other, subject_id="twin", allow=["duplicate", "subject_mismatch"]
    )
    assert ids(first, closest=first.ann) == []
    first.delete("twin")
    restored(second, exported(first, erasures_only=True), before)
    assert outcome(second.call, "GetSnapshot", decision_id=other) == "not_found"

    first.update(first.ann, suspended=True)
    mistaken = [first.identify(face(1, 3), explain=False)["decision_id"] for _ in range(3)]
    assert len(first.call("ListAttention", kind="often_refused")["concerns"]) == 1
    first.call("MarkWrong", decision_id=mistaken[0])
    assert first.call("ListAttention", kind="often_refused")["concerns"] == []


def test_a_refused_call_and_a_report_name_their_person_until_the_erasure(desk):
    assert outcome(desk.enroll, desk.ann, face(35)) == "subject_mismatch"
    desk.call("ReportPerson", subject_id=desk.ann)

    def names():
        entries = desk.send("GET", "/audit", params={"subject_id": desk.ann})["entries"]
        return [each["subject"]["subject_id"] for each in entries]

    assert names() == [desk.ann] * 3
    desk.delete(desk.ann)
    assert names() == [None] * 4


def test_a_snapshot_gets_the_checks_of_any_enrolment(desk):
    desk.enroll("bob", face(9))
    fields = {"decision_id": refusal(desk), "subject_id": desk.ann}

    def tried(client, **changed):
        return outcome(client.call, "EnrollSnapshot", **fields | changed)

    scopes = ("enroll", "edit", "audit")
    assert tried(desk, subject_id="nobody") == "not_found"
    desk.enroll(desk.ann, face(1), gallery=(annex := uuid.uuid4().hex))
    assert tried(desk, gallery=annex) == "invalid_request"
    assert tried(desk, subject_id="bob") == "duplicate"
    assert tried(desk.holder(*scopes), allow=["duplicate"]) == "forbidden"
    assert tried(desk.holder(*scopes, groups=["lab"])) == "forbidden"
    assert tried(desk.holder(*scopes, galleries=["other"]), gallery="other") == "not_found"
    assert [len(desk.subject(name)["templates"]) for name in desk.names()] == [1, 1]
    assert tried(desk.holder(*scopes)) is None


def test_a_wrong_match_loses_its_photo_and_leaves_the_report(desk):
    right, wrong = (desk.identify(face(1, photo))["decision_id"] for photo in (3, 4))
    desk.verify(face(35), desk.ann)  # A stranger claims to be her.
    desk.call("EnrollSnapshot", decision_id=wrong, subject_id=desk.ann)
    assert pictured(desk) == {right, wrong}
    assert (
        outcome(desk.holder("edit", "audit", groups=["lab"]).call, "MarkWrong", decision_id=wrong)
        == "forbidden"
    )
    marker = Grpc(desk.service, desk.gallery).holder("edit", "audit")
    assert [marker.call("MarkWrong", decision_id=wrong)["templates_removed"] for _ in range(2)] == [1, 0]
    assert len(ids(desk, action="mark_wrong", key_id=marker.key_id)) == 1
    assert [marker.call("GetDecision", decision_id=each)["marked_wrong"] for each in (right, wrong)] == [
        False,
        True,
    ]
    assert (len(desk.subject(desk.ann)["templates"]), pictured(desk)) == (1, {right})
    assert outcome(desk.call, "EnrollSnapshot", decision_id=wrong, subject_id=desk.ann) == "invalid_request"
    assert outcome(desk.call, "MarkWrong", decision_id=refusal(desk, 35)) == "invalid_request"


def test_a_report_cuts_other_people_out_of_a_kept_photo(rest):
    rest.call("CreateGallery", keep_images=True)
    name, photo = uuid.uuid4().hex, encoded(side_by_side(orl(1, 1).resize((184, 224)), orl(9, 1)))
    rest.enroll(name, photo, face="largest")
    officer = rest.holder("privacy")
    assert officer.call("ReportPerson", subject_id=name)["pictures"] == []
    [picture] = officer.call("ReportPerson", subject_id=name, pictures=True)["pictures"]
    image = base64.b64decode(picture["image"])
    assert [len(rest.call("Detect", image=each)["faces"]) for each in (photo, image)] == [2, 1]
    assert opened(image).height > 160
    assert rest.identify(image)["subject_id"] == name


def test_who_came_closest_is_restored_and_no_trace_of_it_outlasts_an_erasure(site, exported, tmp_path):
    first, second, third = with_ann(site(data_dir=tmp_path / "data")), site(), site()
    own = refusal(first)
    restored(second, before := exported(first))
    assert ids(second, closest=first.ann) == [own]
    [(subject,)] = query(tmp_path, "SELECT subject FROM refusals")
    first.call("EnrollSnapshot", decision_id=own, subject_id=first.ann)
    first.delete(first.ann)
    assert query(tmp_path, "SELECT * FROM refusals") == []
    assert str(subject) not in query(tmp_path, f"SELECT body FROM audit WHERE id = '{own}'")[0][0]
    restored(third, exported(first, erasures_only=True), before)
    assert third.call("GetDecision", decision_id=own)["closest"] is None
    assert [outcome(each.call, "GetSnapshot", decision_id=own) for each in (second, third)] == [
        None,
        "not_found",
    ]


def test_an_erased_gallery_is_audited_under_each_name_even_if_another_server_finishes(
    new_services, monkeypatch
):
    admin = Direct(new_services())
    for name, person in (("ann", 1), ("bob", 9)):
        admin.enroll(name, face(person))
    monkeypatch.setattr(galleries, "remove_deleted_galleries", lambda store: None)
    admin.holder("admin").call("DeleteGallery", erase_subjects=True)
    erasing.remove_deleted_galleries(new_services().store)
    for name in ("ann", "bob"):
        [entry] = admin.call("ListAudit", subject_id=name, action="delete_subject")["entries"]
        assert (entry["key_name"], entry["details"]) == ("door 1", {"with_gallery": True})
