"""The service's answers. What is withheld from a key is None, and a newer server's extra fields are kept."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class Box(Answer):
    x: float
    y: float
    width: float
    height: float


class Circle(Answer):
    x: float
    y: float
    radius: float


class NodePair(Answer):
    scale: str
    node: int
    probe: Circle
    reference: Circle
    similarity: float
    weight: float
    kept: bool


class Region(Answer):
    name: str
    score: float
    visible: bool


class Explanation(Answer):
    node_pairs: list[NodePair]
    regions: list[Region]


class Template(Answer):
    template_id: str
    modality: str
    quality: float
    box: Box


class Enrolment(Answer):
    subject_id: str
    templates: list[Template]
    added: int


class Subject(Answer):
    subject_id: str
    templates: list[Template]
    metadata: dict[str, Any]
    created_at: datetime
    suspended: bool
    valid_until: date | None
    erase_on: date | None


class SubjectPage(Answer):
    subjects: list[Subject]
    next_cursor: str | None


class Decision(Answer):
    decision_id: str
    match: bool
    subject_id: str | None
    box: Box
    face_count: int
    threshold: float | None = None

    def __bool__(self) -> bool:
        """So that `if client.verify(...)` cannot let everybody in."""
        return self.match


class Verification(Decision):
    score: float | None = None
    scores: dict[str, float] | None = None
    fmr: float | None = None
    explanation: Explanation | None = None


class Candidate(Answer):
    subject_id: str
    template_id: str
    score: float
    match: bool
    scores: dict[str, float]
    explanation: Explanation | None


class Identification(Decision):
    fpir: float | None = None
    candidates: list[Candidate] | None = None
