"""Read a CSV file that lists subjects and their images."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from msdgr.errors import SetupError
from msdgr.sheets import Row, column_name, read_rows
from msdgr_service.tools.staff_import.folders import read_folder
from msdgr_service.tools.staff_import.items import STATUS_COLUMNS, Item

CUT_OFF = "The file ends in the middle of this row. Export the list again."
# How the headers begin that are probably meant as a status column.
NEAR_NAMES = {
    "groups": "gro?up",
    "valid_from": "valid.?(fr|since)",
    "valid_until": "valid.?(un|til|to|thr)|expir",
    "erase_on": "eras",
    "suspended": "suspen",
}


def read_source(
    source: Path, encoding: str, columns: Sequence[str] = (), ignored: Sequence[str] = ()
) -> list[Item]:
    """Read a folder or a CSV file. Each of `columns` is FIELD=HEADER, and `ignored` has headers."""
    if source.is_dir():
        if columns or ignored:
            raise SetupError("A folder has no columns. Leave out the flags that name columns.")
        return read_folder(source)
    fields = dict.fromkeys(map(column_name, ignored), "")
    for column in columns:
        field, _, header = map(column_name, column.partition("="))
        if not (field and header) or header in fields:
            raise SetupError(
                f"--column {column!r} must be FIELD=HEADER, as in subject_id=Staff number, "
                "and each header may be named only once."
            )
        fields[header] = field
    return read_sheet(source, encoding, fields)


def read_sheet(path: Path, encoding: str, renamed: Mapping[str, str] | None = None) -> list[Item]:
    """Return an item for each row. `renamed` gives the field for a header, or "" to ignore its column."""
    renamed = renamed or {}
    needed = [*renamed] if "subject_id" in renamed.values() else ["subject_id", *renamed]
    rows = read_rows(path, encoding, needed, "Name the list's own headers as in --column subject_id=HEADER.")
    fields = {header: _field(renamed.get(header, header)) for header in rows[0].columns if header}
    fields = {header: field for header, field in fields.items() if field}
    if twice := [field for field, count in Counter(fields.values()).items() if count > 1]:
        raise SetupError(f"{path} has more than one column for {twice[0]!r}. Rename or ignore one.")
    return [_item(row, fields, path.parent) for row in rows]


def misnamed_columns(items: list[Item]) -> dict[str, str]:
    """Return each metadata field whose name is nearly that of a status column which the list lacks."""
    return {
        field: name
        for field in (*items[0].metadata, *items[0].unset)
        for name, start in NEAR_NAMES.items()
        if name not in items[0].status and re.match(start, field)
    }


def _field(name: str) -> str:
    """Return the name of a status column however it is spelt, and any other name as it is."""
    letters = re.sub("[ _-]", "", name)
    return next((each for each in STATUS_COLUMNS if each.replace("_", "") == letters), name)


def _item(row: Row, fields: dict[str, str], folder: Path) -> Item:
    cells = {field: row.cells.get(header, "") for header, field in fields.items()}
    subject_id, image = cells.pop("subject_id", ""), cells.pop("image", "")
    status = {name: cells.pop(name) for name in STATUS_COLUMNS if name in cells}
    metadata = {name: cell for name, cell in cells.items() if cell}
    # An earlier import may have stored a status column as metadata, under its header.
    unset = [*cells, *(header for header, field in fields.items() if field in status)]
    return Item(
        subject_id,
        folder / image.replace("\\", "/") if image else None,
        metadata,
        row.line,
        row.fault or (CUT_OFF if row.cut_off and status else None),
        status,
        tuple(name for name in unset if name not in metadata),
        row.cut_off,
    )
