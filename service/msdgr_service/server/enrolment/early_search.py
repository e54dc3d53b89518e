"""Searches for a row's duplicates before the gallery is locked, so that doors do not wait for the search.

Under the lock, the photos need only be compared with the global features that were added since.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from msdgr.arrays import Floats
from msdgr.matching.shortlist import lowest_cosine
from msdgr_service.server.decisions.comparing import pooled_frames
from msdgr_service.server.enrolment.comparisons import duplicate_of, duplicate_threshold
from msdgr_service.server.enrolment.plan import Photo
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.changes import START, LogPosition
from msdgr_service.store.galleries.gallery import Gallery

MAX_CHANGES = 200  # After more changes, searching again is quicker than reading them.


class Moment(NamedTuple):
    """The state of a gallery's templates of one modality."""

    modality: str
    collection: int | None = None
    position: LogPosition = START


# Returns the global features that were added after a moment, or None if they are too many.
AddedSince = Callable[[Moment], list[Floats] | None]


@dataclass(frozen=True)
class EarlySearch:
    moment: Moment
    found: bool
    vectors: Floats = field(repr=False)  # (views of the photos, features)
    lowest_cosine: float  # A template that is further from all of them cannot be a duplicate.

    def may_match(self, others: Sequence[Floats]) -> bool:
        """Return whether a template with one of these global features could be a duplicate."""
        return bool(others) and (np.array(others, np.float32) @ self.vectors.T).max() >= self.lowest_cosine

    def still_holds(self, added_since: AddedSince) -> bool:
        """Return whether the search found no duplicate, and would find none now."""
        if self.found or (added := added_since(self.moment)) is None:
            return False
        return not self.may_match(added)


def search_early(
    services: Services, gallery: Gallery | None, subject_id: str, photos: list[Photo]
) -> EarlySearch:
    modality = photos[0].capture.pack.modality
    moment, found, threshold = Moment(modality), False, duplicate_threshold(gallery, modality)
    if gallery and (collection := gallery.collections.get(modality)):
        moment = Moment(modality, collection.id, gallery.change_log(modality).head())
        found = any(duplicate_of(services, gallery, photo.capture, subject_id) for photo in photos)
    probes = [pooled_frames(photo.capture) for photo in photos]
    vectors = np.concatenate([probe.vectors for probe in probes], dtype=np.float32)
    return EarlySearch(moment, found, vectors, min(lowest_cosine(probe, threshold) for probe in probes))


def added_since(gallery: Gallery) -> AddedSince:
    def read(moment: Moment) -> list[Floats] | None:
        if (collection := gallery.collections.get(moment.modality)) is None:
            return []
        log = gallery.change_log(moment.modality)
        changes = log.after(moment.position if collection.id == moment.collection else START, MAX_CHANGES)
        return list(changes.added.values()) if changes.until == log.head() else None

    return read
