"""What a staff list may do to a subject.

A list that cannot be trusted may take access away, and never gives any. `change_by_row` is the one place
that holds this rule. The server calls it with the profile that it reads inside the write's transaction.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, time, tzinfo
from typing import Any, Literal

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.profiles import Profile, instant
from msdgr_service.domain.who_may_change import differences

GROUPS_AND_DATES = ("groups", "valid_from", "valid_until", "erase_on")
ACCESS_FIELDS = (*GROUPS_AND_DATES, "suspended")

# "confirmed": an admin says that the row is about the subject, whatever its photo and its name are.
# "doubted": the row or its list may be damaged. "unreadable": the same, and a cell makes no sense.
Trust = Literal["confirmed", "normal", "doubted", "unreadable"]
UNTRUSTED = ("doubted", "unreadable")


@dataclass(frozen=True)
class Row:
    """What a list says about one subject."""

    access: Mapping[str, Any]  # those of ACCESS_FIELDS that the list has
    metadata: Mapping[str, Any]  # None removes a field.
    list_name: str | None  # None in a plain import
    trust: Trust = "normal"
    # "enrolled": the subject has one of the row's photos. "new": it has a new one, which shows the subject.
    photo: Literal["enrolled", "new"] | None = None


@dataclass(frozen=True)
class RowChange:
    after: Profile
    withheld: list[str]  # the fields that did not get the row's value, because the row is not trusted


def change_by_row(before: Profile, row: Row, zone: tzinfo) -> RowChange:
    """Return the profile after the row. `zone` is the one in which the site's days end."""
    wanted = as_the_row_says(before, row)
    reduced = _without_gains(before, wanted, row, zone)
    withheld = sorted(differences(reduced, dict(wanted)).keys() & {*ACCESS_FIELDS, "left_list"})
    if row.trust in UNTRUSTED:
        return RowChange(reduced, withheld)
    if row.trust == "normal" and row.photo != "new":
        # Staff systems give a leaver's id to a newcomer, and the leaver's face must not get their access.
        name = compare_names(before, row)
        if name == "different":
            return RowChange(reduced, [*withheld, "name"])
        if withheld and (name == "similar" or (before.left_list and not (row.photo or name == "same"))):
            return RowChange(reduced, withheld)
    return RowChange(wanted, [])


def as_the_row_says(before: Profile, row: Row) -> Profile:
    """Return the profile that the row would give if it were trusted."""
    wanted = {name: row.access[name] for name in GROUPS_AND_DATES if name in row.access}
    merged = {**before.metadata, **row.metadata}
    wanted["metadata"] = {
        name: each for name, each in merged.items() if row.metadata.get(name, "") is not None
    }
    if row.list_name:
        wanted["managed_by"] = row.list_name
        wanted["changed_by_hand"] = [name for name in before.changed_by_hand if name not in row.access]
    return before.model_copy(update=differences(before, wanted) | _suspension(before, row))


def _suspension(before: Profile, row: Row) -> dict[str, Any]:
    # Only a sync can say that a leaver is back. A plain import may be of an old list.
    is_back = bool(row.list_name) and "suspended" in row.access
    changes = {"left_list": False, "left_on": None} if is_back else {}
    if row.access.get("suspended"):
        return changes | _suspend(before) | {"row_unreadable": False}
    lifts = "suspended" in row.access or (before.row_unreadable and row.access)
    if lifts and before.suspended_by_list and (is_back or not before.left_list):
        return changes | {"suspended": False, "suspended_by_list": False, "row_unreadable": False}
    return changes


def _suspend(profile: Profile) -> dict[str, Any]:
    """Suspend in the list's name. An admin's suspension stays the admin's, so that no list lifts it."""
    return {} if profile.suspended else {"suspended": True, "suspended_by_list": True}


def _without_gains(before: Profile, wanted: Profile, row: Row, zone: tzinfo) -> Profile:
    """Return `before`, with only those of the row's changes that take access away.

    An erasure date is not among them, because an erasure cannot be undone.
    """
    changes = {
        name: strictest(name, [getattr(before, name), getattr(wanted, name)], zone)
        for name in ("groups", "valid_from", "valid_until")
    }
    if row.access.get("suspended"):
        changes |= _suspend(before) | {"row_unreadable": False}
    elif row.trust == "unreadable" and not before.suspended:
        changes |= _suspend(before) | {"row_unreadable": True}
    return before.model_copy(update=changes | {"managed_by": wanted.managed_by})


def strictest(name: str, values: list[Any], zone: tzinfo) -> Any:
    """Return the value of an access field that gives the least access. A date of None is no limit."""
    if name == "groups":
        return [group for group in values[0] if all(group in each for each in values)]
    if name == "suspended":
        return any(values)
    limits = [each for each in values if each]
    if name == "valid_from":
        return max(limits, key=lambda each: instant(each, time.min, zone), default=None)
    return min(limits, key=lambda each: instant(each, time.max, zone), default=None)


def compare_names(profile: Profile, row: Row) -> Literal["same", "similar", "different"] | None:
    """Compare the subject's name with the row's, or return None if either has none.

    Case, accents and the order of words do not count. Names are similar if two words begin alike.
    """
    old, new = (_words(each.get("name")) for each in (profile.metadata, row.metadata))
    if not (old and new):
        return None
    if old == new:
        return "same"
    return "similar" if {word[:3] for word in old} & {word[:3] for word in new} else "different"


def _words(name: object) -> set[str]:
    letters = unicodedata.normalize("NFKD", str(name or "").casefold())
    return set(re.findall(r"\w+", "".join(each for each in letters if not unicodedata.combining(each))))


def require_managed(profile: Profile, list_name: str, adopt: bool) -> None:
    """Refuse a subject whom the list does not manage, and may not take over.

    With `adopt`, it may take over a subject who has no list, or who has left another list.
    """
    if profile.managed_by == list_name or (adopt and (profile.managed_by is None or profile.left_list)):
        return
    whose = f"The list {profile.managed_by}" if profile.managed_by else "No list"
    raise MsdgrError(Code.EXISTS, f"{whose} manages this subject, so {list_name} does not change them.")


def changes_for_leaver(profile: Profile, list_name: str, today: date | None) -> dict[str, Any]:
    """Return the changes that suspend a subject who is no longer on the list."""
    wanted = {"managed_by": list_name, "left_list": True, "left_on": profile.left_on or today}
    return differences(profile, wanted | _suspend(profile))


def has_been_gone(left_on: date | None, days: int, today: date | None) -> bool:
    """Return whether a leaver has been off the list for this many days. A day of None is not known."""
    return left_on is not None and today is not None and (today - left_on).days >= days


def changes_by_hand(profile: Profile, wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Return an admin's changes, with what the subject's list must know about them."""
    changes = dict(wanted)
    if "suspended" in wanted:  # No list lifts an admin's suspension.
        changes |= {"suspended_by_list": False, "row_unreadable": False}
    if profile.managed_by:
        changed = differences(profile, wanted).keys() & {*GROUPS_AND_DATES}
        changes["changed_by_hand"] = sorted({*profile.changed_by_hand, *changed})
    return changes
