"""Builds the long-lived parts of a server, which every call then uses."""

import threading
from collections import deque
from collections.abc import Callable
from datetime import timedelta

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr.packs.liveness import LivenessModel
from msdgr_service.common.settings import Settings
from msdgr_service.server.access.counts import Counts, MemoryCounts
from msdgr_service.server.access.limits import Limits
from msdgr_service.server.access.lockout import Lockout
from msdgr_service.server.index.base import Backend
from msdgr_service.server.index.faiss_index import FaissBackend
from msdgr_service.server.index.follower import Indexes
from msdgr_service.server.index.purge import Purge
from msdgr_service.server.index.redis_index import RedisBackend
from msdgr_service.server.packs.loaded import Packs
from msdgr_service.store.installation import Installation
from msdgr_service.store.shared_redis import SharedRedis

# How long to wait for Redis. Limits can be counted without it, so they give up sooner.
LIMITS_TIMEOUT, INDEX_TIMEOUT = 0.25, 3
FACES_TO_LEARN = 256  # When more are waiting, the oldest is dropped.


class Services(Installation):
    """The database, with the packs, indexes, caches and limits that a server adds to it."""

    def __init__(self, settings: Settings, counts: Counts | None = None) -> None:
        if settings.index == "redis" and not settings.redis_url:
            raise SetupError("The index is redis, so MSDGR_REDIS_URL must be set.")
        super().__init__(settings)
        self.redis = self._redis(LIMITS_TIMEOUT) if settings.redis_url else None
        self.index_redis = self._redis(INDEX_TIMEOUT) if settings.index == "redis" else None
        backend: Backend = (
            RedisBackend(self.index_redis) if self.index_redis else FaissBackend(settings.device)
        )
        self.indexes = Indexes(backend, self.store)
        self.packs = Packs(settings, self.store)
        self.liveness = LivenessModel(settings.liveness_model, device=settings.device)
        self.limits = Limits(self.redis, counts or MemoryCounts())
        self.lockout = Lockout(settings.lockout_after, timedelta(minutes=settings.lockout_minutes))
        self.purge = Purge(self.store, self.indexes)
        self.faces_to_learn: deque[Callable[[], None]] = deque(maxlen=FACES_TO_LEARN)
        self._closing = threading.Event()
        if isinstance(backend, FaissBackend):
            backend.load(self.store, self._closing)
            while backend.loaded.is_set() and not self.indexes.follow():
                pass
        else:  # An index in Redis catches up in the background, so the server can start without Redis.
            self.indexes.ready.set()

    def _redis(self, timeout: float) -> SharedRedis:
        prefix = f"msdgr:{self.keyring.lookup('redis').hex()[:8]}"
        return SharedRedis(self.settings.redis_url or "", prefix, timeout)

    @property
    def redis_unreachable(self) -> bool:
        return any(redis and redis.unreachable for redis in (self.redis, self.index_redis))

    def close(self) -> None:
        self._closing.set()
        self.indexes.backend.loaded.wait()
        for redis in filter(None, (self.redis, self.index_redis)):
            redis.close()
        self.database.close()

    def status(self) -> dict[str, object]:
        """Return what /readyz reports. Raise an error if the server cannot search yet, or any more."""
        self.store.check()
        if not self.indexes.ready.is_set():
            raise MsdgrError(Code.UNAVAILABLE, "The server is still loading its indexes. Try again shortly.")
        return {"status": "ready", **self.in_use()}

    def in_use(self) -> dict[str, object]:
        """Return the kinds of database and index, the devices and the packs."""
        return {
            "database": self.database.kind,
            "redis": ("up" if self.redis.ping() else "away") if self.redis else None,
            "index": self.indexes.backend.name,
            "devices": {
                "onnxruntime": self.packs.defaults["face"].extractor.network.device,
                "faiss": self.indexes.backend.device,
            },
            "packs": {modality: pack.id for modality, pack in self.packs.defaults.items()},
        }
