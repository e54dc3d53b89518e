"""The subjects whom a key with groups may admit, prepared for a search among only them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from msdgr.arrays import Floats, Ints
from msdgr_service.server.index.base import best_cosines
from msdgr_service.server.index.versioned_cache import State, VersionedCache
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.store import Store

# Up to this many templates are searched exactly, in this process. More are searched through the index.
MAX_SCANNED = 4096
MAX_BYTES = 64 * 2**20
MEMBER_BYTES = 120  # roughly what one member's Python objects take


@dataclass(frozen=True)
class Members:
    """The members of some groups who have a template of one modality. All ids are internal ids."""

    groups: frozenset[str]
    subjects: frozenset[int]
    owners: Ints  # the subject of each template
    vectors: Floats | None = field(repr=False)  # (templates, features), unless there are too many

    def __len__(self) -> int:
        return len(self.subjects)

    def __contains__(self, subject: object) -> bool:
        return subject in self.subjects

    def sample(self, count: int) -> list[int]:
        """Return up to `count` members. Their ids are random, so the sample is too."""
        return sorted(self.subjects)[:count]

    def nearest(self, probes: Floats, count: int) -> dict[int, float] | None:
        """Return the `count` members nearest to any probe, with cosines, or None if that needs the index."""
        if self.vectors is None:
            return None
        cosines = (self.vectors @ probes.astype(np.float32).T).max(1)
        order = np.argsort(-cosines, kind="stable")
        return best_cosines(zip(self.owners[order].tolist(), cosines[order].tolist(), strict=True), count)


def _size(members: Members) -> int:
    scanned = 0 if members.vectors is None else members.vectors.nbytes
    return min(MEMBER_BYTES * (len(members) + 1) + scanned, MAX_BYTES)


class MembersCache(VersionedCache[Members]):
    def __init__(self, store: Store) -> None:
        super().__init__(MAX_BYTES, _size)
        self._store = store

    def of(self, gallery: Gallery, modality: str, groups: Iterable[str]) -> Members:
        """Return the members of any of the groups. `gallery` must not have uncommitted changes."""
        groups = frozenset(groups)
        if (collection := gallery.collections.get(modality)) is None:
            return Members(groups, frozenset(), np.zeros(0, np.int64), None)
        directory = self._store.directories.of(gallery)
        state = State(collection.id, gallery.version, gallery.change_log(modality).head())
        key = (directory.position, groups)
        if (members := self._get(state, key)) is None:
            members = _read(gallery, modality, groups, directory.members_of(groups))
            self._put(state, key, members)
        return members


def _read(gallery: Gallery, modality: str, groups: frozenset[str], subjects: Iterable[int]) -> Members:
    owned = sorted(gallery.owned_templates(list(subjects), modality))
    vectors = None
    if 0 < len(owned) <= MAX_SCANNED:
        stored = gallery.vectors([each.template for each in owned])
        owned = [each for each in owned if each.template in stored]
        vectors = np.array([stored[each.template] for each in owned], np.float32) if owned else None
    owners = [each.subject for each in owned]
    return Members(groups, frozenset(owners), np.array(owners, np.int64), vectors)
