"""The calls about a person across all galleries. A person is every subject with one `subject_id`."""

from contextlib import suppress

from msdgr.errors import Code, MsdgrError
from msdgr_client.answers import Block, ChangedPerson, Erasure
from msdgr_service.domain.keys import Key
from msdgr_service.domain.what_a_list_may_do import changes_by_hand
from msdgr_service.schemas.requests import PersonChange, PersonRequest
from msdgr_service.server.admin.erasing import erase_subject
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.services import Services
from msdgr_service.store.database.times import from_microseconds
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.records import Collection, Subject
from msdgr_service.store.transaction import Transaction


def update_person(services: Services, key: Key, request: PersonChange) -> ChangedPerson:
    """Suspend or reinstate the subject with this subject_id in every gallery, in one transaction."""
    with services.store.transaction() as transaction:
        found = _locked_subjects(transaction, request.subject_id)
        if not found:
            raise MsdgrError(Code.NOT_FOUND, "No gallery has such a subject. Check the subject_id.")
        for gallery, subject in found:
            gallery.change_profile(
                subject, changes_by_hand(subject.profile, {"suspended": request.suspended})
            )
            Recorder(transaction, key).person_changed(gallery.name, subject, request.suspended)
    return ChangedPerson(galleries=[gallery.name for gallery, _ in found])


def erase_person(services: Services, key: Key, request: PersonRequest) -> Erasure:
    """Erase the subject with this subject_id from every gallery, and block the id from imports.

    It needs the scope `delete` or `privacy`.
    """
    collections: list[Collection] = []
    with services.store.transaction() as transaction:
        found = _locked_subjects(transaction, request.subject_id)
        transaction.blocks.change(request.subject_id, blocked=True)
        for gallery, subject in found:
            collections += erase_subject(transaction, key, gallery, subject, "erase_person")
        if not found:
            Recorder(transaction, key).absent_person_erased(request.subject_id)
    services.purge.after_delete(collections)
    return Erasure(galleries=[gallery.name for gallery, _ in found])


def _locked_subjects(transaction: Transaction, subject_id: str) -> list[tuple[LockedGallery, Subject]]:
    """Return each subject with this id, and their gallery.

    Every gallery is locked, so an import that is adding the person to one of them cannot be missed.
    """
    galleries = []
    for each in transaction.galleries():
        with suppress(MsdgrError):  # Another call has just deleted the gallery.
            galleries.append(transaction.lock(each.name))
    return [(gallery, subject) for gallery in galleries if (subject := gallery.find(subject_id))]


def get_block(services: Services, key: Key, request: PersonRequest) -> Block:
    """Return whether imports must leave out this subject_id, because the person was erased."""
    with services.store.read_transaction() as transaction:
        state = transaction.blocks.states([request.subject_id]).get(request.subject_id)
    if state is None:
        return Block(blocked=False, changed_at=None)
    return Block(blocked=state.blocked, changed_at=from_microseconds(state.changed_at))


def lift_block(services: Services, key: Key, request: PersonRequest) -> None:
    """Let imports enrol this subject_id again. Nothing that was erased comes back."""
    with services.store.transaction() as transaction:
        if request.subject_id not in transaction.blocks:
            raise MsdgrError(Code.NOT_FOUND, "That id is not blocked. Check the subject_id.")
        transaction.blocks.change(request.subject_id, blocked=False)
        Recorder(transaction, key).block_lifted(request.subject_id)
