"""Restores an export: first checks all of it, and then merges it in short transactions.

Servers keep answering meanwhile. A restore that was interrupted is finished by running it again.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from msdgr.errors import SetupError
from msdgr_service.domain.keys import Key
from msdgr_service.server.admin.erasing import remove_deleted_galleries
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.backup.export_reader import Contents
from msdgr_service.server.backup.restore_access import access_steps, require_latest_erasures, restore_subject
from msdgr_service.server.backup.restore_merge import Merge
from msdgr_service.server.backup.restore_packs import plan_moves, stage
from msdgr_service.server.backup.restore_report import Report
from msdgr_service.server.backup.what_an_export_holds import KeptSnapshot
from msdgr_service.store.audit.trail import Entry
from msdgr_service.store.clock import Clock
from msdgr_service.store.database.connections import BAD_ROW_ERRORS
from msdgr_service.store.database.times import to_microseconds
from msdgr_service.store.galleries.snapshots import Snapshot
from msdgr_service.store.installation import Installation
from msdgr_service.store.steps import Step, run_steps
from msdgr_service.store.store import Store
from msdgr_service.store.tidying import delete_expired_snapshots
from msdgr_service.store.transaction import Transaction

IDS_PER_STEP, ENTRIES_PER_STEP = 5, 20

T = TypeVar("T")


def restore(installation: Installation, actor: Key, path: Path, passphrase: str) -> Report:
    """Check the export, merge it into the database, and return what that changed."""
    with checked_export(path, passphrase) as contents:
        return merge_export(installation, actor, contents)


@contextmanager
def checked_export(path: Path, passphrase: str) -> Iterator[Contents]:
    """Open an export, and check all of it. This needs no database."""
    with _rereadable(path) as file:
        yield Contents(file, passphrase)


def merge_export(
    installation: Installation, actor: Key, contents: Contents, without_erasures: bool = False
) -> Report:
    """Merge a checked export into the database, and return what that changed."""
    store, report = installation.store, Report()
    now = installation.clock.trusted_now()
    merge = Merge(contents, actor, now.date() if now else date.min, report)
    remove_deleted_galleries(store)
    with store.read_transaction() as reading:
        if not without_erasures:
            require_latest_erasures(contents, reading)
        moves = plan_moves(merge, reading)
        galleries = {gallery.id for gallery in reading.galleries()}
    if contents.header and not galleries and not installation.settings.time_zone:
        _take_time_zone(installation.clock, contents.header.time_zone, report)
    with store.transaction() as transaction:
        Recorder(transaction, actor).restore_started()
    try:
        run_steps(store, _erasing_steps(merge, galleries))
        remove_deleted_galleries(store)
        run_steps(store, _blocked_steps(merge, store))
        run_steps(store, access_steps(merge, store))
        with store.transaction() as transaction:
            transaction.access_states.note_restored(contents.written_at or to_microseconds(store.clock.now()))
        run_steps(store, _adding_steps(merge, moves))
        delete_expired_snapshots(store)
        installation.last_seen.write(contents.last_seen.keys, contents.last_seen.cameras)
    except BAD_ROW_ERRORS:
        raise SetupError(
            "The export has a record that this database cannot store. It was restored only in part."
        ) from None
    with store.transaction() as transaction:
        Recorder(transaction, actor).restored(report.subjects, report.templates)
    installation.database.scrub()
    return report


def _take_time_zone(clock: Clock, name: str, report: Report) -> None:
    """Let the subjects' days end when they did in the database that they come from."""
    if name != clock.zone.key:
        clock.set_zone(name)
        report.note("The time zone", f"is now {name}, as in the export")


def _erasing_steps(merge: Merge, galleries: set[int]) -> Iterator[Step]:
    """Yield the steps that come first: keys, blocks and erased subjects."""
    contents = merge.contents
    yield from (partial(merge.key, record) for record in contents.keys)
    yield partial(_add_pseudonym_keys, contents.pseudonym_keys)
    yield from (partial(merge.blocks, each) for each in _batches(contents.blocks, ENTRIES_PER_STEP))
    # A gallery is erased after its subjects, so that each of them is counted once.
    erased = sorted(contents.erased, key=galleries.__contains__)
    yield from (partial(merge.erase, ids) for ids in _batches(erased, IDS_PER_STEP))
    yield from (partial(merge.lapse, record) for record in contents.lapsed)


def _blocked_steps(merge: Merge, store: Store) -> Iterator[Step]:
    """Yield a step for each subject whose id is blocked. In a rebuilt database, nothing else names them."""
    with store.read_transaction() as reading:
        steps = [
            partial(merge.erase_if_blocked, gallery.name, subject_id)
            for gallery in (reading.galleries() if merge.contents.blocks else ())
            for subject_id in reading.blocks.among(each.profile.subject_id for each in gallery.all_subjects())
        ]
    yield from steps


def _adding_steps(merge: Merge, moves: dict[str, list[str]]) -> Iterator[Step]:
    """Yield the other steps. All changes to a subject, such as a new photo, are made together in one."""
    contents = merge.contents
    yield from (partial(merge.pack, *each) for each in contents.calibrations.items())
    for copy in contents.subjects() if moves else ():
        if modalities := moves.get(copy.gallery.name):
            yield partial(stage, copy, modalities)
    yield from (partial(merge.gallery, each, moves.get(each.name, [])) for each in contents.galleries)
    yield from (partial(restore_subject, merge, copy) for copy in contents.subjects())
    yield from (partial(_add_entries, each) for each in _batches(contents.audit_entries(), ENTRIES_PER_STEP))
    yield from (partial(_add_snapshot, record) for record in contents.snapshots())


def _add_pseudonym_keys(keys: list[bytes], transaction: Transaction) -> None:
    for key in keys:
        transaction.trail.add_pseudonym_key(key)


def _add_entries(entries: list[Entry], transaction: Transaction) -> None:
    for entry in entries:
        transaction.trail.restore(entry)


def _add_snapshot(record: KeptSnapshot, transaction: Transaction) -> None:
    snapshot = Snapshot(record.gallery, record.jpeg, record.time)
    transaction.snapshots.restore(record.entry_id, snapshot, record.subject)


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


@contextmanager
def _rereadable(path: Path) -> Iterator[IO[bytes]]:
    """Open the file. A pipe can be read only once, so it is copied, still encrypted, to a temporary file."""
    with path.open("rb") as file:
        if file.seekable():
            yield file
        else:
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file, copy)
                yield copy
