"""The calls of every import: check the list's ids, and then add or update one subject at a time."""

from msdgr.errors import Code, MsdgrError
from msdgr_client.imports import ImportCheck, ImportedSubject
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.who_may_change import FOLLOWS_THE_PHOTOS, differences
from msdgr_service.schemas.requests import EnrollRequest
from msdgr_service.schemas.staff_lists import BLOCKED, ImportCheckRequest, ImportRequest
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.decisions.capturing import capture_and_lock
from msdgr_service.server.enrolment.apply import apply, finish
from msdgr_service.server.enrolment.check import check
from msdgr_service.server.enrolment.comparisons import is_mismatch
from msdgr_service.server.enrolment.plan import Photo, Plan, new_profile, photos_of, upload_of
from msdgr_service.server.enrolment.sync_rules import changes_for, require_managed
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.transaction import Transaction

AS_IN_AN_ENROLMENT = ("gallery", "subject_id", "image", "modality", "face", "allow", "dry_run")


def check_import(services: Services, key: Key, request: ImportCheckRequest) -> ImportCheck:
    """Return what an import needs to know before it sends any image, such as the ids that are blocked."""
    with services.store.read_transaction() as transaction:
        gallery = transaction.find_gallery(request.gallery)
        return ImportCheck(
            gallery=request.gallery,
            keep_images=gallery.options.keep_images if gallery else None,
            time_zone=services.clock.zone.key,
            blocked=sorted(transaction.blocks.among(request.subject_ids)),
        )


def import_subject(services: Services, key: Key, request: ImportRequest) -> ImportedSubject:
    """Add or update one subject from a list, in one transaction. Fields that are left out stay.

    Images are checked as in an enrolment. An id that was erased through /people is refused.
    """
    if request.list_name:
        key.require(Scope.EDIT, "Syncing a list")
        key.require_groups(None)
    enrolment = EnrollRequest.model_construct(**{name: getattr(request, name) for name in AS_IN_AN_ENROLMENT})
    uploads = [upload_of(enrolment)] if request.image else []
    with capture_and_lock(services, request.gallery, *uploads) as opened:
        transaction, gallery = opened.transaction, opened.gallery
        photos = photos_of(uploads[0], opened.captures["image"]) if uploads else []
        plan = _plan(key, request, enrolment, transaction, gallery, photos)
        other_face = _is_other_face(request, plan)
        if other_face and plan.subject and plan.subject.profile.managed_by not in (None, request.list_name):
            raise MsdgrError(
                Code.SUBJECT_MISMATCH,
                "It does not match the subject with this id who left another list. "
                "If two people have had this id, delete that subject.",
            )
        failed_attempt = check(services, key, transaction, gallery, plan)
        if not failed_attempt:
            applied = apply(transaction, key, gallery, plan)
            changed = _changed_fields(key, plan)
            if plan.subject is None:
                transaction.blocks.forget_suspension(gallery.id, request.subject_id)
            if changed or plan.replaced:
                Recorder(transaction, key).subject_imported(
                    "import_subject", gallery.name, applied.subject, changed, len(plan.replaced)
                )
            if request.dry_run:
                transaction.roll_back()
    if failed_attempt:
        raise failed_attempt
    finish(services, key, plan, applied)
    return ImportedSubject(
        added=len(plan.new_photos), replaced=len(plan.replaced), changed=changed, other_face=other_face
    )


def _plan(
    key: Key, request: ImportRequest, enrolment: EnrollRequest, transaction: Transaction, gallery: Gallery,
    photos: list[Photo],
) -> Plan:  # fmt: skip
    if request.subject_id in transaction.blocks:
        raise MsdgrError(Code.BLOCKED, BLOCKED)
    subject = gallery.find(request.subject_id) if photos else gallery.subject(request.subject_id)
    if subject and request.list_name:
        require_managed(subject.profile, request.list_name, request.adopt)
    profile = subject.profile if subject else new_profile(key, request.subject_id)
    if subject is None and transaction.blocks.has_suspension(gallery.id, request.subject_id):
        profile = profile.model_copy(update={"suspended": True})
    own = gallery.templates([subject], request.modality) if subject else []
    listed = {*request.image_hashes, *(photo.image_hash for photo in photos)}
    present = {each.notes.image_hash for each in own} | {photo.image_hash for photo in photos}
    # The list's old images go only if one of its present images is there to take their place.
    old = set(profile.imported_images) - listed if request.image_hashes and listed & present else set()
    kept = [each for each in own if each.notes.image_hash not in old]
    replaced = [each for each in own if each.notes.image_hash in old]
    changes = changes_for(profile, request)
    # What a plain import adds to a list's subject is not on that list, which must not replace it.
    if request.list_name or (photos and not profile.managed_by):
        imported = {*profile.imported_images, *(listed & present)}
        changes[FOLLOWS_THE_PHOTOS] = sorted(imported - {each.notes.image_hash for each in replaced})
    return Plan(enrolment, subject, profile.model_copy(update=changes), photos, kept, replaced)


def _is_other_face(request: ImportRequest, plan: Plan) -> bool:
    """Return whether all of the list's images are replaced, by one that does not match them."""
    stays = any(each.notes.image_hash in request.image_hashes for each in plan.kept)
    old = [] if stays or request.modality != "face" else [each.template for each in plan.replaced]
    return bool(old) and any(is_mismatch(photo.capture, old) for photo in plan.new_photos)


def _changed_fields(key: Key, plan: Plan) -> list[str]:
    before = plan.subject.profile if plan.subject else new_profile(key, plan.profile.subject_id)
    return sorted(differences(before, dict(plan.profile)).keys() - {"created_at", FOLLOWS_THE_PHOTOS})
