"""Recognise an export that has gone wrong, before a sync locks people out or lets them in because of it."""

import re
from collections.abc import Callable, Mapping, Sequence

from msdgr.errors import SetupError
from msdgr_client import SyncState
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.what_a_list_may_do import as_the_row_says
from msdgr_service.tools.staff_import.people import Dialect
from msdgr_service.tools.staff_import.planning import Plan, Step, Terms, is_visitor
from msdgr_service.tools.staff_import.sheets import plain_id
from msdgr_service.tools.staff_import.target import Listing

NAMES_SHOWN = 10
# Up to this many rows may always take access away, so that a small site can suspend anybody.
ALWAYS_BARRED = 20
# Up to this many people may always have a limit lifted by a cell that says so.
ALWAYS_ADMITTED = 5
WHOLE_NUMBER = re.compile(r"0*(\d+)")
OVERRIDE = "If the list is right, give --max-missing 100."


def why_not_trusted(plan: Plan, states: Mapping[str, SyncState], dialect: Dialect) -> str | None:
    """Return why the list seems to give access by mistake, or None if it does not."""
    now = dialect.now()
    limits: list[tuple[str, Callable[[Profile], object]]] = [
        # A leaver, and somebody whose row was unreadable, are not barred by this column.
        ("suspended", lambda each: each.suspended_by_list and not (each.left_list or each.row_unreadable)),
        ("valid_from", lambda each: each.is_not_yet_valid(now)),
        ("valid_until", lambda each: each.is_expired(now)),
        ("valid_until", lambda each: each.valid_until),
        ("erase_on", lambda each: each.erase_on),  # Without it, those who were erased are enrolled again.
    ]
    reasons = (_slipped_photos(plan, states), *(_lifted_limits(plan, *each) for each in limits))
    return next(filter(None, reasons), None)


def _slipped_photos(plan: Plan, states: Mapping[str, SyncState]) -> str | None:
    owners = {image: name for name, state in states.items() for image in state.images}
    pairs = [
        f"{step.person.subject_id} has that of {owners[image]}"
        for step in plan.steps
        for image in step.photos
        if step.state and image in owners and image not in step.state.images
    ]
    return f"The photos seem to be in the wrong rows: {_some(pairs)}." if len(pairs) > 1 else None


def _lifted_limits(plan: Plan, name: str, has_limit: Callable[[Profile], object]) -> str | None:
    """Find a column that was emptied, or that lifts the limit of a quarter of the people who have one."""
    steps = [step for step in plan.steps + plan.unchanged if name in step.person.status]
    # The column's emptiness says nothing about a limit that an admin has set.
    from_list = (step for step in steps if name not in step.before.changed_by_hand)
    limited = [step for step in from_list if has_limit(step.before)]
    lifted = [
        step
        for step in limited
        if step.row.trust == "normal" and not has_limit(as_the_row_says(step.before, step.row))
    ]
    emptied = [step for step in lifted if not step.person.has_cell(name)]
    if emptied and not any(step.person.has_cell(name) for step in steps):
        return f"The column {name} is empty, which would lift the limit of: {_ids(emptied)}."
    if (len(emptied) > 1 or len(lifted) > ALWAYS_ADMITTED) and 4 * len(lifted) >= len(limited):
        share = f"{len(lifted)} of {len(limited)}"
        return f"The column {name} would lift the limit of {share} people: {_ids(lifted)}."
    return None


def _ids(steps: Sequence[Step]) -> str:
    return _some([step.person.subject_id for step in steps])


def check_plan(plan: Plan, listing: Listing, terms: Terms) -> None:
    """Raise an error if the list is probably incomplete or damaged."""
    if terms.max_missing == 100:
        return
    if reason := _changed_ids(plan) or _too_many(plan, listing.dialect, terms) or _cut_off(plan, listing):
        raise SetupError(f"Nothing was changed. {reason}")


def _too_many(plan: Plan, dialect: Dialect, terms: Terms) -> str | None:
    missing = [state.subject_id for state in plan.leavers]
    barred = [step.person.subject_id for step in plan.steps if _bars(step, plan.groups, dialect)]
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


def _bars(step: Step, known_groups: set[str], dialect: Dialect) -> bool:
    """Return whether the step erases one of the list's people, or takes all their access away.

    A group that nobody had before counts as none, because it may be a new spelling that no door knows.
    """
    if not step.state or step.state.left_list:
        return False
    before, after, now = step.before, step.foreseen(step.trust, dialect.zone).after, dialect.now()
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
        f"Export the list again, and keep that column as text. "
        f"If the new ids are right, delete the subjects with the old ones. {OVERRIDE}"
    )


def _as_number(subject_id: str) -> str:
    return found[1] if (found := WHOLE_NUMBER.fullmatch(plain_id(subject_id))) else plain_id(subject_id)


def _cut_off(plan: Plan, listing: Listing) -> str | None:
    if not (listing.last.cut_off and plan.leavers):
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
