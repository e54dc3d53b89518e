"""What imports must know about erased people: whose id is blocked, and whom an admin had suspended.

Only an id's pseudonym is stored, which is a keyed hash. An export carries the keys of the pseudonyms, so a
block also holds in another database.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import update
from sqlalchemy.orm import Session

from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.record import Record
from msdgr_service.store.database.connections import insert_if_absent, rows_of
from msdgr_service.store.database.tables import BlockRow
from msdgr_service.store.database.times import now_in_microseconds
from msdgr_service.store.keys.encryption import Keyring

_STATES = "SELECT pseudonym, blocked, changed_at FROM blocks"
_NAMES_PER_QUERY = 5000


class BlockState(Record):
    pseudonym: str
    blocked: bool  # It is False once an admin has lifted the block.
    changed_at: int  # in microseconds since 1970


def _in_gallery(gallery: int, subject_id: str) -> str:
    return f"{gallery}\n{subject_id}"  # No subject_id has a line break, so this blocks nobody.


@dataclass(frozen=True)
class Blocks:
    _session: Session
    _keyring: Keyring

    def __contains__(self, subject_id: str) -> bool:
        return bool(self.among([subject_id]))

    def among(self, subject_ids: Iterable[str]) -> set[str]:
        """Return those of the ids that are blocked."""
        return {subject_id for subject_id, state in self.states(subject_ids).items() if state.blocked}

    def states(self, subject_ids: Iterable[str]) -> dict[str, BlockState]:
        """Return the latest state of each id that was ever blocked, under any of its pseudonyms."""
        keys = self._keyring.pseudonym_keys(self._session)
        ids = {
            self._keyring.pseudonym(subject_id, key): subject_id for subject_id in subject_ids for key in keys
        }
        names, found = list(ids), []
        for start in range(0, len(names), _NAMES_PER_QUERY):
            part = names[start : start + _NAMES_PER_QUERY]
            found += self._read(f"{_STATES} WHERE pseudonym IN ({','.join('?' * len(part))})", *part)
        return {
            ids[each.pseudonym]: each
            for each in sorted(found, key=lambda each: (each.changed_at, each.blocked))
        }

    def change(self, subject_id: str, blocked: bool) -> None:
        """Block the id, or lift its block."""
        before = self.states([subject_id]).get(subject_id)
        # The earlier state may be dated by a clock that was ahead.
        time = max(now_in_microseconds(), before.changed_at + 1 if before else 0)
        self.merge(
            BlockState(pseudonym=self._keyring.pseudonym(subject_id), blocked=blocked, changed_at=time)
        )

    def keep_suspension(self, gallery: int, profile: Profile) -> None:
        """Remember whether an admin has suspended a list's subject who is being erased from the gallery.

        Otherwise the list could lift that suspension, by enrolling the person again.
        """
        if profile.managed_by:
            by_admin = profile.suspended and not profile.suspended_by_list
            self._set_suspension(gallery, profile.subject_id, by_admin)

    def has_suspension(self, gallery: int, subject_id: str) -> bool:
        """Return whether an admin's suspension is kept for this id."""
        return _in_gallery(gallery, subject_id) in self

    def forget_suspension(self, gallery: int, subject_id: str) -> None:
        self._set_suspension(gallery, subject_id, False)

    def _set_suspension(self, gallery: int, subject_id: str, suspended: bool) -> None:
        if self.has_suspension(gallery, subject_id) != suspended:
            self.change(_in_gallery(gallery, subject_id), suspended)

    def merge(self, state: BlockState) -> bool:
        """Store the state, unless a later one is here. Return whether it was stored."""
        if insert_if_absent(self._session, BlockRow, **dict(state)):
            return True
        earlier = update(BlockRow).where(
            BlockRow.pseudonym == state.pseudonym, BlockRow.changed_at < state.changed_at
        )
        return self._session.scalar(earlier.values(dict(state)).returning(BlockRow.pseudonym)) is not None

    def all(self) -> list[BlockState]:
        return self._read(_STATES)

    def _read(self, query: str, *values: object) -> list[BlockState]:
        return [
            BlockState(pseudonym=pseudonym, blocked=blocked, changed_at=time)
            for pseudonym, blocked, time in rows_of(self._session, query, *values)
        ]
