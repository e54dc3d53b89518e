"""The first step of an enrolment: say what it would do. Nothing is checked or written yet."""

import hashlib
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msdgr.packs.extractor import Sample
from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import Profile
from msdgr_service.schemas.requests import EnrollRequest
from msdgr_service.schemas.staff_lists import ImportRequest
from msdgr_service.server.decisions.capturing import Capture, Upload
from msdgr_service.store.galleries.records import Enrolled, Subject


@dataclass(frozen=True)
class Photo:
    """One of the request's images, after capture."""

    name: str  # what an error message calls it
    image: bytes = field(repr=False)
    image_hash: str
    capture: Capture

    @property
    def sample(self) -> Sample:
        return self.capture.samples[0]


@dataclass(frozen=True)
class Plan:
    """What one call would do to one subject."""

    request: EnrollRequest
    subject: Subject | None  # None if the subject is new
    profile: Profile = field(repr=False)  # as it will be afterwards
    photos: list[Photo]
    kept: list[Enrolled]  # the subject's templates of this modality that stay
    replaced: list[Enrolled]  # those that are deleted
    # In an import: the templates that the new photos must match, whether they stay or not.
    must_match: list[Enrolled] = field(default_factory=list)

    @property
    def before(self) -> Profile | None:
        """The subject's profile as it is now, or None if they are new."""
        return self.subject.profile if self.subject else None

    @property
    def new_photos(self) -> list[Photo]:
        """The photos that the subject does not have yet."""
        enrolled = {each.notes.image_hash for each in self.kept}
        return [photo for photo in self.photos if photo.image_hash not in enrolled]


def hash_of(image: bytes) -> str:
    return hashlib.sha256(image).hexdigest()


def upload_of(request: EnrollRequest | ImportRequest) -> Upload:
    return Upload("image", request.modality, tuple(request.image), request.face or "only", all_needed=True)


def photos_of(upload: Upload, capture: Capture) -> list[Photo]:
    """Return one photo for each different image of the upload."""
    return [
        Photo(upload.name_of(at), upload.images[at], hash_of(upload.images[at]), capture.only([number]))
        for number, at in enumerate(capture.positions)
    ]


def new_profile(key: Key, subject_id: str) -> Profile:
    return Profile(subject_id=subject_id, metadata={}, created_at=datetime.now(UTC), created_by=key.key_id)
