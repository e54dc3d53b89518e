"""A CSV, as spreadsheets save it. Every cell stays text, so an id keeps its leading zeros."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from msdgr.errors import SetupError

SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # those that are not empty, by their column's name in lower case
    fault: str | None
    columns: list[str]


def read_lines(path: Path, encoding: str) -> list[str]:
    try:
        return io.StringIO(path.read_text(encoding)).readlines()
    except (UnicodeError, LookupError):
        raise SetupError(
            f"{path} is not text in the encoding {encoding.removesuffix('-sig')}. Save it as CSV UTF-8, "
            "or give --encoding, such as cp1252 or utf-16."
        ) from None


def _names(row: list[str]) -> list[str]:
    """In lower case, since a header's case is not the same from one export to the next."""
    names = [" ".join(cell.lower().split()) for cell in row]
    return ["subject_id" if re.fullmatch("subject[ _-]?id", name) else name for name in names]


def _header(lines: list[str], path: Path, needed: tuple[str, str]) -> tuple[int, str, list[str]]:
    """The first line that has both columns, and the separator under which it has. Above it is a title."""
    for number, line in enumerate(lines[:100]):
        for separator in SEPARATORS:
            names = _names(next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []))
            if set(needed) <= set(names):
                if twice := sorted({name for name in names if name and names.count(name) > 1}):
                    raise SetupError(f"{path} has more than one column named {twice[0]!r}. Rename one.")
                return number, separator, names
    raise SetupError(f"{path} has no header with the columns {' and '.join(needed)}.")


def read_rows(path: Path, encoding: str, needed: tuple[str, str]) -> list[Row]:
    lines = read_lines(path, encoding)
    start, separator, names = _header(lines, path, needed)
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], start + 2
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            if any(cells) and _names(cells) != names:
                filled = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
                long = "The row has more cells than the header. Quote a cell that holds the separator."
                rows.append(Row(line, filled, long if any(cells[len(names) :]) else None, names))
            line = start + 2 + reader.line_num
    except csv.Error as error:
        raise SetupError(f"{path}, line {line}: {error}. Check its quotation marks.") from None
    if not rows:
        raise SetupError(f"{path} has no rows under its header.")
    return rows
