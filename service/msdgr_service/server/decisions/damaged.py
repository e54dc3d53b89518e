"""Keeps the probe of a subject whose data is damaged from being taken for somebody else's."""

from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.comparing import pooled_frames
from msdgr_service.server.index.follower import Indexes
from msdgr_service.store.galleries.gallery import Gallery


def is_nearest_to_damaged(capture: Capture, gallery: Gallery, indexes: Indexes) -> bool:
    """Return whether the probe's nearest subject cannot be compared with it. It must then match nobody.

    Call this after a search, which has met the damage of all subjects that are near.
    """
    if not gallery.may_have_damage():
        return False
    modality = capture.pack.modality
    nearest = list(indexes.shortlist(gallery, modality, pooled_frames(capture).vectors, 1).subjects)
    return any(map(gallery.is_damaged, nearest)) and not gallery.shortlisted(nearest, modality)
