"""Erases subjects. A delete, a person's erasure, a sync, a date and a restore all do it here."""

from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder, record_erased_with_gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.records import Collection, Subject
from msdgr_service.store.steps import run_batches
from msdgr_service.store.store import Store
from msdgr_service.store.transaction import Transaction


def erase_subject(
    transaction: Transaction,
    key: Key,
    gallery: LockedGallery,
    subject: Subject,
    action: str = "delete_subject",
) -> list[Collection]:
    """Erase the subject if the key may, and keep an admin's suspension of them.

    Return the collections to give to `Purge.after_delete`, once the transaction is committed.
    """
    key.require_groups(subject.profile.groups)
    transaction.blocks.keep_suspension(gallery.id, subject.profile)
    remove_and_audit(transaction, key, gallery, subject, action)
    return list(gallery.collections.values())


def remove_and_audit(
    transaction: Transaction,
    key: Key,
    gallery: LockedGallery,
    subject: Subject,
    action: str = "delete_subject",
) -> None:
    """Remove the subject, and audit that as `action`.

    A restore calls only this. It repeats an erasure, and its file has the suspension that was kept then.
    """
    gallery.remove_subject(subject)
    Recorder(transaction, key).subject_deleted(gallery.name, subject, action)


def remove_deleted_galleries(store: Store) -> bool:
    """Remove all that is left of deleted galleries, in short transactions. Return whether there were any."""
    with store.read_transaction() as transaction:
        galleries = transaction.deleted_galleries.ids()
    for gallery in galleries:
        _remove_gallery(store, gallery)
    return bool(galleries)


def _remove_gallery(store: Store, gallery: int) -> None:
    def remove_subjects(transaction: Transaction, limit: int) -> int:
        subjects = transaction.deleted_galleries.lock_subjects(gallery, limit)
        record_erased_with_gallery(transaction, gallery, subjects)
        transaction.deleted_galleries.remove_subjects(subjects)
        return len(subjects)

    run_batches(store, remove_subjects)
    run_batches(store, lambda each, limit: each.deleted_galleries.remove_snapshots(gallery, limit))
    run_batches(store, lambda each, limit: each.deleted_galleries.remove_the_rest(gallery, limit))
