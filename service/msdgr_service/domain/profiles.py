"""A subject's profile, and the status that follows from it."""

from datetime import date, datetime, time, tzinfo
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, JsonValue

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.record import Record

Barred = Literal["suspended", "expired", "erasure_due", "not_yet_valid", "not_in_group"]
Status = Literal["active", "suspended", "expired", "erasure_due", "not_yet_valid"]
# The day is strict, because pydantic would otherwise turn a time at midnight into a whole day.
DayOrTime = Annotated[date, Field(strict=True)] | AwareDatetime


class Profile(Record):
    """A subject's id, metadata and status."""

    subject_id: str
    metadata: dict[str, JsonValue]
    created_at: datetime
    suspended: bool = False
    valid_until: DayOrTime | None = None
    erase_on: date | None = None
    created_by: str | None = None  # the id of the key that first enrolled the subject
    valid_from: DayOrTime | None = None
    groups: list[str] = Field(default_factory=list)
    managed_by: str | None = None  # the name of the staff list that manages the subject
    suspended_by_list: bool = False  # Only such a suspension may be lifted by the staff list.
    left_list: bool = False  # The subject was missing from that list at its last sync.
    left_on: date | None = None  # the day on which a sync first missed them
    row_unreadable: bool = False  # The list has suspended them only because it cannot read their row.
    # The groups and dates that an admin has changed since that list last set them.
    changed_by_hand: list[str] = Field(default_factory=list)
    # The hashes of the images that an import enrolled, and that a sync may replace.
    imported_images: list[str] = Field(default_factory=list)

    @property
    def is_imported(self) -> bool:
        return bool(self.managed_by or self.imported_images)

    def is_due_for_erasure(self, today: date) -> bool:
        return self.erase_on is not None and self.erase_on <= today

    def is_not_yet_valid(self, now: datetime) -> bool:
        """Return whether `valid_from` is still to come. `now` must be in the site's time zone."""
        start = self.valid_from
        return start is not None and (now < start if isinstance(start, datetime) else now.date() < start)

    def is_expired(self, now: datetime) -> bool:
        """Return whether `valid_until` has passed. A day lasts to its end in the time zone of `now`."""
        end = self.valid_until
        return end is not None and (now >= end if isinstance(end, datetime) else now.date() > end)

    def statuses(self, now: datetime) -> list[Status]:
        """Return every status that applies, the most important first."""
        applies: dict[Status, bool] = {
            "erasure_due": self.is_due_for_erasure(now.date()),
            "expired": self.is_expired(now),
            "suspended": self.suspended,
            "not_yet_valid": self.is_not_yet_valid(now),
        }
        return [status for status in applies if applies[status]] or ["active"]

    def status(self, now: datetime) -> Status:
        return self.statuses(now)[0]


def instant(value: date, day_at: time, zone: tzinfo) -> datetime:
    """Return a time as it is, and a day as the given time of that day."""
    return value if isinstance(value, datetime) else datetime.combine(value, day_at, zone)


def require_dates_in_order(before: Profile, after: Profile, zone: tzinfo) -> None:
    """Refuse a change of dates that leaves the subject's first day after their last."""
    start, end = after.valid_from, after.valid_until
    changed = (start, end) != (before.valid_from, before.valid_until)
    if changed and start and end and instant(start, time.min, zone) > instant(end, time.max, zone):
        raise MsdgrError(
            Code.INVALID_REQUEST,
            "valid_from must not be after valid_until.",
        )
