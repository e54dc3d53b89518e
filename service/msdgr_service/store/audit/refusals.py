"""The table that links each refused decision to a subject.

The audit trail stays when a subject is erased, but these links go with them. So this is the only place that
names the subject whom an unrecognised person was closest to.
"""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.database.tables import RefusalRow
from msdgr_service.store.database.times import to_microseconds

_ADD = """
    INSERT INTO refusals (entry, gallery, subject, time, unconfirmed)
    SELECT ?, gallery, id, ?, ? FROM subjects WHERE id = ?
"""


@dataclass(frozen=True)
class Refusals:
    _session: Session

    def add(self, entry_id: str, subject: int, time: datetime, unconfirmed: bool) -> None:
        """Link a decision to the subject, unless they have been erased."""
        rows_of(self._session, _ADD, entry_id, to_microseconds(time), unconfirmed, subject)

    def remove(self, entry_id: str) -> None:
        self._session.execute(delete(RefusalRow).where(RefusalRow.entry == entry_id))

    def frequent(self, gallery: int, since: datetime, least: int, after: int, limit: int) -> dict[int, int]:
        """Count the refusals of each subject who has at least `least`, by internal id, from `after` on."""
        row = RefusalRow
        query = select(row.subject, func.count()).group_by(row.subject).having(func.count() >= least)
        query = query.where(row.gallery == gallery, row.time >= to_microseconds(since), row.subject > after)
        return dict(self._session.execute(query.order_by(row.subject).limit(limit)).all())
