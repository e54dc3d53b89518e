"""A plain import. It adds and updates the people on a list, and leaves everybody else alone."""

import threading
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from msdgr_service.domain.what_a_list_may_do import UNTRUSTED
from msdgr_service.tools.staff_import.items import Refusal
from msdgr_service.tools.staff_import.people import MAY_BE_CUT, Person
from msdgr_service.tools.staff_import.target import MAY_BE_ANOTHER, OTHER_PERSON, Listing, Sending, Target


@dataclass
class Tally:
    """The results of an import so far."""

    added: int = 0
    present: int = 0  # images that were already enrolled
    updated: int = 0  # people who were changed without an image
    due: int = 0  # people whose erasure date has come
    refusals: list[Refusal] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.added += other.added
        self.present += other.present
        self.updated += other.updated
        self.due += other.due
        self.refusals += other.refusals


def enrol_all(target: Target, listing: Listing, tally: Tally) -> None:
    """Import the people. Raise an error if the service or the key does not work."""
    tally.refusals += listing.without_id + listing.blocked
    lock = threading.Lock()

    def enrol(person: Person) -> Sending[None]:
        own = yield from _enrol(target, person, listing.dialect.now().date())
        with lock:
            tally.add(own)

    target.send_all("Checking" if target.dry_run else "Enrolling", enrol, listing.people)


def _enrol(target: Target, person: Person, today: date) -> Sending[Tally]:
    tally = Tally(due=person.is_due_for_erasure(today), refusals=list(person.faults))
    # An empty cell ends no suspension and clears no date, because this list may not be where they came from.
    status = {
        name: value
        for name, value in person.status.items()
        if value or name == "groups" or person.has_cell(name)
    }
    fields = {**status, "metadata": person.metadata, "trust": person.trust}
    if person.trust == "normal" and (yield from _may_be_cut(target, person, fields)):
        tally.refusals.append(person.refusal("doubted", MAY_BE_CUT))
        fields["trust"] = "doubted"
    is_trusted = fields["trust"] not in UNTRUSTED
    photos, withheld = person.photos if is_trusted and not tally.due else [], False
    for photo in photos:
        if isinstance(outcome := (yield from target.send(person, photo, fields)), Refusal):
            tally.refusals.append(outcome)
        else:
            tally.added, tally.present = tally.added + outcome.added, tally.present + 1 - outcome.added
            withheld = bool(outcome.withheld)
    # If no photo was accepted, the row still counts for somebody who is enrolled.
    if not (tally.added or tally.present) and (status or not photos or not is_trusted):
        if any(each.code in (*OTHER_PERSON, "invalid_request") for each in tally.refusals) and is_trusted:
            fields["trust"], is_trusted = "doubted", False
        if not isinstance(outcome := (yield from target.send(person, None, fields)), Refusal):
            tally.updated, withheld = bool(outcome.changed), bool(outcome.withheld) and is_trusted
        elif outcome.code != "not_found":
            tally.refusals.append(outcome)
            # What the row takes away still holds.
            yield from target.send(person, None, status | {"trust": "doubted"})
        elif not (tally.refusals or tally.due):
            tally.refusals.append(outcome)
    if withheld:
        tally.refusals.append(person.refusal("doubted", MAY_BE_ANOTHER))
    return tally


def _may_be_cut(target: Target, person: Person, fields: dict[str, Any]) -> Sending[bool]:
    if not person.items[-1].open_end:
        return False
    trial = yield from replace(target, dry_run=True).send(person, None, fields | {"trust": "doubted"})
    return person.may_be_cut(None if isinstance(trial, Refusal) else trial.withheld)
