"""After a decision: a gallery with `learn` may keep a template of the face that has passed.

The call only leaves the face in a queue. A background thread then reads the subject as they are by then, and
locks the gallery only if there is something to store. msdgr.matching.learning has the rules.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from msdgr.errors import MsdgrError
from msdgr.matching.calibration import threshold_for
from msdgr.matching.learning import admitted_by, place_for
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.keys import Key
from msdgr_service.domain.who_may_pass import Reason
from msdgr_service.server.audit.record import DecisionFacts, Recorder
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.comparing import Comparison, pooled_frames, search_gallery
from msdgr_service.server.decisions.rates import DEFAULTS
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Learnt, Notes, new_id

TRIES = 3  # A try fails if the gallery is changed between reading and locking it.


@dataclass(frozen=True)
class _Passed:
    """One live frame of a call that let a subject pass. It holds no pixels."""

    key: Key
    gallery: str
    subject: int  # the internal id, which a new enrolment under the same subject_id does not have
    frame: Capture = field(repr=False)
    threshold: float
    decision_id: str
    time: datetime


@dataclass(frozen=True)
class _Plan:
    new: Learnt
    replaced: Learnt | None
    version: int  # the gallery's, when the plan was made
    learnt_ids: list[int]  # the subject's, at that time


def learn_later(
    services: Services,
    key: Key,
    gallery: Gallery,
    liveness: LivenessMode,
    decision: DecisionFacts,
    decision_id: str,
    comparison: Comparison,
) -> None:
    """Queue the decision's best frame, if the gallery learns and the face has passed a required check."""
    if not (gallery.options.learn and liveness == "require" and decision.reason == Reason.MATCHED):
        return
    sample = comparison.capture.samples[comparison.match.frame]
    # Without colour, too many prints pass the check. A print that was learnt would match better from then on.
    if sample.liveness_views is None or sample.liveness_views.lacks == "colour":
        return
    frame = Capture(comparison.capture.pack, [replace(sample, liveness_views=None)], [0])
    subject = decision.compared[0].subject
    passed = _Passed(key, gallery.name, subject.id, frame, decision.threshold, decision_id, datetime.now(UTC))
    services.faces_to_learn.append(partial(_learn, services, passed))


def learn_from_doors(services: Services) -> None:
    """Work through the queue. Only one thread of a process may do that."""
    for _ in range(len(services.faces_to_learn)):
        with suppress(MsdgrError):  # The gallery is gone, or its index is being rebuilt.
            services.faces_to_learn.popleft()()


def _learn(services: Services, passed: _Passed) -> None:
    for _ in range(TRIES):
        with services.store.reading(passed.gallery) as gallery:
            plan = _plan(services, gallery, passed)
        if plan is None or _store(services, passed, plan):
            return


def _plan(services: Services, gallery: Gallery, passed: _Passed) -> _Plan | None:
    """Return what to store, or None if the face must not be learnt or adds nothing."""
    pack, (sample,) = passed.frame.pack, passed.frame.samples
    subject = next(iter(gallery.subjects([passed.subject])), None)
    if subject is None or not gallery.options.learn or subject.profile.status(services.now()) != "active":
        return None
    if (collection := gallery.collections[pack.modality]).pack_id != pack.id:
        return None
    # A photo that was enrolled after the call is not what let the person in.
    enrolled = [
        each
        for each in gallery.intact_templates(subject, pack.modality)
        if each.notes.created_at <= passed.time
    ]
    learnt, templates = gallery.learnt.of([subject]), [each.template for each in enrolled]
    if (place := place_for(sample.template, templates, [each.template for each in learnt])) is None:
        return None
    probe = pooled_frames(passed.frame).against(services.indexes.cohorts.of(gallery, pack.modality))
    if (admitter := admitted_by(probe, templates, passed.threshold, subject.id)) is None:
        return None
    # A face that also matches another subject may be that of a relative who is enrolled too.
    threshold = threshold_for(DEFAULTS["fpir"], collection.subjects)
    if any(
        hit.subject.id != subject.id
        for hit in search_gallery(passed.frame, gallery, services.indexes, threshold)
    ):
        return None
    notes = Notes(
        modality=pack.modality,
        quality=sample.quality,
        box=sample.box,
        measures=sample.measures,
        created_at=passed.time,
        image_hash="",
    )
    new = Learnt(new_id(), subject, notes, sample.template, enrolled[admitter].id)
    return _Plan(
        new, learnt[place] if place < len(learnt) else None, gallery.version, [each.id for each in learnt]
    )


def _store(services: Services, passed: _Passed, plan: _Plan) -> bool:
    """Carry out the plan, unless what it was made from has changed. Return False to try again."""
    with services.store.transaction() as transaction:
        gallery = transaction.lock(passed.gallery, keep_version=True)
        if transaction.trail.marked_wrong([passed.decision_id]):
            return True
        if gallery.version != plan.version:
            return False
        if [each.id for each in gallery.learnt.of([plan.new.subject])] != plan.learnt_ids:
            return False
        if plan.replaced:
            gallery.learnt.remove([plan.replaced.id])
        gallery.learnt.add(plan.new)
        Recorder(transaction, passed.key).template_learnt(
            gallery.name, plan.new, passed.decision_id, plan.replaced
        )
    return True
