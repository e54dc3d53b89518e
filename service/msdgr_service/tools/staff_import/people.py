"""Gather a list's rows into one record for each person, and read what they say about the person's access."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from typing import Any

from pydantic import TypeAdapter, ValidationError

from msdgr_service.domain.what_a_list_may_do import ACCESS_FIELDS, Trust, strictest
from msdgr_service.schemas.fields import FIRST_YEAR, FIRST_YEAR_OF_ERASURE, Groups, SubjectId
from msdgr_service.tools.staff_import.dates import AmbiguousDate, DateOrder, read_day_or_time
from msdgr_service.tools.staff_import.items import Item, Refusal

ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d\d")
# Spreadsheets save true and false in their user's language.
YES = {
    "true",
    "t",
    "yes",
    "y",
    "1",
    "1.0",
    "-1",
    "x",
    "wahr",
    "ja",
    "j",
    "vrai",
    "oui",
    "verdadero",
    "sí",
    "si",
}
NO = {"false", "f", "no", "n", "0", "0.0", "falsch", "nein", "faux", "non", "falso"}
PLAIN_WORDS = {"suspended": True, "inactive": True, "active": False}
USUAL_WORDS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False) | PLAIN_WORDS
# This is how databases export a cell without a value.
EMPTY = {"", "null", "\\n", "00.00.0000", "00000000", "0000-00-00", "0000-00-00 00:00:00"}
# Others write a very early day in one of these years instead.
PLACEHOLDER_YEARS = (1, 1753, 1899, 1900)
MAY_BE_CUT = (
    "The file has no line break after this row, so its end may be missing. The row gives no access. "
    "Export the list again, or end the file with a line break."
)

_SUBJECT_ID: TypeAdapter[str] = TypeAdapter(SubjectId)
_GROUPS: TypeAdapter[list[str]] = TypeAdapter(Groups)


class NoDate(ValueError):
    """A day that probably stands for no date."""


@dataclass(frozen=True)
class Dialect:
    """How a list's cells are read."""

    zone: tzinfo  # the server's
    order: DateOrder | None = None
    suspends: Mapping[str, bool] = field(default_factory=dict)  # the site's own words, in lower case
    groups: Mapping[str, str] = field(default_factory=dict)  # the usual spelling of the list's groups

    def now(self) -> datetime:
        return datetime.now(self.zone)


@dataclass
class Person:
    """What the list says about one subject_id."""

    subject_id: str
    items: list[Item]
    status: dict[str, Any] = field(default_factory=dict)  # the status columns that could be read
    metadata: dict[str, Any] = field(default_factory=dict)  # None removes a field.
    faults: list[Refusal] = field(default_factory=list)
    trust: Trust = "normal"

    @property
    def is_clear(self) -> bool:
        """Whether it is clear what the rows say about the person's access."""
        return self.trust in ("normal", "confirmed")

    @property
    def photos(self) -> list[Item]:
        return [item for item in self.items if item.image and not item.problem]

    def refusal(self, code: str, reason: str) -> Refusal:
        return Refusal(self.items[0], code, reason)

    def has_cell(self, name: str) -> bool:
        """Return whether any of the person's rows has a value in this status column."""
        return any(item.status.get(name, "").lower() not in EMPTY for item in self.items)

    def may_be_cut(self, withheld: list[str] | None) -> bool:
        """Return whether a cut at the file's end could explain what the person gains.

        `withheld` are the fields in which they gain. It is None for a new person.
        """
        last = self.items[-1]
        if withheld is None:
            return last.looks_cut
        return any(name in last.open_end or "subject_id" in last.open_end for name in withheld)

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


