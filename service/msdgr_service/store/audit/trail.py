"""The table of audit entries. server/audit/record.py decides what goes into it.

An entry names a subject only by a pseudonym and a random id, so it can stay after the subject is erased.
"""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import JsonValue
from sqlalchemy import ColumnElement, and_, case, delete, func, select, tuple_
from sqlalchemy.orm import Session

from msdgr_service.domain.events import REFUSED_CLAIMS, OtherReason
from msdgr_service.domain.profiles import Barred
from msdgr_service.domain.record import Record
from msdgr_service.store.audit.events import Events
from msdgr_service.store.audit.refusals import Refusals
from msdgr_service.store.database.connections import insert_if_absent, rows_of
from msdgr_service.store.database.tables import AuditRow, EventRow, RefusalRow
from msdgr_service.store.database.times import to_microseconds
from msdgr_service.store.keys.encryption import Keyring

DECIDING_ACTIONS, DECIDED_OUTCOMES = ("verify", "identify"), ("match", "no_match")
# With these reasons, nobody was recognised. With all others, the entry's subject was.
UNRECOGNISED = ("no_match", "not_live")
# Request ids have no index, so one is only looked for among this many of the newest entries.
RECENT_ENTRIES = 50_000


class Party(Record):
    """A subject that an entry is about."""

    pseudonym: str
    subject: int | None = None  # the internal id
    template_id: str | None = None
    score: float | None = None
    barred: Barred | None = None


class Entry(Record):
    entry_id: str  # For a decision, this is the decision_id.
    time: datetime
    key_id: str
    key_name: str
    request_id: str | None
    action: str
    outcome: str
    gallery: str | None
    subject: Party | None
    runner_up: Party | None
    details: dict[str, JsonValue]
    reason: str | None = None  # Only an event or a look has one.
    camera: str | None = None
    position: int | None = None  # among the events. It is filled in on reading, so that exports have it
    # The internal id of the subject who came closest, if nobody was recognised. Only `Refusals` stores it.
    closest: int | None = None

    @property
    def is_decision(self) -> bool:
        return self.action in DECIDING_ACTIONS and self.outcome in DECIDED_OUTCOMES

    @property
    def is_event(self) -> bool:
        return self.is_decision or self.reason in set(OtherReason)

    @property
    def is_comparison(self) -> bool:
        """Whether this is a verification of two images, which is about no subject."""
        return self.is_decision and self.action == "verify" and self.subject is None

    @property
    def recognised(self) -> Party | None:
        """The subject whom a decision recognised, whether or not they may pass."""
        return None if self.reason in (*UNRECOGNISED, *REFUSED_CLAIMS.values()) else self.subject

    @property
    def owner(self) -> Party | None:
        """The subject whom the entry is filed under.

        A verification is filed under the id that was claimed. A search that recognised nobody belongs to
        nobody, although the first release stored the nearest subject with it.
        """
        return self.recognised if self.action == "identify" else self.subject

    def with_reason(self) -> "Entry":
        """Return the entry, with the reason worked out if it is a decision of the first release."""
        if self.reason or not self.is_decision:
            return self
        party, threshold = self.subject, self.details.get("threshold")
        reached = party and party.score and isinstance(threshold, int | float) and party.score >= threshold
        refusal = party.barred if party and reached and party.barred else "no_match"
        return self.model_copy(update={"reason": "matched" if self.outcome == "match" else refusal})

    @property
    def cursor(self) -> str:
        return f"{to_microseconds(self.time)}.{self.entry_id}"


def derived_id(source: str, kind: str) -> str:
    """Return the id of an entry that is written only once for its source, which is given as a UUID."""
    return str(uuid.uuid5(uuid.UUID(source), kind))


def _parsed(body: str, position: int | None, closest: int | None = None) -> Entry:
    entry = Entry.model_validate_json(body).with_reason()
    return entry.model_copy(update={"position": position, "closest": closest})


