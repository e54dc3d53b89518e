"""One image to import, and why it was refused."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Item:
    subject_id: str
    image: Path
    metadata: dict[str, str] = field(default_factory=dict)
    line: int | None = None  # in the CSV
    fault: str | None = None  # what is wrong with it, seen before it is sent


@dataclass(frozen=True)
class Refusal:
    item: Item
    code: str
    reason: str
