"""Keeps each gallery's cohort: the sample of its subjects that a probe's scores are corrected against."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

from cachetools import LRUCache

from msdgr.matching.cohort import COHORT_SIZE, Cohort
from msdgr.matching.graph import Stack
from msdgr_service.server.index.members import Members
from msdgr_service.store.galleries.changes import LogPosition
from msdgr_service.store.galleries.gallery import Gallery

MAX_CACHED = 32  # A cohort of faces takes about 2 MB.


class _State(NamedTuple):
    """What a cache entry was read from."""

    collection: int
    version: int
    head: LogPosition  # It tells two histories apart, after a restore from a backup.
    groups: frozenset[str]


class Cohorts:
    """An entry is only used for the gallery version that it was read from, so all replicas score alike."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[_State, Cohort] = LRUCache(MAX_CACHED)

    def of(self, gallery: Gallery, modality: str, among: Members | None = None) -> Cohort | None:
        """Return the cohort of the gallery, or of those members. Its owners are subjects' internal ids."""
        if (collection := gallery.collections.get(modality)) is None:
            return None
        groups = frozenset() if among is None else among.groups
        state = _State(collection.id, gallery.version, gallery.change_log(modality).head(), groups)
        with self._lock:
            if cohort := self._entries.get(state):
                return cohort
        subjects = gallery.sample(COHORT_SIZE, modality) if among is None else among.sample(COHORT_SIZE)
        stored = {each.owner: each.stored for each in gallery.shortlisted(subjects, modality)}
        if not stored:
            return None
        stack = Stack.of_stored(list(stored.values()), collection.pack_id)
        with self._lock:
            cohort = self._entries[state] = Cohort(stack, list(stored))
        return cohort

    def keep_only(self, versions: Mapping[int, int]) -> None:
        """Drop the stale entries. `versions` maps each collection to its gallery's current version."""
        with self._lock:
            for state in [each for each in self._entries if versions.get(each.collection) != each.version]:
                del self._entries[state]
