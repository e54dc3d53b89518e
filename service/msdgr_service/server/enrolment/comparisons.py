"""Compares a new photo with its subject and with the gallery. All of an enrolment's thresholds are here."""

from collections.abc import Sequence

from msdgr.matching.calibration import threshold_for
from msdgr.matching.resemblance import Resemblance
from msdgr.matching.search import search_threshold
from msdgr.matching.template import Template
from msdgr_service.domain.keys import Key
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.comparing import compare_with_person, search_gallery
from msdgr_service.server.decisions.rates import DEFAULTS
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery

DUPLICATE_FPIR = 1e-3
MISMATCH_FMR = 1e-2  # This catches mistakes. It is too loose to stop somebody who tries many faces.


def duplicate_of(services: Services, gallery: Gallery, photo: Capture, subject_id: str) -> str | None:
    """Return the id of another subject whom the photo matches, if there is one."""
    search = search_gallery(photo, gallery, services.indexes, cache=None)

    def other_subject(resemblance: Resemblance) -> str | None:
        threshold = search_threshold(DUPLICATE_FPIR, search.searched, search.scores, resemblance)
        ids = (hit.subject.profile.subject_id for hit in search.hits(threshold))
        return next((each for each in ids if each != subject_id), None)

    # Measuring the gallery is slow while it is being filled, so it is done only when it can matter.
    return other_subject(Resemblance()) and other_subject(
        services.resemblances.of(gallery, photo.pack, photo.views_per_frame)
    )


def is_mismatch(photo: Capture, own: Sequence[Template]) -> bool:
    """Return whether the photo seems to show somebody other than the person in `own`."""
    return compare_with_person(photo, own).score < threshold_for(MISMATCH_FMR)


def matches_as_at_a_door(
    services: Services, key: Key, gallery: Gallery, photo: Capture, own: Sequence[Template]
) -> bool:
    """Return whether the gallery's doors would accept the photo as the person in `own`."""
    fmr = min(gallery.options.fmr or DEFAULTS["fmr"], key.fmr or 1)
    resemblance = services.resemblances.of(gallery, photo.pack, photo.views_per_frame)
    return compare_with_person(photo, own).score >= resemblance.raised(threshold_for(fmr))
