"""What an erasures file says about subjects who are not in the database yet.

It is kept, so that an older export which is restored later cannot undo a suspension.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from pydantic import Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from msdgr_service.domain.profiles import DayOrTime
from msdgr_service.domain.record import Record
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.database.tables import AccessStateRow, SiteRow


class Access(Record):
    """The fields of a profile that decide whether the subject may pass. None of them names a person."""

    suspended: bool = False
    suspended_by_list: bool = False
    # The list needs these to know why it has suspended the subject, and so when to end that.
    left_list: bool = False
    left_on: date | None = None
    row_unreadable: bool = False
    valid_from: DayOrTime | None = None
    valid_until: DayOrTime | None = None
    erase_on: date | None = None
    groups: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class AccessStates:
    _session: Session

    def keep(self, subject: int, changed_at: int, access: Access) -> None:
        """Store the state, unless a later one is here."""
        row = self._session.get(AccessStateRow, subject)
        if row is None or row.changed_at < changed_at:
            body = access.model_dump_json(exclude_defaults=True)
            self._session.merge(AccessStateRow(subject=subject, changed_at=changed_at, body=body))

    def get(self, subject: int) -> tuple[int, Access] | None:
        """Return when the subject's state last changed, and that state."""
        rows = rows_of(self._session, "SELECT changed_at, body FROM access_states WHERE subject = ?", subject)
        return next(((time, Access.model_validate_json(body)) for time, body in rows), None)

    def forget(self, subjects: list[int]) -> None:
        self._session.execute(delete(AccessStateRow).where(AccessStateRow.subject.in_(subjects)))

    def all(self) -> Iterator[tuple[int, int, Access]]:
        for row in self._session.scalars(select(AccessStateRow).execution_options(yield_per=500)):
            yield row.subject, row.changed_at, Access.model_validate_json(row.body)

    def restored_until(self) -> int:
        """Return the time of the newest file whose erasures and suspensions this database has."""
        return self._session.get_one(SiteRow, 1).restored_until or 0

    def note_restored(self, written_at: int) -> None:
        site = self._session.get_one(SiteRow, 1, with_for_update=True)
        site.restored_until = max(site.restored_until or 0, written_at)
