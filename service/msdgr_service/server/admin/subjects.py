"""The calls that read, change and erase the subjects of one gallery."""

from collections import defaultdict
from datetime import datetime

from msdgr_client import answers
from msdgr_client.answers import Group, GroupList, SubjectPage
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.profiles import require_dates_in_order
from msdgr_service.domain.versions import require_version, version_of
from msdgr_service.domain.what_a_list_may_do import ACCESS_FIELDS, changes_by_hand
from msdgr_service.domain.who_may_change import require_may_change
from msdgr_service.schemas.requests import GalleryRequest, SubjectChange, SubjectRequest, SubjectSearch
from msdgr_service.server.admin.erasing import erase_subject
from msdgr_service.server.admin.groups import load_groups, with_usual_groups
from msdgr_service.server.admin.search import find_subjects
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.services import Services
from msdgr_service.server.template_info import template_info
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Subject
from msdgr_service.store.transaction import Transaction


def get_subject(services: Services, key: Key, request: SubjectRequest) -> answers.Subject:
    """Return a subject's metadata, status and templates."""
    with services.store.read_transaction() as transaction:
        gallery = transaction.gallery(request.gallery)
        subjects = [gallery.subject(request.subject_id)]
        return describe(services, transaction, gallery, subjects, request.modality)[0]


def list_subjects(services: Services, key: Key, request: SubjectSearch) -> SubjectPage:
    """Return a page of subjects, in the order in which they were enrolled.

    `q` searches ids, groups and metadata, and ignores case and accents. The other fields are filters.
    """
    with services.store.read_transaction() as transaction:
        gallery = transaction.gallery(request.gallery)
        found = find_subjects(services, gallery, request, request.limit + 1)
        page = found[: request.limit]
        cursor = f"{page[-1].since:016x}" if len(found) > len(page) else None
        described = describe(services, transaction, gallery, page, request.modality)
        return SubjectPage(subjects=described, next_cursor=cursor)


def list_groups(services: Services, key: Key, request: GalleryRequest) -> GroupList:
    """Return the groups that the gallery's subjects are in, sorted by name, with their sizes."""
    with services.store.reading(request.gallery) as gallery:
        members = services.store.directories.of(gallery).members
    return GroupList(groups=[Group(name=name, subjects=len(members[name])) for name in sorted(members)])


def update_subject(services: Services, key: Key, request: SubjectChange) -> None:
    """Suspend or unlock a subject, or change their metadata, groups or dates. Other fields stay."""
    if request.unlock:
        key.require(Scope.ADMIN, "Unlocking")
    load_groups(services.store, request)
    with services.store.transaction() as transaction:
        gallery = transaction.lock(request.gallery)
        subject = gallery.subject(request.subject_id)
        require_version(subject.profile, request.if_version)
        (request,) = with_usual_groups(services.store, transaction, request)
        wanted = request.given("metadata", *ACCESS_FIELDS)
        changes = changes_by_hand(subject.profile, wanted) if wanted else {}
        after = subject.profile.model_copy(update=changes)
        require_may_change(key, subject.profile, after)
        require_dates_in_order(subject.profile, after, services.clock.zone)
        gallery.change_profile(subject, changes)
        if request.unlock:
            transaction.attempts.reset(subject.id)
            transaction.attempts.at_enrolment.reset(subject.id)
        Recorder(transaction, key).subject_changed(request, subject)


def delete_subject(services: Services, key: Key, request: SubjectRequest) -> None:
    """Erase the subject, with their templates of every modality."""
    with services.store.transaction() as transaction:
        gallery = transaction.lock(request.gallery)
        collections = erase_subject(transaction, key, gallery, gallery.subject(request.subject_id))
    services.purge.after_delete(collections)


def describe(
    services: Services,
    transaction: Transaction,
    gallery: Gallery,
    subjects: list[Subject],
    modality: str | None = None,
) -> list[answers.Subject]:
    """Return the subjects as answers, each with their status, their templates and the end of their lock."""
    locks, now = services.lockout.locks(transaction, subjects), services.now()
    templates = defaultdict(list)
    for stored in gallery.templates(subjects, modality) + gallery.learnt.of(subjects, modality):
        templates[stored.subject.id].append(template_info(stored))

    def described(subject: Subject) -> answers.Subject:
        end = subject.profile.valid_until
        return answers.Subject(
            **subject.profile.model_dump(exclude={"valid_until"}),
            # Programs read valid_until as a day, so a time has a field of its own.
            valid_until=end.date() if isinstance(end, datetime) else end,
            valid_until_time=end if isinstance(end, datetime) else None,
            status=subject.profile.status(now),
            version=version_of(subject.profile),
            gallery=gallery.name,
            templates=templates[subject.id],
            locked_until=locks.get(subject.id),
        )

    return list(map(described, subjects))
