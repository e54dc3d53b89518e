"""What callers get. REST sends these as JSON, and gRPC as messages with the same fields."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from msdgr.matching.explanation import Explanation
from msdgr.packs.extractor import Box
from msdgr.packs.manifest import Modality
from msdgr_service.store.records import Enrolled


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, serialize_by_alias=True)


def template_id(enrolled: Enrolled) -> str:
    return f"{enrolled.id:016x}"


class TemplateInfo(Result):
    template_id: str
    subject_id: str
    modality: Modality
    quality: float
    box: Box
    measures: dict[str, float]
    created_at: datetime

    @classmethod
    def of(cls, enrolled: Enrolled) -> Self:
        notes = enrolled.notes.model_dump(exclude={"image_hash"})
        return cls(template_id=template_id(enrolled), subject_id=enrolled.subject.profile.subject_id, **notes)


class Enrolment(Result):
    subject_id: str
    templates: list[TemplateInfo]


class SubjectInfo(Enrolment):
    metadata: dict[str, JsonValue]
    created_at: datetime


class SubjectPage(Result):
    subjects: list[SubjectInfo]
    next_cursor: str | None


class Scores(Result):
    """Raw scores, each about a cosine."""

    global_: float = Field(serialization_alias="global")
    graph: float


class RankedScores(Scores):
    fapsm: float


class Decision(Result):
    decision_id: str
    match: bool
    threshold: float
    extrapolated: bool = Field(description="The rate lies beyond what the calibration data measured")
    box: Box
    face_count: int
    quality: float


class IrisPart(Result):
    """The iris's side of a verification of a face and an iris."""

    score: float
    scores: Scores
    box: Box
    quality: float
    explanation: Explanation | None


class Verification(Decision):
    score: float = Field(description="About −log10 of the chance that an impostor scores as high")
    fmr: float
    scores: Scores
    template_id: str | None
    explanation: Explanation | None
    face_score: float | None = None
    iris: IrisPart | None = None


class Candidate(Result):
    subject_id: str
    template_id: str
    score: float
    match: bool
    scores: RankedScores
    explanation: Explanation | None


class Identification(Decision):
    subject_id: str | None
    fpir: float
    candidates: list[Candidate]
