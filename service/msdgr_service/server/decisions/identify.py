"""/identify, in four steps: capture, match, decide and record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msdgr.packs.extractor import UnusableFace
from msdgr.packs.liveness import LivenessResult
from msdgr_client.answers import Candidate, Face, FaceVerdict, Identification, IdentifyVerdict
from msdgr_service.common.trace import stage
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.gallery_pack import GalleryPack
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.profiles import Barred
from msdgr_service.domain.who_may_pass import Attempt, Reason, barred, decide_for_nobody, decide_search
from msdgr_service.schemas.requests import IdentifyRequest
from msdgr_service.server.audit.record import Compared, DecisionFacts, ProbeFacts, Recorder
from msdgr_service.server.decisions.answering import (
    described_frame,
    explanation_of,
    probe_facts,
    raw_scores,
    verdict_of,
    with_snapshots,
)
from msdgr_service.server.decisions.capturing import Upload, capture_and_read
from msdgr_service.server.decisions.comparing import Hit
from msdgr_service.server.decisions.liveness import Checked, check_liveness, liveness_mode
from msdgr_service.server.decisions.looks import audited_action, share_of_rate
from msdgr_service.server.decisions.rates import rate_for
from msdgr_service.server.decisions.searching import Searcher, SearchResult
from msdgr_service.server.services import Services
from msdgr_service.store.transaction import no_such_gallery


@dataclass(frozen=True)
class _Judged:
    """A subject that the search found, and what the policy says about them."""

    hit: Hit
    reason: Reason
    barred: Barred | None


@dataclass(frozen=True)
class _Outcome:
    """The decision for one person in the images."""

    decision: DecisionFacts
    candidates: Sequence[_Judged] = ()
    unusable: str | None = None


def identify(services: Services, key: Key, request: IdentifyRequest) -> Identification | IdentifyVerdict:
    """Find out which subject of the gallery the images show, if any."""
    upload = Upload("image", request.modality, request.image, max_faces=request.max_faces)
    with capture_and_read(services, request.gallery, upload) as opened:
        if (gallery := opened.gallery) is None:
            raise no_such_gallery(request.gallery)
        fpir = rate_for("fpir", request.fpir, key, gallery) * share_of_rate(request.look)
        mode = liveness_mode(request.liveness, key, gallery, has_iris=request.modality == "iris")
        first, now, outcomes = opened.captures["image"], services.now(), []
        searcher, at_least = Searcher(services, key, gallery, first, fpir), max(request.top_k, 2)
        for person in opened.people["image"]:
            if isinstance(person, UnusableFace):
                outcomes.append(_unusable(request, mode, first.pack, person, searcher.nobody().threshold))
                continue
            checked = check_liveness(services.liveness, mode, person)
            # A photo is not searched for, so that not even the call's duration tells whom it shows.
            found = searcher.nobody() if checked.failed else searcher.find(checked.capture, at_least)
            attempt = Attempt(key, now, checked.failed, request.give_up, services.clock.earliest_now())
            outcomes.append(_decide(request, attempt, checked, found))

    decisions = [outcome.decision for outcome in outcomes]
    actions = [audited_action(request, decision.reason) for decision in decisions]
    if "identify" in actions:  # A refused look is no event, so it needs no snapshot.
        decisions = with_snapshots(decisions, gallery)
    with stage("audit"), services.store.transaction() as transaction:
        recorder = Recorder(transaction, key)
        ids = [
            recorder.identification(decision, fpir, searcher.searched, action)
            for decision, action in zip(decisions, actions, strict=True)
        ]
    return _answer(key, request, fpir, dict(zip(ids, outcomes, strict=True)))


def _decide(request: IdentifyRequest, attempt: Attempt, checked: Checked, found: SearchResult) -> _Outcome:
    judged = {
        at: _Judged(found.hits[at], own_reason, barred(found.findings[at].profile, attempt))
        for at, own_reason in decide_search(found.findings, attempt)
    }
    leading = list(judged.values())[:2]
    candidates = [
        judged[at] for at in sorted(judged, key=lambda at: (judged[at].reason != Reason.MATCHED, at))
    ]
    reason = leading[0].reason if leading else decide_for_nobody(attempt)
    frame = described_frame(attempt.key, reason, leading[0].hit.comparison if leading else None)
    facts, compared = probe_facts(checked, frame, request.image), list(map(_compared, leading))
    decision = DecisionFacts(request.gallery, reason, found.threshold, facts, compared, request.camera)
    return _Outcome(decision, candidates[: request.top_k])


def _unusable(
    request: IdentifyRequest, mode: LivenessMode, pack: GalleryPack, face: UnusableFace, threshold: float
) -> _Outcome:
    liveness = None if mode == "off" else LivenessResult(False, 0.0, face.error.detail)
    facts = ProbeFacts(pack, 0.0, 0, face.face_count, face.box, 0, request.image[0], liveness)
    decision = DecisionFacts(request.gallery, Reason.NO_MATCH, threshold, facts, [], request.camera)
    return _Outcome(decision, unusable=face.error.detail)


def _answer(
    key: Key, request: IdentifyRequest, fpir: float, outcomes: Mapping[str, _Outcome]
) -> Identification | IdentifyVerdict:
    """Build the answer from the outcomes, which are given by their decision ids."""
    verdicts = [
        FaceVerdict(**dict(verdict_of(decision_id, outcome.decision)), unusable=outcome.unusable)
        for decision_id, outcome in outcomes.items()
    ]
    if not key.may(Scope.SCORES):
        return IdentifyVerdict(**dict(verdicts[0]), faces=verdicts if request.max_faces else [])
    faces = [
        Face(
            **dict(verdict),
            threshold=(decision := outcome.decision).threshold,
            fpir=fpir,
            extrapolated=decision.threshold > decision.probe.pack.calibration.pairs.measured_up_to,
            quality=decision.probe.quality,
            liveness_score=decision.probe.liveness.score if decision.probe.liveness else None,
            candidates=[_candidate(each, request.explain) for each in outcome.candidates],
        )
        for verdict, outcome in zip(verdicts, outcomes.values(), strict=True)
    ]
    return Identification(**dict(faces[0]), faces=faces if request.max_faces else [])


def _compared(judged: _Judged) -> Compared:
    comparison = judged.hit.comparison
    return Compared(judged.hit.subject, comparison.template_id, comparison.score, judged.barred)


def _candidate(judged: _Judged, explain: bool) -> Candidate:
    hit, comparison = judged.hit, judged.hit.comparison
    return Candidate(
        subject_id=hit.subject.profile.subject_id,
        template_id=str(comparison.template_id),
        score=0.0 if judged.barred else comparison.score,
        match=judged.reason == Reason.MATCHED,
        reason=judged.reason,
        barred=judged.barred,
        frame=comparison.capture.positions[comparison.match.frame],
        scores={**raw_scores(comparison), "fapsm": hit.fapsm},
        explanation=explanation_of(comparison) if explain else None,
    )
