"""Read a spreadsheet or a CSV file that lists subjects and their images."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msdgr.errors import SetupError
from msdgr.sheets import Row, read_rows
from msdgr_service.domain.what_a_list_may_do import ACCESS_FIELDS
from msdgr_service.tools.staff_import.columns import Choices, review_columns
from msdgr_service.tools.staff_import.folders import read_folder
from msdgr_service.tools.staff_import.items import Item
from msdgr_service.tools.staff_import.people import group_names
from msdgr_service.tools.staff_import.photos import PhotoFinder

CUT_OFF = "The file ends in the middle of this row. Export the list again."
HINT = "Name the list's own headers as in --column subject_id=HEADER."
# Spreadsheets write ="0071" to keep an id's zeros, and scripts write the number 1001 as 1001.0.
TEXT_FORMULA, POINT_ZERO = re.compile(r'="(.*)"'), re.compile(r"(\d+)[.,]0+")
DECIMAL = re.compile(r"\d+[.,]\d*[1-9]\d*")


def read_source(source: Path, encoding: str, columns: Sequence[str] = ()) -> list[Item]:
    """Read a folder or a list, only for its photos. Each of `columns` is FIELD=HEADER."""
    choices = Choices.of(columns)
    if source.is_dir():
        return _read_folder(source, choices)
    return _items(read_rows(source, encoding, choices.needed, HINT), choices, source.parent)


def read_list(
    source: Path, encoding: str, choices: Choices, yes_means_active: bool = False
) -> tuple[list[Item], list[str]]:
    """Read a folder or a list to import. Also return notes about the columns that have no effect."""
    if source.is_dir():
        return _read_folder(source, choices), []
    rows = read_rows(source, encoding, choices.needed, HINT)
    return _items(rows, choices, source.parent), review_columns(rows, choices, yes_means_active)


def _read_folder(folder: Path, choices: Choices) -> list[Item]:
    if choices != Choices():
        raise SetupError("A folder has no columns. Leave out the flags that name columns.")
    return read_folder(folder)


def plain_id(cell: str) -> str:
    """Return an id without what a spreadsheet or a script has added to it."""
    text = _unwrapped(cell)
    return found[1] if (found := POINT_ZERO.fullmatch(text)) else text


def _unwrapped(cell: str) -> str:
    return found[1].strip() if (found := TEXT_FORMULA.fullmatch(cell)) else cell


def _items(rows: list[Row], choices: Choices, folder: Path) -> list[Item]:
    fields, photos = choices.fields(rows[0].columns), PhotoFinder(folder)
    items = [_item(row, fields, photos) for row in rows]
    # If the list has an id such as 1.5, then 1.0 is an id too.
    if not any(DECIMAL.fullmatch(item.subject_id) for item in items):
        items = [replace(item, subject_id=plain_id(item.subject_id)) for item in items]
    open_fields = (fields.get(header) for header in rows[-1].open_end)
    open_end = tuple(name for name in open_fields if name in ("subject_id", *ACCESS_FIELDS))
    items[-1] = replace(
        items[-1],
        ends_open=bool(rows[-1].open_end),
        open_end=open_end,
        looks_cut=any(_looks_cut(name, items) for name in open_end),
    )
    return items


def _item(row: Row, fields: dict[str, str], photos: PhotoFinder) -> Item:
    typed = {name: row.cells.get(header, "") for header, name in fields.items()}
    cells = {name: _unwrapped(cell) for name, cell in typed.items()}
    subject_id, image = cells.pop("subject_id", ""), cells.pop("image", "")
    status = {name: cells.pop(name) for name in ACCESS_FIELDS if name in cells}
    metadata = {name: cell for name, cell in cells.items() if cell}
    # An earlier import may have stored a status column as metadata, under its header.
    unset = [*cells, *(header for header, name in fields.items() if name in status)]
    return Item(
        subject_id,
        photos.find(image) if image else None,
        metadata,
        row.line,
        row.fault or (CUT_OFF if row.cut_off and status else None),
        status,
        tuple(name for name in unset if name not in metadata),
        row.cut_off,
        typed_id=typed.get("subject_id", ""),
    )


def _looks_cut(name: str, items: list[Item]) -> bool:
    """Return whether the last row's cell may well be the start of one that gives less access."""
    if name == "subject_id":
        return False
    cell = items[-1].status[name]
    if name != "groups":
        return not cell if name == "suspended" else len(cell) < len("2027-01-31")
    others = {group for item in items for group in group_names(item.status[name])}
    return any(
        other != last and other.startswith(last) for last in group_names(cell)[-1:] for other in others
    )
