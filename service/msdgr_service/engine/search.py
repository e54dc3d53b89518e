"""How a probe scores against people: against one, and against a gallery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msdgr.errors import Code, MsdgrError
from msdgr.matching.calibration import best_of
from msdgr.matching.explanation import Explanation, explain
from msdgr.matching.matcher import Comparisons, compare
from msdgr.matching.search import SHORTLIST, rank
from msdgr.matching.template import Template
from msdgr.packs.extractor import FaceChoice, Sample
from msdgr_service.engine.packs import Method
from msdgr_service.index.follower import Indexes
from msdgr_service.store.gallery import Gallery
from msdgr_service.store.records import Enrolled
from msdgr_service.trace import stage


@dataclass(frozen=True)
class Best:
    """A person's best template. The score allows for how many they have."""

    comparisons: Comparisons
    row: int
    reference: Template
    score: float

    @property
    def raw_scores(self) -> dict[str, float]:
        found = self.comparisons
        return {"global_": float(found.global_score[self.row]), "graph": float(found.graph_score[self.row])}

    def explanation(self, method: Method) -> Explanation:
        extractor = method.extractor
        with stage("explain"):
            return explain(
                self.comparisons, self.row, self.reference, extractor.manifest.layout, extractor.locate
            )


@dataclass(frozen=True)
class Hit:
    enrolled: Enrolled
    best: Best
    fapsm: float


def pack_changed() -> MsdgrError:
    return MsdgrError(Code.UNAVAILABLE, "The gallery's pack changed during the call. Try again.")


def extract(method: Method, image: bytes, name: str, face: FaceChoice = "largest") -> Sample:
    """A refusal says which of a call's images it is about."""
    try:
        with stage("extract"):
            return method.extractor.extract(image, face)
    except MsdgrError as error:
        raise MsdgrError(error.code, f"{name}: {error.detail}") from None


def _compare(method: Method, probe: Sample, references: Sequence[Template]) -> Comparisons:
    if any(reference.pack_id != probe.template.pack_id for reference in references):
        raise pack_changed()
    with stage("match"):
        return compare(probe.views, references, method.extractor.manifest.layout, method.scoring.calibration)


def against_person(method: Method, probe: Sample, references: Sequence[Template]) -> Best:
    found = _compare(method, probe, references)
    row = int(np.lexsort((found.score, found.evidence))[-1])
    return Best(found, row, references[row], best_of(float(found.score[row]), len(references)))


def against_gallery(
    method: Method, probe: Sample, gallery: Gallery, indexes: Indexes, at_least: int = 0
) -> tuple[list[Hit], int]:
    """One hit for each shortlisted subject, in FAPSM's order, and how many subjects were searched."""
    modality = method.extractor.manifest.modality
    vectors = np.array([view.embedding for view in probe.views])
    if modality in gallery.collections and gallery.collections[modality].pack_id != probe.template.pack_id:
        raise pack_changed()
    with stage("shortlist"):
        shortlist = indexes.shortlist(gallery, modality, vectors, max(SHORTLIST, at_least))
    with stage("read"):
        enrolled = gallery.templates(gallery.subjects(shortlist.subjects), modality)
    if not enrolled:
        return [], shortlist.gallery_size
    references = [each.template for each in enrolled]
    comparisons = _compare(method, probe, references)
    ranking = rank(comparisons, (each.subject.id for each in enrolled), method.scoring.fapsm)
    hits = [
        Hit(enrolled[row], Best(comparisons, row, references[row], score), vote)
        for row, score, vote in zip(
            ranking.rows, ranking.scores.tolist(), ranking.votes.tolist(), strict=True
        )
    ]
    return sorted(hits, key=lambda hit: -hit.fapsm), shortlist.gallery_size
