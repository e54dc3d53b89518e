"""/enroll: capture the images, check them, and store either all of them or none."""

from msdgr.errors import Code, MsdgrError
from msdgr_client.answers import Enrolment
from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import require_dates_in_order
from msdgr_service.domain.what_a_list_may_do import changes_by_hand
from msdgr_service.schemas.requests import EnrollRequest
from msdgr_service.server.admin.groups import load_groups, with_usual_groups
from msdgr_service.server.decisions.capturing import capture_and_lock
from msdgr_service.server.enrolment.apply import apply, finish
from msdgr_service.server.enrolment.check import check
from msdgr_service.server.enrolment.plan import Photo, Plan, hash_of, new_profile, photos_of, upload_of
from msdgr_service.server.services import Services
from msdgr_service.server.template_info import template_info
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.receipts import Receipt
from msdgr_service.store.galleries.records import Enrolled

PROFILE_FIELDS = ("metadata", "groups", "valid_from", "valid_until", "erase_on")


def enroll(services: Services, key: Key, request: EnrollRequest) -> Enrolment:
    """Store a template of each image under a subject. If one image is refused, none is stored."""
    upload, hashes = upload_of(request), list(map(hash_of, request.image))
    receipt = _receipt(services, key, request, hashes)
    load_groups(services.store, request)
    with capture_and_lock(services, request.gallery, upload) as opened:
        transaction, gallery = opened.transaction, opened.gallery
        if receipt and (earlier := transaction.receipts.read(receipt)):
            template_ids, added = earlier
            return answer_of(request, _earlier_templates(gallery, template_ids), added)
        (request,) = with_usual_groups(services.store, transaction, request)
        plan = plan_enrolment(services, key, request, gallery, photos_of(upload, opened.captures["image"]))
        failed_attempt = check(services, key, transaction, gallery, plan)
        if not failed_attempt:
            applied = apply(transaction, key, gallery, plan)
            enrolled = [applied.by_hash[image_hash] for image_hash in hashes]
            if request.dry_run:
                transaction.roll_back()
            elif receipt:
                transaction.receipts.write(receipt, [each.id for each in enrolled], len(plan.new_photos))
    if failed_attempt:
        raise failed_attempt
    finish(services, key, plan, applied)
    return answer_of(request, [] if request.dry_run else enrolled, len(plan.new_photos))


def plan_enrolment(
    services: Services, key: Key, request: EnrollRequest, gallery: Gallery, photos: list[Photo]
) -> Plan:
    subject = gallery.find(request.subject_id)
    if subject and request.mode == "create":
        raise MsdgrError(Code.EXISTS, "The subject exists already. Use the mode add or replace.")
    profile = subject.profile if subject else new_profile(key, request.subject_id)
    wanted = {name: value for name, value in request if name in PROFILE_FIELDS and value not in (None, [])}
    after = profile.model_copy(update=changes_by_hand(profile, wanted))
    require_dates_in_order(profile, after, services.clock.zone)
    own = gallery.templates([subject], request.modality) if subject else []
    sent = {photo.image_hash for photo in photos}
    kept = [each for each in own if request.mode != "replace" or each.notes.image_hash in sent]
    replaced = [each for each in own if request.mode == "replace" and each.notes.image_hash not in sent]
    return Plan(request, subject, after, photos, kept, replaced)


def _receipt(services: Services, key: Key, request: EnrollRequest, hashes: list[str]) -> Receipt | None:
    if not request.idempotency_key:
        return None
    lookup = services.keyring.lookup
    return Receipt(
        lookup("receipt", key.key_id, request.gallery, request.idempotency_key),
        lookup("request", *hashes, request.model_dump_json(exclude={"image"}, exclude_defaults=True)),
    )


def _earlier_templates(gallery: Gallery, template_ids: list[int]) -> list[Enrolled]:
    """Return the templates that the first try of a retried enrolment stored."""
    found = gallery.templates_by_id(template_ids)
    if found.keys() != set(template_ids):
        raise MsdgrError(
            Code.NOT_FOUND,
            "This enrolment was made, and has since been deleted. To enrol again, use a new idempotency key.",
        )
    return [found[template_id] for template_id in template_ids]


def answer_of(request: EnrollRequest, enrolled: list[Enrolled], added: int) -> Enrolment:
    return Enrolment(subject_id=request.subject_id, templates=list(map(template_info, enrolled)), added=added)
