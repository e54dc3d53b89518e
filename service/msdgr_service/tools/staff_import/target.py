"""The gallery that an import writes to, and the calls that plain imports and syncs share."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from msdgr_client import BadInput, Client, Conflict, Denied, ImportedSubject, Throttled
from msdgr_client.calls import Modality
from msdgr_client.imports import RowError
from msdgr_service.schemas.staff_lists import BLOCKED, IDS_IN_A_CHECK, ROWS_IN_A_BATCH
from msdgr_service.tools.staff_import.dates import DateOrder
from msdgr_service.tools.staff_import.items import Item, Refusal
from msdgr_service.tools.staff_import.people import Dialect, Person, by_subject_id, read_person, valid_groups
from msdgr_service.tools.staff_import.photos import read_photo

NEEDS_PHOTO = (
    "Nobody with this subject_id is enrolled, so the row needs an image. "
    "If the list has photos under another header, give --column image=HEADER."
)
DELETED = "The subject was erased while the sync ran, so the sync did not create them again."
MAY_BE_ANOTHER = (
    "Nothing shows that this row is about the person who has this id, so it gives no access. "
    "If it is, an admin can give --confirm with the id. If two people have had the id, delete the subject."
)
# A photo that is refused with one of these shows that its row may be about somebody else.
OTHER_PERSON = ("subject_mismatch", "duplicate")
BATCH_BYTES = 4 * 2**20  # A call takes no further row once it has this much of images.
Job = TypeVar("Job")
Result = TypeVar("Result")
# The work for one person. It yields each row that it wants sent and is given the answer, so that the rows of
# many people can share a call. Call one such function from another with `yield from`.
Sending = Generator[dict[str, Any], ImportedSubject | RowError, Result]
# Takes a description, the results and their number, and yields the results while it shows the progress.
Progress = Callable[[str, Iterable[None], int], Iterable[None]]


@dataclass(frozen=True)
class Listing:
    """A list that has been read, with what the service said about it."""

    people: list[Person]  # without those whose id is blocked
    subject_ids: set[str]  # likewise
    without_id: list[Refusal]
    blocked: list[Refusal]
    dialect: Dialect
    gallery: str
    keep_images: bool | None  # None if the gallery does not exist
    last: Item


@dataclass(frozen=True)
class Target:
    client: Client
    gallery: str
    modality: Modality
    options: dict[str, Any]  # further fields for every row
    dry_run: bool
    jobs: int
    progress: Progress
    confirmed: frozenset[str] = field(default_factory=frozenset)  # the ids that an admin has confirmed

    def check(self, items: list[Item], order: DateOrder | None, suspends: dict[str, bool]) -> Listing:
        """Ask the service about the list's ids and groups, and read the people's dates in its time zone."""
        rows, without_id = by_subject_id(items)
        # An id may have been erased in the form in which it is typed.
        typed, _ = by_subject_id([replace(item, subject_id=item.typed_id) for item in items if item.typed_id])
        ids, groups, erased, usual = list(rows | typed), valid_groups(items), set(), []
        for start in range(0, max(len(ids), len(groups), 1), IDS_IN_A_CHECK):
            part = slice(start, start + IDS_IN_A_CHECK)
            check = self.client.check_import(ids[part], gallery=self.gallery, groups=groups[part])
            erased.update(check.blocked)
            usual += check.groups
        blocked = {name for name, own in rows.items() if erased & {name, *(item.typed_id for item in own)}}
        dialect = Dialect(ZoneInfo(check.time_zone), order, suspends, dict(zip(groups, usual, strict=True)))
        people = [read_person(name, own, dialect) for name, own in rows.items() if name not in blocked]
        for person in people:
            if person.is_clear and person.subject_id in self.confirmed:
                person.trust = "confirmed"
        refusals = [Refusal(item, "blocked", BLOCKED) for name in blocked for item in rows[name]]
        return Listing(
            people,
            rows.keys() - blocked,
            without_id,
            refusals,
            dialect,
            check.gallery,
            check.keep_images,
            items[-1],
        )

    @contextmanager
    def keeping_images(self, listing: Listing) -> Iterator[None]:
        """Make the gallery keep the images that are enrolled from now on."""
        creates = listing.keep_images is None and not self.dry_run
        if creates:
            self.client.create_gallery(listing.gallery, keep_images=True)
        elif not (self.dry_run or listing.keep_images):
            self.client.update_gallery(listing.gallery, keep_images=True)
        try:
            yield
        finally:
            if creates:
                with suppress(Conflict):  # This deletes it only if nobody was enrolled.
                    self.client.delete_gallery(listing.gallery)

    def send(
        self, person: Person, photo: Item | None, fields: dict[str, Any]
    ) -> Sending[ImportedSubject | Refusal]:
        """Import one photo, or none, with some of the person's fields.

        Each photo has a row of its own, so that a bad one does not stop the others.
        """
        images = []
        if photo:
            if isinstance(image := read_photo(photo), Refusal):
                return image
            images.append(image)
        row = {"subject_id": person.subject_id, "images": images, "modality": self.modality, **self.options}
        given = {name: "" if value is None else value for name, value in fields.items()}
        answer = yield {**row, **given, "dry_run": self.dry_run}
        if isinstance(answer, ImportedSubject):
            return answer
        if answer.code in ("forbidden", "locked"):
            raise (Denied if answer.code == "forbidden" else Throttled)(answer.code, answer.detail)
        if answer.code == "not_found":
            return person.refusal("not_found", DELETED if fields.get("must_exist") else NEEDS_PHOTO)
        return Refusal(photo or person.items[0], answer.code, answer.detail.removeprefix("image: "))

    def send_all(self, description: str, work: Callable[[Job], Sending[None]], jobs: Sequence[Job]) -> None:
        """Do the jobs in parallel groups. The rows of a group are sent together.

        That puts a person's second photo after the others' first, so `--jobs 1` makes no groups.
        """
        size = min(math.ceil(len(jobs) / self.jobs), ROWS_IN_A_BATCH if self.jobs > 1 else 1)
        self._run(description, lambda group: self._send_together(map(work, group)), jobs, size)

    def run_all(self, description: str, work: Callable[[Job], None], jobs: Sequence[Job]) -> None:
        """Do the jobs, which make their own calls, in parallel."""
        self._run(description, lambda group: work(*group), jobs, 1)

    def _run(
        self, description: str, work: Callable[[Sequence[Job]], None], jobs: Sequence[Job], size: int
    ) -> None:
        """Work on groups of `size` jobs. An error, such as a revoked key, stops those not yet begun."""
        if not jobs:
            return
        pool, groups = (
            ThreadPoolExecutor(self.jobs),
            [jobs[at : at + size] for at in range(0, len(jobs), size)],
        )
        try:
            finished = zip(pool.map(work, groups), groups, strict=True)
            done = (repeat(None, len(group)) for _, group in finished)
            for _ in self.progress(description, chain.from_iterable(done), len(jobs)):
                pass
        finally:
            pool.shutdown(cancel_futures=True)

    def _send_together(self, people: Iterable[Sending[None]]) -> None:
        waiting: deque[tuple[Sending[None], Any]] = deque((person, None) for person in people)
        while waiting:
            senders, rows, size = [], [], 0
            while waiting and size < BATCH_BYTES:
                person, answer = waiting.popleft()
                with suppress(StopIteration):
                    rows.append(person.send(answer))
                    senders.append(person)
                    size += sum(map(len, rows[-1]["images"]))
            if rows:
                waiting.extendleft(reversed(list(zip(senders, self._answers(rows), strict=True))))

    def _answers(self, rows: list[dict[str, Any]]) -> list[ImportedSubject | RowError]:
        try:
            results = self.client.import_subjects(rows, gallery=self.gallery).results
        except BadInput as error:
            if len(rows) == 1:
                return [RowError(code=error.code, detail=error.detail)]
            return [answer for row in rows for answer in self._answers([row])]  # Together they are too large.
        return [answer for each in results if (answer := each.subject or each.error)]
