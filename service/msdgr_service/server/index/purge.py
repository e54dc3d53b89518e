"""Removes what remains of deleted data from the indexes, the caches and SQLite's write-ahead log."""

import logging
import sys
from collections.abc import Iterable

from msdgr.errors import Code, MsdgrError
from msdgr_service.server.index.follower import Indexes
from msdgr_service.store.galleries.records import Collection
from msdgr_service.store.shared_redis import RedisUnreachable
from msdgr_service.store.store import Store

log = logging.getLogger(__name__)

# How long a delete waits for readers of SQLite's log. This is enough for searches, but not for an export.
SCRUB_SECONDS = 0.5


class Purge:
    def __init__(self, store: Store, indexes: Indexes) -> None:
        self._store, self._indexes = store, indexes
        self._scrub_pending = True  # The previous process may have been killed just after a delete.

    def after_delete(self, collections: Iterable[Collection] = (), whole: bool = False) -> None:
        """Purge after a delete has been committed. `whole` means that the collections were deleted too."""
        try:
            for collection in collections:
                if whole:
                    self._indexes.backend.drop(collection.id)
                else:
                    with self._store.change_log(collection.id) as changes:
                        self._indexes.catch_up(changes, sys.maxsize)
        except RedisUnreachable:
            raise MsdgrError(
                Code.UNAVAILABLE,
                "The delete is saved, and what it deleted can no longer match. "
                "Redis is unreachable, so its index will be cleaned when it is back.",
            ) from None
        finally:
            if not self._store.database.scrub(SCRUB_SECONDS):
                log.warning("SQLite's log keeps deleted data until a long read, such as an export, ends")
                self._scrub_pending = True
            self._indexes.drop_stale(self._store.versions())

    def retry_scrub(self) -> None:
        """Empty SQLite's log, if a reader prevented that earlier."""
        if self._scrub_pending:
            self._scrub_pending = False
            if not self._store.database.scrub(timeout=0):
                self._scrub_pending = True
