"""Reads a collection's change log, which lists every template that was added or removed."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from msdgr.arrays import Floats
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.galleries.damage import open_vector
from msdgr_service.store.keys.encryption import Keyring

# A session's `info` has these once it has locked a gallery, and once it has changed one.
HOLDS_LOCK, HAS_WRITTEN = "holds_lock", "has_written"

_HEAD = (
    "SELECT version, template FROM changes WHERE collection = ? ORDER BY version DESC, template DESC LIMIT 1"
)
_ONE = "SELECT 1 FROM changes WHERE collection = ? AND version = ? AND template = ?"
_AFTER = """
    SELECT c.version, c.template, c.subject, c.added, v.sealed, k.wrapped FROM changes c
    LEFT JOIN vectors v ON v.template = c.template
    LEFT JOIN subject_keys k ON k.slot = v.key_slot
    WHERE c.collection = ? AND (c.version, c.template) > (?, ?) ORDER BY c.version, c.template LIMIT ?
"""


class LogPosition(NamedTuple):
    """The position of one change in a log.

    Template ids are random, so a position is never repeated after the database is restored from a backup.
    """

    version: int
    template: int


START = LogPosition(0, 0)


class Member(NamedTuple):
    """What an index stores beside each vector."""

    subject: int
    template: int


@dataclass(frozen=True)
class Changes:
    """The changes after one position, up to another. `added` leaves out templates removed since then."""

    after: LogPosition
    until: LogPosition
    removed: list[Member]
    added: dict[Member, Floats] = field(repr=False)


@dataclass(frozen=True)
class ChangeLog:
    session: Session
    keyring: Keyring
    collection: int

    def __post_init__(self) -> None:
        # Indexes and caches are shared, and cannot undo what they have read from here.
        if self.session.info.get(HAS_WRITTEN):
            raise RuntimeError("A change log must not be read after its transaction has changed a gallery.")

    def head(self) -> LogPosition:
        """Return the position of the last change."""
        return LogPosition(*next(iter(rows_of(self.session, _HEAD, self.collection)), START))

    def contains(self, position: LogPosition) -> bool:
        """Return whether the position belongs to this log."""
        key = (self.collection, *position)
        if position == START or rows_of(self.session, _ONE, *key):
            return True
        if self.session.info.get(HOLDS_LOCK):
            return False  # A writer sees all commits. On SQLite, a second session would wait for this one.
        # Another call may have read further than this transaction sees.
        with Session(self.session.get_bind()) as later:
            return bool(rows_of(later, _ONE, *key))

    def after(self, position: LogPosition, limit: int) -> Changes:
        """Return up to `limit` changes that follow the position."""
        rows = rows_of(self.session, _AFTER, self.collection, *position, limit)
        removed, added, read = [], {}, partial(open_vector, self.session, self.keyring)
        for _, template, subject, was_added, sealed, wrapped in rows:
            if not was_added:
                removed.append(Member(subject, template))
            elif sealed is not None and (plain := read(subject, wrapped, template, sealed)):
                added[Member(subject, template)] = np.frombuffer(plain, "<f2")
        return Changes(position, LogPosition(*rows[-1][:2]) if rows else position, removed, added)
