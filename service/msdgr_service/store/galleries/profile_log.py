"""Reads a gallery's log of profile changes, which lists every subject who was added, changed or erased."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

from sqlalchemy.orm import Session

from msdgr_service.domain.profiles import Profile, Status
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.galleries.searchable import searchable_text
from msdgr_service.store.keys.encryption import Damaged, Keyring

_HEAD = """
    SELECT version, subject FROM profile_changes WHERE gallery = ? ORDER BY version DESC, subject DESC LIMIT 1
"""
_CONTAINS = "SELECT 1 FROM profile_changes WHERE gallery = ? AND version = ? AND subject = ?"
_ALL = """
    SELECT s.id, s.since, s.sealed, k.wrapped FROM subjects s
    JOIN subject_keys k ON k.slot = s.key_slot
    WHERE s.gallery = ?
"""
_CHANGED = """
    SELECT c.subject, s.since, s.sealed, k.wrapped
    FROM (SELECT DISTINCT subject FROM profile_changes WHERE gallery = ? AND version > ?) c
    LEFT JOIN subjects s ON s.id = c.subject
    LEFT JOIN subject_keys k ON k.slot = s.key_slot
"""


class Position(NamedTuple):
    """A place in the log. Its values are random, so none repeats after the database is restored."""

    version: int = 0
    subject: int = 0


@dataclass(frozen=True, repr=False, slots=True)
class Entry:
    """A subject's decrypted profile. It is kept as JSON, which takes far less memory than its objects."""

    id: int
    since: int
    groups: tuple[str, ...]
    text: str  # the subject's id, groups and metadata, in the form in which they are searched
    always_active: bool  # The subject has no suspension and no dates.
    stored: bytes

    @classmethod
    def of(cls, subject: int, since: int, stored: bytes) -> Self:
        profile = Profile.model_validate_json(stored)
        limited = profile.suspended or profile.valid_from or profile.valid_until or profile.erase_on
        return cls(subject, since, tuple(profile.groups), searchable_text(profile), not limited, stored)

    @property
    def profile(self) -> Profile:
        return Profile.model_validate_json(self.stored)

    def statuses(self, now: datetime) -> list[Status]:
        return ["active"] if self.always_active else self.profile.statuses(now)


@dataclass(frozen=True)
class ProfileChanges:
    """The profiles of the subjects who were added or changed, and the ids of those who were erased."""

    until: Position
    changed: list[Entry]
    erased: list[int]


@dataclass(frozen=True)
class ProfileLog:
    session: Session
    keyring: Keyring
    gallery: int

    def head(self) -> Position:
        """Return the position of the last change."""
        return Position(*next(iter(rows_of(self.session, _HEAD, self.gallery)), ()))

    def contains(self, position: Position) -> bool:
        """Return whether the log has the position. It may not after a backup is restored."""
        return position == Position() or bool(rows_of(self.session, _CONTAINS, self.gallery, *position))

    def everybody(self) -> ProfileChanges:
        """Return all profiles, also of the subjects who are older than the log."""
        return self._decrypted(self.head(), rows_of(self.session, _ALL, self.gallery))

    def after(self, position: Position) -> ProfileChanges:
        return self._decrypted(self.head(), rows_of(self.session, _CHANGED, self.gallery, position.version))

    def _decrypted(self, until: Position, rows: list[Any]) -> ProfileChanges:
        changed, erased = [], []
        for subject, since, sealed, wrapped in rows:
            if sealed is None:
                erased.append(subject)
                continue
            try:
                plain = self.keyring.cipher(subject, wrapped).open(sealed, "profile")
            except Damaged as error:
                self.keyring.note_damage(subject, error)
                erased.append(subject)
            else:
                changed.append(Entry.of(subject, since, plain))
        return ProfileChanges(until, changed, erased)
