"""Indexes that follow the change log. SQL is the truth, and they are rebuilt from it at need."""

import threading
from dataclasses import dataclass, field

from msdgr.arrays import Floats
from msdgr.packs.runtime import Device
from msdgr_service.index.faiss_index import FaissIndex, index_device
from msdgr_service.store.gallery import Gallery


@dataclass(frozen=True)
class Shortlist:
    subjects: list[int]
    gallery_size: int  # subjects with a template of the modality


@dataclass
class _Follower:
    index: FaissIndex
    version: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class Indexes:
    def __init__(self, device: Device) -> None:
        self.device = index_device(device)
        self._followers: dict[tuple[int, str], _Follower] = {}

    def shortlist(self, gallery: Gallery, modality: str, vectors: Floats, count: int) -> Shortlist:
        if not gallery.version:  # It is being made, and may yet be rolled back.
            return Shortlist([], 0)
        follower = self.catch_up(gallery, modality)
        with follower.lock:
            return Shortlist(follower.index.nearest(vectors, count), follower.index.subjects)

    def catch_up(self, gallery: Gallery, modality: str) -> _Follower:
        """Bring the index to the version that this transaction reads, or leave it if it is past that."""
        follower = self._followers.setdefault((gallery.id, modality), _Follower(FaissIndex(self.device)))
        with follower.lock:
            if follower.version < gallery.version:
                follower.index.remove(gallery.removed(follower.version))
                follower.index.add(gallery.vectors(modality, follower.version))
                follower.version = gallery.version
        return follower
