"""Enrolment: all of a call's images, or none."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime

from msdgr.errors import Code, MsdgrError
from msdgr.matching.calibration import threshold_for
from msdgr.matching.template import Template
from msdgr.packs.extractor import Sample
from msdgr_service.engine.packs import Method, Packs
from msdgr_service.engine.recognition import extract
from msdgr_service.engine.requests import EnrollRequest
from msdgr_service.engine.results import Enrolment, TemplateInfo
from msdgr_service.engine.search import against_gallery, against_person
from msdgr_service.index.follower import Indexes
from msdgr_service.store.gallery import Gallery, OpenGallery
from msdgr_service.store.records import Notes, Profile, Subject
from msdgr_service.store.store import Store

MAX_TEMPLATES = 50  # of one modality, for one subject
LEAST_QUALITY = 0.25
DUPLICATE_FPIR = 1e-3
MISMATCH_FMR = 1e-2


@dataclass(frozen=True)
class _Offered:
    name: str
    image_hash: str
    sample: Sample


@dataclass(frozen=True)
class Enroller:
    store: Store
    packs: Packs
    indexes: Indexes

    def enroll(self, request: EnrollRequest) -> Enrolment:
        method = self.packs.method(request.gallery, request.modality)
        # Extraction is slow, so it comes before the gallery is locked. The checks come after, so
        # that two enrolments at once cannot both pass them.
        offered = []
        for place, image in enumerate(request.image, 1):
            name = f"image {place}" if len(request.image) > 1 else "image"
            sample = extract(method, image, name, request.face or "only")
            offered.append(_Offered(name, hashlib.sha256(image).hexdigest(), sample))
        with self.store.writing(request.gallery, create=True) as gallery:
            _claim_pack(gallery, method)
            subject = gallery.find(request.subject_id)
            if subject and request.mode == "create":
                raise MsdgrError(Code.EXISTS, "The subject exists. Use the mode add or replace.")
            before = gallery.templates([subject], request.modality) if subject else []
            hashes = {each.image_hash for each in offered}
            kept = {
                each.notes.image_hash: each
                for each in before
                if request.mode != "replace" or each.notes.image_hash in hashes
            }
            new = list({each.image_hash: each for each in offered if each.image_hash not in kept}.values())
            if len(kept) + len(new) > MAX_TEMPLATES:
                raise MsdgrError(
                    Code.TOO_LARGE,
                    f"A subject holds at most {MAX_TEMPLATES} templates of a modality. "
                    "Delete some, or use the mode replace.",
                )
            own = [each.template for each in kept.values()]
            for each in new:
                self._check(request, method, gallery, each, own)
                own.append(each.sample.template)

            subject = _with_profile(gallery, subject, request)
            dropped = [each.id for each in before if each.notes.image_hash not in kept]
            gallery.remove_templates(dropped)
            for each in new:
                kept[each.image_hash] = gallery.add_template(
                    subject, _notes(request, each), each.sample.template
                )
        if dropped:
            self.store.database.scrub()
        return Enrolment(
            subject_id=request.subject_id,
            templates=[TemplateInfo.of(kept[each.image_hash]) for each in offered],
        )

    def _check(
        self, request: EnrollRequest, method: Method, gallery: Gallery, offered: _Offered, own: list[Template]
    ) -> None:
        def refusal(code: Code, cause: str) -> MsdgrError:
            return MsdgrError(code, f"{offered.name}: {cause} To enrol it anyway, set allow to {code}.")

        sample = offered.sample
        if not request.waives(Code.LOW_QUALITY) and sample.quality < LEAST_QUALITY:
            raise refusal(
                Code.LOW_QUALITY, f"Its quality is {sample.quality}, under {LEAST_QUALITY}. {sample.weakness}"
            )
        if not request.waives(Code.DUPLICATE):
            hits, searched = against_gallery(method, sample, gallery, self.indexes)
            for hit in hits:
                other = hit.enrolled.subject.profile.subject_id
                if other != request.subject_id and hit.best.score >= threshold_for(DUPLICATE_FPIR, searched):
                    raise refusal(Code.DUPLICATE, f"It matches the subject {other!r}.")
        # A person's two irises are as unlike as two strangers', so only faces are held to this.
        if own and request.modality == "face" and not request.waives(Code.SUBJECT_MISMATCH):  # noqa: SIM102
            if against_person(method, sample, own).score < threshold_for(MISMATCH_FMR):
                raise refusal(Code.SUBJECT_MISMATCH, "It is unlike the subject's other faces.")


def _claim_pack(gallery: OpenGallery, method: Method) -> None:
    manifest = method.extractor.manifest
    if (used := gallery.pack_id(manifest.modality)) is None:
        gallery.use_pack(manifest.modality, manifest.id)
    elif used != manifest.id:
        raise MsdgrError(
            Code.UNAVAILABLE, "Another server has just started this gallery with another pack. Try again."
        )


def _with_profile(gallery: OpenGallery, subject: Subject | None, request: EnrollRequest) -> Subject:
    if subject is None:
        return gallery.add_subject(
            Profile(
                subject_id=request.subject_id, metadata=request.metadata or {}, created_at=datetime.now(UTC)
            )
        )
    if request.metadata is None:
        return subject
    return gallery.set_profile(subject, subject.profile.model_copy(update={"metadata": request.metadata}))


def _notes(request: EnrollRequest, offered: _Offered) -> Notes:
    sample = offered.sample
    return Notes(
        modality=request.modality,
        quality=sample.quality,
        box=sample.box,
        measures=sample.measures,
        created_at=datetime.now(UTC),
        image_hash=offered.image_hash,
    )
