"""The calls that read the audit trail."""

from dataclasses import replace

from msdgr.errors import Code, MsdgrError
from msdgr_client.answers import AuditEntry, AuditPage, AuditParty, DecisionCounts, Snapshot
from msdgr_service.domain.keys import Key
from msdgr_service.schemas.requests import AuditRequest, CountRequest, DecisionRequest
from msdgr_service.server.audit.events import galleries_to_read
from msdgr_service.store.audit.trail import Entry, Filter, Party
from msdgr_service.store.installation import Installation
from msdgr_service.store.transaction import Transaction

IDS_PER_QUERY = 1000  # A person's report may have more entries than a query may have values.


def list_audit(installation: Installation, key: Key, request: AuditRequest) -> AuditPage:
    """Return a page of the audit trail, newest first."""
    filters = request.model_dump(exclude={"gallery", "limit", "cursor", "closest"})
    wanted = Filter(galleries_to_read(key, request.gallery), **filters)
    with installation.store.read_transaction() as transaction:
        if request.closest:
            subjects = (gallery.find(request.closest) for gallery in transaction.galleries())
            wanted = replace(wanted, closest=[subject.id for subject in subjects if subject])
        found = transaction.trail.page(wanted, request.cursor, request.limit + 1)
        page = found[: request.limit]
        cursor = page[-1].cursor if len(found) > len(page) else None
        return AuditPage(entries=with_subject_ids(transaction, page), next_cursor=cursor)


def count_decisions(installation: Installation, key: Key, request: CountRequest) -> DecisionCounts:
    """Count decisions by their reason. Without `since`, it counts from midnight in the server's time zone."""
    since = request.since or installation.now().replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    galleries = galleries_to_read(key, request.gallery)
    wanted = Filter(galleries, since=since, until=request.until, camera=request.camera)
    with installation.store.read_transaction() as transaction:
        reasons = transaction.trail.count_decisions(wanted)
    return DecisionCounts(since=since, total=sum(reasons.values()), reasons=reasons)


def get_decision(installation: Installation, key: Key, request: DecisionRequest) -> AuditEntry:
    """Return a decision's audit entry: the subject, runner-up, reason, threshold, pack and calibration."""
    with installation.store.read_transaction() as transaction:
        return with_subject_ids(transaction, [decision_entry(transaction, key, request.decision_id)])[0]


def get_snapshot(installation: Installation, key: Key, request: DecisionRequest) -> Snapshot:
    """Return the small picture that was kept with a decision. Its gallery must have `snapshot_hours` set."""
    with installation.store.read_transaction() as transaction:
        return Snapshot(image=snapshot_of(transaction, decision_entry(transaction, key, request.decision_id)))


def snapshot_of(transaction: Transaction, decision: Entry) -> bytes:
    """Return the decision's snapshot as a JPEG file, or raise `not_found`."""
    if (jpeg := transaction.snapshots.get(decision.entry_id)) is None:
        raise MsdgrError(
            Code.NOT_FOUND,
            "The decision has no snapshot. Its gallery kept none, it has expired, or its subject was erased.",
        )
    return jpeg


def decision_entry(transaction: Transaction, key: Key, decision_id: str) -> Entry:
    """Return the entry if the key may read it, or raise `not_found`."""
    entry = transaction.trail.get(decision_id)
    if entry is None or not key.may_use(entry.gallery):
        raise MsdgrError(Code.NOT_FOUND, "There is no such decision, or its audit entry has expired.")
    return entry


def with_subject_ids(transaction: Transaction, entries: list[Entry]) -> list[AuditEntry]:
    """Turn stored entries into answers, which also name each subject who has not been erased."""
    parties = [party for entry in entries for party in (entry.subject, entry.runner_up) if party]
    subjects = {party.subject for party in parties} | {entry.closest for entry in entries}
    names = transaction.subject_ids([each for each in subjects if each])
    ids = [entry.entry_id for entry in entries if entry.is_decision]
    batches = [ids[start : start + IDS_PER_QUERY] for start in range(0, len(ids), IDS_PER_QUERY)]
    pictured = {entry_id for batch in batches for entry_id in transaction.snapshots.among(batch)}
    wrong = {entry_id for batch in batches for entry_id in transaction.trail.marked_wrong(batch)}

    def named(party: Party | None) -> AuditParty | None:
        return AuditParty(**party.model_dump(), subject_id=names.get(party.subject or 0)) if party else None

    return [
        AuditEntry(
            **entry.model_dump(exclude={"closest"})
            | {"subject": named(entry.subject), "runner_up": named(entry.runner_up)},
            snapshot=entry.entry_id in pictured,
            closest=names.get(entry.closest or 0),
            marked_wrong=entry.entry_id in wrong,
        )
        for entry in entries
    ]
