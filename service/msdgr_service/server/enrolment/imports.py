"""The calls of every import: check the list's ids, and then add or update one subject at a time."""

from msdgr.errors import Code, MsdgrError
from msdgr_client.imports import ImportCheck, ImportedSubject
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.schemas.requests import EnrollRequest
from msdgr_service.schemas.staff_lists import ImportCheckRequest, ImportRequest
from msdgr_service.server.admin.groups import groups_in_use, usual_spellings
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.decisions.capturing import capture_and_lock
from msdgr_service.server.enrolment.apply import apply, finish
from msdgr_service.server.enrolment.check import check
from msdgr_service.server.enrolment.import_plan import plan_import
from msdgr_service.server.enrolment.plan import photos_of, upload_of
from msdgr_service.server.services import Services
from msdgr_service.store.keys.encryption import Damaged

AS_IN_AN_ENROLMENT = ("gallery", "subject_id", "image", "modality", "face", "allow", "dry_run")
DAMAGED = "The subject with this id is damaged in the database. msdgr export says how to repair them."


def check_import(services: Services, key: Key, request: ImportCheckRequest) -> ImportCheck:
    """Return what an import needs to know before it sends any image, such as the ids that are blocked."""
    with services.store.read_transaction() as transaction:
        gallery = transaction.find_gallery(request.gallery)
        known = set()
        if request.groups:
            known = groups_in_use(services.store, [gallery] if gallery else [])
            doors = [each for each in transaction.keys.all() if each.may_use(request.gallery)]
            known |= {group for each in doors if not each.revoked_at for group in each.groups}
        return ImportCheck(
            gallery=request.gallery,
            keep_images=gallery.options.keep_images if gallery else None,
            time_zone=services.clock.zone.key,
            blocked=sorted(transaction.blocks.among(request.subject_ids)),
            groups=usual_spellings(request.groups, known),
        )


def import_subject(services: Services, key: Key, request: ImportRequest) -> ImportedSubject:
    """Add or update one subject from a list, in one transaction. Fields that are left out stay.

    Images are checked as in an enrolment. An id that was erased through /people is refused.
    """
    if request.list_name:
        key.require(Scope.EDIT, "Syncing a list")
        key.require_groups(None)
    fields = {name: getattr(request, name) for name in AS_IN_AN_ENROLMENT}
    if request.trust == "confirmed":
        key.require(Scope.FORCE, "Confirming a row")
        fields["allow"] = sorted({*request.allow, "subject_mismatch"})
    enrolment = EnrollRequest.model_construct(**fields)
    uploads = [upload_of(enrolment)] if request.image else []
    with capture_and_lock(services, request.gallery, *uploads) as opened:
        transaction, gallery = opened.transaction, opened.gallery
        photos = photos_of(uploads[0], opened.captures["image"]) if uploads else []
        try:
            plan, answer = plan_import(services, key, transaction, gallery, request, enrolment, photos)
        except Damaged:  # An internal error would stop the import of everybody else.
            raise MsdgrError(Code.EXISTS, DAMAGED) from None
        failed_attempt = check(services, key, transaction, gallery, plan)
        if not failed_attempt:
            applied = apply(transaction, key, gallery, plan)
            if plan.subject is None:
                transaction.blocks.forget_suspension(gallery.id, request.subject_id)
            if answer.changed or answer.replaced:
                Recorder(transaction, key).subject_imported(
                    "import_subject",
                    gallery.name,
                    applied.subject,
                    answer.changed,
                    answer.replaced,
                    plan.before,
                )
            if request.dry_run:
                transaction.roll_back()
    if failed_attempt:
        raise failed_attempt
    finish(services, key, plan, applied)
    return answer
