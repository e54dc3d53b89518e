"""The ids of erased galleries, subjects and templates, which a restore must not bring back."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from msdgr_service.store.database.connections import insert_if_absent, rows_of
from msdgr_service.store.database.tables import (
    ErasedRow,
    GalleryRow,
    LapsedRow,
    LearntRow,
    SubjectRow,
    TemplateRow,
)


@dataclass(frozen=True)
class Erasures:
    _session: Session

    def __contains__(self, erased_id: int) -> bool:
        return bool(rows_of(self._session, "SELECT 1 FROM erased WHERE id = ?", erased_id))

    def in_batches(self) -> Iterator[list[int]]:
        ids = self._session.scalars(select(ErasedRow.id).execution_options(yield_per=500))
        return map(list, ids.partitions())

    def add(self, ids: list[int]) -> None:
        for erased_id in ids:
            insert_if_absent(self._session, ErasedRow, id=erased_id)

    def forget(self, ids: list[int]) -> None:
        """Let a restore bring these back."""
        self._session.execute(delete(ErasedRow).where(ErasedRow.id.in_(ids)))

    def add_lapsed(self, subject: int, changed_at: int) -> None:
        """Record that no state of the subject up to this time may be restored."""
        insert_if_absent(self._session, LapsedRow, subject=subject, changed_at=changed_at)
        earlier = update(LapsedRow).where(LapsedRow.subject == subject, LapsedRow.changed_at < changed_at)
        self._session.execute(earlier.values(changed_at=changed_at))

    def has_lapsed(self, subject: int, changed_at: int) -> bool:
        query = "SELECT 1 FROM lapsed WHERE subject = ? AND changed_at >= ?"
        return bool(rows_of(self._session, query, subject, changed_at))

    def lapsed(self) -> list[tuple[int, int]]:
        """Return each subject and time that `add_lapsed` has recorded."""
        return [(row.subject, row.changed_at) for row in self._session.scalars(select(LapsedRow))]

    def galleries_among(self, ids: list[int]) -> list[str]:
        """Return the names of the galleries that have one of these ids and still exist."""
        return list(self._session.scalars(select(GalleryRow.name).where(GalleryRow.id.in_(ids))))

    def subjects_among(self, ids: list[int]) -> list[tuple[str, int]]:
        """Return the gallery name and the id of each such subject that still exists."""
        query = select(GalleryRow.name, SubjectRow.id).join_from(GalleryRow, SubjectRow)
        return [(name, found) for name, found in self._session.execute(query.where(SubjectRow.id.in_(ids)))]

    def learnt_among(self, ids: list[int]) -> list[tuple[str, int]]:
        """Return the gallery name and the id of each such learnt template that still exists."""
        query = select(GalleryRow.name, LearntRow.id).join_from(GalleryRow, SubjectRow)
        query = query.join_from(SubjectRow, TemplateRow).join_from(TemplateRow, LearntRow)
        return [(name, found) for name, found in self._session.execute(query.where(LearntRow.id.in_(ids)))]

    def templates_among(self, ids: list[int]) -> list[tuple[str, int]]:
        """Return the gallery name and the id of each such template that still exists."""
        query = select(GalleryRow.name, TemplateRow.id).join_from(GalleryRow, SubjectRow)
        query = query.join_from(SubjectRow, TemplateRow).where(TemplateRow.id.in_(ids))
        return [(name, found) for name, found in self._session.execute(query)]
