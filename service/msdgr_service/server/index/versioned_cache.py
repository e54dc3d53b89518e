"""What the caches of galleries' data have in common."""

import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from cachetools import LRUCache

from msdgr_service.store.galleries.changes import LogPosition

Value = TypeVar("Value")


class State(NamedTuple):
    """What a cache entry was read from."""

    collection: int
    version: int  # the gallery's
    head: LogPosition  # It tells two histories apart, after a restore from a backup.


class VersionedCache(Generic[Value]):
    """An entry is only used for the gallery version that it was read from. Any write makes it stale."""

    def __init__(self, capacity: int, size_of: Callable[[Value], int]) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[tuple[State, Hashable], Value] = LRUCache(capacity, size_of)

    def _get(self, state: State, key: Hashable) -> Value | None:
        with self._lock:
            return self._entries.get((state, key))

    def _put(self, state: State, key: Hashable, value: Value) -> None:
        if self._entries.getsizeof(value) <= self._entries.maxsize:
            with self._lock:
                self._entries[state, key] = value

    def keep_only(self, versions: Mapping[int, int]) -> None:
        """Drop the stale entries. `versions` maps each collection to its gallery's current version."""
        with self._lock:
            for state, key in list(self._entries):
                if versions.get(state.collection) != state.version:
                    del self._entries[state, key]

    def __len__(self) -> int:
        return len(self._entries)
