"""The report on a person. It is handed to them, so it must not name or show anybody else."""

from collections.abc import Iterator
from contextlib import suppress

from msdgr_client.answers import PersonReport, Picture
from msdgr_service.domain.keys import Key
from msdgr_service.schemas.requests import ReportRequest
from msdgr_service.server.admin.subjects import describe
from msdgr_service.server.audit.reading import with_subject_ids
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.audit.snapshots import thumbnail_of
from msdgr_service.server.services import Services
from msdgr_service.store.audit.trail import Entry, Filter
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Subject
from msdgr_service.store.keys.encryption import Damaged
from msdgr_service.store.transaction import Transaction

PHOTO_SIDE = 640  # in pixels


def report_person(services: Services, key: Key, request: ReportRequest) -> PersonReport:
    """Return everything that is stored under this subject_id, in all galleries and in the audit trail."""
    name = request.subject_id
    with services.store.read_transaction() as reading:
        found = [(gallery, subject) for gallery in reading.galleries() if (subject := gallery.find(name))]
        pseudonyms = reading.trail.pseudonyms(name)
        entries = [_without_others(each, pseudonyms) for each in reading.trail.all(Filter(subject_id=name))]
        closest = reading.trail.all(Filter(closest=[subject.id for _, subject in found]))
        report = PersonReport(
            subject_id=name,
            subjects=[describe(services, reading, gallery, [subject])[0] for gallery, subject in found],
            audit=with_subject_ids(reading, entries),
            blocked=name in reading.blocks,
            unconfirmed=with_subject_ids(reading, list(closest)),
            pictures=[each for place in found for each in _pictures(reading, *place, entries)]
            if request.pictures
            else [],
        )
    with services.store.transaction() as transaction:
        place = next((each.gallery for each in report.subjects), None)
        Recorder(transaction, key).person_reported(name, place, len(report.pictures))
    return report


def _without_others(entry: Entry, pseudonyms: list[str]) -> Entry:
    parties = {"subject": entry.subject, "runner_up": entry.runner_up}
    others = {role: None for role, party in parties.items() if party and party.pseudonym not in pseudonyms}
    return entry.model_copy(update=others)


def _pictures(
    reading: Transaction, gallery: Gallery, subject: Subject, entries: list[Entry]
) -> Iterator[Picture]:
    """Yield the subject's kept photos, and the snapshots that are known to show them.

    A photo is cut to the face or the eye, because it may show other people too. A snapshot of somebody who
    only claimed to be the subject, or who was taken for them by mistake, is left out.
    """
    templates = gallery.templates([subject])
    for each in templates:
        with suppress(Damaged):
            if image := gallery.image(each):
                face = thumbnail_of(image, each.notes.box, PHOTO_SIDE)
                yield Picture(gallery=gallery.name, template_id=each.template_id, image=face)
    ids, kept = {each.template_id for each in templates}, reading.snapshots.of_subject(subject.id)
    recognised = kept & {each.entry_id for each in entries if each.is_decision and each.recognised}
    enrolled = kept & {
        str(each.details.get("decision_id"))
        for each in entries
        if each.action == "enroll_snapshot" and each.subject and each.subject.template_id in ids
    }
    wrong = {str(each.details.get("decision_id")) for each in entries if each.action == "mark_wrong"}
    for decision_id in sorted((recognised - wrong) | enrolled):
        with suppress(Damaged):
            if image := reading.snapshots.get(decision_id):
                yield Picture(gallery=gallery.name, decision_id=decision_id, image=image)
