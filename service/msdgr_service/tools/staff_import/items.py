"""The records of an import."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Item:
    """One image in a folder, or one row of a list."""

    subject_id: str
    image: Path | None
    metadata: dict[str, str] = field(default_factory=dict)
    line: int | None = None  # the line in the file
    problem: str | None = None  # If set, the item is refused for this reason, and is not sent.
    status: dict[str, str] = field(default_factory=dict)  # the cells of the status columns, even if empty
    unset: tuple[str, ...] = ()  # the metadata fields that the row removes
    cut_off: bool = False  # The file ends in the middle of this row.
    ends_open: bool = False  # No line break follows this row, so more rows may have followed it.
    # In that case: the fields whose cells would look like this if the file was cut.
    open_end: tuple[str, ...] = ()
    looks_cut: bool = False  # One of those cells is empty or short.
    typed_id: str = ""  # the id's cell, as it is in the file


@dataclass
class Refusal:
    """An item that was not imported, with the error's code and text."""

    item: Item
    code: str
    reason: str
