"""The order of events. An event is a decision's audit entry, together with a position.

Positions become visible in rising order, so a reader who has seen one has missed none before it. A
sequence cannot promise that on PostgreSQL, where a transaction may take a number and commit after one
with a higher number. A counter that each decision locks could, but then one frozen server would stop
all doors. So there a decision only joins a queue, and it gets its position after it has been committed.
SQLite has one writer at a time, so its decisions get their positions at once.

A position is the time in microseconds since 1970, or one more than the last position if that is higher.
So positions are not used a second time after the database has been restored from a backup.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from msdgr_service.store.database.connections import Database, insert_if_absent, rows_of
from msdgr_service.store.database.tables import AuditRow, EventRow, ExpiredEventRow
from msdgr_service.store.database.times import now_in_microseconds

NUMBERING_LOCK = int.from_bytes(b"events")

_NEWEST = """
    SELECT coalesce(max(position), 0) FROM (
        SELECT max(position) AS position FROM events UNION ALL SELECT max(position) FROM expired_events
    ) AS kept_and_expired
"""
# PostgreSQL gets both statements in one message, and commits them without waiting for this process.
# So a server that freezes cannot keep the lock. The second statement sees what the last holder committed.
_NUMBER_QUEUED = f"""
    SELECT pg_advisory_xact_lock({NUMBERING_LOCK});
    WITH queued AS (DELETE FROM queued_events RETURNING serial, entry)
    INSERT INTO events (position, entry)
    SELECT
        greatest(({_NEWEST}), (extract(epoch FROM statement_timestamp()) * 1000000)::bigint)
            + row_number() OVER (ORDER BY serial),
        entry
    FROM queued JOIN audit ON audit.id = entry
"""


def number_queued_events(database: Database) -> None:
    """Give a position to each decision that has been committed and has none yet."""
    if database.kind != "sqlite":
        with database.autocommitting() as session:
            if rows_of(session, "SELECT 1 FROM queued_events LIMIT 1"):
                rows_of(session, _NUMBER_QUEUED)


@dataclass(frozen=True)
class Events:
    _session: Session

    def add(self, entry_id: str) -> None:
        """Make an event of a decision that this transaction has stored."""
        if self._session.get_bind().dialect.name == "sqlite":
            statement = f"INSERT INTO events (position, entry) VALUES (max(({_NEWEST}) + 1, ?), ?)"
            rows_of(self._session, statement, now_in_microseconds(), entry_id)
        else:
            rows_of(self._session, "INSERT INTO queued_events (entry) VALUES (?)", entry_id)

    def restore(self, entry_id: str, position: int) -> None:
        """Make an event of a decision from an export, at its old position or at the next free one."""
        while not insert_if_absent(self._session, EventRow, position=position, entry=entry_id):
            position += 1

    def newest(self) -> int:
        """Return the highest position that has been given, or 0."""
        return int(rows_of(self._session, _NEWEST)[0][0])

    def last_expired(self, galleries: Sequence[str], camera: str | None) -> int:
        """Return the highest position of a deleted event. The filters count if they are given."""
        query = select(func.max(ExpiredEventRow.position))
        if galleries:
            query = query.where(ExpiredEventRow.gallery.in_(galleries))
        if camera:
            query = query.where(ExpiredEventRow.camera == camera)
        return self._session.scalar(query) or 0

    def note_expiry(self, entries: Sequence[str]) -> None:
        """Remember the last position that each camera has among these entries, which are to be deleted."""
        place, row = (AuditRow.gallery, AuditRow.camera), ExpiredEventRow
        query = select(*place, func.max(EventRow.position)).join_from(AuditRow, EventRow)
        query = query.where(AuditRow.id.in_(entries)).group_by(*place).order_by(*place)
        for gallery, camera, position in self._session.execute(query).all():
            which = {"gallery": gallery, "camera": camera or ""}
            insert_if_absent(self._session, row, **which, position=position)
            earlier = update(row).filter_by(**which).where(row.position < position)
            self._session.execute(earlier.values(position=position))
