"""Verify and identify. A match is a calibrated score at or above the threshold for the rate asked."""

import uuid
from dataclasses import dataclass
from typing import Any

from msdgr.errors import Code, MsdgrError
from msdgr.matching.calibration import all_of, threshold_for
from msdgr.packs.extractor import FaceChoice, Sample
from msdgr_service.engine.packs import Method, Packs
from msdgr_service.engine.requests import IdentifyRequest, VerifyRequest
from msdgr_service.engine.results import (
    Candidate,
    Identification,
    IrisPart,
    RankedScores,
    Scores,
    Verification,
    template_id,
)
from msdgr_service.engine.search import Best, against_gallery, against_person
from msdgr_service.engine.subjects import find_subject
from msdgr_service.index.follower import Indexes
from msdgr_service.store.store import Store


def extract(method: Method, image: bytes, name: str, face: FaceChoice = "largest") -> Sample:
    """A refusal says which of a call's images it is about."""
    try:
        return method.extractor.extract(image, face)
    except MsdgrError as error:
        raise MsdgrError(error.code, f"{name}: {error.detail}") from None


def _about(probe: Sample) -> dict[str, Any]:
    return {
        "decision_id": str(uuid.uuid4()),
        "box": probe.box,
        "face_count": probe.face_count,
        "quality": probe.quality,
    }


@dataclass(frozen=True)
class _Side:
    """One modality of a verification."""

    method: Method
    probe: Sample
    best: Best
    template_id: str | None

    def details(self, explain: bool) -> dict[str, Any]:
        explanation = self.best.explanation(self.method) if explain else None
        return {"scores": Scores(**self.best.raw_scores), "explanation": explanation}


@dataclass(frozen=True)
class Recognition:
    store: Store
    packs: Packs
    indexes: Indexes

    def verify(self, request: VerifyRequest) -> Verification:
        sides = [self._side(request, request.modality, "image", request.image, request.reference_image)]
        both = {}
        if request.iris_image is not None:
            iris = self._side(request, "iris", "iris_image", request.iris_image, request.reference_iris_image)
            part = IrisPart(
                score=iris.best.score,
                box=iris.probe.box,
                quality=iris.probe.quality,
                **iris.details(request.explain),
            )
            both = {"face_score": sides[0].best.score, "iris": part}
            sides.append(iris)
        score, threshold = all_of([side.best.score for side in sides]), threshold_for(request.fmr)
        return Verification(
            match=score >= threshold,
            score=score,
            threshold=threshold,
            fmr=request.fmr,
            extrapolated=threshold
            > all_of([side.method.scoring.calibration.measured_up_to for side in sides]),
            template_id=sides[0].template_id,
            **_about(sides[0].probe),
            **sides[0].details(request.explain),
            **both,
        )

    def _side(
        self, request: VerifyRequest, modality: str, name: str, image: bytes, reference: bytes | None
    ) -> _Side:
        method = self.packs.method(request.gallery, modality)
        probe = extract(method, image, name)
        if reference is not None:
            best = against_person(method, probe, [extract(method, reference, f"reference_{name}").template])
            return _Side(method, probe, best, None)
        assert request.subject_id is not None
        with self.store.reading(request.gallery) as gallery:
            enrolled = gallery.templates([find_subject(gallery, request.subject_id)], modality)
        if not enrolled:
            raise MsdgrError(Code.NOT_ENROLLED, f"The subject has no {modality} template. Enrol one first.")
        best = against_person(method, probe, [each.template for each in enrolled])
        return _Side(method, probe, best, template_id(enrolled[best.row]))

    def identify(self, request: IdentifyRequest) -> Identification:
        method = self.packs.method(request.gallery, request.modality)
        probe = extract(method, request.image, "image")
        with self.store.reading(request.gallery) as gallery:
            hits, searched = against_gallery(method, probe, gallery, self.indexes, request.top_k)
        threshold = threshold_for(request.fpir, searched)
        # FAPSM always names somebody, so it only orders the hits. Each one's own score decides.
        hits.sort(key=lambda hit: hit.best.score < threshold)
        candidates = [
            Candidate(
                subject_id=hit.enrolled.subject.profile.subject_id,
                template_id=template_id(hit.enrolled),
                score=hit.best.score,
                match=hit.best.score >= threshold,
                scores=RankedScores(**hit.best.raw_scores, fapsm=hit.fapsm),
                explanation=hit.best.explanation(method) if request.explain else None,
            )
            for hit in hits[: request.top_k]
        ]
        named = next((candidate.subject_id for candidate in candidates if candidate.match), None)
        return Identification(
            match=named is not None,
            subject_id=named,
            threshold=threshold,
            fpir=request.fpir,
            extrapolated=threshold > method.scoring.calibration.measured_up_to,
            candidates=candidates,
            **_about(probe),
        )
