"""Expiry, key rotation and the deletion of a gallery leave room for doors, and survive an interruption."""

import base64
import os
import sqlite3
import threading
import time
import uuid
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from sqlalchemy.exc import OperationalError

from msdgr import SetupError
from msdgr_service.server.admin.master_key import rotate_master_key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.running.housekeeping import delete_expired, finish_deleting_galleries
from msdgr_service.store import steps
from msdgr_service.store.audit.trail import Filter
from msdgr_service.store.database.connections import rows_of
from tests.service.clients import outcome
from tests.service.stored import ACTOR, fill, restored
from tests.support import face


@pytest.fixture
def start(site, tmp_path, database_url):
    return partial(site, data_dir=tmp_path / "data", database_url=database_url)


@contextmanager
def between_batches(action):
    """Call `action` in each pause of a long job."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps, "_pause", lambda *_, **__: action())
        patch.setattr(steps, "LARGEST_BATCH", steps.FIRST_BATCH)
        yield


def interrupt():
    raise KeyboardInterrupt


def count(client, table):
    with client.service.database.reading() as session:
        return rows_of(session, f"SELECT count(*) FROM {table}")[0][0]


def with_a_crowd(client):
    client.enroll("ann", face(1))
    fill(client.service, "crowd", face(39), 40)
    return client


def add_old_entries(client, number):
    with client.service.store.transaction() as transaction:
        Recorder(transaction, ACTOR).restore_started()
        (entry,) = transaction.trail.page(Filter(), "", 1)
        for _ in range(number):
            old = {"entry_id": str(uuid.uuid4()), "time": entry.time - timedelta(100)}
            transaction.trail.append(entry.model_copy(update=old))


@pytest.mark.parametrize(
    ("job", "table"),
    [
        (lambda client: delete_expired(client.service), "audit WHERE action = 'start_restore'"),
        (lambda client: client.call("DeleteGallery", gallery="crowd", erase_subjects=True), "subjects"),
    ],
    ids=["expiry", "gallery"],
)
def test_doors_are_answered_while_rows_are_deleted(start, job, table):
    client, door, seen = with_a_crowd(start()), start(), []
    add_old_entries(client, 40)

    def use_the_door():
        assert door.identify(face(1, 2))["subject_id"] == "ann"
        seen.append(count(door, table))

    with between_batches(use_the_door):
        job(client)
    assert (seen[:2], count(client, table)) == ([25, 9], 1)


def test_expiry_needs_little_room_for_sqlite_s_log(site, tmp_path):
    client = site(data_dir=tmp_path / "data")
    add_old_entries(client, 1500)
    client.service.database.scrub()
    with between_batches(lambda: None):
        delete_expired(client.service)
    assert count(client, "audit") == 1
    assert (tmp_path / "data/msdgr.db-wal").stat().st_size < 200_000


def test_batches_shrink_until_they_fit_on_the_disk(site):
    client = site()
    add_old_entries(client, 10)

    def delete_if_it_fits(transaction, limit):
        found = transaction.trail.delete_before(client.service.now() - timedelta(1), limit)
        if limit > 5:
            raise OperationalError(None, None, sqlite3.OperationalError("database or disk is full"))
        return found

    assert (steps.run_batches(client.service.store, delete_if_it_fits), count(client, "audit")) == (10, 1)


def test_a_job_that_had_to_wait_for_the_lock_gives_way_for_longer(site, tmp_path, monkeypatch):
    store, found, pauses = site(data_dir=tmp_path / "data").service.store, [0, steps.FIRST_BATCH], []
    monkeypatch.setattr(steps, "time", SimpleNamespace(monotonic=time.monotonic, sleep=pauses.append))
    with closing(sqlite3.connect(tmp_path / "data/msdgr.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(0.5, other.rollback).start()
        steps.run_batches(store, lambda *_: found.pop())
    assert pauses[0] > 2 * steps.LONGEST_PAUSE


def test_an_interrupted_deletion_of_a_gallery_holds_and_is_finished_by_any_server(start, site, exported):
    client = with_a_crowd(start())
    before = exported(client)
    with between_batches(interrupt), pytest.raises(KeyboardInterrupt):
        client.call("DeleteGallery", gallery="crowd", erase_subjects=True)
    other = start()
    assert 1 < count(other, "subjects") < 41
    assert outcome(other.identify, face(39), gallery="crowd") == "not_found"
    restored(elsewhere := site(), before, exported(other))
    for each in (other, elsewhere):
        assert [gallery["gallery"] for gallery in each.call("ListGalleries")["galleries"]] == ["door"]
    other.enroll("bob", face(9), gallery="crowd")
    finish_deleting_galleries(other.service)
    tables = (
        "galleries",
        "collections",
        "subjects",
        "subject_keys",
        "templates",
        "vectors",
        "changes",
        "profile_changes",
    )
    assert {count(other, table) for table in tables} == {2}
    restored(other, before)
    assert count(other, "subjects") == 2


def test_kept_images_are_deleted_in_batches(start):
    client, seen = start(), []
    client.call("CreateGallery", keep_images=True)
    fill(client.service, "door", face(39), 40)
    with client.service.store.writing("door") as gallery:
        for enrolled in gallery.templates(list(gallery.all_subjects())):
            gallery.keep_image(enrolled, face(39))
    with between_batches(lambda: seen.append(count(client, "images"))):
        client.call("UpdateGallery", keep_images=False)
    assert (seen, count(client, "images")) == ([24, 8], 0)


def everybody(client):
    return len(client.names()) + len(client.subjects(gallery="crowd", limit=100)["subjects"])


def test_doors_and_enrolments_go_on_during_a_rotation(start, tmp_path):
    client, door, people = with_a_crowd(start()), start(), iter([9, 3])

    def use_the_door():
        door.enroll(f"p{(person := next(people))}", face(person))
        assert door.identify(face(1, 2))["subject_id"] == "ann"

    with between_batches(use_the_door):
        assert rotate_master_key(client.service, ACTOR)[0] == 43
    assert everybody(start(master_key=(tmp_path / "data/master.key").read_text())) == 43


def test_an_interrupted_rotation_needs_both_keys_until_it_is_run_again(start, master_key):
    new, third = (base64.b64encode(os.urandom(32)).decode() for _ in range(2))
    untold = with_a_crowd(start(master_key=master_key))
    both = partial(start, master_key=master_key, next_master_key=new)
    with between_batches(interrupt), pytest.raises(KeyboardInterrupt):
        rotate_master_key(both().service, ACTOR)
    assert everybody(both()) == 41
    with pytest.raises(SetupError, match="not the one"):
        untold.names()
    for following in (None, third):
        with pytest.raises(SetupError, match="both keys are needed"):
            start(master_key=new, next_master_key=following)
    rotate_master_key(both().service, ACTOR)
    assert everybody(start(master_key=new)) == 41
