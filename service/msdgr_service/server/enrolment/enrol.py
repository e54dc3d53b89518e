"""/enroll: capture the images, check them, and store either all of them or none."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from msdgr.errors import Code, MsdgrError
from msdgr.matching.calibration import threshold_for
from msdgr.matching.resemblance import Resemblance
from msdgr.matching.search import search_threshold
from msdgr.matching.template import Template
from msdgr.packs.extractor import Sample
from msdgr_client.answers import Enrolment
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.profiles import Profile
from msdgr_service.schemas.requests import EnrollRequest
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.decisions.capturing import Capture, Opened, Upload, capture_and_lock
from msdgr_service.server.decisions.comparing import compare_with_person, search_gallery
from msdgr_service.server.decisions.rates import DEFAULTS
from msdgr_service.server.services import Services
from msdgr_service.server.template_info import template_info
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.receipts import Receipt
from msdgr_service.store.galleries.records import Enrolled, Notes, Subject

MAX_TEMPLATES = 50  # for one subject, in one modality
MIN_QUALITY = 0.25
DUPLICATE_FPIR = 1e-3
MISMATCH_FMR = 1e-2  # This catches mistakes. It is too loose to stop somebody who tries many faces.
TIME_TO_ADD_EYES = timedelta(hours=1)
PROFILE_FIELDS = ("metadata", "groups", "valid_from", "valid_until", "erase_on")


@dataclass(frozen=True)
class _Photo:
    """One of the request's images, after capture."""

    name: str  # what an error message calls it
    image: bytes = field(repr=False)
    image_hash: str
    capture: Capture

    @property
    def sample(self) -> Sample:
        return self.capture.samples[0]


@dataclass(frozen=True)
class _Stored:
    subject: Subject
    by_hash: dict[str, Enrolled]  # the subject's templates, by the hash of their image
    added: int
    replaced: int


class _FailedAttempt(MsdgrError):
    """A refusal that counts towards a lockout. It is raised before anything else is written."""


def enroll(services: Services, key: Key, request: EnrollRequest) -> Enrolment:
    """Store a template of each image under a subject. If one image is refused, none is stored."""
    return enrol_images(services, key, request)


def enrol_images(
    services: Services,
    key: Key,
    request: EnrollRequest,
    around: Callable[[Opened[LockedGallery]], AbstractContextManager[object]] = nullcontext,
) -> Enrolment:
    """Run an enrolment. `around` encloses its checks and writes, so it can add more to the transaction."""
    if request.force or request.allow:
        key.require(Scope.FORCE, "Skipping a check")
    if request.erase_on:
        key.require(Scope.DELETE, "Setting an erasure date")
    upload = Upload("image", request.modality, request.image, request.face or "only", all_needed=True)
    hashes = [hashlib.sha256(image).hexdigest() for image in request.image]
    receipt = _receipt(services, key, request, hashes)
    # The checks run while the gallery is locked, so two simultaneous enrolments cannot both pass them.
    with ExitStack() as lock:
        opened = lock.enter_context(capture_and_lock(services, request.gallery, upload))
        transaction, gallery, capture = opened.transaction, opened.gallery, opened.captures["image"]
        if receipt and (earlier := transaction.receipts.read(receipt)):
            template_ids, added = earlier
            return _answer(request, _earlier_templates(gallery, template_ids), added)
        photos = [
            _Photo(upload.name_of(at), request.image[at], hashes[at], Capture(capture.pack, [sample], [at]))
            for sample, at in zip(capture.samples, capture.positions, strict=True)
        ]
        try:
            with around(opened):
                stored = _store(services, key, request, opened, photos)
        except _FailedAttempt:
            services.lockout.count_refused_enrolment(transaction, gallery.subject(request.subject_id))
            lock.close()  # This commits the count, before the next enrolment can read it.
            raise
        if request.dry_run:
            transaction.roll_back()
        else:
            enrolled = [stored.by_hash[image_hash] for image_hash in hashes]
            if receipt:
                transaction.receipts.write(receipt, [each.id for each in enrolled], stored.added)
            collection = gallery.collections[request.modality]
    if request.dry_run:
        # A dry run tells the caller whether the images show the subject, so it is audited too.
        with services.store.transaction() as transaction:
            Recorder(transaction, key).dry_run(request, stored.subject)
        return _answer(request, [], stored.added)
    if stored.replaced:
        services.purge.after_delete([collection])
    return _answer(request, enrolled, stored.added)


