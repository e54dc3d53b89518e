"""The records of an import."""

from dataclasses import dataclass, field
from pathlib import Path

# The columns that decide whether a person may pass. All others are metadata.
STATUS_COLUMNS = ("groups", "valid_from", "valid_until", "erase_on", "suspended")


@dataclass(frozen=True)
class Item:
    """One image in a folder, or one row of a CSV file."""

    subject_id: str
    image: Path | None
    metadata: dict[str, str] = field(default_factory=dict)
    line: int | None = None  # the line in the CSV file
    problem: str | None = None  # If set, the item is refused for this reason, and is not sent.
    status: dict[str, str] = field(default_factory=dict)  # the cells of the status columns, even if empty
    unset: tuple[str, ...] = ()  # the metadata fields that the row removes
    cut_off: bool = False  # The file seems to end in the middle of this row.


@dataclass
class Refusal:
    """An item that was not imported, with the error's code and text."""

    item: Item
    code: str
    reason: str
    fingerprint: str = ""  # It lets the next sync see that the photo would be refused again.
