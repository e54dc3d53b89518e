"""Recognise an export that has gone wrong, before a sync locks people out because of it."""

import re
from collections.abc import Sequence

from msdgr.errors import SetupError
from msdgr_service.domain.profiles import Profile
from msdgr_service.tools.staff_import.people import Calendar
from msdgr_service.tools.staff_import.planning import Plan, Step, Terms, is_visitor, status_of
from msdgr_service.tools.staff_import.target import Listing

NAMES_SHOWN = 10
# Up to this many rows may always take access away, so that a small site can suspend anybody.
ALWAYS_BARRED = 20
WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")
OVERRIDE = "If the list is right, give --max-missing 100."


def check_plan(plan: Plan, listing: Listing, terms: Terms) -> None:
    """Raise an error if the list is probably incomplete or damaged."""
    if terms.max_missing == 100:
        return
    if reason := _changed_ids(plan) or _too_many(plan, listing.calendar, terms) or _cut_off(plan, listing):
        raise SetupError(f"Nothing was changed. {reason}")


def _too_many(plan: Plan, calendar: Calendar, terms: Terms) -> str | None:
    missing = [state.subject_id for state in plan.leavers]
    barred = [step.person.subject_id for step in plan.steps if _bars(step, plan.groups, calendar)]
    going, fate = missing, "are missing"
    if len(barred) > ALWAYS_BARRED:
        going = missing + barred
        fate = "are missing, or would be suspended, out of their dates, erased, or in none of today's groups"
    if 100 * len(going) <= terms.max_missing * plan.members:
        return None
    return (
        f"{len(going)} of the {plan.members} people of the list {terms.list_name} {fate} "
        f"({100 * len(going) / plan.members:.1f}%), and --max-missing allows {terms.max_missing:g}%: "
        f"{_some(going)}. Check that the export is complete. If they have really left, raise --max-missing. "
        "If this is another list, give it its own name with --list."
    )


def _bars(step: Step, known_groups: set[str], calendar: Calendar) -> bool:
    """Return whether the step erases one of the list's people, or takes all their access away.

    A group that nobody had before counts as none, because it may be a new spelling that no door knows.
    """
    if not step.state or step.state.left_list:
        return False
    before = Profile.model_construct(**status_of(step.state))
    after, now = before.model_copy(update=step.fields), calendar.now()
    if before.status(now) != "active":
        return after.is_due_for_erasure(now.date())
    return after.status(now) != "active" or bool(before.groups and known_groups.isdisjoint(after.groups))


def _changed_ids(plan: Plan) -> str | None:
    """Find leavers whose id is on the list as another spelling of the same number, such as 7 for 007."""
    leavers = {_as_number(state.subject_id): state for state in plan.leavers if not state.left_list}
    pairs = [
        f"{state.subject_id} is now {name}"
        for name, hashes in plan.new_ids.items()
        if (state := leavers.get(_as_number(name))) and (not hashes or hashes & {*state.images})
    ]
    if not pairs:
        return None
    return (
        f"A spreadsheet seems to have changed the ids: {_some(pairs)}. "
        f"Export the list again, and keep that column as text. {OVERRIDE}"
    )


def _as_number(subject_id: str) -> str:
    return found[1] if (found := WHOLE_NUMBER.fullmatch(subject_id)) else subject_id


def _cut_off(plan: Plan, listing: Listing) -> str | None:
    if not (listing.cut_off and plan.leavers):
        return None
    return (
        f"The file ends in the middle of a row, and {len(plan.leavers)} people are missing from it. "
        f"Export the list again. {OVERRIDE}"
    )


def overlooked_leavers(plan: Plan) -> str | None:
    """Return a warning about the subjects who may have left before the list's first sync."""
    takes_over = any(step.adopts and step.state and not step.state.managed_by for step in plan.steps)
    names = [each.subject_id for each in plan.unmanaged if not (each.suspended or is_visitor(each))]
    if not (takes_over and names):
        return None
    return (
        f"Warning: {len(names)} subjects are on no list, so no sync will ever suspend them: {_some(names)}. "
        "If they have left, sync once with --adopt all."
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMES_SHOWN]) + ", and others" * (len(names) > NAMES_SHOWN)
