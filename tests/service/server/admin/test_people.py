"""Suspending a person everywhere, the scope `privacy`, blocks of erased ids, and exports of all these."""

import io
import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import psycopg
import pytest

from msdgr import SetupError
from msdgr_service.domain.profiles import Profile
from msdgr_service.server.admin.master_key import rotate_master_key
from msdgr_service.server.backup import export_file
from msdgr_service.server.backup.restore import checked_export, merge_export
from tests.release import stored as release
from tests.service.clients import outcome
from tests.service.servers import eventually
from tests.service.stored import ACTOR, PASSPHRASE, restored, stored_bytes
from tests.support import face


def is_blocked(client, subject_id):
    return client.call("GetBlock", subject_id=subject_id)["blocked"]


def test_one_call_suspends_and_reinstates_a_person_in_every_gallery(client):
    name, galleries = f"Отдел 7/{uuid.uuid4()}", [client.gallery, client.gallery + "-b"]
    for gallery in galleries:
        client.enroll(name, face(1), gallery=gallery)
    for suspended, reason in ((True, "suspended"), (False, "matched")):
        assert client.call("UpdatePerson", subject_id=name, suspended=suspended) == {"galleries": galleries}
        assert [client.identify(face(1, 3), gallery=each)["reason"] for each in galleries] == [reason] * 2
    entries = client.call("ListAudit", action="update_person")["entries"]
    assert [entry["details"] for entry in entries] == [{"suspended": False}, {"suspended": True}]
    assert outcome(client.call, "UpdatePerson", subject_id=name) == "invalid_request"
    assert outcome(client.call, "UpdatePerson", subject_id=name + "x", suspended=True) == "not_found"


def test_an_admin_s_suspension_replaces_that_of_a_list(site):
    admin = site()
    admin.enroll("ann", face(1))
    for call in ("UpdateSubject", "UpdatePerson"):
        with admin.service.store.writing(admin.gallery) as gallery:
            gallery.change_profile(gallery.subject("ann"), {"suspended": True, "suspended_by_list": True})
        admin.update("ann", metadata={"badge": 7})
        assert admin.subject("ann")["suspended_by_list"]
        admin.call(call, subject_id="ann", suspended=True)
        assert not admin.subject("ann")["suspended_by_list"]


def test_a_privacy_key_reports_and_erases_and_only_an_admin_lifts_the_block(client):
    name, officer = str(uuid.uuid4()), client.holder("privacy")
    client.enroll(name, face(1))
    client.delete(name)
    assert not is_blocked(officer, name)
    client.enroll(name, face(1))
    assert len(officer.call("ReportPerson", subject_id=name)["subjects"]) == 1
    assert officer.call("ErasePerson", subject_id=name) == {"galleries": [client.gallery]}
    assert is_blocked(officer, name)
    assert officer.call("ReportPerson", subject_id=name)["blocked"]
    assert outcome(officer.call, "LiftBlock", subject_id=name) == "forbidden"
    client.call("LiftBlock", subject_id=name)
    assert not is_blocked(officer, name)
    assert outcome(client.call, "LiftBlock", subject_id=name) == "not_found"
    assert "lift_block" in [each["action"] for each in officer.call("ReportPerson", subject_id=name)["audit"]]


def test_a_report_holds_only_the_person_s_own_attempts(rest):
    name = str(uuid.uuid4())
    rest.enroll(name, face(1))
    rest.enroll("bob", face(9))
    own, _, _ = (rest.identify(face(person, 3))["decision_id"] for person in (1, 9, 20))
    report = rest.call("ReportPerson", subject_id=name)
    assert [each["entry_id"] for each in report["audit"] if each["action"] == "identify"] == [own]
    assert "bob" not in str(report)


def test_a_block_does_not_store_the_id_and_outlasts_a_change_of_the_master_key(site, tmp_path):
    admin = site(data_dir=tmp_path / "data")
    assert admin.call("ErasePerson", subject_id="never enrolled") == {"galleries": []}
    assert b"never enrolled" not in stored_bytes(tmp_path)
    rotate_master_key(admin.service, ACTOR)
    later = site(data_dir=tmp_path / "data")
    assert [is_blocked(later, name) for name in ("never enrolled", "ann")] == [True, False]


