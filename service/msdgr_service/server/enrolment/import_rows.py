"""Imports rows of a list, several in one transaction. The result is that of importing one after another.

All that is slow is done before the gallery is locked: capturing the photos, and searching for duplicates.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from msdgr.errors import Code, MsdgrError
from msdgr_client.imports import ImportedSubject
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.schemas.requests import EnrollRequest
from msdgr_service.schemas.staff_lists import ImportRequest
from msdgr_service.server.admin.groups import load_groups, with_usual_groups
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.decisions.capturing import Capture, Upload, capture_and_lock, capture_and_read
from msdgr_service.server.enrolment.apply import Applied, apply, finish
from msdgr_service.server.enrolment.check import check
from msdgr_service.server.enrolment.early_search import EarlySearch, added_since, search_early
from msdgr_service.server.enrolment.import_plan import plan_import
from msdgr_service.server.enrolment.plan import Photo, Plan, photos_of, upload_of
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.keys.encryption import Damaged
from msdgr_service.store.steps import TRANSACTION_SECONDS
from msdgr_service.store.transaction import Transaction

AS_IN_AN_ENROLMENT = ("gallery", "subject_id", "image", "modality", "face", "allow", "dry_run")
DAMAGED = "The subject with this id is damaged in the database. msdgr export says how to repair them."
# These are no fault of a row, so they fail the whole call, which can then be sent again.
OF_THE_SERVER = (Code.UNAVAILABLE, Code.OVERLOADED)

Result = ImportedSubject | MsdgrError


@dataclass(frozen=True)
class _Row:
    """A row whose photos have been captured."""

    request: ImportRequest
    enrolment: EnrollRequest
    photos: list[Photo]
    search: EarlySearch | None = None  # None if the row has no photo, or may have duplicates


def import_rows(services: Services, key: Key, requests: Sequence[ImportRequest]) -> list[Result]:
    """Return each row's answer or refusal. All rows must be for one gallery."""
    prepared: list[_Row | MsdgrError] = []
    captured = _captured_together(services, requests)
    for request in requests:
        try:
            prepared.append(_prepare(services, key, request, captured))
        except MsdgrError as error:
            prepared.append(_refusal(error))
    rows = _searched(services, [each for each in prepared if isinstance(each, _Row)])
    load_groups(services.store, *requests)
    stored: list[Result] = []
    while len(stored) < len(rows):
        stored += _store_some(services, key, rows[len(stored) :])
    return [stored.pop(0) if isinstance(each, _Row) else each for each in prepared]


def _refusal(error: MsdgrError) -> MsdgrError:
    if error.code in OF_THE_SERVER:
        raise error
    return error.with_traceback(None)


def _captured_together(services: Services, requests: Sequence[ImportRequest]) -> dict[Upload, Capture]:
    """Capture the rows that have one image and the same options as batches of the networks, which is faster.

    A refused image is left out. Its row then captures it alone, and so gets its own error.
    """
    uploads = [upload_of(each) for each in requests if len(each.image) == 1]
    alike = [each for each in uploads if replace(each, images=()) == replace(uploads[0], images=())]
    if len(alike) > 1:
        frames = replace(alike[0], images=[each.images[0] for each in alike], all_needed=False)
        with suppress(MsdgrError), capture_and_read(services, requests[0].gallery, frames) as opened:
            capture = opened.captures["image"]
            return {
                alike[at]: Capture(capture.pack, [sample], [0])
                for at, sample in zip(capture.positions, capture.samples, strict=True)
            }
    return {}


def _prepare(services: Services, key: Key, request: ImportRequest, captured: dict[Upload, Capture]) -> _Row:
    if request.list_name:
        key.require(Scope.EDIT, "Syncing a list")
        key.require_groups(None)
    fields = {name: getattr(request, name) for name in AS_IN_AN_ENROLMENT}
    if request.trust == "confirmed":
        key.require(Scope.FORCE, "Confirming a row")
        fields["allow"] = sorted({*request.allow, "subject_mismatch"})
    enrolment = EnrollRequest.model_construct(**fields)
    if not request.image:
        return _Row(request, enrolment, [])
    if capture := captured.get(upload := upload_of(enrolment)):
        return _Row(request, enrolment, photos_of(upload, capture))
    with capture_and_read(services, request.gallery, upload) as opened:
        return _Row(request, enrolment, photos_of(upload, opened.captures["image"]))


