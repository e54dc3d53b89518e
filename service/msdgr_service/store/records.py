"""What is stored of a subject, once opened. Fields may be added here only with a default."""

from dataclasses import dataclass, field
from datetime import datetime

from pydantic import BaseModel, JsonValue

from msdgr.matching.template import Template
from msdgr.packs.extractor import Box
from msdgr.packs.manifest import Modality
from msdgr_service.store.encryption import Cipher


class Profile(BaseModel, frozen=True):
    subject_id: str
    metadata: dict[str, JsonValue]
    created_at: datetime


class Notes(BaseModel, frozen=True):
    modality: Modality
    quality: float
    box: Box
    measures: dict[str, float]
    created_at: datetime
    image_hash: str


@dataclass(frozen=True)
class Subject:
    id: int
    since: int
    profile: Profile = field(repr=False)
    cipher: Cipher = field(repr=False)


@dataclass(frozen=True)
class Enrolled:
    id: int
    subject: Subject
    notes: Notes = field(repr=False)
    template: Template
