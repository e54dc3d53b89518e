"""Keeps the indexes up to date with the change log in SQL. Replaying that log rebuilds an index."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass

from msdgr.arrays import Floats
from msdgr_service.server.index.base import Backend, IndexBehind, nearest_subjects
from msdgr_service.server.index.cohorts import Cohorts
from msdgr_service.server.index.members import Members, MembersCache
from msdgr_service.server.index.template_cache import TemplateCache
from msdgr_service.store.galleries.changes import START, ChangeLog, LogPosition
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.store import Store

BATCH = 500
BATCHES_PER_ROUND = 8


@dataclass(frozen=True)
class Shortlist:
    subjects: dict[int, float]  # the nearest first, each with its highest global cosine
    gallery_size: int  # how many subjects it was chosen from
    head: LogPosition = START


class Indexes:
    def __init__(self, backend: Backend, store: Store) -> None:
        self.backend, self._store, self.template_cache = backend, store, TemplateCache()
        self.members, self.cohorts = MembersCache(store), Cohorts(self.template_cache)
        self._followed: dict[int, int] = {}  # by collection: the version that `follow` last reached
        # Searches wait for this. `follow` sets it when all indexes are up to date for the first time.
        self.ready = threading.Event()

    def shortlist(
        self, gallery: Gallery, modality: str, vectors: Floats, count: int, among: Members | None = None
    ) -> Shortlist:
        """Bring the index up to date, and return the `count` subjects nearest to the vectors.

        With `among`, they are the nearest of those members, however many others are nearer.
        """
        collection = gallery.collections.get(modality)
        if collection is None or not (size := collection.subjects if among is None else len(among)):
            return Shortlist({}, 0)
        head = self.catch_up(gallery.change_log(modality), self.backend.max_batches)
        if among is None or (subjects := among.nearest(vectors, count)) is None:
            index, share = self.backend.index(collection.id), size / collection.subjects
            subjects = nearest_subjects(index, vectors, count, head, among, share)
        return Shortlist(subjects, size, head)

    def catch_up(self, log: ChangeLog, batches: int) -> LogPosition:
        """Apply the changes that the index lacks, and return the end of the log in this transaction.

        Raise `IndexBehind` if that takes more than `batches` batches.
        """
        index, head = self.backend.index(log.collection), log.head()
        while (positions := index.positions()) != {head}:
            if not all(map(log.contains, positions)):
                index.clear()  # The database was restored from a backup, so the index is ahead of it.
                positions = {START}
            if min(positions) >= head:
                break
            if not batches:
                self._followed.pop(log.collection, None)
                raise IndexBehind
            index.apply(log.after(min(positions), BATCH))
            batches -= 1
        return head

    def follow(self) -> bool:
        """Apply a few batches to each index that is behind. Return whether all are now up to date.

        The batches are limited so that one index's rebuild does not hold up the others.
        """
        versions, current = self._store.versions(), True
        self.drop_stale(versions)
        for collection in self._followed.copy().keys() - versions.keys():
            self.backend.drop(collection)
            self._followed.pop(collection, None)
        for collection, version in versions.items():
            if self._followed.get(collection) != version:
                try:
                    with self._store.change_log(collection) as log:
                        self.catch_up(log, BATCHES_PER_ROUND)
                    self._followed[collection] = version
                except IndexBehind:
                    current = False
        if current:
            self.ready.set()
        return current

    def drop_stale(self, versions: Mapping[int, int]) -> None:
        """Drop what the caches hold of older states. `versions` is what `Store.versions` returns."""
        self.template_cache.keep_only(versions)
        self.members.keep_only(versions)
        self.cohorts.keep_only(versions)
        self._store.directories.refresh()

    def drop_orphans(self) -> None:
        """Drop the indexes of collections that no longer exist.

        The indexes are listed before the collections, so that one created meanwhile is kept.
        """
        for collection in self.backend.collections() - self._store.versions().keys():
            self.backend.drop(collection)
