"""The stored records, after decryption. A new field needs a default, so that old records still open."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime

from msdgr.matching.template import Template
from msdgr.packs.extractor import Box, FaceChoice
from msdgr.packs.manifest import Modality
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.record import Record
from msdgr_service.store.keys.encryption import Cipher


def new_id() -> int:
    return secrets.randbits(63)


class Notes(Record):
    """What is stored about a template, apart from its features."""

    modality: Modality
    quality: float
    box: Box
    measures: dict[str, float]
    created_at: datetime
    image_hash: str
    face: FaceChoice = "largest"


@dataclass(frozen=True)
class Collection:
    """A gallery's templates of one modality."""

    id: int
    pack_id: str
    subjects: int
    templates: int


@dataclass(frozen=True)
class Subject:
    id: int
    since: int  # the gallery's version when the subject was added
    profile: Profile = field(repr=False)
    cipher: Cipher = field(repr=False)


@dataclass(frozen=True)
class Enrolled:
    """A stored template, with its subject and its notes."""

    id: int
    subject: Subject
    notes: Notes = field(repr=False)
    template: Template
    image_kept: bool

    @property
    def template_id(self) -> str:
        return f"{self.id:016x}"


@dataclass(frozen=True)
class Learnt:
    """A template that a gallery has learnt from a door. It has no image."""

    id: int
    subject: Subject
    notes: Notes = field(repr=False)
    template: Template
    admitted_by: int  # the id of the enrolled template that it matched

    @property
    def template_id(self) -> str:
        return f"{self.id:016x}"


@dataclass(repr=False)
class Shortlisted:
    """A template in a search. It is left unparsed, because a search needs the details of only a few."""

    id: int
    owner: int
    since: int
    cipher: Cipher
    sealed_profile: bytes
    stored: bytes

    def subject(self) -> Subject:
        profile = Profile.model_validate_json(self.cipher.open(self.sealed_profile, "profile"))
        return Subject(self.owner, self.since, profile, self.cipher)

    @property
    def template_id(self) -> str:
        return f"{self.id:016x}"
