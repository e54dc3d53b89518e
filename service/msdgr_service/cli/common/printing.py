"""Print the service's answers, as text for people or as JSON for programs."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from pydantic import BaseModel

from msdgr_service.cli.common.output import pipe_closed

PAGE_SIZE = 1000  # the largest that the service allows


def decision_line(
    match: bool, score: float | None, threshold: float | None, reason: str | None = None
) -> str:
    """Describe a decision in one line, such as "no match (score 0.0, threshold 4.0): suspended"."""
    line = "match" if match else "no match"
    if score is not None and threshold is not None:
        line += f" (score {score:.1f}, threshold {threshold:.1f})"
    return line if reason in (None, "matched", "no_match") else f"{line}: {reason}"


def print_explanation(explanation: Any) -> None:
    """Print the parts that add up to the raw score: each region's contribution, and then the base."""
    for region in explanation.regions:
        print(
            f"  {region.name:<16}{region.contribution:>+7.3f}  {'' if region.visible else 'hidden'}".rstrip()
        )
    print(f"  {'base':<16}{explanation.base:>+7.3f}")


def print_answer(answer: BaseModel, as_json: bool) -> None:
    """Print all fields of an answer: on one line with `as_json`, and otherwise indented."""
    print(answer.model_dump_json(indent=None if as_json else 2))


def all_pages(get_page: Callable[..., Any], field: str, limit: int | None, **filters: Any) -> Iterator[Any]:
    """Return the items in `field` of one page after another, up to `limit` of them."""

    def items() -> Iterator[Any]:
        cursor: str | None = ""
        while cursor is not None and not pipe_closed.is_set():
            page = get_page(cursor=cursor, limit=min(limit or PAGE_SIZE, PAGE_SIZE), **filters)
            yield from getattr(page, field)
            cursor = page.next_cursor or None

    return islice(items(), limit)


def print_list(field: str, items: Iterable[Any], as_json: bool, cells: Callable[[Any], list[Any]]) -> None:
    """Print one JSON object with the items in `field`, or a line of tab-separated `cells` for each item."""
    if as_json:
        listed = {field: [item.model_dump(mode="json") for item in items]}
        print(json.dumps(listed, ensure_ascii=False, separators=(",", ":")))
        return
    for item in items:
        print(*("-" if cell is None else cell for cell in cells(item)), sep="\t")