def _searched(services: Services, rows: list[_Row]) -> list[_Row]:
    """Search for all rows' duplicates in one go, which is much faster than between their captures."""
    if not any(row.photos for row in rows):
        return rows

    def searched(gallery: Gallery | None, row: _Row) -> _Row:
        if not row.photos or row.enrolment.skips(Code.DUPLICATE):
            return row
        _require_same_pack(services, gallery, row)
        return replace(row, search=search_early(services, gallery, row.request.subject_id, row.photos))

    with services.store.read_transaction() as transaction:
        gallery = transaction.find_gallery(rows[0].request.gallery)
        return [searched(gallery, row) for row in rows]


def _require_same_pack(services: Services, gallery: Gallery | None, row: _Row) -> None:
    for pack in (photo.capture.pack for photo in row.photos):
        if services.packs.ids_in_use(row.request.gallery, gallery, [pack.modality])[pack.modality] != pack.id:
            raise MsdgrError(Code.UNAVAILABLE, "The gallery's pack changed during the call. Try again.")


def _store_some(services: Services, key: Key, rows: Sequence[_Row]) -> list[Result]:
    """Import the first row, and as many of the next as can share its transaction. Return their results.

    All of them are checked before any is written, because only what is committed can be searched.
    """
    results: list[Result] = []
    passed: list[tuple[Plan, ImportedSubject]] = []
    with capture_and_lock(services, rows[0].request.gallery) as opened:
        transaction, gallery, must_commit = opened.transaction, opened.gallery, False
        # Doors wait for this transaction. Writing the rows takes about as long as checking them.
        deadline, added = (
            time.monotonic() + TRANSACTION_SECONDS / 2,
            cache(added_since(gallery.as_committed())),
        )
        requests = with_usual_groups(services.store, transaction, *(row.request for row in rows))
        for row in (replace(row, request=request) for row, request in zip(rows, requests, strict=True)):
            if results and (
                time.monotonic() > deadline or not _may_follow(row, [plan for plan, _ in passed])
            ):
                break
            try:
                plan, answer = _plan(services, key, transaction, gallery, row)
                is_unique = row.search is not None and row.search.still_holds(added)
                failed_attempt = check(services, key, transaction, gallery, plan, is_unique)
            except MsdgrError as error:
                results.append(_refusal(error))
            else:
                results.append(failed_attempt or answer)
                passed += [] if failed_attempt else [(plan, answer)]
                must_commit |= bool(failed_attempt) or not row.request.dry_run
            if row.request.dry_run:
                break
        applied = [_apply(transaction, key, gallery, *each) for each in passed]
        if not must_commit:
            transaction.roll_back()
    for (plan, _), each in zip(passed, applied, strict=True):
        finish(services, key, plan, each)
    return results


def _may_follow(row: _Row, earlier: Sequence[Plan]) -> bool:
    """Return whether the row's checks come out the same before and after the earlier rows are written."""
    request = row.request
    if request.dry_run or any(
        plan.replaced or plan.request.subject_id == request.subject_id for plan in earlier
    ):
        return False
    new = [
        photo for plan in earlier if plan.request.modality == request.modality for photo in plan.new_photos
    ]
    vectors = [photo.sample.template.embedding for photo in new]
    return not (row.search and row.search.may_match(vectors))


def _plan(
    services: Services, key: Key, transaction: Transaction, gallery: LockedGallery, row: _Row
) -> tuple[Plan, ImportedSubject]:
    _require_same_pack(services, gallery, row)
    try:
        return plan_import(services, key, transaction, gallery, row.request, row.enrolment, row.photos)
    except Damaged:  # An internal error would stop the import of everybody else.
        raise MsdgrError(Code.EXISTS, DAMAGED) from None


def _apply(
    transaction: Transaction, key: Key, gallery: LockedGallery, plan: Plan, answer: ImportedSubject
) -> Applied:
    applied = apply(transaction, key, gallery, plan)
    if plan.subject is None:
        transaction.blocks.forget_suspension(gallery.id, plan.request.subject_id)
    if answer.changed or answer.replaced:
        Recorder(transaction, key).subject_imported(
            "import_subject", gallery.name, applied.subject, answer.changed, answer.replaced, plan.before
        )
    return applied
