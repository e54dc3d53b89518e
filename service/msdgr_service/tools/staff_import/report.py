"""Write the refused rows and images to a CSV file that is safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path

from msdgr_service.tools.staff_import.items import Refusal

# Finds text that a spreadsheet would run as a formula. In some locales, a cell also starts after ; or a tab.
FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")
COLUMNS = ("subject_id", "image", "line", "code", "reason")


def write_report(path: Path, refusals: list[Refusal]) -> None:
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for each in sorted(refusals, key=lambda each: (each.item.line or 0, each.item.image or Path())):
            item = each.item
            cells = (item.subject_id, item.image or "", item.line or "", each.code, each.reason)
            writer.writerow(FORMULA.sub(r"\1'", str(cell)) for cell in cells)
