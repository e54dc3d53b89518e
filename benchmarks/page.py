"""Writing measured tables into a page of the manual."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def write_table(page: Path, name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Replace the table that follows the page's marker of that name."""
    text = [f"| {' | '.join(line)} |\n" for line in (header, *rows)]
    table = "".join([text[0], "|---" * len(header) + "|\n", *text[1:]])
    print(f"{name}\n{table}", flush=True)
    marker = f"<!-- {name} -->\n"
    changed, found = re.subn(rf"{marker}(\|.*\n)*", lambda _: marker + table, page.read_text())
    if not found:
        raise SystemExit(f"{page} has no marker {marker}")
    page.write_text(changed)
