"""The calls that `msdgr import` makes, on both ports and both databases."""

import hashlib
from datetime import timedelta

import pytest

from msdgr_service.server.backup.export import export
from msdgr_service.store.galleries.changes import LogPosition
from tests.service.clients import Direct, outcome, refused
from tests.service.stored import ACTOR, PASSPHRASE, restored
from tests.support import eye, face

NOTHING_UNUSUAL = {"withheld": [], "overridden": []}


def digest(image):
    return hashlib.sha256(image).hexdigest()


def put(client, name, *images, **fields):
    return client.call("ImportSubject", subject_id=name, images=list(images), **fields)


def test_a_list_adds_changes_and_removes_its_subject(client):
    old, new, staff = face(5), face(5, 3), {"list_name": "staff"}
    assert client.call("CheckImport", subject_ids=["a b, c"])["blocked"] == []
    put(
        client,
        "ann",
        old,
        groups=["Ward 1"],
        valid_until="2999-01-31",
        metadata={"a": "1", "b": "2"},
        **staff,
    )
    answer = put(
        client, "ann", new, image_hashes=[digest(new)], metadata={"a": None}, valid_until="", **staff
    )
    assert (
        answer
        == {"added": 1, "replaced": 1, "changed": ["metadata", "valid_until"], "other_face": False}
        | NOTHING_UNUSUAL
    )
    client.enroll("bob", face(39))
    first = client.call("ListSyncStates", limit=1)
    [ann], [bob] = first["subjects"], client.call("ListSyncStates", cursor=first["next_cursor"])["subjects"]
    assert (ann["groups"], ann["metadata"], ann.get("valid_until")) == (["Ward 1"], {"b": "2"}, None)
    assert ann["images"] == ann["imported_images"] == [digest(new)]
    assert (bob["images"], bob["imported_images"]) == ([digest(face(39))], [])

    client.call("RemoveLeaver", subject_id="ann", **staff)
    assert client.identify(face(5, 2))["reason"] == "suspended"
    put(client, "ann", suspended=False, groups=[""], image_hashes=[digest(new)], **staff)
    assert (client.identify(face(5, 2))["subject_id"], client.subject("ann")["groups"]) == ("ann", [])
    client.call("RemoveLeaver", subject_id="ann", erase=True, **staff)
    client.call("RecordSync", left=1, **staff)
    assert client.names() == ["bob"]
    assert client.call("ListAudit", limit=1)["entries"][0]["details"]["left"] == 1


def test_the_server_itself_keeps_a_list_to_its_own_subjects(rest):
    rest.enroll("visitor", face(39))
    put(rest, "ann", face(5), list_name="agency")
    for name, adopt in (("visitor", False), ("ann", False), ("ann", True)):
        fields = {"subject_id": name, "list_name": "staff", "adopt": adopt}
        assert outcome(rest.call, "ImportSubject", suspended=True, **fields) == "exists"
        assert outcome(rest.call, "RemoveLeaver", **fields) == "exists"
    assert put(rest, "ann", list_name="agency", image_hashes=["0" * 64])["replaced"] == 0


def test_importing_gives_no_way_round_the_other_scopes(rest):
    put(rest, "ann", face(5), list_name="staff", groups=["lab"], suspended=True)
    before, clerk, editor = rest.subject("ann"), rest.holder("enroll"), rest.holder("enroll", "edit")
    for fields in (
        {"suspended": False},
        {"groups": ["vault"]},
        {"metadata": {"a": 1}},
        {"list_name": "staff"},
        {"trust": "confirmed"},
    ):
        assert outcome(put, clerk, "ann", **fields) == "forbidden"
    assert outcome(put, clerk, "ann", face(39)) == "subject_mismatch"
    assert outcome(put, editor, "ann", erase_on="2020-01-01") == "forbidden"
    replacing = {"list_name": "staff", "image_hashes": [digest(face(39))]}
    assert outcome(put, editor, "ann", face(39), **replacing) == "forbidden"
    assert (
        outcome(editor.call, "RemoveLeaver", subject_id="ann", list_name="staff", erase=True) == "forbidden"
    )
    desk = rest.holder("enroll", "edit", groups=["visitors"])
    assert outcome(put, desk, "ann", groups=["visitors"]) == "forbidden"
    assert outcome(put, desk, "bob", face(39), groups=["lab"]) == "forbidden"
    assert put(desk, "bob", face(39), groups=["visitors"])["added"] == 1
    assert rest.subject("ann") == before


def test_an_export_carries_what_the_next_sync_needs(new_services, tmp_path):
    source, target = (Direct(new_services(data_dir=tmp_path / name)) for name in ("source", "target"))
    put(source, "ann", face(5), list_name="staff", groups=["ward"])
    source.call("RemoveLeaver", subject_id="ann", list_name="staff")
    export(source.service, ACTOR, tmp_path / "backup", PASSPHRASE)
    restored(target, tmp_path / "backup")
    assert target.call("ListSyncStates") == source.call("ListSyncStates")
    put(target, "ann", face(5), suspended=False, list_name="staff")
    assert not target.subject("ann")["suspended"]


