"""/identify, in four steps: capture, match, decide and record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from msdgr.packs.extractor import UnusableFace
from msdgr.packs.liveness import LivenessResult
from msdgr_client.answers import Candidate, Face, FaceVerdict, Identification, IdentifyVerdict
from msdgr_service.common.trace import stage
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.gallery_pack import GalleryPack
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.who_may_pass import Attempt, Reason, barred, decide_faces, decide_for_nobody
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
from msdgr_service.server.decisions.camera_visits import note_visit
from msdgr_service.server.decisions.capturing import Upload, capture_and_read
from msdgr_service.server.decisions.comparing import Comparison, Hit
from msdgr_service.server.decisions.learning import learn_later
from msdgr_service.server.decisions.liveness import Checked, check_liveness, liveness_mode
from msdgr_service.server.decisions.looks import audited_action, share_of_rate
from msdgr_service.server.decisions.rates import rate_for
from msdgr_service.server.decisions.searching import Searcher
from msdgr_service.server.services import Services
from msdgr_service.store.audit.trail import UNRECOGNISED
from msdgr_service.store.galleries.records import Subject
from msdgr_service.store.transaction import no_such_gallery


@dataclass(frozen=True)
class _Outcome:
    """The decision for one person in the images."""

    decision: DecisionFacts
    candidates: Sequence[Candidate] = ()
    unusable: str | None = None
    comparison: Comparison | None = None  # with the subject whom the decision is about

    def recognised(self) -> tuple[Subject, Comparison] | None:
        if self.comparison is None or self.decision.reason in UNRECOGNISED:
            return None
        return self.decision.compared[0].subject, self.comparison


def identify(services: Services, key: Key, request: IdentifyRequest) -> Identification | IdentifyVerdict:
    """Find out which subject of the gallery the images show, if any."""
    upload = Upload("image", request.modality, request.image, max_faces=request.max_faces, is_probe=True)
    with capture_and_read(services, request.gallery, upload) as opened:
        if (gallery := opened.gallery) is None:
            raise no_such_gallery(request.gallery)
        fpir = rate_for("fpir", request.fpir, key, gallery) * share_of_rate(request.look)
        mode = liveness_mode(request.liveness, key, gallery, request.modality, request.modality == "iris")
        searcher = Searcher(services.indexes, key, gallery, request.modality, fpir)
        pack, people = opened.captures["image"].pack, opened.people["image"]
        attempt = Attempt(key, services.now(), False, request.give_up, services.clock.earliest_now())
        checked = {
            place: check_liveness(
                services.liveness, mode, person, gallery, request.camera, request.scene_hidden
            )
            for place, person in enumerate(people)
            if not isinstance(person, UnusableFace)
        }
        # A photo is not searched for, so that not even the call's duration tells whom it shows.
        hits = {
            place: searcher.find(each.capture, max(request.top_k, 2))
            for place, each in checked.items()
            if not each.failed
        }

    reasons, threshold = decide_faces(hits, attempt), searcher.threshold
    outcomes = [
        _unusable(request, mode, pack, person, threshold)
        if isinstance(person, UnusableFace)
        else _outcome(
            request, attempt, checked[place], hits.get(place, []), reasons.get(place, []), threshold
        )
        for place, person in enumerate(people)
    ]
    decisions = [outcome.decision for outcome in outcomes]
    actions = [audited_action(request, decision.reason) for decision in decisions]
    if "identify" in actions:  # A refused look is no event, so it needs no snapshot.
        decisions = with_snapshots(decisions, gallery)
    with stage("audit"), services.store.transaction() as transaction:
        recorder = Recorder(transaction, key)
        ids = [
            recorder.identification(decision, fpir, searcher.searched, action, request.faces_in_view)
            for decision, action in zip(decisions, actions, strict=True)
        ]
    for decision_id, outcome in zip(ids, outcomes, strict=True):
        if outcome.comparison:
            learn_later(services, key, gallery, mode, outcome.decision, decision_id, outcome.comparison)
    for place, each in checked.items():
        note_visit(services, gallery, request, each, outcomes[place].recognised())
    return _answer(key, request, fpir, dict(zip(ids, outcomes, strict=True)))


def _outcome(
    request: IdentifyRequest, attempt: Attempt, checked: Checked, hits: Sequence[Hit],
    reasons: Sequence[tuple[int, Reason]], threshold: float,
) -> _Outcome:  # fmt: skip
    """Describe one face's search. `reasons` is what `decide_search` says about `hits`."""
    leading = [hits[at] for at, _ in reasons[:2]]
    reason = reasons[0][1] if reasons else decide_for_nobody(replace(attempt, failed_liveness=checked.failed))
    comparison = leading[0].comparison if leading else None
    frame = described_frame(attempt.key, reason, comparison)
    compared = [
        Compared(hit.subject, hit.comparison.template_id, hit.score, barred(hit.profile, attempt))
        for hit in leading
    ]
    facts = probe_facts(checked, frame, request.image)
    listed = sorted(reasons, key=lambda each: (each[1] != Reason.MATCHED, each[0]))[: request.top_k]
    return _Outcome(
        DecisionFacts(request.gallery, reason, threshold, facts, compared, request.camera),
        [_candidate(hits[at], own, attempt, request.explain) for at, own in listed]
        if attempt.key.may(Scope.SCORES)
        else [],
        comparison=comparison,
    )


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
            candidates=list(outcome.candidates),
        )
        for verdict, outcome in zip(verdicts, outcomes.values(), strict=True)
    ]
    return Identification(**dict(faces[0]), faces=faces if request.max_faces else [])


def _candidate(hit: Hit, reason: Reason, attempt: Attempt, explain: bool) -> Candidate:
    comparison, status = hit.comparison, barred(hit.profile, attempt)
    return Candidate(
        subject_id=hit.profile.subject_id,
        template_id=str(comparison.template_id),
        score=0.0 if status else hit.score,
        match=reason == Reason.MATCHED,
        reason=reason,
        barred=status,
        frame=comparison.capture.positions[comparison.match.frame],
        scores={**raw_scores(comparison), "fapsm": hit.fapsm},
        explanation=explanation_of(comparison) if explain else None,
    )
