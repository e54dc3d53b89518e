"""The last step of an enrolment: write a plan that has passed its checks. Nothing is refused here."""

from dataclasses import dataclass
from datetime import UTC, datetime

from msdgr.errors import Code
from msdgr_service.domain.keys import Key
from msdgr_service.domain.who_may_change import differences
from msdgr_service.schemas.requests import EnrollRequest
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.enrolment.plan import Photo, Plan
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.records import Collection, Enrolled, Notes, Subject
from msdgr_service.store.transaction import Transaction


@dataclass(frozen=True)
class Applied:
    subject: Subject
    by_hash: dict[str, Enrolled]  # the subject's templates of this modality, by the hash of their image
    to_purge: list[Collection]  # those that lost templates


def apply(
    transaction: Transaction, key: Key, gallery: LockedGallery, plan: Plan, decision_id: str | None = None
) -> Applied:
    """Write the plan. `decision_id` names the decision whose snapshot is its photo, if there is one."""
    request = plan.request
    if plan.photos and request.modality not in gallery.collections:
        gallery.use_pack(request.modality, plan.photos[0].capture.pack.id)
    if plan.subject:
        subject = gallery.change_profile(plan.subject, differences(plan.subject.profile, dict(plan.profile)))
    else:
        subject = gallery.add_subject(plan.profile)
    gallery.remove_templates(each.id for each in plan.replaced)
    if request.mode == "replace" and plan.photos and gallery.is_damaged(subject.id):
        gallery.remove_templates(gallery.damaged_templates(subject, request.modality))
    by_hash = {each.notes.image_hash: each for each in plan.kept}
    for photo in plan.photos:
        by_hash[photo.image_hash] = (
            gallery.keep_image(by_hash[photo.image_hash], photo.image)
            if photo.image_hash in by_hash
            else gallery.add_template(
                subject,
                _notes(request, photo),
                photo.sample.template,
                photo.image,
                is_unique=not request.skips(Code.DUPLICATE),
            )
        )
    if plan.photos:
        added = [by_hash[photo.image_hash] for photo in plan.new_photos]
        Recorder(transaction, key).enrolment(
            request, plan.before, subject, added, len(plan.replaced), decision_id
        )
    return Applied(subject, by_hash, [gallery.collections[request.modality]] if plan.replaced else [])


def finish(services: Services, key: Key, plan: Plan, applied: Applied) -> None:
    """Do what must wait until the transaction has ended."""
    if plan.request.dry_run and plan.photos:
        # A dry run tells the caller whether the images show the subject, so it is audited too.
        with services.store.transaction() as transaction:
            Recorder(transaction, key).dry_run(plan.request, applied.subject)
    if applied.to_purge and not plan.request.dry_run:
        services.purge.after_delete(applied.to_purge)


def _notes(request: EnrollRequest, photo: Photo) -> Notes:
    return Notes(
        modality=request.modality,
        quality=photo.sample.quality,
        box=photo.sample.box,
        measures=photo.sample.measures,
        created_at=datetime.now(UTC),
        image_hash=photo.image_hash,
        face=request.face or "largest",
    )
