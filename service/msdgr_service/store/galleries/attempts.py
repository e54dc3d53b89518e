"""Each subject's failed attempts. server/access/lockout.py says when they lock the subject."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from msdgr_service.store.database.connections import delete_some, rows_of
from msdgr_service.store.database.tables import AttemptRow
from msdgr_service.store.database.times import from_microseconds, now_in_microseconds, to_microseconds

# The expiry moves only while the count is under the limit, so that attempts do not prolong a lock.
_ADD = """
    INSERT INTO attempts AS was (subject, kind, misses, expires) VALUES (?, ?, 1, ?)
    ON CONFLICT (subject, kind) DO UPDATE SET
        misses = CASE WHEN was.expires > ? THEN was.misses + 1 ELSE 1 END,
        expires = CASE WHEN was.expires > ? AND was.misses >= ? THEN was.expires ELSE excluded.expires END
    RETURNING misses - 1, expires
"""
_RESET = "DELETE FROM attempts WHERE subject = ? AND kind = ? RETURNING misses, expires"


def _lock(rows: list[tuple[int, int]], limit: int) -> datetime | None:
    for misses, expires in rows:
        if misses >= limit and expires > now_in_microseconds():
            return from_microseconds(expires)
    return None


@dataclass(frozen=True)
class Attempts:
    """`limit` is the number of misses that lock a subject. Each change is one atomic statement."""

    _session: Session
    _kind: Literal["verify", "enroll"] = "verify"

    @property
    def at_enrolment(self) -> "Attempts":
        """The count of refused enrolments, which is separate from that of failed verifications."""
        return replace(self, _kind="enroll")

    def add_miss(self, subject: int, limit: int, expires: datetime) -> datetime | None:
        """Count a miss, until `expires`. If the subject was locked already, return when that lock ends."""
        now = now_in_microseconds()
        rows = rows_of(self._session, _ADD, subject, self._kind, to_microseconds(expires), now, now, limit)
        return _lock(rows, limit)

    def reset(self, subject: int, limit: int = 0) -> datetime | None:
        """Forget the subject's misses. If the subject was locked, return when that lock would have ended."""
        return _lock(rows_of(self._session, _RESET, subject, self._kind), limit)

    def locks(self, subjects: Iterable[int], limit: int) -> dict[int, datetime]:
        """Return when the lock ends, for each of these subjects who is locked."""
        row = AttemptRow
        query = select(row.subject, row.expires).where(
            row.subject.in_(subjects),
            row.kind == self._kind,
            row.misses >= limit,
            row.expires > now_in_microseconds(),
        )
        return {subject: from_microseconds(expires) for subject, expires in self._session.execute(query)}

    def delete_expired(self, now: datetime, most: int) -> int:
        return delete_some(self._session, AttemptRow, most, AttemptRow.expires <= to_microseconds(now))

    def end_by(self, time: datetime) -> None:
        """Shorten the locks that would last past this time, because the clock has gone back since."""
        latest = to_microseconds(time)
        self._session.execute(update(AttemptRow).where(AttemptRow.expires > latest).values(expires=latest))
