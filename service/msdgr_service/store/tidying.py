"""Deletes many rows, in short transactions, so that doors do not wait."""

from datetime import datetime, timedelta

from msdgr_service.store.steps import run_batches
from msdgr_service.store.store import Store


def delete_expired_snapshots(store: Store) -> None:
    """Delete the snapshots that are too old. While the clock is doubted, only unwanted ones are deleted."""
    now = store.clock.trusted_now()
    run_batches(store, lambda each, limit: each.snapshots.delete_expired(now, limit))


def delete_expired_records(store: Store, now: datetime, audit_period: timedelta) -> None:
    """Delete the old audit entries, failed attempts and idempotency receipts. `now` must be trusted."""
    run_batches(store, lambda each, limit: each.trail.delete_before(now - audit_period, limit))
    run_batches(store, lambda each, limit: each.attempts.delete_expired(now, limit))
    run_batches(store, lambda each, limit: each.receipts.delete_expired(now, limit))
