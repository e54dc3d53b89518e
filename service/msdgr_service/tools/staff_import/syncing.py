"""Carry out a sync. Each call is complete in itself, so a run that was interrupted can be run again."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msdgr_client import Conflict, Denied, ImportedSubject, NotFound, SyncState
from msdgr_service.domain.what_a_list_may_do import UNTRUSTED, Trust
from msdgr_service.tools.staff_import.items import Item, Refusal
from msdgr_service.tools.staff_import.planning import Plan, Step, Terms
from msdgr_service.tools.staff_import.target import MAY_BE_ANOTHER, OTHER_PERSON, Listing, Sending, Target


@dataclass
class Outcome:
    """What a sync has done so far. Threads only append to it, and each works on its own subject."""

    joined: list[str] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)
    changed: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    overridden: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # an admin's changes
    other_face: list[str] = field(default_factory=list)  # Their new photo does not match the old one.
    still_suspended: list[str] = field(default_factory=list)  # They are back, but an admin suspended them.
    refusals: list[Refusal] = field(default_factory=list)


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

    def run(self) -> None:
        """Take access away first, and send the photos, which are slow, last."""
        target, plan, outcome = self.target, self.plan, self.outcome
        outcome.refusals += plan.refusals
        self._remove_leavers()
        target.send_all("Changes", self._change, plan.steps)
        trusted = [step for step in plan.steps if step.trust not in UNTRUSTED]
        target.send_all("Photos", self._send_photos, [step for step in trusted if step.photos])
        if not target.dry_run:
            counts = {name: len(getattr(outcome, name)) for name in ("joined", "returned", "changed", "left")}
            counts |= {"unchanged": len(plan.unchanged), "refused": len(outcome.refusals)}
            target.client.record_sync(self.terms.list_name, gallery=target.gallery, **counts)

    def _remove_leavers(self) -> None:
        """Suspend before erasing, so that a key that may not erase does not let the leavers in."""
        plan, terms, run_all = self.plan, self.terms, self.target.run_all
        run_all("Leavers", partial(self._remove, done=self.outcome.left), plan.leavers + plan.blocked)
        if (
            terms.erase_after
        ):  # The days are counted from tonight for those whose day of leaving is not known.
            run_all(
                "Leavers", partial(self._remove, done=[]), [each for each in plan.former if not each.left_on]
            )
        erase = partial(self._remove, done=self.outcome.erased, erase=True)
        try:
            run_all("Erasures", erase, plan.to_erase(terms, self.listing.dialect.now().date()))
        except Denied as error:
            raise Denied(error.code, f"{error.detail} The leavers were only suspended.") from None

    def _remove(self, state: SyncState, done: list[str], erase: bool = False) -> None:
        if not self.target.dry_run:
            try:
                self.target.client.remove_leaver(
                    state.subject_id, self.terms.list_name, gallery=self.target.gallery, erase=erase,
                    adopt=state.managed_by is None, after_days=erase * (self.terms.erase_after or 0),
                )  # fmt: skip
            except (NotFound, Conflict):  # They were deleted, came back or went to another list meanwhile.
                return
        done.append(state.subject_id)

    def _change(self, step: Step) -> Sending[None]:
        """Make the changes that need no photo. A row gives nothing until its new photos have been checked."""
        if step.trust in UNTRUSTED:
            answer = None if step.needs_photo else (yield from self._send(step, None, step.trust))
            if step.doubt and (
                step.photos or (isinstance(answer, ImportedSubject) and _holds_back(step, answer))
            ):
                self._refuse(step, step.doubt)
        elif not step.photos:
            yield from self._update(step)
        elif step.changes_fields and not step.needs_photo:
            yield from self._send(step, None, "doubted")

    def _update(self, step: Step) -> Sending[None]:
        answer = yield from self._send(step, None, "doubted" if step.needs_proof else step.trust)
        if isinstance(answer, Refusal):
            if answer.code != "not_found":  # The person must not keep access that the list has taken away.
                yield from self._send(step, None, "doubted")
        elif answer.withheld:
            self._refuse(step, MAY_BE_ANOTHER)

    def _send_photos(self, step: Step) -> Sending[None]:
        last, codes = None, set()
        for photo in step.photos.values():
            answer = yield from self._send(step, photo, step.trust, must_exist=last is not None)
            if isinstance(answer, Refusal):
                codes.add(answer.code)
            else:
                last = answer
        if last and step.state is None:
            self.outcome.joined.append(step.person.subject_id)
        if last and last.withheld:
            self._refuse(step, MAY_BE_ANOTHER)
        # A photo that is only too poor says nothing against the rest of its row.
        is_unusable = not last and codes.isdisjoint(
            {*OTHER_PERSON, "not_found", "blocked", "invalid_request"}
        )
        if is_unusable and step.changes_fields and not step.needs_photo:
            yield from self._update(step)

    def _refuse(self, step: Step, reason: str) -> None:
        self.outcome.refusals.append(step.person.refusal("doubted", reason))

    def _send(
        self, step: Step, photo: Item | None, trust: Trust, must_exist: bool = False
    ) -> Sending[ImportedSubject | Refusal]:
        """Send the whole row, and note its outcome."""
        fields: dict[str, Any] = {**step.row.access, "list_name": self.terms.list_name, "trust": trust}
        fields |= {"adopt": step.adopts, "must_exist": must_exist or step.state is not None}
        if trust not in UNTRUSTED:
            fields |= {"metadata": step.row.metadata, "image_hashes": _hashes(step, photo is not None)}
        try:
            answer = yield from self.target.send(step.person, photo, fields)
        except Denied as error:
            if error.code != "forbidden":
                raise
            # A scope that only this change needs must not stop the changes of the others.
            answer = Refusal(photo or step.person.items[0], error.code, error.detail)
        if isinstance(answer, Refusal):
            self.outcome.refusals.append(answer)
        elif step.state:
            self._note(step.state, answer, sent_photo=photo is not None)
        elif "suspended" in answer.changed and "suspended_by_list" not in answer.changed:
            self.outcome.still_suspended.append(step.person.subject_id)
        return answer

    def _note(self, state: SyncState, answer: ImportedSubject, sent_photo: bool) -> None:
        name, outcome = state.subject_id, self.outcome
        changed = set(answer.changed) - {"left_list", "suspended_by_list", "row_unreadable"}
        if "left_list" in answer.changed:
            changed.discard("suspended")
            if name not in outcome.returned:
                outcome.returned.append(name)
                if state.suspended and not state.suspended_by_list:
                    outcome.still_suspended.append(name)
        if answer.replaced or sent_photo:
            changed.add("image")
        if answer.other_face and name not in outcome.other_face:
            outcome.other_face.append(name)
        if changed:
            outcome.changed[name] |= changed
        if answer.overridden:
            outcome.overridden[name].update(answer.overridden)


def _holds_back(step: Step, answer: ImportedSubject) -> bool:
    """Return whether an untrusted row has a change that was not made."""
    metadata = step.before.metadata
    differs = any(value != metadata.get(name) for name, value in step.row.metadata.items())
    return bool(answer.withheld) or step.drops_photos or differs


def _hashes(step: Step, with_photo: bool) -> list[str]:
    """Return the images that the subject is to keep or to get. The list's others are deleted."""
    if step.state is None or step.drops_photos or (with_photo and step.is_complete):
        return list(step.listed)
    # The old photos stay until a new one is accepted, and while one of the files cannot be read.
    has_listed = with_photo or not step.listed.keys().isdisjoint(step.state.images)
    return [*step.listed, *step.state.imported_images] if has_listed else []
