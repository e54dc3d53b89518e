"""Finds the subjects who need attention: with only poor photos, often refused, or with another's face."""

import time
from dataclasses import dataclass, field
from datetime import timedelta

from msdgr.packs.extractor import Sample
from msdgr_client.answers import AttentionPage, Concern
from msdgr_service.domain.gallery_pack import GalleryPack
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.schemas.requests import AttentionRequest
from msdgr_service.server.admin.subjects import describe
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.enrolment.comparisons import duplicate_of
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Enrolled, Subject
from msdgr_service.store.galleries.review_flags import GOOD_QUALITY, Flag
from msdgr_service.store.transaction import Transaction

OFTEN, PERIOD = 3, timedelta(days=14)  # So many refusals within this time count as often.
# One call reviews at most so many flagged subjects, and stops after this time. Its cursor leads to the rest.
MOST_REVIEWED, REVIEW_SECONDS = 1000, 0.5


@dataclass
class _Page:
    found: list[tuple[Subject, dict[str, object]]] = field(default_factory=list)  # with a Concern's fields
    cleared: list[int] = field(default_factory=list)  # the subjects whose flag is no longer needed
    stopped_at: int | None = None  # the last subject who was looked at, if more may follow


def list_attention(services: Services, key: Key, request: AttentionRequest) -> AttentionPage:
    """Return a page of the subjects who need one kind of attention. An empty page need not be the last.

    `often_refused` also needs the scope `audit`.
    """
    kind, after = request.kind, int(request.cursor or "-1", 16)
    with services.store.read_transaction() as reading:
        gallery = reading.gallery(request.gallery)
        if kind == "often_refused":
            key.require(Scope.AUDIT, "Counting refusals")
            page = _often_refused(services, reading, gallery, after, request.limit)
        else:
            page = _review(services, reading, gallery, kind, after, request.limit)
        subjects = describe(services, reading, gallery, [subject for subject, _ in page.found])
    if page.cleared and kind != "often_refused":
        with services.store.transaction() as transaction:
            locked = transaction.lock(request.gallery, keep_version=True)
            if locked.version == gallery.version:  # Otherwise a new template may need the flag.
                locked.review_flags.clear(kind, page.cleared)
    return AttentionPage(
        concerns=[
            Concern.model_validate({"subject": subject, **fields})
            for subject, (_, fields) in zip(subjects, page.found, strict=True)
        ],
        next_cursor=None if page.stopped_at is None else f"{page.stopped_at:016x}",
    )


def _often_refused(
    services: Services, reading: Transaction, gallery: Gallery, after: int, limit: int
) -> _Page:
    counts = reading.refusals.frequent(gallery.id, services.now() - PERIOD, OFTEN, after, limit)
    return _Page(
        [(subject, {"refusals": counts[subject.id]}) for subject in gallery.subjects(counts)],
        stopped_at=max(counts) if len(counts) == limit else None,
    )


def _review(
    services: Services, reading: Transaction, gallery: Gallery, kind: Flag, after: int, limit: int
) -> _Page:
    """Look at the templates of the flagged subjects."""
    deadline = time.monotonic() + REVIEW_SECONDS
    flagged = gallery.review_flags.subjects(kind, after, MOST_REVIEWED)
    page = _Page(stopped_at=flagged[-1] if len(flagged) == MOST_REVIEWED else None)
    for subject in sorted(gallery.subjects(flagged), key=lambda each: each.id):
        templates = gallery.templates([subject])
        if kind == "poor_photos":
            # The flag stays beside a good photo, because that one may be deleted.
            keeps_flag = any(each.notes.quality < GOOD_QUALITY for each in templates)
            if (quality := _best_quality(templates)) < GOOD_QUALITY:
                page.found.append((subject, {"quality": quality}))
        else:
            other = _other_with_same_face(services, reading, gallery, templates)
            if keeps_flag := other is not None:
                page.found.append((subject, {"same_face_as": other}))
        if not keeps_flag:
            page.cleared.append(subject.id)
        is_full = len(page.found) == limit or time.monotonic() > deadline
        if is_full and subject.id != flagged[-1]:
            page.stopped_at = subject.id
            break
    return page


def _best_quality(templates: list[Enrolled]) -> float:
    """Return the quality of the best template, in the modality in which that is lowest."""
    best: dict[str, float] = {}
    for notes in (each.notes for each in templates):
        best[notes.modality] = max(notes.quality, best.get(notes.modality, 0))
    return min(best.values(), default=1)


def _other_with_same_face(
    services: Services, reading: Transaction, gallery: Gallery, templates: list[Enrolled]
) -> str | None:
    """Return the id of a subject whose duplicate one of these templates would be in an enrolment."""
    for each in templates:
        notes, pack = each.notes, services.packs.in_use(gallery, each.notes.modality)
        scored = GalleryPack(pack.extractor, *reading.calibrations.newest(pack.id))
        capture = Capture(scored, [Sample((each.template,), notes.box, 1, notes.quality, "")], [0])
        if other := duplicate_of(services, gallery, capture, each.subject.profile.subject_id):
            return other
    return None
