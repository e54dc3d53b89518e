"""Encrypts the stored keys with a new master key, in several transactions.

From the first to the last of them, some subjects' keys need the old master key and some the new one.
How far it has come is stored, so an interrupted rotation is finished by starting it again.
"""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from msdgr.errors import SetupError
from msdgr_service.store.database.tables import SecretRow, SubjectKeyRow, SubjectRow
from msdgr_service.store.keys.encryption import LOOKUP, ROTATION, Cipher, Damaged, Keyring


@dataclass(frozen=True)
class Rotation:
    _session: Session
    _keyring: Keyring

    def begin(self, new: Cipher) -> None:
        """Move the installation's own keys. After the commit, every server gives new subjects the new key."""
        lookup = self._session.get_one(SecretRow, LOOKUP, with_for_update=True)
        with suppress(Damaged):
            new.open(lookup.wrapped, LOOKUP)
            return  # An earlier run has done this.
        if self._session.get(SecretRow, ROTATION):
            raise SetupError("A change to another master key is not finished. Finish it with that key first.")
        old = self._keyring.check(self._session)
        for row in self._session.scalars(select(SecretRow)):
            row.wrapped = new.seal(old.open(row.wrapped, row.name), row.name)
        self._session.add(SecretRow(name=ROTATION, wrapped=old.seal(b"0", ROTATION)))

    def move_subjects(self, new: Cipher, limit: int) -> int:
        """Move the keys of up to `limit` more subjects, and return how many there were."""
        if (progress := self._session.get(SecretRow, ROTATION, with_for_update=True)) is None:
            return 0
        old, position = self._keyring.unwrap(progress.wrapped, ROTATION)
        page = select(SubjectKeyRow.slot, SubjectRow.id, SubjectKeyRow.wrapped).join(SubjectRow)
        page = page.where(SubjectKeyRow.slot > int(position)).order_by(SubjectKeyRow.slot).limit(limit)
        rows, moved = self._session.execute(page).all(), []
        for slot, subject, wrapped in rows:
            with suppress(Damaged):  # No master key can decrypt it, so nothing is lost.
                key = self._keyring.subject_key(subject, wrapped)
                moved.append({"at": slot, "wrapped": new.seal(key, f"key/{subject}")})
        if moved:
            statement = update(SubjectKeyRow).where(SubjectKeyRow.slot == bindparam("at"))
            self._session.connection().execute(statement, moved)
        if rows:
            progress.wrapped = old.seal(b"%d" % rows[-1].slot, ROTATION)
        return len(rows)

    def finish(self) -> int:
        """Record that the old key is no longer needed, and return the number of subjects."""
        self._session.execute(delete(SecretRow).where(SecretRow.name == ROTATION))
        return self._session.execute(select(func.count()).select_from(SubjectKeyRow)).scalar_one()
