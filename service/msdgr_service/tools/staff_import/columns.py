"""Decide what each of a list's columns is used for. A column that nobody asked for is not stored."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msdgr.errors import SetupError
from msdgr.sheets import Row, column_name
from msdgr_service.domain.what_a_list_may_do import ACCESS_FIELDS
from msdgr_service.tools.staff_import.people import EMPTY, NO, YES, status_word

ALWAYS_READ = ("subject_id", "image", "name", *ACCESS_FIELDS)
# What a header looks like if it is probably meant as a field. The first that fits is taken.
HEADERS = {
    "valid_from": r"valid ?(fr|since)|start|first ?day|hire|join|eintritt|gültig (ab|von)",
    "erase_on": r"\beras",
    "valid_until": (
        r"leav(ing|e ?date)|\bleft\b|terminat(ion|e ?date)|\bterm ?d|\bend(s|e|ed|ing)?\b|end ?(date|dt)"
        r"|(contract|employment)end|expir|last ?(\w+ )?day|until|\bvalid|\bexit|resign|retire|separation"
        r"|departure|finish|to ?date|date ?to|austritt|gültig|\bbis\b|vertragsende|sortie|\bfin\b|\bbaja\b"
    ),
    "suspended": (
        r"(?<!marital )(?<!civil )statu[st]|suspen|activ[eo]\b|aktiv\b|actif|enabled|disabled|locked|barred"
        r"|leaver|terminated|employed|gesperrt"
    ),
    "groups": r"\bgro?up",
}
# To overlook one of these would let in people who have left.
MUST_BE_DECIDED = ("valid_until", "erase_on", "suspended")
STATUS_CELLS = {"terminated", "leaver", "inactive", "suspended", "dismissed", "resigned"}
MEANS_ACTIVE = re.compile(r"(?<!in)(?<!de)(activ[eo]|aktiv|actif)\b|enabled|(?<!un)employed")


@dataclass(frozen=True)
class Choices:
    """What the operator has said about the columns. Headers are in the form that `column_name` gives."""

    renamed: Mapping[str, str] = field(default_factory=dict)  # a field for each header
    kept: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()

    @classmethod
    def of(cls, columns: Sequence[str], kept: Sequence[str] = (), ignored: Sequence[str] = ()) -> "Choices":
        """Each of `columns` is FIELD=HEADER. The others are headers."""
        renamed: dict[str, str] = {}
        for column in columns:
            name, _, header = map(column_name, column.partition("="))
            if not (name and header) or header in renamed:
                raise SetupError(
                    f"--column {column!r} must be FIELD=HEADER, as in subject_id=Staff number, "
                    "and each header may be named only once."
                )
            renamed[header] = name
        choices = cls(renamed, frozenset(map(column_name, kept)), frozenset(map(column_name, ignored)))
        if both := sorted(choices.ignored & {*renamed, *choices.kept}):
            raise SetupError(f"The column {both[0]!r} cannot be both ignored and read. Name it only once.")
        return choices

    @property
    def needed(self) -> list[str]:
        """The headers that the list must have."""
        named = sorted({*self.renamed, *self.kept, *self.ignored})
        return named if "subject_id" in self.renamed.values() else ["subject_id", *named]

    def fields(self, headers: Sequence[str]) -> dict[str, str]:
        """Return the field for each header that is read."""
        named = {each: _field(self.renamed.get(each, each)) for each in headers if each not in self.ignored}
        fields = {
            header: name
            for header, name in named.items()
            if name in ALWAYS_READ or header in self.renamed or header in self.kept
        }
        if "name" in self.renamed.values() and "name" not in self.renamed:
            fields.pop("name", None)
        if twice := [name for name, count in Counter(fields.values()).items() if count > 1]:
            raise SetupError(f"The list has more than one column for {twice[0]!r}. Rename or ignore one.")
        return fields


def _field(name: str) -> str:
    """Return the name of an access field however it is spelt, and any other name as it is."""
    letters = re.sub("[ _-]", "", name)
    return next((each for each in ACCESS_FIELDS if each.replace("_", "") == letters), name)


def review_columns(rows: Sequence[Row], choices: Choices, yes_means_active: bool) -> list[str]:
    """Return notes about the columns that have no effect. Raise an error if one may say who has left."""
    fields, notes, undecided = choices.fields(rows[0].columns), [], []
    open_headers = [
        each for each in rows[0].columns if each and each not in {*choices.kept, *choices.ignored}
    ]
    for header in open_headers:
        name = fields.get(header, header)
        if name == "suspended" and MEANS_ACTIVE.search(header) and not yes_means_active:
            _refuse_yes_for_active(rows, header)
        meant = None if name in ALWAYS_READ else _meant_as(name, {row.cells.get(header, "") for row in rows})
        if meant in MUST_BE_DECIDED:
            undecided.append(f'{header!r} (--column "{meant}={header}")')
        elif meant and meant not in fields.values():
            notes.append(
                f'{header!r} does not affect who may pass. If it should, give --column "{meant}={header}".'
            )
    if undecided:
        raise SetupError(
            f"Nothing was changed. These columns may say who has left, but would have no effect: "
            f"{', '.join(undecided)}. Give that flag, or else --ignore-column HEADER or --keep-column HEADER."
        )
    if unused := [repr(header) for header in open_headers if header not in fields]:
        notes.append(
            f"These columns are not stored: {', '.join(unused)}. To store one, give --keep-column HEADER."
        )
    return notes


def _meant_as(name: str, cells: set[str]) -> str | None:
    words = re.sub(r"[\W_]+", " ", name)
    found = next((meant for meant, pattern in HEADERS.items() if re.search(pattern, words)), None)
    return "suspended" if STATUS_CELLS & {cell.casefold() for cell in cells} else found


def _refuse_yes_for_active(rows: Sequence[Row], header: str) -> None:
    if {status_word(row.cells.get(header, "")) for row in rows} & (YES | NO | EMPTY):
        raise SetupError(
            f"Nothing was changed. In the column {header!r}, yes would mean suspended, and no or an "
            "empty cell would let people in. "
            "Say what its cells mean, as in --active-word yes --suspended-word no."
        )
