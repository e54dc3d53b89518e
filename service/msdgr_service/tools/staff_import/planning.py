"""Compare a list with a gallery, and work out what a sync must do. Nothing here calls the service."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

from msdgr_client import SyncState
from msdgr_service.tools.staff_import.items import Item, Refusal
from msdgr_service.tools.staff_import.people import Calendar, Person, restrictions
from msdgr_service.tools.staff_import.photos import hash_photos
from msdgr_service.tools.staff_import.target import NEEDS_PHOTO, Listing


@dataclass(frozen=True)
class Terms:
    """The choices that the operator makes for a sync."""

    list_name: str
    missing: Literal["suspend", "erase"]
    max_missing: float  # in percent
    adopt: Literal["listed", "all"] | None
    keep_images: bool


@dataclass
class Step:
    """What is to be done for one person on the list."""

    person: Person
    state: SyncState | None  # None if the gallery does not have them
    fields: dict[str, Any] = field(default_factory=dict)  # the values that differ from the gallery's
    photos: dict[str, Item] = field(default_factory=dict)  # those to send, by their SHA-256
    hashes: list[str] = field(default_factory=list)  # all images that the subject is to keep or to get
    drops_photos: bool = False  # whether photos are to be deleted although none is new
    adopts: bool = False
    # The fields are sent only together with a photo, so they are stored only if the photo is accepted.
    needs_photo: bool = False

    @property
    def is_update(self) -> bool:
        """Whether the step has a change that is made without a photo."""
        return not self.needs_photo and bool(self.fields or self.drops_photos or self.adopts)


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    leavers: list[SyncState] = field(default_factory=list)
    erases: bool = False  # whether the leavers are erased
    members: int = 0  # the list's people before this sync, the leavers among them
    new_ids: dict[str, set[str]] = field(default_factory=dict)  # each with the hashes of its photos
    groups: set[str] = field(default_factory=set)  # those that the gallery has before this sync
    unchanged: int = 0
    unmanaged: list[SyncState] = field(default_factory=list)  # the subjects who are on no list
    due: list[str] = field(default_factory=list)  # who is not enrolled because their erasure date has come
    refusals: list[Refusal] = field(default_factory=list)


def make_plan(listing: Listing, states: Mapping[str, SyncState], terms: Terms) -> Plan:
    # A row whose id is unreadable may be that of somebody who seems to have left, so nobody is erased.
    plan = Plan(erases=terms.missing == "erase" and not listing.without_id)
    plan.refusals = listing.without_id + listing.blocked
    plan.groups = {group for state in states.values() for group in state.groups}
    hashes = iter(hash_photos([photo for person in listing.people for photo in person.photos]))
    for person in listing.people:
        photos = [(photo, next(hashes)) for photo in person.photos]
        _plan_person(plan, person, photos, states.get(person.subject_id), listing.calendar, terms)
    for state in states.values():
        if state.subject_id in listing.subject_ids:
            continue
        is_adopted = terms.adopt == "all" and state.managed_by is None and not is_visitor(state)
        if state.managed_by == terms.list_name or is_adopted:
            if plan.erases or not (state.left_list and state.suspended):
                plan.leavers.append(state)
        elif state.managed_by is None:
            plan.unmanaged.append(state)
    plan.members += len(plan.leavers)
    return plan


def is_visitor(state: SyncState) -> bool:
    """Return whether the subject was enrolled by hand with an end date, and so needs no list to leave."""
    return bool(state.valid_until or state.erase_on) and not state.imported_images


def _plan_person(
    plan: Plan, person: Person, photos: list[tuple[Item, str | Refusal]], state: SyncState | None,
    calendar: Calendar, terms: Terms,
) -> None:  # fmt: skip
    readable = {found: photo for photo, found in photos if isinstance(found, str)}
    step, refusals = Step(person, state), list(person.faults)
    is_due = person.is_due_for_erasure(calendar.today())
    if state is None:
        plan.new_ids[person.subject_id] = set(readable)
    elif state.managed_by != terms.list_name:
        was_imported = state.managed_by is None and bool(state.imported_images)
        is_same_person = was_imported or not readable.keys().isdisjoint(state.images)
        if reason := _why_not_adopted(state, is_same_person, bool(photos) and not is_due, terms):
            plan.refusals.append(person.refusal("exists", reason))
            return
        # An id alone does not show that it is the same person, so their photo must pass the checks first.
        step.adopts, step.needs_photo = True, bool(photos) and not is_same_person and not is_due
    plan.members += bool(state and not state.left_list)
    if not person.is_clear:
        if state and not step.needs_photo:
            step.fields = restrictions(person, status_of(state), calendar)
        step.adopts &= bool(step.fields)
    elif is_due and not state:
        plan.due.append(person.subject_id)
        return
    else:
        step.fields = _differences(person, state)
        step.needs_photo |= state is None
        if not is_due:
            refusals += [found for _, found in photos if isinstance(found, Refusal)]
            _plan_photos(step, readable, is_complete=not refusals, keep_images=terms.keep_images)
        if step.needs_photo and not (photos or refusals):
            refusals.append(person.refusal("not_found", NEEDS_PHOTO))
    plan.refusals += refusals
    if step.photos or step.is_update:
        plan.steps.append(step)
    elif not refusals:
        plan.unchanged += 1


def _why_not_adopted(state: SyncState, is_same_person: bool, sends_photo: bool, terms: Terms) -> str | None:
    """Return why the list may not take over a subject who has the id of one of its rows."""
    if state.managed_by and not state.left_list:
        return f"The list {state.managed_by} manages this subject."
    if is_same_person or terms.adopt or (state.managed_by and sends_photo):
        return None
    if state.managed_by:
        return (
            f"A subject with this id has left the list {state.managed_by}. "
            "If it is the same person, give the row their photo, or give --adopt listed."
        )
    return (
        "A subject with this id was enrolled with a photo that the list does not have, so they were not "
        "changed. If it is the same person, give --adopt listed. If not, enrol that subject under another id."
    )


def _plan_photos(step: Step, listed: dict[str, Item], is_complete: bool, keep_images: bool) -> None:
    state = step.state
    if state is None:
        step.photos, step.hashes = listed, list(listed)
        return
    stored = state.kept_images if keep_images else state.images
    step.photos = {found: photo for found, photo in listed.items() if found not in stored}
    old = [each for each in state.imported_images if each not in listed]
    # If a file could not be read, it may be one of the old photos, so they all stay.
    step.hashes = [*listed] if is_complete else [*listed, *old]
    step.drops_photos = bool(is_complete and listed and old and listed.keys() <= set(state.images))


def status_of(state: SyncState) -> dict[str, Any]:
    """Return the subject's values for the status columns."""
    return {
        "groups": state.groups,
        "valid_from": _day_or_time(state.valid_from),
        "valid_until": _day_or_time(state.valid_until),
        "erase_on": state.erase_on,
        "suspended": state.suspended,
    }


def _day_or_time(text: str | None) -> date | None:
    return (datetime if "T" in text else date).fromisoformat(text) if text else None


def _differences(person: Person, state: SyncState | None) -> dict[str, Any]:
    """Return the list's values that the gallery does not have yet."""
    if state is None:
        return {**person.status, "metadata": person.metadata}
    # An admin's suspension is not the list's to lift, so it is no difference.
    wants_suspension = person.status.get("suspended", False)
    current: dict[str, Any] = status_of(state) | {
        "suspended": state.suspended if wants_suspension else state.suspended_by_list
    }
    fields = {
        name: value
        for name, value in person.status.items()
        if (set(value) != set(current[name]) if name == "groups" else value != current[name])
    }
    if state.left_list:
        fields["suspended"] = wants_suspension
    if metadata := {name: each for name, each in person.metadata.items() if each != state.metadata.get(name)}:
        fields["metadata"] = metadata
    return fields
