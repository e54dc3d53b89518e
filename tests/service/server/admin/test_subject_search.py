"""Searching subjects, and the directory of profiles that the search reads."""

import gc
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pytest

from msdgr_service.domain.profiles import Profile
from msdgr_service.server.admin import search
from msdgr_service.store.galleries import directory
from msdgr_service.store.galleries.profile_log import Entry
from tests.service.clients import outcome
from tests.service.stored import stored_bytes
from tests.support import face

SUBJECTS = {
    "E-0031": {"metadata": {"name": "Zoë  MÜLLER", "unit": "Ward 7"}, "groups": ["staff", "lab"]},
    "E-0032": {
        "metadata": {"first": "Bjørn", "last": "Weiß", "unit": "Ward 3"},
        "groups": ["staff"],
        "suspended": True,
    },
    "Отдел/Ёлка": {
        "metadata": {"cards": [{"number": 99017}], "guest": True},
        "valid_until": "2020-01-31T16:00:00Z",
    },
    "İpek 100%": {
        "metadata": {"name": "Łucja O\u2019Neil"},
        "groups": ["lab"],
        "valid_from": "2999-01-01T08:00:00Z",
    },
}
ZOE, BJORN, YOLKA, IPEK = SUBJECTS


@pytest.fixture
def new_admin(site, tmp_path):
    """Return a function that makes an admin's client for another replica."""
    return partial(site, data_dir=tmp_path / "data")


def profile(subject_id, **fields):
    return Profile(**{"subject_id": subject_id, "metadata": {}, "created_at": datetime.now(UTC), **fields})


def filled(admin):
    with admin.service.store.writing(admin.gallery, create=True) as gallery:
        for subject_id, fields in SUBJECTS.items():
            gallery.add_subject(profile(subject_id, **fields))
    return admin


def found(client, **filters):
    return [each["subject_id"] for each in client.subjects(**filters)["subjects"]]


def test_a_search_ignores_case_accents_and_extra_spaces(new_admin):
    admin = filled(new_admin())
    expected = {
        "003": [ZOE, BJORN], "e-0032": [BJORN], " zoe   muller ": [ZOE], "mu\u0308ll": [ZOE],
        "Müller Zoe": [ZOE],
        "bjorn WEISS": [BJORN], "ward 3": [BJORN], "елка": [YOLKA], "9901": [YOLKA], "ipek": [IPEK],
        "lucja o'neil": [IPEK], "%": [IPEK], "STAFF": [ZOE, BJORN], "lab zoe": [ZOE],
        " ": list(SUBJECTS),
        "zoe weiss": [], "unit": [], "true": [], "_": [], ".*": [], "\0": [],
    }  # fmt: skip
    assert {text: found(admin, q=text) for text in expected} == expected


def test_filters_combine_and_groups_are_counted(new_admin):
    admin = filled(new_admin())
    statuses = ("active", "suspended", "expired", "not_yet_valid")
    assert [found(admin, status=status) for status in statuses] == [[name] for name in SUBJECTS]
    assert [each["status"] for each in admin.subjects()["subjects"]] == list(statuses)
    assert (found(admin, group="lab"), found(admin, group="Lab")) == ([ZOE, IPEK], [])
    assert found(admin, q="ward", group="staff", status="suspended") == [BJORN]
    assert admin.call("ListGroups")["groups"] == [
        {"name": "lab", "subjects": 2},
        {"name": "staff", "subjects": 2},
    ]
    assert {outcome(admin.subjects, **bad) for bad in ({"status": "gone"}, {"q": "x" * 257})} == {
        "invalid_request"
    }


