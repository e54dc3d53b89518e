"""A cache of decrypted templates, so that searches need not read and decrypt the same ones again."""

import threading
from collections.abc import Mapping, Sequence

from cachetools import LRUCache

from msdgr_service.store.galleries.changes import LogPosition
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Shortlisted

MAX_BYTES = 32 * 2**20
ENTRY_BYTES = 2000  # roughly what one template's cipher and Python objects take


def _size(templates: list[Shortlisted]) -> int:
    return sum(ENTRY_BYTES + len(each.stored) + len(each.sealed_profile) for each in templates)


class TemplateCache:
    """An entry is only used for the gallery version that it was read from. Any write makes it stale."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._lock = threading.Lock()
        # By collection, gallery version, the log's head and subject.
        self._entries: LRUCache[tuple[int, int, LogPosition, int], list[Shortlisted]] = LRUCache(
            max_bytes, _size
        )

    def shortlisted(
        self, gallery: Gallery, subjects: Sequence[int], modality: str, head: LogPosition
    ) -> list[Shortlisted]:
        """Return all templates of these subjects, in the order in which the subjects were enrolled.

        `gallery` must not have uncommitted changes.
        """
        state = (gallery.collections[modality].id, gallery.version, head)
        with self._lock:
            cached = {subject: self._entries.get((*state, subject)) for subject in subjects}
        read: dict[int, list[Shortlisted]] = {}
        for each in gallery.shortlisted([subject for subject in cached if not cached[subject]], modality):
            read.setdefault(each.owner, []).append(each)
        with self._lock:
            for subject, templates in read.items():
                if _size(templates) <= self._entries.maxsize:
                    self._entries[*state, subject] = templates
        found = (each for templates in (cached | read).values() for each in templates or ())
        return sorted(found, key=lambda each: (each.since, each.id))

    def keep_only(self, versions: Mapping[int, int]) -> None:
        """Drop the stale entries. `versions` maps each collection to its gallery's current version."""
        with self._lock:
            for key in [key for key in self._entries if versions.get(key[0]) != key[1]]:
                del self._entries[key]

    def __len__(self) -> int:
        return len(self._entries)
