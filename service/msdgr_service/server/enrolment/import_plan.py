"""Plans what one row of a list does to its subject. Nothing is checked or written yet."""

from dataclasses import replace
from typing import Literal

from msdgr.errors import Code, MsdgrError
from msdgr_client.imports import ImportedSubject
from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import Profile, require_dates_in_order
from msdgr_service.domain.what_a_list_may_do import (
    ACCESS_FIELDS,
    UNTRUSTED,
    Row,
    change_by_row,
    require_managed,
)
from msdgr_service.domain.who_may_change import BOOKKEEPING, differences
from msdgr_service.schemas.requests import EnrollRequest, SubjectChange
from msdgr_service.schemas.staff_lists import BLOCKED, ImportRequest
from msdgr_service.server.enrolment.comparisons import is_mismatch
from msdgr_service.server.enrolment.plan import Photo, Plan, new_profile
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.transaction import Transaction


def plan_import(
    services: Services, key: Key, transaction: Transaction, gallery: Gallery,
    request: ImportRequest, enrolment: EnrollRequest, photos: list[Photo],
) -> tuple[Plan, ImportedSubject]:  # fmt: skip
    """Return the plan, and the answer to give if it passes its checks."""
    subject_id, zone = request.subject_id, services.clock.zone
    if subject_id in transaction.blocks:
        raise MsdgrError(Code.BLOCKED, BLOCKED)
    subject = gallery.find(subject_id) if photos and not request.must_exist else gallery.subject(subject_id)
    if subject and request.list_name:
        require_managed(subject.profile, request.list_name, request.adopt)
    before = start = subject.profile if subject else new_profile(key, subject_id)
    if subject is None and transaction.blocks.has_suspension(gallery.id, subject_id):
        start = before.model_copy(update={"suspended": True})
    # A photo cannot be checked against a damaged template, but a row without one can still bar its subject.
    own = []
    if subject:
        modality = request.modality
        own = (
            gallery.intact_templates(subject, modality) if photos else gallery.templates([subject], modality)
        )
    plan, other_face = _plan_photos(request, Plan(enrolment, subject, start, photos, own, []))
    evidence = _evidence(request, plan)
    row = Row(request.given(*ACCESS_FIELDS), request.metadata, request.list_name, request.trust, evidence)
    change = change_by_row(plan.profile, row, zone)
    if request.trust not in UNTRUSTED and not change.withheld:
        require_dates_in_order(before, change.after, zone)
        # The limits on metadata also hold for the old and the new fields together.
        SubjectChange.parse({"subject_id": subject_id, "metadata": change.after.metadata})
    changed = sorted(differences(before, dict(change.after)).keys() - {*BOOKKEEPING})
    return replace(plan, profile=change.after), ImportedSubject(
        added=len(plan.new_photos),
        replaced=len(plan.replaced),
        changed=changed,
        other_face=other_face,
        withheld=change.withheld,
        overridden=[name for name in before.changed_by_hand if name in changed],
    )


def _plan_photos(request: ImportRequest, plan: Plan) -> tuple[Plan, bool]:
    """Take the images that the list no longer has out of a plan that keeps all.

    Also return whether a new photo seems to be another person's, which only an admin can allow.
    """
    sent, imported = {photo.image_hash for photo in plan.photos}, set(plan.profile.imported_images)
    listed = {*request.image_hashes, *sent}
    staying = listed & {each.notes.image_hash for each in plan.kept}
    # The old images go only if one of the list's present images is there to take their place.
    old = imported - listed if request.image_hashes and (staying or sent) else set()
    kept = [each for each in plan.kept if each.notes.image_hash not in old]
    replaced = [each for each in plan.kept if each.notes.image_hash in old]
    # A person's two irises differ, so an iris is compared only if it takes the place of the others.
    must_match = plan.kept if request.modality == "face" or (replaced and not staying) else []
    other_face = False
    if must_match and plan.request.skips(Code.SUBJECT_MISMATCH):
        templates, must_match = [each.template for each in must_match], []
        other_face = any(is_mismatch(photo.capture, templates) for photo in plan.new_photos)
    profile = _with_imported(request, plan.profile, imported - old | staying | sent)
    return replace(plan, profile=profile, kept=kept, replaced=replaced, must_match=must_match), other_face


def _with_imported(request: ImportRequest, profile: Profile, hashes: set[str]) -> Profile:
    # What a plain import adds to a list's subject is not on that list, which must not replace it.
    is_own = request.list_name or not profile.managed_by
    return profile.model_copy(update={"imported_images": sorted(hashes)}) if is_own else profile


def _evidence(request: ImportRequest, plan: Plan) -> Literal["enrolled", "new"] | None:
    """Return how the row's photos show that it is about the subject, provided that they pass the checks."""
    if plan.new_photos and (plan.must_match or (plan.replaced and not plan.kept)):
        return "new"
    listed = {*request.image_hashes, *(photo.image_hash for photo in plan.photos)}
    return "enrolled" if any(each.notes.image_hash in listed for each in plan.kept) else None
