"""/verify, in four steps: capture, match, decide and record."""

from collections.abc import Sequence
from dataclasses import dataclass

from msdgr.errors import Code, MsdgrError
from msdgr.matching.calibration import all_of, threshold_for
from msdgr.matching.cohort import Cohort
from msdgr.matching.template import Template
from msdgr_client.answers import Box, IrisPart, Verdict, Verification
from msdgr_service.common.trace import stage
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.who_may_pass import Attempt, barred, decide
from msdgr_service.schemas.requests import VerifyRequest
from msdgr_service.server.audit.record import Compared, DecisionFacts, IrisFacts, Recorder
from msdgr_service.server.decisions.answering import (
    described_frame,
    explanation_of,
    probe_facts,
    raw_scores,
    verdict_of,
    with_snapshots,
)
from msdgr_service.server.decisions.camera_visits import note_visit
from msdgr_service.server.decisions.capturing import Capture, Upload, capture_and_read
from msdgr_service.server.decisions.comparing import Comparison, compare_with_person
from msdgr_service.server.decisions.learning import learn_later
from msdgr_service.server.decisions.liveness import Checked, check_liveness, liveness_mode
from msdgr_service.server.decisions.rates import rate_for
from msdgr_service.server.services import Services
from msdgr_service.store.audit.trail import UNRECOGNISED
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Learnt, Subject
from msdgr_service.store.transaction import no_such_gallery

PROBE_FIELDS = ("image", "iris_image")


@dataclass(frozen=True)
class _Part:
    """What is compared in one modality. A face and an iris that are verified together are two parts."""

    probe: Capture
    references: list[Template]
    template_ids: list[str]
    cohort: Cohort | None
    learnt: Sequence[Learnt] = ()


def verify(services: Services, key: Key, request: VerifyRequest) -> Verification | Verdict:
    """Decide whether the images show the subject, or the person in the reference image."""
    if request.subject_id is None and key.groups:
        raise MsdgrError(
            Code.FORBIDDEN,
            "The key lets in only members of its groups, and the person in reference_image is in none. "
            "Give a subject_id.",
        )
    with capture_and_read(services, request.gallery, *_uploads(request)) as opened:
        gallery, captures = opened.gallery, opened.captures
        fmr = rate_for("fmr", request.fmr, key, gallery)
        has_iris = request.modality == "iris" or request.iris_image is not None
        mode = liveness_mode(request.liveness, key, gallery, request.modality, has_iris)
        checked = check_liveness(services.liveness, mode, captures["image"], gallery, request.camera)
        captures["image"] = checked.capture
        probes = {name: captures[name] for name in PROBE_FIELDS if name in captures}
        if request.subject_id is None:
            subject = None
            parts = [_with_image(probe, captures[f"reference_{name}"]) for name, probe in probes.items()]
        elif gallery is None:
            raise no_such_gallery(request.gallery)
        else:
            with stage("read"):
                subject = gallery.subject(request.subject_id)
                parts = [_with_subject(services, probe, gallery, subject) for probe in probes.values()]

    comparisons = [
        compare_with_person(part.probe, part.references, part.template_ids, part.cohort, subject, part.learnt)
        for part in parts
    ]
    if not all(comparison.match.evidence for comparison in comparisons):
        raise MsdgrError(
            Code.LOW_QUALITY,
            "The probe and the reference show too few of the same parts. Uncover more of the face or eye.",
        )
    main, iris = comparisons[0], comparisons[1] if len(comparisons) > 1 else None
    score, threshold = all_of([comparison.score for comparison in comparisons]), threshold_for(fmr)

    attempt = Attempt(key, services.now(), checked.failed, earliest_now=services.clock.earliest_now())
    reason = decide(score, threshold, subject.profile if subject else None, attempt)
    status = barred(subject.profile, attempt) if subject else None

    frame, shown_score = described_frame(key, reason, main), 0.0 if status or checked.failed else score
    compared = [Compared(subject, main.template_id, score, status)] if subject else []
    facts = probe_facts(checked, frame, request.image)
    decision = DecisionFacts(request.gallery, reason, threshold, facts, compared, request.camera)
    iris_facts = None
    if iris and request.iris_image:
        eye = probe_facts(Checked(iris.capture), 0, [request.iris_image])
        iris_facts = IrisFacts(eye, iris.score, iris.template_id)
    (decision,) = with_snapshots([decision], gallery)
    with stage("audit"), services.store.transaction() as transaction:
        if subject:
            services.lockout.count(transaction, key, subject, recognised=reason not in UNRECOGNISED)
        decision_id = Recorder(transaction, key).verification(decision, shown_score, fmr, iris_facts)
    if gallery and subject:
        learn_later(services, key, gallery, mode, decision, decision_id, main)
        note_visit(services, gallery, request, checked, (subject, main) if score >= threshold else None)

    verdict = verdict_of(decision_id, decision)
    if not key.may(Scope.SCORES):
        return verdict
    measured_up_to = all_of([part.probe.pack.calibration.pairs.measured_up_to for part in parts])
    return Verification(
        **dict(verdict),
        score=shown_score,
        threshold=threshold,
        fmr=fmr,
        extrapolated=threshold > measured_up_to,
        quality=decision.probe.quality,
        liveness_score=facts.liveness.score if facts.liveness else None,
        scores=raw_scores(main),
        template_id=main.template_id,
        explanation=explanation_of(main) if request.explain else None,
        barred=status,
        face_score=main.score if iris else None,
        iris=_iris_part(iris, request.explain) if iris else None,
    )


def _uploads(request: VerifyRequest) -> list[Upload]:
    others = (
        ("iris_image", "iris", request.iris_image),
        ("reference_image", request.modality, request.reference_image),
        ("reference_iris_image", "iris", request.reference_iris_image),
    )
    given = [Upload(name, modality, [image]) for name, modality, image in others if image is not None]
    return [Upload("image", request.modality, request.image, is_probe=True), *given]


def _with_image(probe: Capture, reference: Capture) -> _Part:
    return _Part(probe, [reference.samples[0].template], [], None)


def _with_subject(services: Services, probe: Capture, gallery: Gallery, subject: Subject) -> _Part:
    modality = probe.pack.modality
    if not (enrolled := gallery.intact_templates(subject, modality)):
        raise MsdgrError(Code.NOT_ENROLLED, f"The subject has no {modality} template. Enrol one first.")
    templates, ids = [each.template for each in enrolled], [each.template_id for each in enrolled]
    learnt = gallery.learnt.of([subject], modality) if gallery.options.learn else []
    return _Part(probe, templates, ids, services.indexes.cohorts.of(gallery, modality), learnt)


def _iris_part(iris: Comparison, explain: bool) -> IrisPart:
    sample = iris.capture.samples[0]
    return IrisPart(
        score=iris.score,
        scores=raw_scores(iris),
        box=Box.model_validate(sample.box),
        quality=sample.quality,
        explanation=explanation_of(iris) if explain else None,
    )
