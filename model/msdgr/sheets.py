"""A CSV or .xlsx file, as spreadsheets save it. Every cell stays text, so an id keeps its leading zeros."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msdgr.errors import SetupError

SEPARATORS = ",;\t|"
TITLE_LINES = 100  # how far down the header may be

Cells = list[str]


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # those that are not empty, by their column's name in lower case
    fault: str | None
    columns: list[str]
    cut_off: bool = False  # The file seems to end in the middle of this row.
    open_end: tuple[str, ...] = ()  # If the file's last cell has no end mark: its column and the later ones.


def read_lines(path: Path, encoding: str) -> list[str]:
    try:
        return io.StringIO(path.read_text(encoding)).readlines()
    except (UnicodeError, LookupError):
        raise SetupError(
            f"{path} is not text in the encoding {encoding.removesuffix('-sig')}. Save it as CSV UTF-8, "
            "or give --encoding, such as cp1252 or utf-16."
        ) from None


def column_name(header: str) -> str:
    """Return a header in lower case, since its case is not the same from one export to the next."""
    name = " ".join(unicodedata.normalize("NFC", header).lower().split())
    return "subject_id" if re.fullmatch("subject[ _-]?id", name) else name


def read_rows(path: Path, encoding: str, needed: Sequence[str], hint: str = "") -> list[Row]:
    """Return the rows under the header. `hint` is added to the message if no header is found."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise SetupError(f"{path} is in a format that cannot be read. Save it as .xlsx or as CSV UTF-8.")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    rows = _workbook_rows(path, needed) if is_workbook else _csv_rows(path, encoding, needed)
    if rows is None:
        columns = f"column{'s' * (len(needed) > 1)} {' and '.join(needed)}"
        raise SetupError(f"{path} has no header with the {columns}. {hint}".rstrip())
    if not rows:
        raise SetupError(f"{path} has no rows under its header.")
    names = rows[0].columns
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise SetupError(f"{path} has more than one column named {twice[0]!r}. Rename one.")
    return rows


def _names(cells: Cells) -> list[str]:
    return list(map(column_name, cells))


def _row(line: int, cells: Cells, names: list[str]) -> Row | None:
    """Return None for a row that is empty, or that repeats the header."""
    cells = [cell.strip() for cell in cells]
    if not any(cells) or (column_name(cells[0]) == names[0] and _names(cells) == names):
        return None
    filled = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
    long = "The row has more cells than the header. Quote a cell that holds the separator."
    return Row(line, filled, long if any(cells[len(names) :]) else None, names)


def _workbook_rows(path: Path, needed: Sequence[str]) -> list[Row] | None:
    from msdgr.workbooks import read_workbook

    found = {}
    for title, table in read_workbook(path).items():
        for start, names in enumerate(map(_names, table[:TITLE_LINES]), 1):
            if set(needed) <= set(names):
                rows = (_row(line, cells, names) for line, cells in enumerate(table[start:], start + 1))
                found[title] = list(filter(None, rows))
                break
    if len(found) > 1:
        raise SetupError(
            f"{path} has the header on several sheets: {', '.join(found)}. Keep only one of them."
        )
    return next(iter(found.values()), None)


def _csv_rows(path: Path, encoding: str, needed: Sequence[str]) -> list[Row] | None:
    lines = read_lines(path, encoding)
    if not any(line.strip() for line in lines):
        raise SetupError(f"{path} is empty.")
    header = next((each for each in _possible_headers(lines) if set(needed) <= set(each[2])), None)
    if header is None:
        return None
    start, separator, names = header
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    rows, line, lengths, row = [], start + 1, [], None
    try:
        for cells in reader:
            if row := _row(line, cells, names):
                rows.append(row)
                lengths.append(len(cells))
            line = start + 1 + reader.line_num
    except csv.Error as error:
        raise SetupError(f"{path}, line {line}: {error}. Check its quotation marks.") from None
    if row and not lines[-1].endswith("\n"):
        # Some programs leave out the empty cells at the end of a row, but then other rows are short too.
        *others, last = (any(names[length:]) for length in lengths)
        whole = lengths[-1] if lines[-1].endswith('"') else lengths[-1] - 1
        rows[-1] = replace(
            row, cut_off=bool(others) and last and not any(others), open_end=tuple(names[whole:])
        )
    return rows


def _possible_headers(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each way to read a header under a title: the line after it, its separator and its names."""
    for number in range(min(len(lines), TITLE_LINES)):
        for separator in SEPARATORS:
            # A quoted header may have line breaks in it.
            reader = csv.reader(
                lines[number : number + TITLE_LINES], delimiter=separator, skipinitialspace=True
            )
            with suppress(csv.Error):
                names = _names(next(reader))
                yield number + reader.line_num, separator, names
