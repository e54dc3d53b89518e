"""The second step of an enrolment: decide whether its plan may be applied.

The checks run while the gallery is locked, so two simultaneous enrolments cannot both pass them.
They run before the first write, so the index never sees anything that may be rolled back.
"""

from datetime import UTC, datetime, timedelta

from msdgr.errors import Code, MsdgrError
from msdgr.matching.template import Template
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.who_may_change import require_may_change
from msdgr_service.server.enrolment.comparisons import duplicate_of, is_mismatch, matches_as_at_a_door
from msdgr_service.server.enrolment.plan import Photo, Plan
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.transaction import Transaction

MAX_TEMPLATES = 50  # for one subject, in one modality
MIN_QUALITY = 0.25
TIME_TO_ADD_EYES = timedelta(hours=1)


def check(
    services: Services,
    key: Key,
    transaction: Transaction,
    gallery: LockedGallery,
    plan: Plan,
    is_unique: bool = False,
) -> MsdgrError | None:
    """Raise an error if the plan is refused, or return the error if it counts towards a lockout.

    That count must be committed, so the caller raises a returned error after its transaction.
    `is_unique` says that the photos are already known to match no other subject.
    """
    _check_rights_and_limits(key, plan)
    subject, committed = plan.subject, gallery.as_committed()
    must_prove = bool(plan.new_photos) and not _is_trusted(key, plan)
    if subject and must_prove:
        services.lockout.check_enrolment(transaction, subject)
    own = [each.template for each in plan.kept]
    for photo in plan.new_photos:
        _check_quality(plan, photo)
        if not is_unique:
            _check_duplicates(services, key, committed, plan, photo)
        refusal = _mismatch(plan, photo, own)
        if must_prove and not refusal:
            refusal = _unproven(services, key, committed, plan, photo, own)
        if refusal and subject and must_prove and own:
            services.lockout.count_refused_enrolment(transaction, subject)
            return refusal
        if refusal:
            raise refusal
        own.append(photo.sample.template)
    return None


def _check_rights_and_limits(key: Key, plan: Plan) -> None:
    if plan.request.force or plan.request.allow:
        key.require(Scope.FORCE, "Skipping a check")
    require_may_change(key, plan.before, plan.profile)
    if plan.new_photos and len(plan.kept) + len(plan.new_photos) > MAX_TEMPLATES:
        raise MsdgrError(
            Code.TOO_LARGE,
            f"A subject can have at most {MAX_TEMPLATES} templates of a modality. "
            "Delete some, or use the mode replace.",
        )
    if plan.replaced:
        key.require(Scope.DELETE, "Replacing a subject's templates")


def _is_trusted(key: Key, plan: Plan) -> bool:
    """Return whether the key may add images that nothing ties to the subject."""
    # A key that may replace templates could also delete the subject and enrol anybody under their id.
    if plan.subject is None or plan.replaced or key.may(Scope.EDIT) or key.may(Scope.FORCE):
        return True
    # A new subject's eyes often come in calls of their own, and neither eye matches the other.
    return (
        plan.request.modality == "iris"
        and plan.profile.created_by == key.key_id
        and datetime.now(UTC) < plan.profile.created_at + TIME_TO_ADD_EYES
    )


def _check_quality(plan: Plan, photo: Photo) -> None:
    sample = photo.sample
    if not plan.request.skips(Code.LOW_QUALITY) and sample.quality < MIN_QUALITY:
        cause = f"Its quality is {sample.quality}, under {MIN_QUALITY}. {sample.weakness}"
        raise _refusal(photo, Code.LOW_QUALITY, cause)


def _check_duplicates(services: Services, key: Key, gallery: Gallery, plan: Plan, photo: Photo) -> None:
    if not plan.request.skips(Code.DUPLICATE) and (
        other := duplicate_of(services, gallery, photo.capture, plan.request.subject_id)
    ):
        whom = f"the subject {other!r}" if key.may(Scope.READ) else "another subject"
        raise _refusal(photo, Code.DUPLICATE, f"It matches {whom}.")


def _mismatch(plan: Plan, photo: Photo, own: list[Template]) -> MsdgrError | None:
    if plan.request.skips(Code.SUBJECT_MISMATCH):
        return None
    if plan.must_match:
        if not is_mismatch(photo.capture, [each.template for each in plan.must_match]):
            return None
        return MsdgrError(
            Code.SUBJECT_MISMATCH,
            f"{photo.name}: It does not match the subject's earlier photos. If it shows the same person, "
            "an admin can give --confirm with their id. If two people have had this id, delete the subject.",
        )
    # A person's two irises differ as much as two strangers' do, so this check is only for faces.
    if own and plan.request.modality == "face" and is_mismatch(photo.capture, own):
        return _refusal(photo, Code.SUBJECT_MISMATCH, "It does not match the subject's other faces.")
    return None


def _unproven(
    services: Services, key: Key, gallery: Gallery, plan: Plan, photo: Photo, own: list[Template]
) -> MsdgrError | None:
    """Refuse a photo that a door would not accept as the person in `own`.

    Otherwise the holder of an `enroll` key could add their own face or eye, and pass as the subject.
    """
    if own and matches_as_at_a_door(services, key, gallery, photo.capture, plan.subject, own):
        return None
    return MsdgrError(
        Code.FORBIDDEN,
        f"{photo.name}: It matches no {photo.capture.pack.modality} of the subject well enough. "
        f"Adding it needs a key with the scope {Scope.EDIT}.",
    )


def _refusal(photo: Photo, code: Code, cause: str) -> MsdgrError:
    return MsdgrError(code, f"{photo.name}: {cause} To enrol it anyway, set allow to {code}.")