def _store(
    services: Services, key: Key, request: EnrollRequest, opened: Opened[LockedGallery], photos: list[_Photo]
) -> _Stored:
    gallery = opened.gallery
    if request.modality not in gallery.collections:
        gallery.use_pack(request.modality, photos[0].capture.pack.id)
    subject = gallery.find(request.subject_id)
    if subject and request.mode == "create":
        raise MsdgrError(Code.EXISTS, "The subject exists already. Use the mode add or replace.")
    if subject:
        key.require_groups(subject.profile.groups)
    if request.groups or not subject:
        key.require_groups(request.groups)
    before = gallery.templates([subject], request.modality) if subject else []
    sent = {photo.image_hash for photo in photos}
    kept = {
        each.notes.image_hash: each
        for each in before
        if request.mode != "replace" or each.notes.image_hash in sent
    }
    new = [photo for photo in photos if photo.image_hash not in kept]
    if len(kept) + len(new) > MAX_TEMPLATES:
        raise MsdgrError(
            Code.TOO_LARGE,
            f"A subject can have at most {MAX_TEMPLATES} templates of a modality. "
            "Delete some, or use the mode replace.",
        )
    replaced = [each.id for each in before if each.notes.image_hash not in kept]
    if replaced:
        key.require(Scope.DELETE, "Replacing a subject's templates")
    changes = _profile_changes(key, subject, request)
    own = [each.template for each in kept.values()]
    # A key that may replace templates could also delete the subject and enrol anybody under their id.
    must_match = subject is not None and not replaced and not _is_trusted(key, subject, request.modality)
    if subject and must_match and new:
        services.lockout.check_enrolment(opened.transaction, subject)
    for photo in new:
        try:
            _check(services, key, request, gallery, photo, own)
            if must_match:
                _require_match_as_at_a_door(services, key, gallery, photo, own)
        except MsdgrError as error:
            if must_match and own and error.code in (Code.SUBJECT_MISMATCH, Code.FORBIDDEN):
                raise _FailedAttempt(error.code, error.detail) from None
            raise
        own.append(photo.sample.template)

    if subject:
        subject = gallery.change_profile(subject, changes)
    else:
        subject = gallery.add_subject(_new_profile(key, request).model_copy(update=changes))
    gallery.remove_templates(replaced)
    for photo in photos:
        kept[photo.image_hash] = (
            gallery.keep_image(kept[photo.image_hash], photo.image)
            if photo.image_hash in kept
            else gallery.add_template(subject, _notes(request, photo), photo.sample.template, photo.image)
        )
    added = [kept[photo.image_hash] for photo in new]
    Recorder(opened.transaction, key).enrolment(request, subject, added, len(replaced), "metadata" in changes)
    return _Stored(subject, kept, len(new), len(replaced))


