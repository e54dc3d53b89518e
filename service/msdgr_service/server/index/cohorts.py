"""Keeps each gallery's cohort: the sample of its subjects that a probe's scores are corrected against."""

from msdgr.matching.cohort import COHORT_SIZE, Cohort
from msdgr.matching.graph import Stack
from msdgr_service.server.index.members import Members
from msdgr_service.server.index.template_cache import TemplateCache
from msdgr_service.server.index.versioned_cache import State, VersionedCache
from msdgr_service.store.galleries.gallery import Gallery

MAX_CACHED = 32  # A cohort of faces takes about 2 MB.


class Cohorts(VersionedCache[Cohort]):
    def __init__(self, templates: TemplateCache) -> None:
        super().__init__(MAX_CACHED, lambda cohort: 1)
        self._templates = templates

    def of(self, gallery: Gallery, modality: str, among: Members | None = None) -> Cohort | None:
        """Return the cohort of the gallery, or of those members. Its owners are subjects' internal ids."""
        if (collection := gallery.collections.get(modality)) is None:
            return None
        state = State(collection.id, gallery.version, gallery.change_log(modality).head())
        groups = None if among is None else among.groups
        if cohort := self._get(state, groups):
            return cohort
        subjects = gallery.sample(COHORT_SIZE, modality) if among is None else among.sample(COHORT_SIZE)
        templates = self._templates.shortlisted(gallery, subjects, modality, state.head)
        if not (newest := {each.owner: each.stored for each in templates}):
            return None
        cohort = Cohort(Stack.of_stored(list(newest.values()), collection.pack_id), list(newest))
        self._put(state, groups, cohort)
        return cohort
