"""A CSV, as spreadsheets save it. Every cell stays text, so an id keeps its leading zeros."""

import csv
import io
import re
from pathlib import Path

from msdgr.errors import SetupError
from msdgr_service.importing.items import Item

SEPARATORS = ",;\t|"
ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d\d")


def _names(row: list[str]) -> list[str]:
    """In lower case, since a header's case is not the same from one export to the next."""
    names = [" ".join(cell.lower().split()) for cell in row]
    return ["subject_id" if re.fullmatch("subject[ _-]?id", name) else name for name in names]


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The first line that has both columns, and the separator under which it has. Above it is a title."""
    for number, line in enumerate(lines[:100]):
        for separator in SEPARATORS:
            names = _names(next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []))
            if {"subject_id", "image"} <= set(names):
                if twice := sorted({name for name in names if name and names.count(name) > 1}):
                    raise SetupError(f"{path} has more than one column named {twice[0]!r}. Rename one.")
                return number, separator, names
    raise SetupError(f"{path} has no header with the columns subject_id and image.")


def read_sheet(path: Path, encoding: str) -> list[Item]:
    try:
        lines = io.StringIO(path.read_text(encoding)).readlines()
    except (UnicodeError, LookupError):
        raise SetupError(
            f"{path} is not text in the encoding {encoding.removesuffix('-sig')}. Save it as CSV UTF-8, "
            "or give --encoding, such as cp1252 or utf-16."
        ) from None
    start, separator, names = _header(lines, path)
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    items, line = [], start + 2
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and _names(cells) != names:
                items.append(_item(names, cells, line, path.parent))
            line = start + 2 + reader.line_num
    except csv.Error as error:
        raise SetupError(f"{path}, line {line}: {error}. Check its quotation marks.") from None
    if not items:
        raise SetupError(f"{path} has no rows under its header.")
    return items


def _item(names: list[str], cells: list[str], line: int, folder: Path) -> Item:
    fields = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
    subject_id, image = fields.pop("subject_id", ""), fields.pop("image", "")
    fault = None
    if any(cells[len(names) :]):
        fault = "The row has more cells than the header. Quote a cell that holds the separator."
    elif not (subject_id and image):
        fault = "The row needs both a subject_id and an image."
    elif ROUNDED_NUMBER.fullmatch(subject_id):
        fault = "A spreadsheet has rounded this id. Format the column as text, and enter the ids again."
    return Item(subject_id, folder / image.replace("\\", "/"), fields, line, fault)
