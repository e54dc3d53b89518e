"""Carry out a sync. Each call is complete in itself, so a run that was interrupted can be run again."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msdgr_client import Conflict, Denied, ImportedSubject, NotFound, SyncState
from msdgr_service.tools.staff_import.items import Item, Refusal
from msdgr_service.tools.staff_import.people import restrictions
from msdgr_service.tools.staff_import.planning import Plan, Step, Terms, status_of
from msdgr_service.tools.staff_import.repeats import (
    LASTING_CODES,
    circumstances,
    fingerprint,
    repeated_refusals,
)
from msdgr_service.tools.staff_import.target import Listing, Target


@dataclass
class Outcome:
    """What a sync has done so far. Threads only append to it, and each works on its own subject."""

    joined: list[str] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    changed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    other_face: list[str] = field(default_factory=list)  # Their new photo does not match the old one.
    still_suspended: list[str] = field(default_factory=list)  # They are back, but an admin suspended them.
    refusals: list[Refusal] = field(default_factory=list)
    refused_photos: list[tuple[Refusal, Step, str]] = field(default_factory=list)  # each with its SHA-256


def read_gallery(target: Target) -> dict[str, SyncState]:
    """Return the gallery's subjects by their id."""
    states: dict[str, SyncState] = {}
    cursor: str | None = ""
    with suppress(NotFound):  # The first sync creates the gallery.
        while cursor is not None:
            page = target.client.list_sync_states(
                gallery=target.gallery, modality=target.modality, limit=1000, cursor=cursor
            )
            states |= {state.subject_id: state for state in page.subjects}
            cursor = page.next_cursor
    return states


@dataclass(frozen=True)
class Sync:
    target: Target
    listing: Listing
    terms: Terms
    plan: Plan
    outcome: Outcome

    def run(self, states: Mapping[str, SyncState], earlier: Mapping[str, tuple[str, str]]) -> None:
        """Take access away first, and send the photos, which are slow, last.

        `states` is the gallery that the plan was made for, and `earlier` has the last report's refusals.
        """
        target, plan, outcome = self.target, self.plan, self.outcome
        before = circumstances(target, states)
        repeated = repeated_refusals(plan, before, earlier)
        outcome.refusals += plan.refusals + repeated
        if not repeated:
            self._remove_leavers()
            target.run_all("Changes", self._update, [step for step in plan.steps if step.is_update])
            target.run_all("Photos", self._send_photos, [step for step in plan.steps if step.photos])
            self._add_fingerprints(before)
        if not target.dry_run:
            counts = {name: len(getattr(outcome, name)) for name in ("joined", "returned", "changed", "left")}
            counts |= {"unchanged": plan.unchanged, "refused": len(outcome.refusals)}
            target.client.record_sync(self.terms.list_name, gallery=target.gallery, **counts)

    def _remove_leavers(self) -> None:
        try:
            self.target.run_all("Leavers", partial(self._remove, erase=self.plan.erases), self.plan.leavers)
        except Denied as error:
            if error.code != "forbidden" or not self.plan.erases:
                raise
            # The key may not erase, but that must not let the leavers in.
            self.target.run_all("Leavers", partial(self._remove, erase=False), self.plan.leavers)
            raise Denied(error.code, f"{error.detail} The leavers were only suspended.") from None

    def _remove(self, state: SyncState, erase: bool) -> None:
        if not self.target.dry_run:
            try:
                self.target.client.remove_leaver(
                    state.subject_id, self.terms.list_name,
                    gallery=self.target.gallery, erase=erase, adopt=state.managed_by is None,
                )  # fmt: skip
            except (NotFound, Conflict):  # They were deleted, or taken over by another list, meanwhile.
                return
        self.outcome.left.append(state.subject_id)

    def _update(self, step: Step) -> None:
        assert step.state
        # Until a new photo is accepted, the old ones stay.
        kept = step.hashes if step.drops_photos else [*step.hashes, *step.state.imported_images]
        if self._send(step, None, step.fields, kept) is None:
            return
        # Whatever was wrong with the row, the person must not keep access that the list has taken away.
        if stricter := restrictions(step.person, status_of(step.state), self.listing.calendar):
            self._send(step, None, stricter, [])

    def _send_photos(self, step: Step) -> None:
        fields, is_new = step.fields if step.needs_photo else {}, step.state is None
        for image_hash, photo in step.photos.items():
            if refusal := self._send(step, photo, fields, step.hashes):
                if refusal.code in LASTING_CODES:
                    self.outcome.refused_photos.append((refusal, step, image_hash))
            elif is_new:
                self.outcome.joined.append(step.person.subject_id)
                is_new = False

    def _add_fingerprints(self, before: str) -> None:
        """Mark the refused photos, so that the next sync need not send them again."""
        outcome = self.outcome
        if not outcome.refused_photos:
            return
        # A photo may have been a duplicate of one that was replaced later in this run. It gets another try.
        replaced = any("image" in fields for fields in outcome.changed.values())
        now = before if replaced else circumstances(self.target, read_gallery(self.target))
        for refusal, step, image_hash in outcome.refused_photos:
            refusal.fingerprint = fingerprint(now, step, image_hash)

    def _send(
        self, step: Step, photo: Item | None, fields: dict[str, Any], hashes: list[str]
    ) -> Refusal | None:
        """Make one call, note its outcome, and return the refusal if there is one."""
        terms = {"list_name": self.terms.list_name, "adopt": step.adopts, "image_hashes": hashes}
        try:
            answer = self.target.send(step.person, photo, fields | terms)
        except Denied as error:
            if error.code != "forbidden":
                raise
            # A scope that only this change needs must not stop the changes of the others.
            answer = Refusal(photo or step.person.items[0], error.code, error.detail)
        if isinstance(answer, Refusal):
            self.outcome.refusals.append(answer)
            return answer
        if step.state:
            self._note(step.state, answer, sent_photo=photo is not None)
        elif "suspended" in answer.changed and "suspended_by_list" not in answer.changed:
            self.outcome.still_suspended.append(step.person.subject_id)
        return None

    def _note(self, state: SyncState, answer: ImportedSubject, sent_photo: bool) -> None:
        name, outcome = state.subject_id, self.outcome
        changed = [each for each in answer.changed if each not in ("left_list", "suspended_by_list")]
        if "left_list" in answer.changed:
            changed = [each for each in changed if each != "suspended"]
            if name not in outcome.returned:
                outcome.returned.append(name)
                if state.suspended and not state.suspended_by_list:
                    outcome.still_suspended.append(name)
        if answer.added or answer.replaced or sent_photo:
            changed.append("image")
        if answer.other_face and name not in outcome.other_face:
            outcome.other_face.append(name)
        for each in changed:
            if each not in outcome.changed[name]:
                outcome.changed[name].append(each)
