"""Removes the rows of deleted galleries, a few at a time.

A gallery is deleted in one short transaction, which gives it a name that no call can ask for. Its rows
are removed afterwards. Any server can finish that if it is interrupted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from msdgr_service.store.database.connections import delete_some
from msdgr_service.store.database.tables import (
    ChangeRow,
    CollectionRow,
    ErasedRow,
    GalleryRow,
    ProfileChangeRow,
    RefusalRow,
    SnapshotRow,
    SubjectKeyRow,
    SubjectRow,
    TemplateRow,
)

DELETED = "/deleted/"  # the start of a deleted gallery's name
IS_DELETED = GalleryRow.name.startswith(DELETED)


def destroy_subjects(session: Session, ids: Sequence[int]) -> None:
    """Delete subjects who have no templates, and their keys, so that no copy of their data can be read."""
    chosen = SubjectRow.id.in_(ids)
    # A restore may have recorded a damaged subject as erased, without being able to remove them.
    is_recorded = select(ErasedRow.id).where(ErasedRow.id == SubjectRow.id).exists()
    session.execute(insert(ErasedRow).from_select(["id"], select(SubjectRow.id).where(chosen, ~is_recorded)))
    session.execute(delete(RefusalRow).where(RefusalRow.subject.in_(ids)))
    slots = session.scalars(delete(SubjectRow).where(chosen).returning(SubjectRow.key_slot)).all()
    session.execute(delete(SubjectKeyRow).where(SubjectKeyRow.slot.in_(slots)))


@dataclass(frozen=True)
class DeletedGalleries:
    """A `remove` method with a `limit` removes up to that many rows, and returns how many it found."""

    _session: Session

    def ids(self) -> Sequence[int]:
        return self._session.scalars(select(GalleryRow.id).where(IS_DELETED)).all()

    def lock_subjects(self, gallery: int, limit: int) -> Sequence[int]:
        """Return the internal ids of the next subjects to remove."""
        self._lock(gallery)
        return self._session.scalars(
            select(SubjectRow.id).where(SubjectRow.gallery == gallery).limit(limit)
        ).all()

    def remove_subjects(self, subjects: Sequence[int]) -> None:
        owned = TemplateRow.subject.in_(subjects)
        self._session.execute(insert(ErasedRow).from_select(["id"], select(TemplateRow.id).where(owned)))
        self._session.execute(delete(TemplateRow).where(owned))
        destroy_subjects(self._session, subjects)

    def remove_snapshots(self, gallery: int, limit: int) -> int:
        return delete_some(self._session, SnapshotRow, limit, SnapshotRow.gallery == gallery)

    def remove_the_rest(self, gallery: int, limit: int) -> int:
        """Remove the gallery's logs, and with their last rows the gallery itself."""
        session, is_ours = self._session, CollectionRow.gallery == gallery
        self._lock(gallery)
        collections = session.scalars(select(CollectionRow.id).where(is_ours)).all()
        found = delete_some(session, ChangeRow, limit, ChangeRow.collection.in_(collections))
        found += delete_some(session, ProfileChangeRow, limit - found, ProfileChangeRow.gallery == gallery)
        if found < limit:
            session.execute(delete(CollectionRow).where(is_ours))
            session.execute(delete(GalleryRow).where(GalleryRow.id == gallery))
        return found

    def _lock(self, gallery: int) -> None:
        """Keep another server from removing the same rows."""
        self._session.execute(select(GalleryRow.id).where(GalleryRow.id == gallery).with_for_update())
