"""Read an .xlsx file's cells as text."""

import re
import warnings
from datetime import date
from pathlib import Path

from openpyxl import load_workbook
from openpyxl.cell import Cell, MergedCell

from msdgr.errors import SetupError

EXACT_DIGITS = 15  # A spreadsheet rounds a longer number.


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet, by its title. A cell that spans several rows is in each."""
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # They are about styles and other parts that are not read.
            values, formulas = (load_workbook(path, data_only=each) for each in (True, False))
    except Exception as error:  # A damaged file fails in the ZIP reader, the XML parser or openpyxl.
        raise SetupError(
            f"{path} cannot be read as an .xlsx file ({error}). Export it again, without a password."
        ) from None
    tables = {}
    for sheet in values.worksheets:
        if sheet.sheet_state == "visible":
            pairs = zip(sheet.iter_rows(), formulas[sheet.title].iter_rows(), strict=True)
            tables[sheet.title] = table = [list(map(_text, *rows)) for rows in pairs]
            for merged in sheet.merged_cells.ranges:
                for row in table[merged.min_row : merged.max_row]:
                    row[merged.min_col - 1] = table[merged.min_row - 1][merged.min_col - 1]
    return tables


def _text(cell: Cell | MergedCell, formula: Cell | MergedCell) -> str:
    value = cell.value
    if value is None:
        # A formula that was never calculated must not pass for an empty cell.
        return "#FORMULA" if formula.data_type == "f" and cell.data_type == "n" else ""
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1:
        return str(value)
    if abs(value) >= 10**EXACT_DIGITS:
        return f"{value:E}"
    # The format 0000 shows the number 71 as 0071.
    return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
