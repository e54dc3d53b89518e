"""A wrong clock deletes nothing and gives no access, and all servers agree on the time zone."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from time import tzset
from unittest.mock import patch

import alembic.command
import pytest
import tzlocal

from msdgr import SetupError
from msdgr_service.server.access import lockout
from msdgr_service.server.running import housekeeping
from msdgr_service.server.running.housekeeping import delete_expired, erase_due_subjects
from msdgr_service.store import clock
from msdgr_service.store.audit.events import number_queued_events
from msdgr_service.store.database import times
from msdgr_service.store.database.connections import Database, rows_of
from tests.service.clients import outcome
from tests.service.stored import command, restored
from tests.support import face

YEAR, DAY, HOUR, MINUTE = timedelta(365), timedelta(1), timedelta(hours=1), timedelta(minutes=1)


class Time:
    """`passed` is time that has really passed, and `error` is how wrong the machine's clock is."""

    passed = error = timedelta()

    def run(self, duration, *clients):
        """Let the servers run, and then do their housekeeping."""
        self.passed += duration
        for client in clients:
            client.service.clock.tick()
            erase_due_subjects(client.service)
            delete_expired(client.service)


@pytest.fixture
def time(monkeypatch):
    time, steady = Time(), clock._steady

    class Machine(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + time.passed + time.error

    for module in (times, lockout, housekeeping):
        monkeypatch.setattr(module, "datetime", Machine)
    monkeypatch.setattr(clock, "_steady", lambda: steady() + time.passed // times.MICROSECOND)
    return time


@pytest.fixture
def start(site, tmp_path, database_url):
    """Return a function that starts one more server on the same database."""
    return partial(site, data_dir=tmp_path / "data", database_url=database_url)


def day(offset):
    return str(datetime.now(UTC).date() + timedelta(offset))


def sql(client, statement):
    with client.service.database.writing() as session:
        return rows_of(session, statement)


def counts(client):
    tables = ("subjects", "audit", "events", "snapshots", "receipts", "attempts", "cameras")
    return {table: sql(client, f"SELECT count(*) FROM {table}")[0][0] for table in tables}


def with_records_that_expire(client):
    client.call("CreateGallery", snapshot_hours=48)
    client.enroll("ann", face(1), erase_on=day(10), idempotency_key="once")
    client.holder("match").verify(face(9), "ann", camera="lobby")
    client.service.last_seen.save()
    number_queued_events(client.service.database)
    assert all(counts(client).values())
    return client


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_is_a_year_ahead_deletes_nothing(start, time, exported, restart):
    client = with_records_that_expire(start())
    file, before = exported(client), counts(client)
    time.error = YEAR
    client = start() if restart else client
    delete_expired(client.service)  # This is before the server has checked its clock.
    erase_due_subjects(client.service)
    time.run(MINUTE, client)
    time.run(10 * HOUR, client)
    assert counts(client) == before
    client.call("UpdateGallery", snapshot_hours=72)
    restored(client, file)
    time.error = timedelta()
    time.run(MINUTE, client)
    assert client.service.clock.trusted_now()
    assert counts(client) | {"audit": 0} == before | {"audit": 0, "attempts": 0}
    assert client.identify(face(1, 2))["match"]


def test_a_wrong_clock_at_the_first_start_after_an_upgrade_deletes_nothing(start, time):
    before = counts(client := with_records_that_expire(start()))
    sql(client, "UPDATE site SET trusted_time = NULL")
    time.error = YEAR
    time.run(MINUTE, start())
    assert counts(client) == before


def test_a_server_that_was_off_for_weeks_admits_newcomers_at_once_and_erases_within_a_day(
    start, time, caplog
):
    with_records_that_expire(start()).enroll("bob", face(9), valid_from=day(5))
    time.passed = 21 * DAY
    time.run(MINUTE, client := start())
    assert "by itself in 21.0 hours" in caplog.text
    assert [client.identify(face(person, 2))["reason"] for person in (1, 9)] == ["erasure_due", "matched"]
    time.run(11 * HOUR, client)
    assert client.names() == ["ann", "bob"]
    time.run(11 * HOUR, client := start())  # A restart does not begin the wait again.
    assert (client.names(), counts(client)["receipts"]) == (["bob"], 0)


def test_a_server_with_the_right_time_outweighs_one_with_a_wrong_clock(start, time):
    right, wrong = with_records_that_expire(start()), start()
    for _ in range(5):
        time.error = 20 * DAY
        time.run(4 * HOUR, wrong)
        time.error = timedelta()
        time.run(4 * HOUR, right)
    assert right.names() == ["ann"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_jumps_gives_no_access(start, time, restart):
    client = start()
    client.enroll("leaver", face(1), valid_until=day(-2))
    client.enroll("newcomer", face(9), valid_from=day(20))
    client.enroll("staff", face(3), valid_from=day(-2))
    old_key = client.holder("match", expires_at=(datetime.now(UTC) - DAY).isoformat())
    for time.error in (-YEAR, YEAR):
        client = start() if restart else client
        old_key.service = client.service
        for person, name, reason in [
            (1, "leaver", "expired"), (9, "newcomer", "not_yet_valid"), (3, "staff", "matched")
        ]:  # fmt: skip
            assert client.identify(face(person))["reason"] == reason
            assert client.verify(face(person), name)["reason"] == reason
        assert outcome(old_key.call, "GetOwnKey") == "unauthenticated"


def test_what_is_audited_while_the_clock_is_behind_does_not_expire_when_it_is_corrected(start, time):
    client = start()
    time.error = -YEAR
    client.enroll("ann", face(1))
    time.error = timedelta()
    time.run(MINUTE, client)
    assert counts(client)["audit"] == 1


def test_what_was_dated_by_a_clock_that_was_ahead_does_not_last_for_a_year(start, time):
    client = start(lockout_after=1)
    client.call("CreateGallery", snapshot_hours=1)
    client.enroll("ann", face(1))
    door, time.error = client.holder("match"), YEAR
    door.verify(face(9), "ann", camera="lobby")
    client.service.last_seen.save()
    time.error = timedelta()
    time.run(MINUTE, client)
    assert outcome(door.verify, face(1), "ann") == "locked"
    time.run(16 * MINUTE, client)
    assert door.verify(face(1), "ann")["match"]
    for table in ("cameras", "key_sightings", "snapshots"):
        assert sql(client, f"SELECT max(time) FROM {table}")[0][0] <= times.now_in_microseconds()


@pytest.mark.slow
def test_the_admin_can_confirm_the_clock_for_a_running_server(site, time, tmp_path):
    time.error = YEAR  # The database is created with a wrong clock, which is then corrected.
    client = site(data_dir=tmp_path / "data")
    client.enroll("ann", face(1), valid_until=day(30))
    time.error = timedelta()
    time.run(MINUTE, client)
    assert client.identify(face(1))["reason"] == "expired"
    assert "The trusted time is now" in command("trust-clock", "--data-dir", tmp_path / "data").stdout
    time.run(MINUTE, client)
    assert client.identify(face(1))["reason"] == "matched"
    assert len(client.call("ListAudit", gallery=None, action="trust_clock")["entries"]) == 1


@pytest.fixture
def machine_zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        tzset()
        tzlocal.reload_localzone()

    yield set_zone
    monkeypatch.delenv("TZ")
    tzset()
    tzlocal.reload_localzone()


def zone_of(client):
    return str(client.service.now().tzinfo)


def test_a_new_database_keeps_the_machine_s_time_zone_until_an_admin_changes_it(start, machine_zone):
    machine_zone("Australia/Sydney")
    first = start()
    machine_zone("America/Lima")
    assert zone_of(first) == zone_of(start()) == "Australia/Sydney"
    start(time_zone="Europe/Oslo")
    first.service.clock.tick()
    assert zone_of(first) == zone_of(start()) == "Europe/Oslo"


def test_the_days_of_an_upgraded_database_still_end_in_utc(start, database_url, machine_zone):
    machine_zone("Australia/Sydney")
    upgrade = alembic.command.upgrade
    with patch.object(alembic.command, "upgrade", lambda config, _: upgrade(config, "0003")):
        released = Database(database_url)
    with closing(released), released.writing() as session:
        rows_of(session, "INSERT INTO secrets VALUES ('of a database in use', ?)", b"")
    assert zone_of(start()) == "UTC"


def test_a_time_zone_without_a_name_is_not_taken_for_utc(site, monkeypatch, machine_zone):
    machine_zone("Australia/Sydney")
    monkeypatch.setattr(clock, "get_localzone_name", lambda: None)  # as if /etc/localtime were a copy
    with pytest.raises(SetupError, match="Set MSDGR_TIME_ZONE"):
        site()
