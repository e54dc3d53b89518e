"""Decisions that the first release stored get reasons and become events, by an upgrade or by a restore."""

import json
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, text
from sqlalchemy.exc import DBAPIError

from msdgr_service.store.audit.trail import Entry, Filter
from msdgr_service.store.database import connections
from msdgr_service.store.database.times import to_microseconds
from tests.service.clients import Direct
from tests.service.event_readers import events_after

TIME = datetime.now(UTC)
# The action, the outcome, the subject's score and status, and the reason to expect. The threshold is 4.
STORED = [
    ("identify", "match", 9.0, None, "matched"),
    ("identify", "no_match", 1.0, None, "no_match"),
    ("identify", "no_match", 9.0, "suspended", "suspended"),
    ("identify", "no_match", 1.0, "expired", "no_match"),
    ("identify", "no_match", None, None, "no_match"),
    ("verify", "no_match", 1.0, None, "no_match"),
    ("verify", "locked", None, None, None),
]


def old_entry(number, action, outcome, score, barred, _reason):
    party = {"pseudonym": "p", "subject": 7, "template_id": "t", "score": score, "barred": barred}
    return {
        "entry_id": str(UUID(int=number)), "time": TIME.isoformat(), "key_id": "k", "key_name": "door",
        "request_id": None, "action": action, "outcome": outcome, "gallery": "door",
        "subject": party if score else None, "runner_up": None, "details": {"threshold": 4.0},
    }  # fmt: skip


ENTRIES = [old_entry(number, *row) for number, row in enumerate(STORED)]


def write_as_released(connection, entry):
    insert = text(
        "INSERT INTO audit (id, time, key_id, action, gallery, subject, runner_up, body) "
        "VALUES (:entry_id, :at, 'k', :action, 'door', :filed, NULL, :body)"
    )
    columns = {"at": to_microseconds(TIME), "filed": entry["subject"] and "p", "body": json.dumps(entry)}
    connection.execute(insert, entry | columns)


def upgraded(new_services, url):
    config, engine = Config(), create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    config.set_main_option("script_location", str(Path(connections.__file__).parent / "migrations"))
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
        for entry in ENTRIES:
            write_as_released(config.attributes["connection"], entry)
    engine.dispose()
    return new_services(database_url=url)


def restored(new_services, url):
    services = new_services(database_url=url)
    with services.store.transaction() as transaction:
        for entry in ENTRIES:
            transaction.trail.restore(Entry.model_validate(entry))
    return services


@pytest.mark.parametrize("opened", [upgraded, restored])
def test_old_decisions_are_events_with_reasons_and_no_stranger_is_filed(
    opened, new_services, database_url, monkeypatch
):
    services = opened(new_services, database_url)
    assert [event.reason for event in events_after(services)] == [row[-1] for row in STORED[:-1]]
    found = Direct(services).call("ListAudit", reason="suspended")["entries"]
    assert [(UUID(entry["entry_id"]).int, entry["reason"]) for entry in found] == [(2, "suspended")]
    monkeypatch.setattr(services.keyring, "pseudonym", lambda *_: "p")
    with services.store.read_transaction() as transaction:
        assert [UUID(entry.entry_id).int for entry in transaction.trail.all(Filter(subject_id="ann"))] == [
            5,
            2,
            0,
        ]


def test_a_released_server_that_was_left_running_can_decide_and_change_nothing(new_services, database_url):
    """It would ignore groups and liveness, and make no events. But each of its writes needs an entry."""
    services = new_services(database_url=database_url)
    with pytest.raises(DBAPIError, match="runner_up"), services.database.writing() as session:
        write_as_released(session, ENTRIES[0])
