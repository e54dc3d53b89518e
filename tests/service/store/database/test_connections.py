"""The database behind a pooler, and SQLite's files after a crash."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from unittest.mock import patch

import alembic.command
import pytest

from msdgr import SetupError
from msdgr_service.server.admin.master_key import rotate_master_key
from msdgr_service.server.running.housekeeping import delete_expired
from msdgr_service.store.database.connections import Database
from tests.service.servers import behind_pgbouncer
from tests.service.stored import ACTOR, fill, query, restored
from tests.support import face


def test_everything_works_behind_pgbouncer_in_transaction_mode(site, exported, postgres_url, tmp_path):
    with behind_pgbouncer(postgres_url) as url:
        one, other = (site(database_url=url, data_dir=tmp_path / "data") for _ in range(2))
        # psycopg would prepare a statement at its sixth use, and give it the same name on both servers.
        for number, client in enumerate((one, other) * 2):
            fill(client.service, f"crowd-{number}", face(39), 8)
        one.enroll("ann", face(1))
        assert other.identify(face(1, 2))["subject_id"] == "ann"
        delete_expired(one.service)
        rotate_master_key(one.service, ACTOR)
        restored(other, exported(one))
        assert site(database_url=url, data_dir=tmp_path / "data").verify(face(1, 2), "ann")["match"]


def back_up(folder):
    """Do what `sqlite3 msdgr.db ".backup FILE"` does."""
    with (
        closing(sqlite3.connect(folder / "data/msdgr.db")) as source,
        closing(sqlite3.connect(folder / "backup")) as copy,
    ):
        source.backup(copy)
    return folder / "backup"


def as_after_a_crash(folder):
    """Copy the files of the open database. Another process does it, so that this one keeps its locks."""
    subprocess.run(["cp", "-r", folder / "data", folder / "crashed"], check=True)
    return folder / "crashed"


@pytest.mark.parametrize("checkpoint", [True, False])
def test_a_backup_is_refused_beside_the_old_log_and_the_steps_that_are_given_work(site, tmp_path, checkpoint):
    client = site(data_dir=tmp_path / "data")
    client.enroll("ann", face(1))
    backup = back_up(tmp_path)
    client.enroll("bob", face(9))
    client.enroll("cy", face(3))
    if checkpoint:
        client.service.database.scrub()
    client.update("ann", suspended=True)
    folder = as_after_a_crash(tmp_path)
    shutil.copy(backup, folder / "msdgr.db")
    with pytest.raises(SetupError, match="was replaced") as refusal:
        site(data_dir=folder)
    assert (folder / "msdgr.db").read_bytes() == backup.read_bytes()
    for name in re.search(r"move (\S+) and (\S+) out", str(refusal.value)).groups():
        (folder / name).unlink()
    back = site(data_dir=folder)
    assert (back.names(), back.identify(face(1, 2))["match"]) == (["ann"], True)


@pytest.mark.parametrize("checkpoint", ["none", "before the log", "of the log", "interrupted"])
def test_a_crashed_database_opens_whole_with_its_own_log(site, tmp_path, checkpoint):
    client = site(data_dir=tmp_path / "data")
    client.enroll("ann", face(1))
    if checkpoint != "none":
        client.service.database.scrub()
    size = (tmp_path / "data/msdgr.db").stat().st_size
    client.enroll("bob", face(9))
    client.enroll("cy", face(3))
    if checkpoint in ("of the log", "interrupted"):
        query(tmp_path, "PRAGMA wal_checkpoint(PASSIVE)")
    folder = as_after_a_crash(tmp_path)
    if checkpoint == "interrupted":  # The first page has been copied, and the last ones have not.
        os.truncate(folder / "msdgr.db", size)
    assert site(data_dir=folder).names() == ["ann", "bob", "cy"]


def test_a_backup_that_an_earlier_release_s_log_corrupts_is_not_upgraded(tmp_path):
    (tmp_path / "data").mkdir()
    upgrade, file = alembic.command.upgrade, tmp_path / "data/msdgr.db"
    with patch.object(alembic.command, "upgrade", lambda config, _: upgrade(config, "0003")):
        Database(file).close()
    with closing(sqlite3.connect(file, isolation_level=None)) as released:
        released.execute("PRAGMA user_version = 0")  # It did not number its commits.
        backup = back_up(tmp_path)
        for number in range(20):
            if number == 19:
                released.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            released.execute("INSERT INTO secrets VALUES (?, ?)", (number, bytes(1500)))
        folder = as_after_a_crash(tmp_path)
    shutil.copy(backup, folder / "msdgr.db")
    with pytest.raises(SetupError, match="corrupt, and was not upgraded"):
        Database(folder / "msdgr.db")
