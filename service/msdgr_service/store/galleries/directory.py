"""Keeps the profiles of a gallery's subjects in memory, to search them and to find a group's members.

SQL cannot do either, because the profiles are encrypted. Once a gallery's directory is loaded, it follows
the log of profile changes, so only the subjects who changed are decrypted again.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from msdgr_service.store.database.connections import Database, rows_of
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.profile_log import Entry, Position, ProfileChanges, ProfileLog
from msdgr_service.store.keys.encryption import Keyring

# Galleries of these sizes are loaded in advance, so that the first search or door does not wait. Others are
# loaded when they are first used: a smaller one loads quickly, and a larger one takes much memory.
PRELOADED_SIZES = range(2_000, 50_001)
_SIZES = """
    SELECT g.id, coalesce(max(c.subjects), 0) FROM galleries g LEFT JOIN collections c ON c.gallery = g.id
    GROUP BY g.id
"""


@dataclass(frozen=True, repr=False, eq=False)
class Directory:
    """A gallery's profiles at one position of its log. It never changes."""

    position: Position = field(default_factory=Position)
    entries: Mapping[int, Entry] = field(default_factory=dict)  # by internal id, in the order of enrolment
    members: Mapping[str, frozenset[int]] = field(default_factory=dict)  # by the group's name

    def members_of(self, groups: Iterable[str]) -> frozenset[int]:
        """Return the internal ids of the subjects who are in at least one of the groups."""
        return frozenset[int]().union(*(self.members.get(name, ()) for name in groups))

    def updated(self, changes: ProfileChanges) -> "Directory":
        """Return a directory with these changes."""
        entries, members = dict(self.entries), dict(self.members)
        outdated = {*changes.erased, *(entry.id for entry in changes.changed)} & entries.keys()
        for name in {name for number in outdated for name in entries[number].groups}:
            members[name] -= outdated
        for number in changes.erased:
            entries.pop(number, None)
        joined = defaultdict(list)
        for entry in sorted(changes.changed, key=lambda each: each.since):
            entries[entry.id] = entry
            for name in entry.groups:
                joined[name].append(entry.id)
        for name, ids in joined.items():
            members[name] = members.get(name, frozenset()).union(ids)
        return Directory(changes.until, entries, {name: ids for name, ids in members.items() if ids})


class Directories:
    """The directories that this process has loaded. Threads may share it."""

    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring
        self._loaded: dict[int, Directory] = {}
        self._locks: dict[int, threading.Lock] = {}

    def of(self, gallery: Gallery) -> Directory:
        """Return the gallery's directory. It is at least as new as the gallery's transaction."""
        log = gallery.profile_log()
        head, directory = log.head(), self._loaded.get(gallery.id)
        if directory is None or directory.position != head:
            directory = self._catch_up(gallery.id)
        if directory.position >= head:
            return directory
        # The transaction has changes of its own. They may still be rolled back, so they are not kept.
        return directory.updated(log.after(directory.position))

    def has_had(self, gallery: Gallery, groups: Iterable[str]) -> bool:
        """Return whether the groups all had members when the directory was last read. It reads nothing."""
        directory = self._loaded.get(gallery.id)
        return directory is not None and all(name in directory.members for name in groups)

    def refresh(self) -> None:
        """Bring the directories up to date, so that erased subjects and galleries leave the memory."""
        loaded = self._loaded.copy()
        with self._database.reading() as session:
            sizes = dict(rows_of(session, _SIZES))
            heads = {
                gallery: ProfileLog(session, self._keyring, gallery).head()
                for gallery, size in sizes.items()
                if gallery in loaded or size in PRELOADED_SIZES
            }
        for gallery in loaded.keys() - sizes.keys():
            self._loaded.pop(gallery, None)
            self._locks.pop(gallery, None)
        for gallery, head in heads.items():
            if gallery not in loaded or loaded[gallery].position != head:
                self._catch_up(gallery)

    def _catch_up(self, gallery: int) -> Directory:
        """Apply all committed changes. This has its own transaction, because the caller's may be older."""
        with self._locks.setdefault(gallery, threading.Lock()), self._database.reading() as session:
            log, directory = ProfileLog(session, self._keyring, gallery), self._loaded.get(gallery)
            if directory is None or not log.contains(directory.position):
                directory = Directory().updated(log.everybody())
            elif directory.position != log.head():
                directory = directory.updated(log.after(directory.position))
            self._loaded[gallery] = directory
            return directory