def _check(
    services: Services, key: Key, request: EnrollRequest, gallery: Gallery, photo: _Photo, own: list[Template]
) -> None:
    """Refuse a photo that is poor, that matches another subject, or that does not match `own`."""

    def refusal(code: Code, cause: str) -> MsdgrError:
        return MsdgrError(code, f"{photo.name}: {cause} To enrol it anyway, set allow to {code}.")

    sample = photo.sample
    if not request.skips(Code.LOW_QUALITY) and sample.quality < MIN_QUALITY:
        raise refusal(
            Code.LOW_QUALITY, f"Its quality is {sample.quality}, under {MIN_QUALITY}. {sample.weakness}"
        )
    if not request.skips(Code.DUPLICATE):
        search = search_gallery(photo.capture, gallery, services.indexes, cache=None)
        threshold = search_threshold(DUPLICATE_FPIR, search.searched, search.scores, Resemblance())
        # Measuring the gallery is slow while it is being filled, so it is done only when it can matter.
        if any(hit.subject.profile.subject_id != request.subject_id for hit in search.hits(threshold)):
            resemblance = services.resemblances.of(gallery, photo.capture.pack, photo.capture.views_per_frame)
            threshold = search_threshold(DUPLICATE_FPIR, search.searched, search.scores, resemblance)
        for hit in search.hits(threshold):
            if (other := hit.subject.profile.subject_id) != request.subject_id:
                whom = f"the subject {other!r}" if key.may(Scope.READ) else "another subject"
                raise refusal(Code.DUPLICATE, f"It matches {whom}.")
    # A person's two irises differ as much as two strangers' do, so this check is only for faces.
    must_match = own and request.modality == "face" and not request.skips(Code.SUBJECT_MISMATCH)
    if must_match and compare_with_person(photo.capture, own).score < threshold_for(MISMATCH_FMR):
        raise refusal(Code.SUBJECT_MISMATCH, "It does not match the subject's other faces.")


def _is_trusted(key: Key, subject: Subject, modality: str) -> bool:
    """Return whether the key may add images that nothing ties to the subject."""
    # A new subject's eyes often come in calls of their own, and neither eye matches the other.
    profile = subject.profile
    still_enrolling = (
        profile.created_by == key.key_id and datetime.now(UTC) < profile.created_at + TIME_TO_ADD_EYES
    )
    return key.may(Scope.EDIT) or key.may(Scope.FORCE) or (modality == "iris" and still_enrolling)


def _require_match_as_at_a_door(
    services: Services, key: Key, gallery: Gallery, photo: _Photo, own: list[Template]
) -> None:
    """Refuse a photo that a door would not accept as the person in `own`.

    Otherwise the holder of an `enroll` key could add their own face or eye, and pass as the subject.
    """
    capture, fmr = photo.capture, min(gallery.options.fmr or DEFAULTS["fmr"], key.fmr or 1)
    if own:
        resemblance = services.resemblances.of(gallery, capture.pack, capture.views_per_frame)
        if compare_with_person(capture, own).score >= resemblance.raised(threshold_for(fmr)):
            return
    key.require(
        Scope.EDIT,
        f"{photo.name}: It matches no {capture.pack.modality} of the subject well enough. Adding it",
    )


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


def _profile_changes(key: Key, subject: Subject | None, request: EnrollRequest) -> dict[str, object]:
    """Return the fields that the request changes. On a subject who exists, that needs the scope `edit`."""
    changes = {name: value for name, value in request if name in PROFILE_FIELDS and value not in (None, [])}
    if subject is None:
        return changes
    if set(request.groups) == set(subject.profile.groups):
        changes.pop("groups", None)
    changes = {name: value for name, value in changes.items() if value != getattr(subject.profile, name)}
    for name in changes:
        if name != "erase_on":  # That needs the scope `delete` instead.
            key.require(Scope.EDIT, f"Changing a subject's {name}")
    return changes


def _new_profile(key: Key, request: EnrollRequest) -> Profile:
    return Profile(
        subject_id=request.subject_id, metadata={}, created_at=datetime.now(UTC), created_by=key.key_id
    )


def _notes(request: EnrollRequest, photo: _Photo) -> Notes:
    return Notes(
        modality=request.modality,
        quality=photo.sample.quality,
        box=photo.sample.box,
        measures=photo.sample.measures,
        created_at=datetime.now(UTC),
        image_hash=photo.image_hash,
        face=request.face or "largest",
    )


def _answer(request: EnrollRequest, enrolled: list[Enrolled], added: int) -> Enrolment:
    return Enrolment(subject_id=request.subject_id, templates=list(map(template_info, enrolled)), added=added)
