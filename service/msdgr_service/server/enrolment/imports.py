"""The calls of every import: check the list's ids, and then add or update its subjects."""

from functools import partial

from msdgr.errors import Code, MsdgrError
from msdgr.packs.extractor import result_or_error
from msdgr_client.imports import ImportCheck, ImportedSubject, ImportResult, ImportResults, RowError
from msdgr_service.domain.keys import Key
from msdgr_service.schemas.fields import MAX_IMAGES
from msdgr_service.schemas.staff_lists import ImportBatch, ImportCheckRequest, ImportRequest
from msdgr_service.server.admin.groups import usual_spellings
from msdgr_service.server.audit.record import record_refusal
from msdgr_service.server.enrolment.import_rows import import_rows
from msdgr_service.server.services import Services


def check_import(services: Services, key: Key, request: ImportCheckRequest) -> ImportCheck:
    """Return what an import needs to know before it sends any image, such as the ids that are blocked."""
    with services.store.read_transaction() as transaction:
        gallery = transaction.find_gallery(request.gallery)
        return ImportCheck(
            gallery=request.gallery,
            keep_images=gallery.options.keep_images if gallery else None,
            time_zone=services.clock.zone.key,
            blocked=sorted(transaction.blocks.among(request.subject_ids)),
            groups=usual_spellings(services.store, transaction, [request.gallery], request.groups),
        )


def import_subject(services: Services, key: Key, request: ImportRequest) -> ImportedSubject:
    """Add or update one subject from a list, in one transaction. Fields that are left out stay.

    Images are checked as in an enrolment. An id that was erased through /people is refused.
    """
    (result,) = import_rows(services, key, [request])
    if isinstance(result, MsdgrError):
        raise result
    return result


def import_subjects(services: Services, key: Key, request: ImportBatch) -> ImportResults:
    """Import up to 20 subjects, with up to 20 images in all. This is much faster than a call for each.

    Each row is treated as a call of `import_subject`, in order. A refused row does not stop the others.
    """
    rows = [result_or_error(partial(request.parse_row, each)) for each in request.subjects]
    valid = [each for each in rows if isinstance(each, ImportRequest)]
    if sum(len(each.image) for each in valid) > MAX_IMAGES:
        raise MsdgrError(Code.TOO_LARGE, f"Send at most {MAX_IMAGES} images in one call.")
    imported, results = iter(import_rows(services, key, valid)), []
    for row in rows:
        result = row if isinstance(row, MsdgrError) else next(imported)
        if isinstance(result, ImportedSubject):
            results.append(ImportResult(subject=result, error=None))
        else:
            results.append(ImportResult(subject=None, error=RowError(code=result.code, detail=result.detail)))
            if isinstance(row, ImportRequest):
                record_refusal(services.store, key, import_subject.__name__, row, result)
    return ImportResults(results=results)
