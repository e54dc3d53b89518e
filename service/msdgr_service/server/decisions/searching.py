"""Whom /identify searches for, and which threshold each of them must reach.

A key without groups searches the whole gallery. A key with groups searches twice:

1. Among its members alone, with the threshold that a gallery of only them would have.
2. In the whole gallery, for subjects outside its groups. The policy needs them, so that it does not take
   one of them for a member. Some of thousands score high by chance, and that must not turn a member away.
   So only those are kept who reach a threshold for the whole gallery.
"""

from dataclasses import dataclass

from msdgr.matching.search import search_threshold
from msdgr_service.common.trace import stage
from msdgr_service.domain.keys import Key
from msdgr_service.domain.who_may_pass import Finding
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.comparing import Hit, Search, search_gallery
from msdgr_service.server.index.members import Members
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery

# A subject outside the key's groups is kept at this rate, whatever the key's own is. A stricter key would
# otherwise overlook more of them, and a looser key would turn members away for chance scores.
OUTSIDER_FPIR = 0.01


@dataclass(frozen=True)
class SearchResult:
    """The result of a search for one person. `hits` and `findings` are the same subjects, in one order."""

    threshold: float  # for the subjects whom the key may admit
    hits: list[Hit]
    findings: list[Finding]


class Searcher:
    """Makes the searches of one call. Use it only while the gallery's transaction is open."""

    def __init__(self, services: Services, key: Key, gallery: Gallery, capture: Capture, fpir: float) -> None:
        """`capture` is any of the call's captures, which all have the same pack."""
        self._services, self._key, self._gallery, self._fpir = services, key, gallery, fpir
        pack, views, self._members = capture.pack, capture.views_per_frame, None
        collection = gallery.collections.get(pack.modality)
        self.searched = collection.subjects if collection else 0  # how many subjects the rate is shared by
        self._resemblance = self._gallery_resemblance = services.resemblances.of(gallery, pack, views)
        if key.groups:
            with stage("read"):
                self._members = services.indexes.members.of(gallery, pack.modality, key.groups)
            self.searched = len(self._members)
            self._resemblance = services.resemblances.of(gallery, pack, views, self._members)

    def find(self, capture: Capture, at_least: int) -> SearchResult:
        """Return those who reach their threshold, and the best `at_least` whom the key may admit."""
        search = self._search(capture, at_least, self._members)
        threshold = self._threshold(search)
        outsiders = [] if self._members is None else self._outsiders(capture, self._members)
        # FAPSM always puts somebody first, so it only orders the subjects. The policy decides by scores.
        found = outsiders + [(hit, threshold) for hit in search.hits(threshold, at_least)]
        findings = [Finding(hit.subject.profile, hit.comparison.score, own, hit.frames) for hit, own in found]
        return SearchResult(threshold, [hit for hit, _ in found], findings)

    def nobody(self) -> SearchResult:
        """Return the result for a face that is not searched for."""
        return SearchResult(self._threshold(Search()), [], [])

    def _threshold(self, search: Search) -> float:
        return search_threshold(self._fpir, self.searched, search.scores, self._resemblance)

    def _outsiders(self, capture: Capture, members: Members) -> list[tuple[Hit, float]]:
        """Return the subjects outside the key's groups who stand out, each with their threshold."""
        search = self._search(capture, 0, None)
        stands_out, recognised = (
            search_threshold(fpir, search.searched, search.scores, self._gallery_resemblance)
            for fpir in (OUTSIDER_FPIR, self._fpir)
        )
        return [
            (hit, recognised)
            for hit in search.hits(stands_out)
            if hit.subject.id not in members and not self._key.admits(hit.subject.profile)
        ]

    def _search(self, capture: Capture, at_least: int, among: Members | None) -> Search:
        indexes = self._services.indexes
        return search_gallery(capture, self._gallery, indexes, indexes.template_cache, at_least, among)