def read_person(subject_id: str, items: list[Item], dialect: Dialect) -> Person:
    """Merge one person's rows. If their status columns disagree, the strictest values are kept."""
    rows = [item for item in items if not item.problem]
    person = Person(subject_id, items, metadata=_metadata(rows))
    person.faults = [Refusal(item, "invalid_request", item.problem) for item in items if item.problem]
    if not rows or (person.faults and items[0].status):
        person.trust = "unreadable" if items[0].status else "doubted"
    for name in ACCESS_FIELDS:
        if rows and name in rows[0].status:
            _read_column(person, rows, name, dialect)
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


def _read_column(person: Person, rows: list[Item], name: str, dialect: Dialect) -> None:
    """Put the column's value into the person's status, and add a fault for each cell that is unclear."""
    values: list[Any] = []
    faults = len(person.faults)
    filled = [row for row in rows if row.status[name].lower() not in EMPTY]
    for row in filled:
        try:
            values.append(_value(name, row.status[name], dialect))
        except ValueError as error:
            reason = f"{name}: {row.status[name][:80]!r} {_cause(error)}."
            if isinstance(error, AmbiguousDate):
                values += error.days
            elif not isinstance(error, NoDate):
                reason += " The person is suspended until the row is corrected."
                person.trust = "unreadable"
                values += [True] * (name == "suspended")
            person.faults.append(Refusal(row, "invalid_request", reason))
    all_read = len(person.faults) == faults
    if not filled:
        person.status[name] = {"groups": [], "suspended": yes_means_active(dialect.suspends)}.get(name)
    elif name == "groups" and all_read and len({row.image for row in rows} - {None}) <= 1:
        # A list may have a row for each group. With different photos, the rows may be of different people.
        person.status[name] = list(dict.fromkeys(group for each in values for group in each))
    elif values:
        person.status[name] = strictest(name, values, dialect.zone)
        if all_read and len({frozenset(each) if name == "groups" else each for each in values}) > 1:
            reason = f"The rows with this subject_id differ in {name}. Give it one value."
            person.faults += [Refusal(row, "invalid_request", reason) for row in filled]
    if person.is_clear and len(person.faults) > faults:
        person.trust = "doubted"


def group_names(cell: str) -> list[str]:
    return [each.strip() for each in re.split("[,;|\n]", cell) if each.strip()]


def valid_groups(items: list[Item]) -> list[str]:
    """Return each spelling of a group that the list has, the most frequent first."""
    counts: Counter[str] = Counter()
    for cell, count in Counter(item.status.get("groups", "") for item in items).items():
        with suppress(ValueError):  # The row is refused when it is read.
            counts.update(dict.fromkeys(_GROUPS.validate_python(group_names(cell)), count))
    return [name for name, _ in counts.most_common()]


def _value(name: str, text: str, dialect: Dialect) -> Any:
    if name == "groups":
        groups = _GROUPS.validate_python(group_names(text))
        return list(dict.fromkeys(dialect.groups.get(each, each) for each in groups))
    if name == "suspended":
        # Where yes means active, another spelling of no must not keep its usual meaning, and admit somebody.
        words = (PLAIN_WORDS if yes_means_active(dialect.suspends) else USUAL_WORDS) | dict(dialect.suspends)
        if (word := status_word(text)) not in words:
            raise ValueError("is not a known word. Say what it means with --suspended-word or --active-word")
        return words[word]
    value = read_day_or_time(text, dialect.order, dialect.zone)
    if value.year in PLACEHOLDER_YEARS:
        if name == "valid_from":
            return None
        raise NoDate("is probably a database's way to write no date. Leave the cell empty")
    if value.year < (first := FIRST_YEAR_OF_ERASURE if name == "erase_on" else FIRST_YEAR):
        raise ValueError(f"is before the year {first}. Write all four digits of the year")
    return value.date() if name == "erase_on" and isinstance(value, datetime) else value


def yes_means_active(suspends: Mapping[str, bool]) -> bool:
    """Return whether the site's own words show that its column says who may pass, and not who is barred."""
    return any(word in YES and not is_suspended for word, is_suspended in suspends.items())


def status_word(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).lower().split())
