"""The calls that correct a gallery after a decision: enrol the decision's face, or mark a match as wrong."""

from msdgr.errors import Code, MsdgrError
from msdgr_client.answers import Enrolment, WrongMatch
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.who_may_pass import Reason
from msdgr_service.schemas.requests import DecisionRequest, EnrollRequest, SnapshotEnrolment
from msdgr_service.server.audit.reading import decision_entry, snapshot_of
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.decisions.capturing import capture_and_lock
from msdgr_service.server.enrolment.apply import apply
from msdgr_service.server.enrolment.check import check
from msdgr_service.server.enrolment.enrol import answer_of, plan_enrolment
from msdgr_service.server.enrolment.plan import photos_of, upload_of
from msdgr_service.server.services import Services
from msdgr_service.store.audit.trail import Entry, Filter
from msdgr_service.store.galleries.records import Subject
from msdgr_service.store.transaction import Transaction


def enroll_snapshot(services: Services, key: Key, request: SnapshotEnrolment) -> Enrolment:
    """Add a decision's snapshot to a subject of its gallery, with the checks of any enrolment.

    It also needs the scope `audit`. From then on, the snapshot is erased with that subject.
    """
    key.require(Scope.AUDIT, "Using a snapshot")
    with services.store.read_transaction() as reading:
        decision = decision_entry(reading, key, request.decision_id)
        image = snapshot_of(reading, decision)
        # In another gallery, neither a wrong match nor an erasure would reach what came from the snapshot.
        if request.gallery != decision.gallery:
            raise MsdgrError(Code.INVALID_REQUEST, f"gallery: Give the decision's own, {decision.gallery}.")
        reading.gallery(request.gallery).subject(request.subject_id)
    enrolment = EnrollRequest.parse(
        request.model_dump(exclude={"decision_id"})
        | {"image": [image], "modality": decision.details["modality"], "face": "center"}
    )
    upload = upload_of(enrolment)
    with capture_and_lock(services, request.gallery, upload) as opened:
        transaction, gallery = opened.transaction, opened.gallery
        subject = gallery.subject(request.subject_id)
        _require_usable(transaction, decision, subject)
        plan = plan_enrolment(services, key, enrolment, gallery, photos_of(upload, opened.captures["image"]))
        failed_attempt = check(services, key, transaction, gallery, plan)
        if not failed_attempt:
            applied = apply(transaction, key, gallery, plan, decision.entry_id)
            transaction.snapshots.give_to(decision.entry_id, subject)
            if decision.closest not in (None, subject.id):  # It is now known to be somebody else's.
                transaction.refusals.remove(decision.entry_id)
    if failed_attempt:
        raise failed_attempt
    return answer_of(enrolment, [applied.by_hash[plan.photos[0].image_hash]], len(plan.new_photos))


def _require_usable(transaction: Transaction, decision: Entry, subject: Subject) -> None:
    if decision.reason == Reason.NOT_LIVE:
        raise MsdgrError(Code.INVALID_REQUEST, "This face did not look live, so it cannot be enrolled.")
    is_theirs = decision.recognised and decision.recognised.subject == subject.id
    if is_theirs and transaction.trail.marked_wrong([decision.entry_id]):
        raise MsdgrError(Code.INVALID_REQUEST, "This match was marked as wrong, so it shows somebody else.")


def mark_wrong(services: Services, key: Key, request: DecisionRequest) -> WrongMatch:
    """Record that a decision recognised the wrong person, and delete their templates that came from it.

    It also needs the scope `audit`. A second call changes nothing.
    """
    key.require(Scope.AUDIT, "Marking a match")
    with services.store.transaction() as transaction:
        decision = decision_entry(transaction, key, request.decision_id)
        if not (decision.is_decision and decision.recognised):
            raise MsdgrError(
                Code.INVALID_REQUEST, "Nobody was recognised here, so there is no match to mark."
            )
        gallery = transaction.lock(str(decision.gallery))
        if not (subjects := gallery.subjects([decision.recognised.subject or 0])):
            raise MsdgrError(Code.NOT_FOUND, "The person who was recognised has been erased.")
        key.require_groups(subjects[0].profile.groups)
        made = _templates_from(transaction, decision, subjects[0])
        learnt = [each.id for each in gallery.learnt.of(subjects) if each.template_id in made]
        enrolled = [each.id for each in gallery.templates(subjects) if each.template_id in made]
        gallery.learnt.remove(learnt)
        gallery.remove_templates(enrolled)
        transaction.refusals.remove(decision.entry_id)
        Recorder(transaction, key).marked_wrong(decision, removed := len(learnt) + len(enrolled))
        collections = list(gallery.collections.values())
    if removed:
        services.purge.after_delete(collections)
    return WrongMatch(templates_removed=removed)


def _templates_from(transaction: Transaction, decision: Entry, subject: Subject) -> set[str | None]:
    """Return the ids of the subject's templates that were learnt or enrolled from the decision."""
    return {
        entry.subject.template_id
        for action in ("learn_template", "enroll_snapshot")
        for entry in transaction.trail.all(Filter(subject_id=subject.profile.subject_id, action=action))
        if entry.subject and entry.details.get("decision_id") == decision.entry_id
    }
