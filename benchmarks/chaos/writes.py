"""Enrols, replaces, suspends, reinstates and deletes subjects, and checks that no write is lost.

Some writes are refused or rolled back on purpose. They must leave no trace, and must not stop a door.
"""

import hashlib
import time
from collections.abc import Callable
from functools import cache
from random import Random
from threading import Event

from benchmarks.chaos.history import State, Subject, Write
from benchmarks.chaos.sites import GALLERY, Http, Site
from examples.orl import encoded, orl
from tests.service.clients import Refused
from tests.service.servers import eventually

PAUSE_SECONDS, RETRY_SECONDS, GIVE_UP_SECONDS = 1.0, 0.2, 180
RETRYABLE = ("unavailable", "overloaded", "no_answer")


@cache
def photo(person: int) -> bytes:
    return encoded(orl(person, 1))


def _import(admin: Http, name: str, image: bytes, **fields: object) -> dict:
    listed = {"list_name": "staff", "image_hashes": [hashlib.sha256(image).hexdigest()], "must_exist": True}
    return admin.call("ImportSubject", subject_id=name, images=[image], **listed, **fields)


class Writer:
    """Changes its own subjects, one write at a time. Each call goes to any server that is up."""

    def __init__(self, site: Site, subjects: list[Subject], rng: Random) -> None:
        self.site, self.subjects, self._rng = site, subjects, rng
        self.lost: list[str] = []
        self.undone = 0  # the writes that were refused or rolled back

    def enrol_all(self) -> None:
        for subject in self.subjects:
            self._write(subject, State(subject.people[0]))

    def run(self, stop: Event) -> None:
        """Write until `stop` is set. Before each write, check that the subject's last one is stored."""
        while not stop.wait(self._rng.uniform(0, 2 * PAUSE_SECONDS)):
            self._change(self._rng.choice(self.subjects))

    def _change(self, subject: Subject) -> None:
        record = self._until_answered(lambda admin: admin.subject(subject.name))
        if subject.is_stored_as(record):
            if record:
                self._try_in_vain(subject)
            self._write(subject, self._next_state(subject))
        else:
            self.lost.append(f"{subject.name} should be {subject.state}, but its record is {record}")
            self._write(subject, State())

    def _try_in_vain(self, subject: Subject) -> None:
        """Let a list send a colleague's enrolled photo, which is refused, or a new one in a dry run."""
        others = [each.state.person for each in self.subjects if each is not subject and each.state.person]
        if others and self._rng.random() < 0.5:
            image, tried = photo(self._rng.choice(others)), {}
        else:
            person = next(each for each in subject.people if each != subject.state.person)
            image, tried = photo(person), {"dry_run": True, "trust": "confirmed"}
        try:
            self._until_answered(lambda admin: _import(admin, subject.name, image, **tried))
        except Refused as error:
            if error.code != "duplicate":
                raise
        else:
            if not tried:
                self.lost.append(f"a list gave {subject.name} another person's photo")
        self.undone += 1

    def _next_state(self, subject: Subject) -> State:
        now = subject.state
        if now.person is None:
            return State(self._rng.choice(subject.people))
        other = next(person for person in subject.people if person != now.person)
        changes = [State(other, now.suspended), State(now.person, not now.suspended)]
        return self._rng.choice(changes if subject.permanent else [*changes, State()])

    def _write(self, subject: Subject, state: State) -> None:
        before, name = subject.state, subject.name
        subject.writes.append(write := Write(state, time.monotonic()))
        if state.person is None:
            self._until_answered(lambda admin: admin.delete(name))
        elif state.person == before.person:
            self._until_answered(lambda admin: admin.update(name, suspended=state.suspended))
        else:
            image = photo(state.person)
            answer = self._until_answered(lambda admin: admin.enroll(name, image, mode="replace", force=True))
            subject.template_ids = [each["template_id"] for each in answer["templates"]]
            # The list takes the photo as its own, so that it may try to replace it.
            self._until_answered(lambda admin: _import(admin, name, image, adopt=True))
        write.acknowledged = time.monotonic()

    def _until_answered(self, call: Callable[[Http], dict]) -> dict | None:
        """Repeat a call for as long as the service asks for that. Return None for `not_found`."""
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while True:
            try:
                # The number of retries depends on timing, so they must not use the seeded generator.
                service = Random().choice(eventually(self.site.in_service, GIVE_UP_SECONDS))
                return call(Http(service, GALLERY))
            except Refused as error:
                if error.code == "not_found":
                    return None
                if error.code not in RETRYABLE or time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_SECONDS)


def differences(admin: Http, subjects: list[Subject]) -> list[str]:
    """Describe each subject whose record on this server does not show its latest write."""
    records = {each["subject_id"]: each for each in admin.subjects(limit=1000)["subjects"]}
    return [
        f"{subject.name} should be {subject.state}, but its record is {records.get(subject.name)}"
        for subject in subjects
        if not subject.is_stored_as(records.get(subject.name))
    ]
