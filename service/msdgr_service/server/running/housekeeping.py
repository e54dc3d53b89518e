"""The background tasks of every server: keep the indexes up to date, learn, and delete what has expired."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from msdgr_service.domain.keys import local_actor
from msdgr_service.server.admin.erasing import erase_subject, remove_deleted_galleries
from msdgr_service.server.decisions.learning import learn_from_doors
from msdgr_service.server.services import Services
from msdgr_service.store.audit.events import number_queued_events
from msdgr_service.store.database.connections import TEMPORARY_ERRORS
from msdgr_service.store.galleries.records import Collection
from msdgr_service.store.shared_redis import RedisUnreachable
from msdgr_service.store.tidying import delete_expired_records, delete_expired_snapshots

log = logging.getLogger(__name__)

SECOND, MINUTE = 1.0, 60.0
LAST_SEEN_SECONDS = 5


def erase_due_subjects(services: Services) -> None:
    """Erase a batch of the subjects whose erasure date has come."""
    if (now := services.clock.trusted_now()) is None:
        return
    today = now.date()
    due = services.store.due_for_erasure(today)
    collections: dict[int, Collection] = {}
    for name, subject_id in due:
        with services.store.transaction() as transaction:
            gallery = transaction.lock(name)
            for subject in gallery.subjects([subject_id]):
                if subject.profile.is_due_for_erasure(today):  # The date may have been changed meanwhile.
                    erased_from = erase_subject(transaction, local_actor("erasure-date"), gallery, subject)
                    collections |= {each.id: each for each in erased_from}
    if due:
        services.purge.after_delete(collections.values())


def delete_expired(services: Services) -> None:
    """Delete expired failed attempts, idempotency receipts, snapshots and audit entries."""
    delete_expired_snapshots(services.store)
    if now := services.clock.trusted_now():
        period = timedelta(services.settings.audit_days)
        delete_expired_records(services.store, now, period)
        services.last_seen.forget_cameras_before(now - period)
    if now := services.clock.trusted_now():  # Deleting may have taken long.
        services.last_seen.bring_back_to(now)
    with services.store.transaction() as transaction:
        transaction.attempts.end_by(datetime.now(UTC) + services.lockout.duration)


def finish_deleting_galleries(services: Services) -> None:
    """Remove what is left of a gallery whose deletion was interrupted."""
    if remove_deleted_galleries(services.store):
        services.purge.after_delete()


def share_last_seen(services: Services) -> None:
    """Save which keys and cameras this server has seen, and read the cameras that the others have."""
    services.last_seen.save()
    services.last_seen.refresh()


@contextmanager
def housekeeping(services: Services) -> Iterator[None]:
    """Run each task in a thread of its own until the block ends.

    Every process runs all of them, so that they go on whichever process has failed.
    """
    stop = threading.Event()

    def update_indexes() -> None:
        while not services.indexes.follow() and not stop.is_set():
            pass

    def repeat(name: str, task: Callable[[], object], seconds: float) -> None:
        last_logged = -MINUTE
        while not stop.is_set():
            try:
                task()
            except RedisUnreachable:
                pass
            except Exception:
                if time.monotonic() - last_logged >= MINUTE:
                    last_logged = time.monotonic()
                    log.exception("housekeeping (%s) failed, and will be tried again", name)
            stop.wait(seconds)

    def save_last_seen() -> None:
        stop.wait()
        with suppress(*TEMPORARY_ERRORS, TimeoutError):
            services.last_seen.save()

    tasks: list[tuple[str, Callable[[], object], float]] = [
        ("updating the indexes", update_indexes, SECOND),
        ("emptying SQLite's log", services.purge.retry_scrub, SECOND),
        ("sharing when keys and cameras were seen", lambda: share_last_seen(services), LAST_SEEN_SECONDS),
        ("learning from the doors", lambda: learn_from_doors(services), SECOND / 4),
        ("checking the clock", services.clock.tick, MINUTE),
        ("checking damaged subjects", services.store.forget_repaired, MINUTE),
        ("dropping unused indexes", services.indexes.drop_orphans, MINUTE),
        ("erasing subjects", lambda: erase_due_subjects(services), SECOND),
        ("numbering events", lambda: number_queued_events(services.database), SECOND),
        ("removing deleted galleries", lambda: finish_deleting_galleries(services), MINUTE),
        ("deleting expired records", lambda: delete_expired(services), MINUTE),
    ]
    threads = [threading.Thread(target=repeat, args=task, daemon=True) for task in tasks]
    threads.append(threading.Thread(target=save_last_seen, daemon=True))
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(2)