def test_the_index_never_sees_a_replacement_that_is_refused_or_only_tried(new_services, database_url):
    client = Direct(new_services(database_url=database_url))
    services, staff = client.service, {"list_name": "staff"}
    for name, person in (("ann", 5), ("bob", 39)):
        put(client, name, face(person), **staff)
    with services.store.reading(client.gallery) as gallery:
        index = services.indexes.backend.index(gallery.collections["face"].id)
        committed = gallery.change_log("face").head()
    for image, fields, code in ((face(39, 2), {}, "duplicate"), (face(5, 3), {"dry_run": True}, None)):
        assert outcome(put, client, "ann", image, image_hashes=[digest(image)], **fields, **staff) == code
        assert index.positions() == {committed}
    assert client.identify(face(5, 2))["subject_id"] == "ann"


def test_a_transaction_cannot_show_its_own_changes_to_an_index(new_services):
    client = Direct(new_services())
    client.enroll("ann", face(5))
    with client.service.store.transaction() as transaction:
        gallery = transaction.lock(client.gallery)
        committed = gallery.as_committed()
        assert not committed.change_log("face").contains(LogPosition(1, 1))
        with pytest.raises(RuntimeError, match="as_committed"):
            gallery.change_log("face")
        gallery.remove_subject(gallery.subject("ann"))
        with pytest.raises(RuntimeError, match="has changed a gallery"):
            committed.change_log("face")


def test_an_untrusted_row_is_weighed_against_the_subject_as_they_are_now(client):
    staff = {"list_name": "staff"}
    put(client, "ann", face(5), groups=["ward", "lab", "gym"], valid_until="2999-01-31", **staff)
    client.update("ann", groups=["ward", "gym"])
    row = {"groups": ["ward", "lab"], "valid_until": "", "erase_on": "2020-01-31", **staff}
    answer = put(client, "ann", trust="doubted", **row)
    assert (answer["changed"], answer["withheld"]) == (["groups"], ["erase_on", "groups", "valid_until"])
    ann = client.subject("ann")
    assert (ann["groups"], ann["valid_until"], ann["status"]) == (["ward"], "2999-01-31", "active")
    assert ann["changed_by_hand"] == answer["overridden"] == ["groups"]
    assert outcome(put, client, "bob", face(39), trust="doubted") == "invalid_request"
    assert outcome(put, client, "bob", face(39), must_exist=True) == "not_found"
    client.call("RemoveLeaver", subject_id="ann", **staff)
    assert (
        outcome(client.call, "RemoveLeaver", subject_id="ann", erase=True, after_days=1, **staff) == "exists"
    )
    assert client.names() == ["ann"]


def test_another_eye_for_a_known_id_needs_a_confirmation_too(rest):
    iris = {"modality": "iris", "list_name": "staff"}
    put(rest, "ann", eye(0), **iris)
    assert put(rest, "ann", eye(0, 1), image_hashes=[digest(eye(0, 1))], **iris)["replaced"] == 1
    other = {"image_hashes": [digest(eye(2))], **iris}
    assert outcome(put, rest, "ann", eye(2), **other) == "subject_mismatch"
    assert put(rest, "ann", eye(2), trust="confirmed", **other)["other_face"]


@pytest.mark.parametrize("call", ["UpdateSubject", "Enroll", "ImportSubject"])
def test_no_call_takes_a_mistyped_year_or_a_first_day_after_the_last(rest, call):
    rest.enroll("ann", face(5), valid_until="2999-01-31")
    before, images = rest.subject("ann"), {"images": [face(5)]} if call == "Enroll" else {}
    for fields, cause in (
        ({"erase_on": "0028-01-31"}, "four digits"),
        ({"erase_on": "1928-01-31"}, "four digits"),
        ({"valid_from": "0028-01-31"}, "four digits"),
        ({"valid_from": "2999-02-01"}, "after valid_until"),
    ):
        assert cause in refused(rest.call, call, subject_id="ann", **images, **fields).detail
    assert rest.subject("ann") == before


def test_a_leaver_is_erased_after_the_given_days_by_a_clock_that_is_trusted(site, monkeypatch):
    client, leaver = site(), {"subject_id": "ann", "list_name": "staff"}
    put(client, "ann", face(5), list_name="staff")
    client.call("RemoveLeaver", **leaver)
    clock = client.service.clock
    now = clock.now()
    for later, code in ((now + timedelta(29), "exists"), (None, "exists"), (now + timedelta(30), None)):
        monkeypatch.setattr(clock, "trusted_now", lambda later=later: later)
        assert outcome(client.call, "RemoveLeaver", erase=True, after_days=30, **leaver) == code
    assert client.names() == []
