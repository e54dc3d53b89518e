"""The gallery that an import writes to, and the calls that plain imports and syncs share."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from msdgr_client import BadInput, Client, Conflict, ImportedSubject, NotFound
from msdgr_client.calls import Modality
from msdgr_service.schemas.staff_lists import BLOCKED, IDS_IN_A_CHECK
from msdgr_service.tools.staff_import.dates import DateOrder
from msdgr_service.tools.staff_import.items import Item, Refusal
from msdgr_service.tools.staff_import.people import Calendar, Person, by_subject_id, read_person
from msdgr_service.tools.staff_import.photos import read_photo

NEEDS_PHOTO = (
    "Nobody with this subject_id is enrolled, so the row needs an image. "
    "If the list has photos under another header, give --column image=HEADER."
)
Job = TypeVar("Job")
# Takes a description, the results and their number, and yields the results while it shows the progress.
Progress = Callable[[str, Iterable[None], int], Iterable[None]]


@dataclass(frozen=True)
class Listing:
    """A list that has been read, with what the service said about it."""

    people: list[Person]  # without those whose id is blocked
    subject_ids: set[str]
    without_id: list[Refusal]
    blocked: list[Refusal]
    calendar: Calendar
    gallery: str
    keep_images: bool | None  # None if the gallery does not exist
    cut_off: bool  # The file seems to end in the middle of a row.


@dataclass(frozen=True)
class Target:
    client: Client
    gallery: str
    modality: Modality
    options: dict[str, Any]  # further fields for every call of `import_subject`
    dry_run: bool
    jobs: int
    progress: Progress

    def check(self, items: list[Item], order: DateOrder | None) -> Listing:
        """Ask the service about the list's ids, and read the people's dates in its time zone."""
        rows, without_id = by_subject_id(items)
        ids, blocked = list(rows), set()
        for start in range(0, len(ids) or 1, IDS_IN_A_CHECK):
            check = self.client.check_import(ids[start : start + IDS_IN_A_CHECK], gallery=self.gallery)
            blocked.update(check.blocked)
        calendar = Calendar(ZoneInfo(check.time_zone), order)
        return Listing(
            [read_person(name, own, calendar) for name, own in rows.items() if name not in blocked],
            set(rows),
            without_id,
            [Refusal(item, "blocked", BLOCKED) for name in blocked for item in rows[name]],
            calendar,
            check.gallery,
            check.keep_images,
            items[-1].cut_off,
        )

    def keep_images(self, listing: Listing) -> None:
        """Make the gallery keep the images that are enrolled from now on."""
        if self.dry_run or listing.keep_images:
            return
        change = self.client.create_gallery if listing.keep_images is None else self.client.update_gallery
        change(listing.gallery, keep_images=True)

    def send(self, person: Person, photo: Item | None, fields: dict[str, Any]) -> ImportedSubject | Refusal:
        """Import one photo, or none, with some of the person's fields.

        Each photo has a call of its own, so that a bad one does not stop the others.
        """
        images = []
        if photo:
            if isinstance(image := read_photo(photo), Refusal):
                return image
            images.append(image)
        given: dict[str, Any] = {name: "" if value is None else value for name, value in fields.items()}
        try:
            return self.client.import_subject(
                person.subject_id, *images, gallery=self.gallery, modality=self.modality,
                dry_run=self.dry_run, **self.options, **given,
            )  # fmt: skip
        except NotFound:
            return person.refusal("not_found", NEEDS_PHOTO)
        except (BadInput, Conflict) as error:
            return Refusal(photo or person.items[0], error.code, error.detail.removeprefix("image: "))

    def run_all(self, description: str, work: Callable[[Job], None], jobs: Sequence[Job]) -> None:
        """Do the jobs in parallel. An error, such as a key that does not work, stops those not yet begun."""
        if not jobs:
            return
        pool = ThreadPoolExecutor(self.jobs)
        try:
            for _ in self.progress(description, pool.map(work, jobs), len(jobs)):
                pass
        finally:
            pool.shutdown(cancel_futures=True)
