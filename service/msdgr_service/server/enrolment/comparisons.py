"""Compares a new photo with its subject and with the gallery. All of an enrolment's thresholds are here."""

from collections.abc import Sequence

from msdgr.matching.calibration import threshold_for
from msdgr.matching.template import Template
from msdgr_service.domain.keys import Key
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.comparing import compare_with_person, search_gallery
from msdgr_service.server.decisions.rates import DEFAULTS
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Subject

DUPLICATE_FPIR = 1e-3
# The check uses no gallery, so its score is cautious: this is the rate for strangers at the same camera.
MISMATCH_FMR = 1e-3


def duplicate_threshold(gallery: Gallery | None, modality: str) -> float:
    collection = gallery.collections.get(modality) if gallery else None
    return threshold_for(DUPLICATE_FPIR, collection.subjects if collection else 0)


def duplicate_of(services: Services, gallery: Gallery, photo: Capture, subject_id: str) -> str | None:
    """Return the id of another subject whom the photo matches, if there is one."""
    threshold = duplicate_threshold(gallery, photo.pack.modality)
    ids = (hit.profile.subject_id for hit in search_gallery(photo, gallery, services.indexes, threshold))
    return next((each for each in ids if each != subject_id), None)


def is_mismatch(photo: Capture, own: Sequence[Template]) -> bool:
    """Return whether the photo seems to show somebody other than the person in `own`."""
    return compare_with_person(photo, own).score < threshold_for(MISMATCH_FMR)


def matches_as_at_a_door(
    services: Services,
    key: Key,
    gallery: Gallery,
    photo: Capture,
    subject: Subject | None,
    own: Sequence[Template],
) -> bool:
    """Return whether the gallery's doors would accept the photo as the person in `own`."""
    fmr = min(gallery.options.fmr or DEFAULTS["fmr"], key.fmr or 1)
    cohort = services.indexes.cohorts.of(gallery, photo.pack.modality)
    return compare_with_person(photo, own, (), cohort, subject).score >= threshold_for(fmr)
