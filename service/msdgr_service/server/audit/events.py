"""Reads events in order, a page at a time. server/api/feed.py turns the pages into a stream."""

from dataclasses import dataclass, replace

from msdgr.errors import Code, MsdgrError
from msdgr_client.answers import Event
from msdgr_service.domain.events import OtherReason
from msdgr_service.domain.keys import Key
from msdgr_service.schemas.requests import EventsRequest
from msdgr_service.store.audit.events import number_queued_events
from msdgr_service.store.audit.trail import Entry, Filter, Party
from msdgr_service.store.database.times import now_in_microseconds
from msdgr_service.store.store import Store

PAGE_SIZE = 200


@dataclass(frozen=True)
class Cursor:
    """Which events a reader wants, and how far they have read."""

    wanted: Filter
    position: int
    expired_before_start: int  # The reader is not told about events that were gone when they began.


def newest_position(store: Store) -> int:
    """Return a position that comes after every decision which has been committed."""
    number_queued_events(store.database)
    with store.read_transaction() as transaction:
        return transaction.events.newest()


def first_cursor(store: Store, key: Key, request: EventsRequest) -> Cursor:
    """Return where a new stream starts, or raise `events_expired` if that would leave a gap."""
    wanted = Filter(galleries_to_read(key, request.gallery), camera=request.camera)
    newest = newest_position(store)
    position = int(request.last_event_id) if request.last_event_id else newest
    if position > max(newest, now_in_microseconds()):
        raise MsdgrError(Code.INVALID_REQUEST, "last_event_id: No event has had this id.")
    with store.read_transaction() as transaction:
        expired = transaction.events.last_expired(wanted.galleries, wanted.camera)
    if 0 < position < expired:
        raise _expired()
    return Cursor(wanted, position, expired)


def galleries_to_read(key: Key, gallery: str | None) -> list[str]:
    """Return the gallery that was asked for, or else the key's. An empty list means all galleries."""
    if gallery is None:
        return key.galleries
    key.require_gallery(gallery)
    return [gallery]


def next_page(store: Store, cursor: Cursor) -> tuple[list[Event], Cursor]:
    """Return the next events, and the cursor after them. Subjects who have been erased are not named."""
    with store.read_transaction() as transaction:
        expired = transaction.events.last_expired(cursor.wanted.galleries, cursor.wanted.camera)
        if expired > max(cursor.position, cursor.expired_before_start):
            raise _expired()
        entries, last = transaction.trail.events(cursor.wanted, cursor.position, PAGE_SIZE)
        if last == cursor.position:  # The newest events may have expired, if they were not the reader's.
            last = max(last, transaction.events.newest())
        if not entries:
            return [], replace(cursor, position=last)
        names = transaction.subject_ids({each.subject.subject or 0 for each in entries if each.subject})
        pictured = transaction.snapshots.among([entry.entry_id for entry in entries])
    events = [_event(entry, names, entry.entry_id in pictured) for entry in entries]
    return events, replace(cursor, position=last)


def _event(entry: Entry, names: dict[int, str], has_snapshot: bool) -> Event:
    def name_of(party: Party | None) -> str | None:
        return names.get(party.subject or 0) if party else None

    return Event.model_validate(
        {
            **entry.model_dump(include={"action", "gallery", "key_id", "key_name", "camera"}),
            "event_id": str(entry.position),
            "decision_id": entry.entry_id,
            "at": entry.time,
            "match": entry.outcome == "match" and not entry.is_comparison,
            "reason": OtherReason.COMPARED if entry.is_comparison else entry.reason,
            "about": entry.details.get("about"),
            "cause": entry.details.get("cause"),
            "subject_id": name_of(entry.recognised),
            "claimed_subject_id": name_of(entry.subject) if entry.action == "verify" else None,
            "face_count": entry.details.get("face_count"),
            **{name: entry.details.get(name) for name in ("live", "liveness_cause", "liveness_detail")},
            "snapshot": has_snapshot,
        }
    )


def _expired() -> MsdgrError:
    return MsdgrError(
        Code.EVENTS_EXPIRED,
        "Some events after this position have expired. Start again from 0, which is the oldest one kept.",
    )
