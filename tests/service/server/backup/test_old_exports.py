"""An old export brings back nobody who was erased, and lets in nobody who was barred since."""

from datetime import timedelta

import pytest

from msdgr import SetupError
from msdgr_service.cli.restore import restore as restore_command
from msdgr_service.server.backup import export_file, restore_access
from tests.service.stored import PASSPHRASE, restored
from tests.support import face

PEOPLE = {"erased": 1, "suspended": 9, "expired": 3, "moved": 4, "reinstated": 5}


@pytest.fixture(autouse=True)
def every_export_is_old(monkeypatch):
    monkeypatch.setattr(restore_access, "RECENT", timedelta())


@pytest.fixture
def history(site, exported):
    """Return a site, its old export, and the erasures file that it wrote after some changes."""
    source = site(time_zone="Australia/Sydney")
    for name, person in PEOPLE.items():
        source.enroll(name, face(person), groups=["wards"], force=True)
    source.update("reinstated", suspended=True)
    old = exported(source)
    source.delete("erased")
    source.update("suspended", suspended=True)
    source.update("expired", valid_until="2020-01-01")
    source.update("moved", groups=["kitchen"])
    source.update("reinstated", suspended=False)
    return source, old, exported(source, erasures_only=True)


def test_an_old_export_needs_later_erasures_unless_the_database_wrote_it(
    history, site, exported, database_url
):
    (source, old, erasures), target = history, site(database_url=database_url)
    later = exported(source)
    for refused, then in ((old, erasures), (later, exported(source, erasures_only=True))):
        with pytest.raises(SetupError, match=r"erasures file.*--without-erasures"):
            restored(target, refused)
        assert target.call("ListGalleries")["galleries"] == []
        restored(target, then)
    restored(target, old)
    restored(source, old)
    assert target.subjects() == source.subjects()
    assert target.verify(face(9), "suspended")["reason"] == "suspended"
    assert str(target.service.now().tzinfo) == "Australia/Sydney"


def test_the_command_takes_both_files_or_a_flag(history, site, tmp_path, monkeypatch, capsys):
    source, old, erasures = history
    monkeypatch.setenv("MSDGR_EXPORT_PASSPHRASE", PASSPHRASE)
    restore_command([old, erasures], data_dir=tmp_path / "both")
    assert site(data_dir=tmp_path / "both").subjects() == source.subjects()
    restore_command([old], without_erasures=True, data_dir=tmp_path / "flag")
    assert (target := site(data_dir=tmp_path / "flag")).names() == list(PEOPLE)
    restore_command([erasures], data_dir=tmp_path / "flag")
    assert target.subjects() == source.subjects()
    assert "The subject 'suspended' in door: suspended is now true." in capsys.readouterr().out


def test_old_erasures_undo_no_later_change_and_a_whole_export_of_their_time_adds_the_rest(
    history, site, exported
):
    (source, old, erasures), target = history, site()
    source.update("moved", suspended=True, metadata={"desk": 7})
    whole, latest = exported(source), exported(source, erasures_only=True)
    restored(target, latest, erasures, old, erasures)
    assert (target.subject("moved")["suspended"], target.subject("moved")["metadata"]) == (True, {})
    restored(target, whole)
    assert target.subjects() == source.subjects()


def test_an_admin_s_suspension_reaches_a_gallery_that_was_filled_again(history, site):
    target = site()
    for name in ("suspended", "reinstated"):
        target.enroll(name, face(PEOPLE[name]))
    restored(target, history[2])
    assert [each["status"] for each in target.subjects()["subjects"]] == ["suspended", "active"]


def test_a_leaver_is_still_a_leaver_to_the_list(site, exported):
    source, target = site(), site()
    source.call("ImportSubject", subject_id="ann", images=[face(5)], list_name="staff")
    old = exported(source)
    source.call("RemoveLeaver", subject_id="ann", list_name="staff")
    restored(target, exported(source, erasures_only=True), old)
    assert target.call("ListSyncStates") == source.call("ListSyncStates")
    target.call("ImportSubject", subject_id="ann", suspended=False, list_name="staff")  # a newcomer's row
    assert target.subject("ann")["status"] == "suspended"


def test_an_erasures_file_names_nobody(site, exported):
    client = site()
    client.enroll("subject-0417", face(1), metadata={"ward": "cardiology"})
    client.update("subject-0417", suspended=True)
    with exported(client, erasures_only=True).open("rb") as file:
        text = b"".join(export_file.read_records(file, PASSPHRASE))
    assert [word in text for word in (b'"suspended":true', b"subject-0417", b"cardiology")] == [
        True,
        False,
        False,
    ]
