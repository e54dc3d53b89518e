"""Turns the trials' results into tables."""

from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.chaos.doors import Attempt
from benchmarks.chaos.faults import GROUPS
from benchmarks.chaos.trial import QUIET, Result
from benchmarks.page import write_table

SLOWER_AT_MOST = 3


def _p99(attempts: list[Attempt]) -> float:
    return float(np.percentile([each.seconds for each in attempts], 99))


def _waited(result: Result, attempts: list[Attempt]) -> int:
    limit = SLOWER_AT_MOST * _p99(result.timed[QUIET])
    return sum(each.seconds > limit for each in attempts)


def _errors(attempts: list[Attempt]) -> str:
    counts = Counter(f"{each.call} `{each.error}`" for each in attempts if each.error)
    return ", ".join(f"{count} {kind}" for kind, count in counts.most_common())


def _summary(result: Result) -> dict[str, str]:
    troubled = [each for name, attempts in result.timed.items() if name != QUIET for each in attempts]
    quiet, slow = _p99(result.timed[QUIET]), _p99(troubled)
    return {
        "Doors' calls": f"{len(result.attempts):,}",
        "**Wrong decisions**": str(len(result.wrong)),
        "Writes": f"{result.writes:,}",
        "Writes that were refused or rolled back": f"{result.undone:,}",
        "**Lost writes**": str(len(result.lost)),
        "Failed calls and commands of admins": str(len(result.failed)),
        "Calls timed during faults": f"{len(troubled):,}",
        "Calls that waited": str(_waited(result, troubled)),
        "Calls without a decision": _errors(troubled + result.timed[QUIET]) or "0",
        "99th percentile when quiet": f"{1000 * quiet:,.0f} ms",
        "99th percentile during faults": f"{1000 * slow:,.0f} ms",
        "**Their ratio**": f"{slow / quiet:.1f}" + (" (target missed)" * (slow > SLOWER_AT_MOST * quiet)),
    }


def _period(result: Result, name: str) -> str:
    if not (attempts := result.timed.get(name)):
        return ""
    slowest, errors = max(each.seconds for each in attempts), _errors(attempts)
    return f"{_waited(result, attempts)} of {len(attempts)}, {1000 * slowest:,.0f} ms" + (
        errors and f"; {errors}"
    )


def write_tables(page: Path, results: dict[str, Result]) -> None:
    """Write the page's two tables, with one column for each site."""
    summaries = [_summary(result) for result in results.values()]
    rows = [[name, *(summary[name] for summary in summaries)] for name in summaries[0]]
    write_table(page, "summary", ["", *results], rows)
    names = [QUIET, *(fault.__name__ for group in GROUPS.values() for fault in group)]
    rows = [[name.replace("_", " "), *(_period(each, name) for each in results.values())] for name in names]
    write_table(page, "faults", ["", *results], [row for row in rows if any(row[1:])])