def _columns(entry: Entry) -> dict[str, object]:
    return {
        "id": entry.entry_id,
        "time": to_microseconds(entry.time),
        "key_id": entry.key_id,
        "action": entry.action,
        "gallery": entry.gallery,
        "subject": entry.owner and entry.owner.pseudonym,
        "reason": entry.reason,
        "camera": entry.camera,
        "body": entry.model_dump_json(exclude={"position", "closest"}),
    }


@dataclass(frozen=True)
class Filter:
    galleries: Sequence[str] = ()
    subject_id: str | None = None
    key_id: str | None = None
    action: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    reason: str | None = None
    camera: str | None = None
    closest: Sequence[int] | None = None  # the internal ids of subjects


_ENTRIES = (
    select(AuditRow.body, EventRow.position, RefusalRow.subject)
    .outerjoin_from(AuditRow, EventRow)
    .outerjoin(RefusalRow, and_(RefusalRow.entry == AuditRow.id, RefusalRow.unconfirmed))
)
_IS_COMPARISON = and_(AuditRow.action == "verify", AuditRow.subject.is_(None), AuditRow.reason.is_not(None))


@dataclass(frozen=True)
class Trail:
    _session: Session
    _keyring: Keyring

    def append(self, entry: Entry) -> None:
        columns = _columns(entry)
        statement = f"INSERT INTO audit ({','.join(columns)}) VALUES ({','.join('?' * len(columns))})"
        rows_of(self._session, statement, *columns.values())
        if entry.is_event:
            Events(self._session).add(entry.entry_id)
            self._link_refusal(entry)

    def append_once(self, entry: Entry) -> None:
        """Add an entry, unless one with its id is here already."""
        if insert_if_absent(self._session, AuditRow, **_columns(entry)) and entry.is_event:
            Events(self._session).add(entry.entry_id)

    def restore(self, entry: Entry) -> None:
        """Add an entry from an export, unless it is here already."""
        entry = entry.with_reason()
        if insert_if_absent(self._session, AuditRow, **_columns(entry)) and entry.is_event:
            Events(self._session).restore(entry.entry_id, entry.position or to_microseconds(entry.time))
            self._link_refusal(entry)

    def _link_refusal(self, entry: Entry) -> None:
        subject = entry.owner.subject if entry.owner else entry.closest
        if subject and entry.outcome == "no_match":
            Refusals(self._session).add(entry.entry_id, subject, entry.time, unconfirmed=not entry.owner)

    def marked_wrong(self, decision_ids: Iterable[str]) -> set[str]:
        """Return those of the decisions that have been marked as wrong."""
        marks = {derived_id(each, "mark_wrong"): each for each in decision_ids}
        return {
            marks[each] for each in self._session.scalars(select(AuditRow.id).where(AuditRow.id.in_(marks)))
        }

    def get(self, entry_id: str) -> Entry | None:
        row = self._session.execute(_ENTRIES.where(AuditRow.id == entry_id)).first()
        return _parsed(*row) if row else None

    def recent_of_request(self, wanted: Filter, request_id: str) -> list[Entry]:
        """Return the recent entries that pass the filter, and were made by calls with this request id."""
        times = select(AuditRow.time).order_by(AuditRow.time.desc())
        oldest = self._session.scalar(times.offset(RECENT_ENTRIES).limit(1)) or 0
        has_id = AuditRow.body.contains(request_id, autoescape=True)
        query = _ENTRIES.where(AuditRow.time >= oldest, *self._conditions(wanted), has_id)
        entries = (_parsed(*row) for row in self._session.execute(query))
        return [entry for entry in entries if entry.request_id == request_id]

    def page(self, wanted: Filter, cursor: str, limit: int) -> list[Entry]:
        """Return the entries that come after the cursor, newest first."""
        query = _ENTRIES.where(*self._conditions(wanted))
        if cursor:
            time, _, entry_id = cursor.partition(".")
            query = query.where(tuple_(AuditRow.time, AuditRow.id) < (int(time), entry_id))
        query = query.order_by(AuditRow.time.desc(), AuditRow.id.desc()).limit(limit)
        return [_parsed(*row) for row in self._session.execute(query)]

    def all(self, wanted: Filter) -> Iterator[Entry]:
        cursor = ""
        while page := self.page(wanted, cursor, 1000):
            yield from page
            cursor = page[-1].cursor

    def events(self, wanted: Filter, after: int, limit: int) -> tuple[list[Entry], int]:
        """Look at up to `limit` events after a position, in order.

        Return those that pass the filter, and the position of the last one that was looked at.
        """
        following = select(EventRow.position).where(EventRow.position > after).order_by(EventRow.position)
        last = max(self._session.scalars(following.limit(limit)), default=after)
        query = select(AuditRow.body, EventRow.position).join_from(EventRow, AuditRow)
        query = query.where(EventRow.position > after, EventRow.position <= last, *self._conditions(wanted))
        return [_parsed(*row) for row in self._session.execute(query.order_by(EventRow.position))], last

    def count_decisions(self, wanted: Filter) -> dict[str, int]:
        """Return the number of decisions that pass the filter, by the reason of their events."""
        shown = case((_IS_COMPARISON, OtherReason.COMPARED.value), else_=AuditRow.reason).label("shown")
        query = select(shown, func.count()).where(*self._conditions(wanted))
        query = query.where(AuditRow.action.in_(DECIDING_ACTIONS)).group_by("shown")
        return {reason: count for reason, count in self._session.execute(query) if reason}

    def delete_before(self, time: datetime, limit: int) -> int:
        """Delete up to `limit` older entries, with their events and snapshots. Return how many there were."""
        oldest = select(AuditRow.id).where(AuditRow.time < to_microseconds(time)).order_by(AuditRow.time)
        if ids := self._session.scalars(oldest.limit(limit)).all():
            Events(self._session).note_expiry(ids)
            self._session.execute(delete(AuditRow).where(AuditRow.id.in_(ids)))
        return len(ids)

    def pseudonym(self, subject_id: str) -> str:
        """Return the pseudonym that new entries use for this subject."""
        return self._keyring.pseudonym(subject_id)

    def pseudonyms(self, subject_id: str) -> list[str]:
        """Return all pseudonyms of the subject. Entries restored from another database use other ones."""
        return [self._keyring.pseudonym(subject_id, key) for key in self.pseudonym_keys()]

    def pseudonym_keys(self) -> list[bytes]:
        return self._keyring.pseudonym_keys(self._session)

    def is_among(self, pseudonym_keys: Iterable[bytes]) -> bool:
        """Return whether one of the keys is this database's own, and not only restored into it."""
        return self.pseudonym("") in (self._keyring.pseudonym("", key) for key in pseudonym_keys)

    def add_pseudonym_key(self, key: bytes) -> None:
        self._keyring.add_pseudonym_key(self._session, key)

    def _conditions(self, wanted: Filter) -> Iterator[ColumnElement[bool]]:
        if wanted.galleries:
            yield AuditRow.gallery.in_(wanted.galleries)
        if wanted.subject_id:
            yield AuditRow.subject.in_(self.pseudonyms(wanted.subject_id))
        if wanted.closest is not None:
            links = select(RefusalRow.entry).where(
                RefusalRow.subject.in_(wanted.closest), RefusalRow.unconfirmed
            )
            yield AuditRow.id.in_(links.correlate(None))
        if wanted.key_id:
            yield AuditRow.key_id == wanted.key_id
        if wanted.action:
            yield AuditRow.action == wanted.action
        if wanted.reason == OtherReason.COMPARED:
            yield _IS_COMPARISON
        elif wanted.reason:
            yield and_(AuditRow.reason == wanted.reason, ~_IS_COMPARISON)
        if wanted.camera:
            yield AuditRow.camera == wanted.camera
        if wanted.since:
            yield AuditRow.time >= to_microseconds(wanted.since)
        if wanted.until:
            yield AuditRow.time < to_microseconds(wanted.until)
