"""Flags on the subjects whose templates may need attention.

Templates are encrypted, so SQL cannot find the poor ones or the duplicates. With these flags, only a few
subjects of a large gallery have to be read. A flag is cleared when a review finds nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.database.tables import ReviewFlagRow

GOOD_QUALITY = 0.5
Flag = Literal["poor_photos", "same_face"]
_SET = "INSERT INTO review_flags (subject, kind, gallery) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"


@dataclass(frozen=True)
class ReviewFlags:
    """Those of one gallery. The gallery must be locked to set or clear any."""

    _session: Session
    _gallery: int

    def note_template(self, subject: int, quality: float, is_unique: bool) -> None:
        """Flag the owner of a new template. `is_unique` says that it has passed the check for duplicates."""
        for kind, applies in (("poor_photos", quality < GOOD_QUALITY), ("same_face", not is_unique)):
            if applies:
                rows_of(self._session, _SET, subject, kind, self._gallery)

    def subjects(self, kind: Flag, after: int, limit: int) -> Sequence[int]:
        """Return the internal ids of the flagged subjects, in order."""
        row = ReviewFlagRow
        query = select(row.subject).where(row.gallery == self._gallery, row.kind == kind, row.subject > after)
        return self._session.scalars(query.order_by(row.subject).limit(limit)).all()

    def clear(self, kind: Flag, subjects: Sequence[int]) -> None:
        row = ReviewFlagRow
        self._session.execute(delete(row).where(row.kind == kind, row.subject.in_(subjects)))