def test_pages_list_each_match_once_and_can_be_limited_to_a_modality(new_admin, monkeypatch):
    monkeypatch.setattr(search, "IDS_PER_QUERY", 2)
    admin, names = new_admin(), [f"{kind} {number}" for number in range(7) for kind in ("guest", "staff")]
    with admin.service.store.writing(admin.gallery, create=True) as gallery:
        for name in names:
            gallery.add_subject(profile(name))
    pages, cursor = [], ""
    while cursor is not None:
        page = admin.subjects(q="guest", limit=3, cursor=cursor)
        pages.append([each["subject_id"] for each in page["subjects"]])
        cursor = page["next_cursor"]
    assert pages == [names[0:6:2], names[6:12:2], names[12:13]]
    admin.enroll("guest 6", face(1))
    assert found(admin, q="guest", modality="face", limit=1) == ["guest 6"]


def test_a_search_is_on_both_ports(client):
    client.enroll("ann", face(1), metadata={"name": "Zoë"}, groups=["lab"])
    client.enroll("bob", face(9))
    assert found(client, q="ZOE", group="lab", status="active") == ["ann"]


def test_every_replica_finds_a_change_as_soon_as_it_has_returned(new_admin, database_url):
    first, second = (new_admin(database_url=database_url) for _ in range(2))
    filled(first)
    assert found(second, group="lab") == [ZOE, IPEK]
    first.update(BJORN, groups=["lab"], metadata={"name": "Moved"})
    first.delete(ZOE)
    assert (found(second, group="lab"), found(second, q="moved"), found(second, q="weiss")) == (
        [BJORN, IPEK],
        [BJORN],
        [],
    )
    assert second.call("ListGroups")["groups"] == [{"name": "lab", "subjects": 2}]


def test_a_large_gallery_is_loaded_before_its_first_search(new_admin, monkeypatch):
    monkeypatch.setattr(directory, "PRELOADED_SIZES", range(2, 3))
    admin = new_admin()
    for count, loaded in ((1, False), (2, True)):
        admin.enroll(f"preloaded {count}", face(9 * count))
        admin.service.indexes.follow()
        assert in_memory("preloaded 1") == loaded


def test_a_change_that_is_rolled_back_is_seen_only_by_its_own_transaction(new_admin, database_url):
    store = filled(new_admin(database_url=database_url)).service.store
    with store.transaction() as transaction:
        gallery = transaction.lock("door")
        subject = gallery.change_profile(gallery.subject(YOLKA), {"groups": ["vault"]})
        assert store.directories.of(gallery).members_of(["vault"]) == {subject.id}
        with store.reading("door") as other:
            assert store.directories.of(other).members_of(["vault"]) == set()
        transaction.roll_back()
    with store.reading("door") as gallery:
        assert store.directories.of(gallery).members_of(["vault"]) == set()


def test_the_directory_follows_a_database_that_was_restored_from_a_backup(new_admin, tmp_path):
    admin, other = filled(new_admin()), new_admin()
    with (
        closing(sqlite3.connect(tmp_path / "data/msdgr.db")) as live,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        live.backup(backup)
        admin.update(YOLKA, groups=["vault"])
        assert found(admin, group="vault") == [YOLKA]
        backup.backup(live)
    for _ in range(20):  # The gallery's version passes the one that was lost.
        other.update(BJORN, groups=["vault"])
    assert found(admin, group="vault") == [BJORN]


def in_memory(subject_id):
    gc.collect()
    return any(type(each) is Entry and each.profile.subject_id == subject_id for each in gc.get_objects())


def test_nothing_searchable_is_in_the_files_and_an_erased_person_leaves_the_memory(new_admin, tmp_path):
    first, second = new_admin(), new_admin()
    name = f"person in {tmp_path.name}"
    for erase in (lambda: first.delete(name), lambda: first.call("DeleteGallery", erase_subjects=True)):
        first.enroll(name, face(1), metadata={"unit": "radiology"})
        assert found(first, q="radiology") == found(second, q="radiology") == [name]
        assert in_memory(name)
        assert not any(word.encode() in stored_bytes(tmp_path) for word in (name, "radiology"))
        erase()
        second.service.indexes.follow()  # A server does this every second.
        assert not in_memory(name)
