"""Whom /identify searches for, and which threshold each of them must reach.

A key without groups searches the whole gallery. A key with groups searches twice:

1. Among its members alone, as in a gallery of only them.
2. In the whole gallery, for subjects outside its groups. The policy needs them, so that it does not take
   one of them for a member. Some of thousands score high by chance, and that must not turn a member away.
   So only those are kept who reach a threshold for the whole gallery.
"""

from dataclasses import replace

from msdgr.matching.calibration import threshold_for
from msdgr_service.common.trace import stage
from msdgr_service.domain.keys import Key
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.comparing import Hit, search_gallery
from msdgr_service.server.decisions.damaged import is_nearest_to_damaged
from msdgr_service.server.index.follower import Indexes
from msdgr_service.store.galleries.gallery import Gallery

# A subject outside the key's groups is kept at this rate, whatever the key's own is. A stricter key would
# otherwise overlook more of them, and a looser key would turn members away for chance scores.
OUTSIDER_FPIR = 0.01


class Searcher:
    """Makes the searches of one call. Use it only while the gallery's transaction is open."""

    def __init__(self, indexes: Indexes, key: Key, gallery: Gallery, modality: str, fpir: float) -> None:
        self._indexes, self._key, self._gallery, self._fpir = indexes, key, gallery, fpir
        collection = gallery.collections.get(modality)
        self._everybody = collection.subjects if collection else 0
        with stage("read"):
            self._members = indexes.members.of(gallery, modality, key.groups) if key.groups else None
        # How many subjects share the rate, and the score that each of them must reach.
        self.searched = self._everybody if self._members is None else len(self._members)
        self.threshold = threshold_for(fpir, self.searched)

    def find(self, capture: Capture, at_least: int) -> list[Hit]:
        """Return those who reach their threshold, and the best `at_least` whom the key may admit."""
        hits = self._search(capture, at_least)
        return [] if is_nearest_to_damaged(capture, self._gallery, self._indexes) else hits

    def _search(self, capture: Capture, at_least: int) -> list[Hit]:
        gallery, indexes, members = self._gallery, self._indexes, self._members
        learns = gallery.options.learn
        hits = search_gallery(capture, gallery, indexes, self.threshold, at_least, members, learns)
        if members is None:
            return hits
        stands_out, recognised = (
            threshold_for(fpir, self._everybody) for fpir in (OUTSIDER_FPIR, self._fpir)
        )
        outsiders = [
            replace(hit, threshold=recognised)
            for hit in search_gallery(capture, gallery, indexes, stands_out, with_learnt=learns)
            if hit.subject.id not in members and not self._key.admits(hit.profile)
        ]
        return outsiders + hits
