"""The calls that only a sync makes: read the gallery, remove its leavers, and record the run."""

from msdgr.errors import Code, MsdgrError
from msdgr_client.imports import SyncState, SyncStatePage
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.what_a_list_may_do import changes_for_leaver, has_been_gone, require_managed
from msdgr_service.schemas.staff_lists import LeaverRequest, SyncStateRequest, SyncSummary
from msdgr_service.server.admin.erasing import erase_subject
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.services import Services


def list_sync_states(services: Services, key: Key, request: SyncStateRequest) -> SyncStatePage:
    """Return a page of subjects with the hashes of their images, so that a sync can find what changed."""
    key.require_groups(None)
    with services.store.reading(request.gallery) as gallery:
        found = gallery.page(int(request.cursor or "0", 16), request.limit + 1)
        page = found[: request.limit]
        images = gallery.image_hashes(page, request.modality)
    return SyncStatePage(
        subjects=[_state(subject.profile, images[subject.id]) for subject in page],
        next_cursor=f"{page[-1].since:016x}" if len(found) > len(page) else None,
    )


def _state(profile: Profile, images: dict[str, bool]) -> SyncState:
    return SyncState(
        **profile.model_dump(mode="json", exclude={"imported_images"}),
        images=list(images),
        imported_images=[each for each in profile.imported_images if each in images],
        kept_images=[each for each, kept in images.items() if kept],
    )


def remove_leaver(services: Services, key: Key, request: LeaverRequest) -> None:
    """Suspend or erase a subject who is no longer on the list that manages them."""
    key.require_groups(None)
    if request.erase:
        key.require(Scope.DELETE, "Erasing a leaver")
    now = services.clock.trusted_now()
    today = now and now.date()
    with services.store.transaction() as transaction:
        gallery, erased_from = transaction.lock(request.gallery), None
        subject = gallery.subject(request.subject_id)
        require_managed(subject.profile, request.list_name, request.adopt and not subject.profile.managed_by)
        if request.after_days and not has_been_gone(subject.profile.left_on, request.after_days, today):
            raise MsdgrError(
                Code.EXISTS,
                f"The subject is not known to have left {request.after_days} days ago, so they stay.",
            )
        changes = changes_for_leaver(subject.profile, request.list_name, today)
        subject = gallery.change_profile(subject, changes)
        if request.erase:
            erased_from = erase_subject(transaction, key, gallery, subject)
        elif changes:
            Recorder(transaction, key).subject_imported(
                "remove_leaver", gallery.name, subject, sorted(changes)
            )
    if erased_from is not None:
        services.purge.after_delete(erased_from)


def record_sync(services: Services, key: Key, request: SyncSummary) -> None:
    """Write the audit entry of a finished sync, with the counts that the caller gives."""
    key.require_groups(None)
    with services.store.transaction() as transaction:
        Recorder(transaction, key).synced(request.gallery, request.model_dump(exclude={"gallery"}))
