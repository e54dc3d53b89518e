"""Compare a list with a gallery, and work out what a sync must do. Nothing here calls the service.

The plan only foresees the changes. The service decides each one, from the subject as they are then.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from typing import Any, Literal

from msdgr_client import SyncState
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.what_a_list_may_do import (
    UNTRUSTED,
    Row,
    RowChange,
    Trust,
    as_the_row_says,
    change_by_row,
    compare_names,
    has_been_gone,
)
from msdgr_service.tools.staff_import.items import Item, Refusal
from msdgr_service.tools.staff_import.people import MAY_BE_CUT, Dialect, Person
from msdgr_service.tools.staff_import.photos import hash_photos
from msdgr_service.tools.staff_import.target import NEEDS_PHOTO, Listing


@dataclass(frozen=True)
class Terms:
    """The choices that the operator makes for a sync."""

    list_name: str
    missing: Literal["suspend", "erase"]
    erase_after: int | None  # in days
    max_missing: float  # in percent
    trust_list: bool
    adopt: Literal["listed", "all"] | None
    keep_images: bool


@dataclass
class Step:
    """What is to be done for one person on the list."""

    person: Person
    state: SyncState | None  # None if the gallery does not have them
    before: Profile  # the same as a profile, which is empty for a new person
    row: Row
    listed: dict[str, Item]  # the row's photos that can be read, by their SHA-256
    photos: dict[str, Item] = field(default_factory=dict)  # those to send
    is_complete: bool = True  # All of the row's photos can be read.
    drops_photos: bool = False  # Photos are to be deleted although none is new.
    adopts: bool = False
    # The fields are sent only together with a photo, so they are stored only if the photo is accepted.
    needs_photo: bool = False
    # Without a photo that is accepted, the row may be a newcomer's who was given this barred person's id.
    needs_proof: bool = False
    doubt: str | None = None  # why the row is not trusted, although it can be read

    @property
    def trust(self) -> Trust:
        return "doubted" if self.doubt and self.row.trust not in UNTRUSTED else self.row.trust

    def foreseen(self, trust: Trust, zone: tzinfo) -> RowChange:
        """Return what the row does with this trust, if its photos are accepted."""
        row = Row(self.row.access, self.row.metadata, self.row.list_name, trust, "new")
        return change_by_row(self.before, row, zone)

    @property
    def changes_fields(self) -> bool:
        suspends = self.row.trust == "unreadable" and not self.before.suspended
        return suspends or as_the_row_says(self.before, self.row) != self.before


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    leavers: list[SyncState] = field(default_factory=list)  # the list's people who are missing tonight
    former: list[SyncState] = field(default_factory=list)  # those who left before, and are still stored
    blocked: list[SyncState] = field(default_factory=list)  # imported subjects whose person was erased
    members: int = 0  # the list's people before this sync, the leavers among them
    new_ids: dict[str, set[str]] = field(default_factory=dict)  # each with the hashes of its photos
    groups: set[str] = field(default_factory=set)  # those that the gallery has before this sync
    unchanged: list[Step] = field(default_factory=list)
    unmanaged: list[SyncState] = field(default_factory=list)  # the subjects who are on no list
    due: list[str] = field(default_factory=list)  # who is not enrolled because their erasure date has come
    refusals: list[Refusal] = field(default_factory=list)
    doubt: str | None = None  # why the whole list is not trusted
    may_erase: bool = True  # It is False if somebody who seems to have left may still be on the true list.

    def distrust(self, reason: str) -> None:
        """Let the list only take access away."""
        self.doubt, self.may_erase = reason, False
        for step in self.steps:
            if step.row.trust != "confirmed":
                step.doubt = "The list may be damaged, so this row gives no access."

    def to_erase(self, terms: Terms, today: date) -> list[SyncState]:
        if not self.may_erase:
            return []
        if terms.missing == "erase":
            return self.leavers + self.former
        days = terms.erase_after
        return [each for each in self.former if days and has_been_gone(each.left_on, days, today)]


def make_plan(listing: Listing, states: Mapping[str, SyncState], terms: Terms) -> Plan:
    last = listing.last
    may_be_short = last.cut_off or last.looks_cut or (last.ends_open and terms.missing == "erase")
    plan = Plan(may_erase=not (listing.without_id or may_be_short))
    plan.refusals = listing.without_id + listing.blocked
    plan.groups = {group for state in states.values() for group in state.groups}
    hashes = iter(hash_photos([photo for person in listing.people for photo in person.photos]))
    has_photos = any(person.photos for person in listing.people)
    for person in listing.people:
        photos = [(photo, next(hashes)) for photo in person.photos]
        step = _plan_person(plan, person, photos, states.get(person.subject_id), listing.dialect, terms)
        if step:
            step.needs_proof = has_photos and _returns_unproven(step, listing.dialect.now())
    blocked = {each.item.subject_id for each in listing.blocked}
    for state in states.values():
        if state.subject_id not in listing.subject_ids:
            _plan_absent(plan, state, state.subject_id in blocked, terms)
    plan.members += len(plan.leavers)
    return plan


def _plan_absent(plan: Plan, state: SyncState, is_blocked: bool, terms: Terms) -> None:
    """Plan for a subject who has no row that can be imported."""
    is_own = state.managed_by == terms.list_name
    is_adopted = terms.adopt == "all" and state.managed_by is None and not is_visitor(state)
    if is_own and state.left_list and state.suspended:
        plan.former.append(state)
    elif is_blocked and (is_own or (state.managed_by is None and state.imported_images)):
        plan.blocked.append(state)
    elif is_own or is_adopted:
        plan.leavers.append(state)
    elif state.managed_by is None:
        plan.unmanaged.append(state)


def is_visitor(state: SyncState) -> bool:
    """Return whether the subject was enrolled by hand with an end date, and so needs no list to leave."""
    return bool(state.valid_until or state.erase_on) and not state.imported_images


def _plan_person(
    plan: Plan, person: Person, photos: list[tuple[Item, str | Refusal]], state: SyncState | None,
    dialect: Dialect, terms: Terms,
) -> Step | None:  # fmt: skip
    listed = {found: photo for photo, found in photos if isinstance(found, str)}
    # A leaver who has a row is back, also if the list has no column for suspensions.
    is_back = state and (state.left_list or state.row_unreadable) and person.is_clear
    access = {"suspended": False, **person.status} if is_back else person.status
    row = Row(access, person.metadata, terms.list_name, person.trust)
    step = Step(person, state, _profile_of(person, state), row, listed, needs_photo=state is None)
    refusals, is_due = list(person.faults), person.is_due_for_erasure(dialect.now().date())
    if state is None:
        plan.new_ids[person.subject_id] = set(listed)
        if is_due:
            plan.due.append(person.subject_id)
            return None
    elif state.managed_by != terms.list_name:
        was_imported = state.managed_by is None and bool(state.imported_images)
        is_same_person = was_imported or not listed.keys().isdisjoint(state.images)
        may_adopt = is_same_person or bool(terms.adopt) or person.trust == "confirmed"
        if reason := _why_not_adopted(state, may_adopt, bool(photos) and not is_due):
            plan.refusals.append(person.refusal("exists", reason))
            return None
        # An id alone does not show that it is the same person, so their photo must pass the checks first.
        step.adopts, step.needs_photo = True, bool(photos) and not is_same_person and not is_due
    plan.members += bool(state and not state.left_list)
    if person.is_clear and not is_due:
        refusals += [found for _, found in photos if isinstance(found, Refusal)]
        _plan_photos(step, is_complete=not refusals, keep_images=terms.keep_images)
        if step.needs_photo and not (photos or refusals):
            refusals.append(person.refusal("not_found", NEEDS_PHOTO))
    if person.trust == "normal" and person.items[-1].open_end:
        gains = step.foreseen("doubted", dialect.zone).withheld if state else None
        step.doubt = MAY_BE_CUT if person.may_be_cut(gains) else None
    plan.refusals += refusals
    if step.photos or (not step.needs_photo and (step.drops_photos or step.changes_fields)):
        plan.steps.append(step)
    elif not refusals:
        plan.unchanged.append(step)
    return step


def _why_not_adopted(state: SyncState, may_adopt: bool, sends_photo: bool) -> str | None:
    """Return why the list may not take over a subject who has the id of one of its rows."""
    if state.managed_by and not state.left_list:
        return f"The list {state.managed_by} manages this subject."
    if may_adopt or (state.managed_by and sends_photo):
        return None
    if state.managed_by:
        return (
            f"A subject with this id has left the list {state.managed_by}. "
            "If it is the same person, give the row their photo, or give --confirm with the id."
        )
    return (
        "A subject with this id was enrolled with a photo that the list does not have, so they were not "
        "changed. If it is the same person, give --adopt listed. If not, enrol that subject under another id."
    )


def _plan_photos(step: Step, is_complete: bool, keep_images: bool) -> None:
    state, listed = step.state, step.listed
    stored = [] if state is None else state.kept_images if keep_images else state.images
    step.photos = {found: photo for found, photo in listed.items() if found not in stored}
    step.is_complete = is_complete
    if state and is_complete and listed and listed.keys() <= set(state.images):
        step.drops_photos = not listed.keys() >= set(state.imported_images)


def _returns_unproven(step: Step, now: datetime) -> bool:
    """Return whether the row lets a barred person in again, without their photo or their name."""
    before, state = step.before, step.state
    if not state or before.row_unreadable or before.status(now) not in ("expired", "suspended"):
        return False
    is_proven = not step.listed.keys().isdisjoint(state.images) or compare_names(before, step.row) == "same"
    after = as_the_row_says(before, step.row)
    return step.row.trust == "normal" and not is_proven and after.status(now) in ("active", "not_yet_valid")


def _profile_of(person: Person, state: SyncState | None) -> Profile:
    fields: dict[str, Any] = {"subject_id": person.subject_id, "metadata": {}}
    if state:
        fields = dict(state) | {
            name: _day_or_time(getattr(state, name)) for name in ("valid_from", "valid_until")
        }
    return Profile(**fields, created_at=datetime.now(UTC))


def _day_or_time(text: str | None) -> date | None:
    return (datetime if "T" in text else date).fromisoformat(text) if text else None
