"""Gather a list's rows into one record for each person, and read what they say about the person's access."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, tzinfo
from typing import Any

from pydantic import TypeAdapter, ValidationError

from msdgr_service.schemas.fields import Groups, SubjectId
from msdgr_service.tools.staff_import.dates import AmbiguousDate, DateOrder, read_day_or_time
from msdgr_service.tools.staff_import.items import STATUS_COLUMNS, Item, Refusal

ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d\d")
# Spreadsheets save true and false in their user's language.
TRUE = {
    "true", "t", "yes", "y", "1", "1.0", "-1", "x", "suspended", "inactive",
    "wahr", "ja", "j", "vrai", "oui", "verdadero", "sí", "si",
}  # fmt: skip
FALSE = {"false", "f", "no", "n", "0", "0.0", "active", "falsch", "nein", "faux", "non", "falso"}
# This is how databases export a cell without a value.
EMPTY = {"", "null", "\\n", "00.00.0000", "00000000", "0000-00-00", "0000-00-00 00:00:00"}
# Others write a very early day instead, such as 1900-01-01 or 0001-01-01.
LAST_PLACEHOLDER_YEAR = 1900

_SUBJECT_ID: TypeAdapter[str] = TypeAdapter(SubjectId)
_GROUPS: TypeAdapter[list[str]] = TypeAdapter(Groups)


@dataclass(frozen=True)
class Calendar:
    """How a list's dates are read. `zone` is the server's."""

    zone: tzinfo
    order: DateOrder | None = None

    def now(self) -> datetime:
        return datetime.now(self.zone)

    def today(self) -> date:
        return self.now().date()

    def is_over(self, end: date) -> bool:
        return self.instant(end, time.max) <= self.now()

    def instant(self, value: date, day_at: time) -> datetime:
        """Return a time as it is, and a day as the given time of that day."""
        return value if isinstance(value, datetime) else datetime.combine(value, day_at, self.zone)


@dataclass
class Person:
    """What the list says about one subject_id."""

    subject_id: str
    items: list[Item]
    status: dict[str, Any] = field(default_factory=dict)  # the status columns that could be read
    metadata: dict[str, Any] = field(default_factory=dict)  # None removes a field.
    faults: list[Refusal] = field(default_factory=list)
    # If False, the list's word on their access is unclear. They are not enrolled, and gain no access.
    is_clear: bool = True

    @property
    def photos(self) -> list[Item]:
        return [item for item in self.items if item.image and not item.problem]

    def refusal(self, code: str, reason: str) -> Refusal:
        return Refusal(self.items[0], code, reason)

    def is_due_for_erasure(self, today: date) -> bool:
        return self.is_clear and (self.status.get("erase_on") or date.max) <= today


def by_subject_id(items: list[Item]) -> tuple[dict[str, list[Item]], list[Refusal]]:
    """Return the items of each id, and the refusals of the items that have no usable id."""
    found, refusals = defaultdict(list), []
    for item in items:
        try:
            found[_subject_id(item.subject_id)].append(item)
        except ValueError as error:
            refusals.append(Refusal(item, "invalid_request", str(error)))
    return dict(found), refusals


def _subject_id(text: str) -> str:
    if not text:
        raise ValueError("The row has no subject_id.")
    if ROUNDED_NUMBER.fullmatch(text):
        raise ValueError(
            "A spreadsheet has rounded this id. Format the column as text, and enter the ids again."
        )
    try:
        text.encode()
        return _SUBJECT_ID.validate_python(text)
    except UnicodeError:
        raise ValueError("The name is not valid UTF-8. Rename the file or the folder.") from None
    except ValidationError as error:
        raise ValueError(f"The subject_id {_cause(error)}.") from None


def _cause(error: ValueError) -> str:
    text = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
    return text.removeprefix("Value error, ")


def read_person(subject_id: str, items: list[Item], calendar: Calendar) -> Person:
    """Merge one person's rows. If their status columns disagree, the strictest values are kept."""
    rows = [item for item in items if not item.problem]
    person = Person(subject_id, items, metadata=_metadata(rows))
    person.faults = [Refusal(item, "invalid_request", item.problem) for item in items if item.problem]
    for name in STATUS_COLUMNS:
        if rows and name in rows[0].status:
            _read_column(person, rows, name, calendar)
    person.is_clear = bool(rows) and not (person.faults and items[0].status)
    if not person.is_clear:
        reported = {fault.item.line for fault in person.faults}
        reason = "Another row with this subject_id was refused."
        person.faults += [Refusal(row, "invalid_request", reason) for row in rows if row.line not in reported]
    return person


