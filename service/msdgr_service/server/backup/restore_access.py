"""Applies the suspensions, dates and groups that an erasures file has, and requires such a file.

An export says who could pass when it was written. Restored alone, it would let in everybody who has been
erased or suspended since.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from msdgr.errors import SetupError
from msdgr_service.server.backup.export_reader import Contents, SubjectCopy
from msdgr_service.server.backup.restore_merge import Merge
from msdgr_service.server.backup.what_an_export_holds import SubjectAccess
from msdgr_service.store.database.times import from_microseconds
from msdgr_service.store.steps import Step
from msdgr_service.store.store import Store
from msdgr_service.store.transaction import Transaction

RECENT = timedelta(hours=1)


def require_latest_erasures(contents: Contents, transaction: Transaction) -> None:
    """Refuse an old export, unless the database wrote it, or has been given a file that is no older."""
    if contents.is_erasures_file:
        return
    written_at, now = contents.written_at or 0, transaction.clock.now()
    time = from_microseconds(written_at).astimezone(now.tzinfo)
    if not (
        abs(now - time) <= RECENT
        or transaction.access_states.restored_until() >= written_at
        or transaction.trail.is_among(contents.pseudonym_keys)
    ):
        raise SetupError(
            f"The export is from {time:%Y-%m-%d %H:%M %Z}, and would bring back everybody who was erased or "
            "suspended since. Give a later erasures file too: msdgr restore EXPORT ERASURES. If you have "
            "none, add --without-erasures, and erase or suspend those people again. Nothing was restored."
        )


def access_steps(merge: Merge, store: Store) -> Iterator[Step]:
    yield from (partial(_apply, merge, record) for record in merge.contents.access_states())
    for name, subject in _enrolled_again(merge.contents, store):
        yield partial(_suspend, merge, name, subject)


def _apply(merge: Merge, record: SubjectAccess, transaction: Transaction) -> None:
    """Give the subject this state if it is later than theirs, or keep it until they are restored."""
    found = transaction.erasures.subjects_among([record.subject])
    if not found and record.subject not in transaction.erasures:
        transaction.access_states.keep(record.subject, record.changed_at, record.access)
    for name, number in found:
        gallery = transaction.lock(name)
        for subject in gallery.subjects([number]):
            if gallery.subject_changed_at(subject) < record.changed_at:
                merge.change(
                    transaction, gallery, subject, subject.profile.model_copy(update=dict(record.access))
                )
                gallery.set_subject_changed_at(subject, _just_before(record.changed_at))


def restore_subject(merge: Merge, copy: SubjectCopy, transaction: Transaction) -> None:
    """Restore the subject, with the later state that an erasures file may have brought."""
    kept = transaction.access_states.get(copy.id)
    if kept and kept[0] > copy.changed_at:
        profile = copy.profile.model_copy(update=dict(kept[1]))
        copy = replace(copy, profile=profile, changed_at=_just_before(kept[0]))
    merge.subject(copy, transaction)
    if kept and transaction.erasures.subjects_among([copy.id]):
        transaction.access_states.forget([copy.id])


def _just_before(time: int) -> int:
    """Date a state that has only its access from this time. A whole copy from that time then replaces it."""
    return time - 1


def _enrolled_again(contents: Contents, store: Store) -> list[tuple[str, int]]:
    """Return the gallery and id of each subject whom an admin had suspended under another internal id."""
    with store.read_transaction() as reading:
        wanted = {
            (each.gallery, each.pseudonym)
            for each in contents.suspended_by_admin
            if each.subject not in reading.erasures and not reading.erasures.subjects_among([each.subject])
        }
        names, pseudonym = {name for name, _ in wanted}, store.keyring.pseudonym
        return [
            (gallery.name, subject.id)
            for gallery in reading.galleries()
            if gallery.name in names
            for subject in gallery.all_subjects()
            for key in contents.pseudonym_keys
            if (gallery.name, pseudonym(subject.profile.subject_id, key)) in wanted
        ]


def _suspend(merge: Merge, name: str, number: int, transaction: Transaction) -> None:
    gallery = transaction.lock(name)
    for subject in gallery.subjects([number]):
        suspended = subject.profile.model_copy(update={"suspended": True, "suspended_by_list": False})
        merge.change(transaction, gallery, subject, suspended)
