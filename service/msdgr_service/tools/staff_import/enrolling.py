"""A plain import. It adds and updates the people on a list, and leaves everybody else alone."""

import threading
from dataclasses import dataclass, field
from typing import Any

from msdgr_service.tools.staff_import.items import Refusal
from msdgr_service.tools.staff_import.people import Calendar, Person
from msdgr_service.tools.staff_import.target import Listing, Target

DATES = ("valid_from", "valid_until", "erase_on")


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

    def enrol(person: Person) -> None:
        own = _enrol(target, person, listing.calendar)
        with lock:
            tally.add(own)

    target.run_all("Checking" if target.dry_run else "Enrolling", enrol, listing.people)


def _enrol(target: Target, person: Person, calendar: Calendar) -> Tally:
    tally = Tally(due=person.is_due_for_erasure(calendar.today()), refusals=list(person.faults))
    # An empty cell does not clear a date, because this list may not be where the date came from.
    status = {name: value for name, value in person.status.items() if value or name not in DATES}
    fields = {**status, "metadata": person.metadata}
    photos = person.photos if person.is_clear and not tally.due else []
    for photo in photos:
        if isinstance(outcome := target.send(person, photo, fields), Refusal):
            tally.refusals.append(outcome)
        else:
            tally.added, tally.present = tally.added + outcome.added, tally.present + 1 - outcome.added
    if tally.added or tally.present or (photos and not status):
        return tally
    # No photo was accepted, but the row still counts for somebody who is enrolled.
    if not person.is_clear or any(each.code == "subject_mismatch" for each in tally.refusals):
        fields = _bars(status, calendar)
    if fields:
        if not isinstance(outcome := target.send(person, None, fields), Refusal):
            tally.updated = bool(outcome.changed)
        elif outcome.code != "not_found" or not (tally.refusals or tally.due):
            tally.refusals.append(outcome)
    return tally


def _bars(status: dict[str, Any], calendar: Calendar) -> dict[str, Any]:
    """Return the values that keep a person out now. They cannot give anybody more access than they had."""
    bars = {"suspended": status.get("suspended"), "valid_until": status.get("valid_until")}
    if bars["valid_until"] and not calendar.is_over(bars["valid_until"]):
        del bars["valid_until"]
    return {name: value for name, value in bars.items() if value}
