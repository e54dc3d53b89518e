"""The audit trail, a subject's status, and erasure."""

import base64
import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from examples.local_service import local_service
from msdgr.packs.pack import NEWEST
from tests.service.clients import Direct, Rest, outcome, refused
from tests.service.servers import eventually
from tests.service.stored import any_vector, fill, query, stored_bytes
from tests.support import face


def day(offset):
    return str(datetime.now(UTC).date() + timedelta(offset))


def test_a_decision_id_leads_to_all_that_decided(client):
    for person in (1, 9, 3):
        client.enroll(f"p{person}", face(person))
    door, answer = client.holder("match"), client.identify(face(9, 2))
    entry = client.call("GetDecision", decision_id=door.identify(face(9, 2))["decision_id"])
    assert (entry["key_id"], entry["key_name"], entry["outcome"]) == (door.key_id, "door 1", "match")
    for party, candidate in zip((entry["subject"], entry["runner_up"]), answer["candidates"], strict=False):
        assert all(party[name] == candidate[name] for name in ("subject_id", "template_id", "score"))
    wanted = {
        "threshold": answer["threshold"],
        "pack_id": NEWEST["face"],
        "calibration": 1,
        "fpir": 0.001,
        "searched": 3,
    }
    assert wanted.items() <= entry["details"].items()


def test_the_trail_is_queried_by_page_and_keeps_only_a_pseudonym_of_the_erased(client):
    client.enroll("ann", face(1))
    client.enroll("bob", face(9))
    between = datetime.now(UTC)
    client.verify(face(9), "ann")
    client.delete("ann")
    first = client.call("ListAudit", subject_id="ann", limit=2)
    entries = (
        first["entries"] + client.call("ListAudit", subject_id="ann", cursor=first["next_cursor"])["entries"]
    )
    told = [(entry["action"], entry["outcome"], entry["subject"].get("subject_id")) for entry in entries]
    assert told == [("delete_subject", "done", None), ("verify", "no_match", None), ("enroll", "done", None)]
    assert len({entry["subject"]["pseudonym"] for entry in entries}) == 1
    assert len(client.call("ListAudit", action="enroll")["entries"]) == 2
    between = between.isoformat() if isinstance(client, Rest) else between
    assert [len(client.call("ListAudit", **{side: between})["entries"]) for side in ("since", "until")] == [
        2,
        2,
    ]


@pytest.mark.parametrize(
    ("change", "undo", "reason"),
    [
        ({"suspended": True}, {"suspended": False}, "suspended"),
        ({"valid_until": day(-2)}, {"valid_until": ""}, "expired"),
    ],
)
def test_a_barred_subject_never_matches_and_cannot_enrol_under_another_name(client, change, undo, reason):
    client.enroll("ann", face(1), metadata={"badge": 7}, valid_until=day(2))
    assert client.identify(face(1))["match"]
    client.update("ann", **change)
    client.enroll("ann", face(1, 3))
    verified, identified = client.verify(face(1), "ann", fmr=0.999), client.identify(face(1), fpir=0.999)
    assert (verified["match"], verified["score"], verified["barred"]) == (False, 0, reason)
    assert (identified["match"], identified["candidates"][0]["barred"]) == (False, reason)
    assert refused(client.enroll, "alias", face(1)).code == "duplicate"
    client.update("ann", **undo)
    assert client.identify(face(1))["match"]
    assert client.subject("ann")["metadata"] == {"badge": 7}


def test_days_are_those_of_the_site_s_time_zone(new_services):
    """These two zones are always on different days."""
    east, west = (Direct(new_services(time_zone=zone)) for zone in ("Pacific/Kiritimati", "Etc/GMT+12"))
    west.enroll("ann", face(1), valid_until=str(west.service.today()))
    west.enroll("bob", face(9), erase_on=str(east.service.today()))
    for person in (1, 9):
        assert (west.identify(face(person))["match"], east.identify(face(person))["match"]) == (True, False)


@pytest.mark.slow
def test_erasure_dates_and_the_retention_period_are_kept_unasked(tmp_path):
    with local_service(tmp_path) as service:
        client = Rest(service, "door")
        client.enroll("ann", face(1), erase_on=day(2))
        client.enroll("bob", face(9))
        client.update("bob", erase_on=day(0))
        eventually(lambda: client.names() == ["ann"])
        assert client.call("ListAudit")["entries"][0]["key_id"] == "erasure-date"
    query(tmp_path, f"UPDATE audit SET time = time - {31 * 86400 * 10**6} WHERE action = 'enroll'")
    with local_service(tmp_path, MSDGR_AUDIT_DAYS="30") as service:
        eventually(lambda: len(Rest(service, "door").call("ListAudit")["entries"]) == 2)


