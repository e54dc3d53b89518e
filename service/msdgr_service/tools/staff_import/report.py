"""Write the refused rows and images to a CSV file that is safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path

from msdgr_service.tools.staff_import.items import Refusal

# Finds text that a spreadsheet would run as a formula. In some locales, a cell also starts after ; or a tab.
FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")
COLUMNS = ("subject_id", "image", "line", "code", "reason", "fingerprint")


def write_report(path: Path, refusals: list[Refusal]) -> None:
    columns = COLUMNS if any(each.fingerprint for each in refusals) else COLUMNS[:-1]
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for each in sorted(refusals, key=lambda each: (each.item.line or 0, each.item.image or Path())):
            item = each.item
            cells = (
                item.subject_id,
                item.image or "",
                item.line or "",
                each.code,
                each.reason,
                each.fingerprint,
            )
            writer.writerow(FORMULA.sub(r"\1'", str(cell)) for cell in cells[: len(columns)])


def read_fingerprints(path: Path) -> dict[str, tuple[str, str]]:
    """Return the code and the reason for each fingerprint in a report. There are none if it is unreadable."""
    if not path.is_file():  # It may be a device, such as /dev/stdout.
        return {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return {row["fingerprint"]: (row["code"], row["reason"]) for row in csv.DictReader(file)}
    except (OSError, UnicodeError, csv.Error, KeyError):
        return {}
