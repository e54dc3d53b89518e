"""Times as the tables store them, which is in microseconds since 1970."""

from datetime import UTC, datetime, timedelta

EPOCH, MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
TOLERANCE = timedelta(minutes=5) // MICROSECOND  # Clocks that differ by no more than this agree.


def to_microseconds(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def from_microseconds(microseconds: int) -> datetime:
    return EPOCH + microseconds * MICROSECOND


def now_in_microseconds() -> int:
    return to_microseconds(datetime.now(UTC))