def test_one_call_reports_a_person_across_galleries_and_one_erases_them(client):
    name, galleries = f"Отдел 7/{uuid.uuid4()}", [client.gallery, client.gallery + "-b"]
    for gallery in galleries:
        client.enroll(name, face(1), gallery=gallery, metadata={"at": gallery})
    client.enroll("bob", face(9))
    for person in (1, 9):  # The second is not their attempt, although they are its runner-up.
        client.identify(face(person))
    report = client.call("ReportPerson", subject_id=name)
    assert [(each["gallery"], each["metadata"]["at"]) for each in report["subjects"]] == [
        (g, g) for g in galleries
    ]
    assert [entry["action"] for entry in report["audit"]] == ["identify", "enroll", "enroll"]
    assert "bob" not in str(report)
    assert client.call("ErasePerson", subject_id=name) == {"galleries": galleries}
    assert client.call("ReportPerson", subject_id=name)["subjects"] == []
    assert client.names() == ["bob"]


def test_images_are_kept_only_while_the_gallery_says_so(client):
    assert client.call("CreateGallery", keep_images=True)["keep_images"]
    assert refused(client.call, "CreateGallery").code == "exists"
    template = {"template_id": client.enroll("ann", face(1))["templates"][0]["template_id"]}
    assert base64.b64decode(client.call("GetImage", **template)["image"]) == face(1)
    assert client.call("ListAudit")["entries"][0]["action"] == "get_image"
    client.call("UpdateGallery", keep_images=False)
    assert refused(client.call, "GetImage", **template).code == "not_found"
    assert not client.call("GetTemplate", **template)["image_kept"]


def test_a_gallery_is_counted_listed_and_deleted_whole(client):
    ids = [each["template_id"] for each in client.enroll("ann", face(1), face(1, 3))["templates"]]
    ids += [client.enroll("bob", face(9))["templates"][0]["template_id"]]
    first = client.call("ListTemplates", limit=2)
    listed = first["templates"] + client.call("ListTemplates", cursor=first["next_cursor"])["templates"]
    assert [each["template_id"] for each in listed] == sorted(ids)
    client.call("DeleteTemplate", template_id=ids[2])
    info = client.call("GetGallery")
    assert (info["subjects"], info["modalities"]) == (
        2,
        {"face": {"pack_id": NEWEST["face"], "subjects": 1, "templates": 2}},
    )
    assert info in client.call("ListGalleries")["galleries"]
    assert refused(client.call, "DeleteGallery").code == "exists"
    client.call("DeleteGallery", erase_subjects=True)
    assert outcome(client.identify, face(1)) == "not_found"
    client.enroll("cy", face(3))
    assert [each["subject_id"] for each in client.identify(face(1))["candidates"]] == ["cy"]


def test_thousands_of_deletes_leave_no_key_in_the_files_and_no_vector_in_the_index(new_services, tmp_path):
    """A subject's data is encrypted with their key, so no leftover copy can be read without that key."""
    client = Direct(services := new_services())
    fill(services, "door", face(1), 2400)
    keys = [key for (key,) in query(tmp_path, "SELECT wrapped FROM subject_keys ORDER BY slot")]
    order = np.random.default_rng(0).permutation(2400).tolist()
    for done, number in enumerate(order[:2000]):
        client.delete(f"filler-{number}")
        if done % 500 == 0:
            assert keys[number] not in stored_bytes(tmp_path)
    files = np.frombuffer(stored_bytes(tmp_path), np.uint8)
    starts = np.array([int.from_bytes(key[12:20], "little") for key in keys], np.uint64)
    found = np.zeros(2400, bool)
    for shift in range(8):
        found |= np.isin(starts, files[shift : shift + (len(files) - 8) // 8 * 8].view("<u8"))
    assert set(np.flatnonzero(found)) == set(order[2000:])
    assert b"filler" not in files.tobytes()
    with services.store.reading("door") as gallery:
        index, head = (
            services.indexes.backend.index(gallery.collections["face"].id),
            gallery.change_log("face").head(),
        )
    assert len(index.neighbours(any_vector(services), 5000, head)) == 400
