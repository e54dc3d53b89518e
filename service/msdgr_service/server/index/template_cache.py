"""A cache of decrypted templates, so that searches need not read and decrypt the same ones again."""

from collections.abc import Sequence

from msdgr_service.server.index.versioned_cache import State, VersionedCache
from msdgr_service.store.galleries.changes import LogPosition
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Shortlisted

MAX_BYTES = 32 * 2**20
ENTRY_BYTES = 2000  # roughly what one template's cipher and Python objects take


def _size(templates: list[Shortlisted]) -> int:
    return sum(ENTRY_BYTES + len(each.stored) + len(each.sealed_profile) for each in templates)


class TemplateCache(VersionedCache[list[Shortlisted]]):
    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        super().__init__(max_bytes, _size)

    def shortlisted(
        self, gallery: Gallery, subjects: Sequence[int], modality: str, head: LogPosition
    ) -> list[Shortlisted]:
        """Return all templates of these subjects, in the order in which the subjects were enrolled.

        `gallery` must not have uncommitted changes.
        """
        state = State(gallery.collections[modality].id, gallery.version, head)
        cached = {subject: self._get(state, subject) for subject in subjects}
        read: dict[int, list[Shortlisted]] = {}
        for each in gallery.shortlisted([subject for subject in cached if not cached[subject]], modality):
            read.setdefault(each.owner, []).append(each)
        for subject, templates in read.items():
            self._put(state, subject, templates)
        found = (each for templates in (cached | read).values() for each in templates or ())
        return sorted(found, key=lambda each: (each.since, each.id))