def _metadata(rows: list[Item]) -> dict[str, Any]:
    """Merge the metadata of one person's rows. Where the rows differ, the value is a list of all."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        for name, value in row.metadata.items():
            values[name][value] = None
    merged = {name: list(each) if len(each) > 1 else next(iter(each)) for name, each in values.items()}
    return dict.fromkeys(name for row in rows for name in row.unset) | merged


def _read_column(person: Person, rows: list[Item], name: str, calendar: Calendar) -> None:
    """Put the column's value into the person's status, and add a fault for each cell that is unclear."""
    values: list[Any] = []
    filled = [row for row in rows if row.status[name].lower() not in EMPTY]
    for row in filled:
        try:
            values.append(_value(name, row.status[name], calendar))
        except ValueError as error:
            reason = f"{name}: {row.status[name][:80]!r} {_cause(error)}."
            person.faults.append(Refusal(row, "invalid_request", reason))
            if name == "valid_until" and isinstance(error, AmbiguousDate) and calendar.is_over(error.latest):
                values.append(error.latest)  # However it is read, that day is over.
    if not filled:
        person.status[name] = {"groups": [], "suspended": False}.get(name)
    elif name == "groups" and len(values) == len(filled) and len({row.image for row in rows} - {None}) <= 1:
        # A list may have a row for each group. With different photos, the rows may be of different people.
        person.status[name] = list(dict.fromkeys(group for each in values for group in each))
    elif values:
        person.status[name] = _strictest(name, values, calendar)
        if len({frozenset(each) if name == "groups" else each for each in values}) > 1:
            reason = f"The rows with this subject_id differ in {name}. Give it one value."
            person.faults += [Refusal(row, "invalid_request", reason) for row in filled]


def _value(name: str, text: str, calendar: Calendar) -> Any:
    if name == "groups":
        return _GROUPS.validate_python([each.strip() for each in re.split("[,;|\n]", text) if each.strip()])
    if name == "suspended":
        if text.lower() not in TRUE | FALSE:
            raise ValueError("is neither true nor false. Write true or false, yes or no, or 1 or 0")
        return text.lower() in TRUE
    value = read_day_or_time(text, calendar.order, calendar.zone)
    if name != "valid_from" and value.year <= LAST_PLACEHOLDER_YEAR:
        raise ValueError("is probably a database's way to write no date. Leave the cell empty")
    return value.date() if name == "erase_on" and isinstance(value, datetime) else value


def _strictest(name: str, values: list[Any], calendar: Calendar) -> Any:
    """Return the value that gives the least access. None stands for no limit."""
    if name == "groups":
        return [group for group in values[0] if all(group in each for each in values)]
    if name == "suspended":
        return any(values)
    limits = [each for each in values if each]
    if name == "valid_from":
        return max(limits, key=lambda each: calendar.instant(each, time.min), default=None)
    return min(limits, key=lambda each: calendar.instant(each, time.max), default=None)


def restrictions(person: Person, current: dict[str, Any], calendar: Calendar) -> dict[str, Any]:
    """Return those of the list's values that take access away from a subject with the `current` status.

    They are applied even if the rest of the row is refused. An erasure is not, since it cannot be undone.
    """
    stricter = {
        name: _strictest(name, [current[name], value], calendar)
        for name, value in person.status.items()
        if name in current and name != "erase_on"
    }
    return {name: value for name, value in stricter.items() if value != current[name]}
