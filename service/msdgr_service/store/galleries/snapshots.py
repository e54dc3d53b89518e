"""The table of snapshots: the small pictures that a gallery may keep with its decisions.

A subject's snapshot is encrypted with the subject's own key, so erasing them destroys it. A stranger's
is encrypted with a key that is derived from one of the installation's keys.
"""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from msdgr_service.domain.galleries import GalleryOptions
from msdgr_service.store.database.connections import delete_some, insert_if_absent
from msdgr_service.store.database.tables import AuditRow, ErasedRow, GalleryRow, SnapshotRow, SubjectRow
from msdgr_service.store.database.times import TOLERANCE, now_in_microseconds, to_microseconds
from msdgr_service.store.galleries.gallery import subjects_where
from msdgr_service.store.galleries.records import Subject
from msdgr_service.store.keys.encryption import Cipher, Damaged, Keyring

HOUR = 3600 * 10**6  # in microseconds


@dataclass(frozen=True)
class Snapshot:
    gallery: int  # the internal id
    jpeg: bytes = field(repr=False)
    time: int = field(default_factory=now_in_microseconds)


@dataclass(frozen=True)
class Snapshots:
    _session: Session
    _keyring: Keyring

    def add(self, entry_id: str, snapshot: Snapshot, subject: Subject | None) -> None:
        cipher = subject.cipher if subject else self._strangers_cipher(entry_id)
        insert_if_absent(
            self._session,
            SnapshotRow,
            entry=entry_id,
            gallery=snapshot.gallery,
            subject=subject.id if subject else None,
            time=snapshot.time,
            sealed=cipher.seal(snapshot.jpeg, f"snapshot/{entry_id}"),
        )

    def give_to(self, entry_id: str, subject: Subject) -> None:
        """Make a snapshot the subject's, so that it is erased with them."""
        if jpeg := self.get(entry_id):
            row = SnapshotRow
            gone = delete(row).where(row.entry == entry_id).returning(row.gallery, row.time, row.subject)
            for gallery, time, owner in self._session.execute(gone).all():
                self.add(entry_id, Snapshot(gallery, jpeg, time), subject)
                if owner != subject.id:
                    insert_if_absent(self._session, ErasedRow, id=_copy_id(entry_id, owner))

    def of_subject(self, subject: int) -> set[str]:
        """Return the ids of the entries whose snapshots are erased with the subject."""
        return set(self._session.scalars(select(SnapshotRow.entry).where(SnapshotRow.subject == subject)))

    def all(self) -> Iterator[tuple[str, Snapshot, int | None]]:
        """Yield each snapshot that can still be read, with its entry's id and its subject's internal id."""
        query = select(SnapshotRow.entry, SnapshotRow.gallery, SnapshotRow.time, SnapshotRow.subject)
        for entry_id, gallery, time, subject in self._session.execute(query.execution_options(yield_per=500)):
            with suppress(Damaged):
                if jpeg := self.get(entry_id):
                    yield entry_id, Snapshot(gallery, jpeg, time), subject

    def restore(self, entry_id: str, snapshot: Snapshot, subject: int | None) -> None:
        """Add a snapshot from an export, unless it has expired, or its subject or gallery is not here."""
        query = select(GalleryRow.id, GalleryRow.options).join(AuditRow, AuditRow.gallery == GalleryRow.name)
        gallery = self._session.execute(query.where(AuditRow.id == entry_id)).first()
        ids = [snapshot.gallery, _copy_id(entry_id, subject)]
        if gallery is None or any(self._session.get(ErasedRow, each) for each in ids):
            return
        owner = None if subject is None else self._subject(subject)
        is_kept = snapshot.time > _oldest_kept_by(gallery.options, now_in_microseconds())
        if is_kept and (owner or subject is None):
            self.add(entry_id, replace(snapshot, gallery=gallery.id), owner)

    def among(self, entry_ids: Iterable[str]) -> set[str]:
        """Return those of the entries that have a snapshot which can still be read."""
        row = SnapshotRow
        query = select(row.entry, row.time, GalleryRow.options).join(GalleryRow, GalleryRow.id == row.gallery)
        query = query.where(row.entry.in_(entry_ids), row.subject.is_(None) | _owner().exists())
        rows, now = self._session.execute(query), now_in_microseconds()
        return {entry for entry, time, options in rows if time > _oldest_kept_by(options, now)}

    def get(self, entry_id: str) -> bytes | None:
        """Return the entry's snapshot as a JPEG file, or None if there is none."""
        if not self.among([entry_id]):
            return None
        row = self._session.get_one(SnapshotRow, entry_id)
        owner = None if row.subject is None else self._subject(row.subject)
        cipher = owner.cipher if owner else self._strangers_cipher(entry_id)
        return cipher.open(row.sealed, f"snapshot/{entry_id}")

    def delete_expired(self, now: datetime | None, limit: int) -> int:
        """Delete up to `limit` expired snapshots, and return how many there were.

        Without `now`, they are only those of a gallery that keeps none, or is deleted.
        """
        row, found, time = SnapshotRow, 0, to_microseconds(now) if now else 0
        # This jumps from gallery to gallery in the index. DISTINCT would read every row while doors wait.
        first = following = select(func.min(row.gallery))
        while found < limit and (gallery := self._session.scalar(following)) is not None:
            options = self._session.scalar(select(GalleryRow.options).where(GalleryRow.id == gallery))
            expired = row.time <= _oldest_kept_by(options or "{}", time)
            found += delete_some(self._session, row, limit - found, row.gallery == gallery, expired)
            if now:  # A snapshot that a wrong clock has dated in the future must not be kept until then.
                early = update(row).where(row.gallery == gallery, row.time > time + TOLERANCE)
                self._session.execute(early.values(time=time))
            following = first.where(row.gallery > gallery)
        return found

    def _subject(self, subject: int) -> Subject | None:
        return next(iter(subjects_where(self._session, self._keyring, SubjectRow.id == subject)), None)

    def _strangers_cipher(self, entry_id: str) -> Cipher:
        return Cipher(self._keyring.lookup("snapshot", entry_id))


def _copy_id(entry_id: str, owner: int | None) -> int:
    """Return the id that says that a snapshot was given away, and must not return as this owner's."""
    return (uuid.UUID(entry_id).int + (owner or 0)) % 2**62


def _oldest_kept_by(stored_options: str, now: int) -> int:
    """Return the time up to which a gallery's snapshots have expired. All have, if it keeps none."""
    hours = GalleryOptions.model_validate_json(stored_options).snapshot_hours
    return now - round(hours * HOUR) if hours else 2**62


def _owner() -> Select[int]:
    return select(SubjectRow.id).where(SubjectRow.id == SnapshotRow.subject)