def test_an_erasure_waits_for_a_write_that_is_adding_the_person(site, postgres_url):
    admin = site(database_url=postgres_url)
    admin.call("CreateGallery")
    with ThreadPoolExecutor(1) as pool, psycopg.connect(postgres_url, autocommit=True) as watcher:
        with admin.service.store.writing(admin.gallery) as gallery:
            gallery.add_subject(Profile(subject_id="ann", metadata={}, created_at=datetime.now(UTC)))
            erasure = pool.submit(admin.call, "ErasePerson", subject_id="ann")
            eventually(
                lambda: (
                    erasure.done() or watcher.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone()
                )
            )
        assert erasure.result() == {"galleries": [admin.gallery]}


@pytest.mark.parametrize("erasures_only", [False, True])
def test_blocks_and_their_lifting_are_restored_in_any_order(site, exported, erasures_only):
    source = site()
    for name in ("ann", "bob"):
        source.call("ErasePerson", subject_id=name)
    files = [exported(source, erasures_only=erasures_only)]
    source.call("LiftBlock", subject_id="bob")
    files.append(exported(source, erasures_only=erasures_only))
    for order in itertools.permutations(files):
        restored(target := site(), *order)
        assert [is_blocked(target, name) for name in ("ann", "bob")] == [True, False]
    # The target hashes ids with another key than the source, and its later decisions still hold.
    target.call("LiftBlock", subject_id="ann")
    target.call("ErasePerson", subject_id="bob")
    restored(third := site(), exported(target), *files)
    assert [is_blocked(third, name) for name in ("ann", "bob")] == [False, True]


def test_an_export_carries_the_new_fields_of_subjects_keys_and_galleries(site, exported):
    def stored(client):
        with client.service.store.read_transaction() as transaction:
            gallery = transaction.gallery(client.gallery)
            return gallery.subject("ann").profile, gallery.options, transaction.keys.all()

    source, target = site(), site()
    source.call("CreateGallery", liveness="observe", snapshot_hours=2)
    source.holder("match", groups=["lab"], liveness="require", expires_at="2999-01-01T00:00:00Z")
    source.enroll(
        "ann", face(1), groups=["lab"], valid_from="2020-01-01", valid_until="2999-01-01T00:00:00+01:00"
    )
    restored(target, exported(source))
    assert stored(target) == stored(source)
    assert len(target.subjects(group="lab")["subjects"]) == 1
    listed = {"managed_by": "staff", "suspended": True, "suspended_by_list": True, "left_list": True}
    with source.service.store.writing(source.gallery) as gallery:
        gallery.change_profile(
            gallery.subject("ann"), {"groups": [], "imported_images": ["0" * 64], **listed}
        )
    restored(target, exported(source))
    assert stored(target) == stored(source)
    assert target.subjects(group="lab")["subjects"] == []


def test_an_export_has_a_version_that_the_first_release_refuses(site, exported, monkeypatch):
    data = exported(site()).read_bytes()
    monkeypatch.setattr(export_file, "VERSION", 1)
    with pytest.raises(SetupError, match="A newer msdgr"):
        next(export_file.read_records(io.BytesIO(data), PASSPHRASE))


def test_a_report_leaves_out_other_people_s_attempts_that_the_first_release_stored(site):
    admin = site()
    with checked_export(release.FIRST / "export.msdgr", release.PASSPHRASE) as contents:
        merge_export(admin.service, ACTOR, contents, without_erasures=True)
    searches = admin.call("ListAudit", gallery=None, action="identify", limit=1000)["entries"]
    with admin.service.store.read_transaction() as transaction:
        names = {
            each.profile.subject_id for gallery in transaction.galleries() for each in gallery.all_subjects()
        }
    assert any(each["reason"] == "no_match" for each in searches)
    assert any(each["runner_up"] for each in searches)
    recognised = [each for each in searches if each["reason"] not in (None, "no_match")]
    for name in names:
        reported = [
            each
            for each in admin.call("ReportPerson", subject_id=name)["audit"]
            if each["action"] == "identify"
        ]
        assert reported == [
            each | {"runner_up": None} for each in recognised if each["subject"]["subject_id"] == name
        ]
