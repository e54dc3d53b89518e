"""Writes one state of the database to an export file."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msdgr_service.common.files import private_file
from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.backup import what_an_export_holds as records
from msdgr_service.server.backup.export_file import write_records
from msdgr_service.store.audit.last_seen import LastSeenTimes
from msdgr_service.store.audit.trail import Filter
from msdgr_service.store.database.times import to_microseconds
from msdgr_service.store.galleries.access_states import Access
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.installation import Installation
from msdgr_service.store.keys.encryption import Damaged
from msdgr_service.store.transaction import Transaction


def export(
    installation: Installation, actor: Key, path: Path, passphrase: str, erasures_only: bool = False
) -> Counter[str]:
    """Write the export, and return how many records of each kind it has."""
    counts: Counter[str] = Counter()
    last_seen = [] if erasures_only else [_last_seen(installation.last_seen)]

    def lines(reading: Transaction) -> Iterator[bytes]:
        for record in chain(_records(reading, erasures_only), last_seen):
            counts[record.kind] += 1
            yield record.model_dump_json().encode()

    with installation.store.transaction() as transaction:
        Recorder(transaction, actor).exported(erasures_only)
    with installation.store.read_transaction() as reading, private_file(path) as file:
        write_records(file, passphrase, lines(reading))
    return counts


def damage_warnings(installation: Installation) -> list[str]:
    """Name the subjects whose damage an export has met. This has subject ids, so it must not be logged."""
    ids = list(installation.keyring.damaged)
    with installation.store.read_transaction() as reading:
        found, names = reading.erasures.subjects_among(ids), reading.subject_ids(ids)
    return [
        f"The subject {names[number]!r} in {gallery} has a damaged template, and may lack it in the export. "
        "Restore an export, or enrol them again with the mode replace."
        if number in names
        else f"The record of a subject in {gallery} is damaged, and was left out. Keep an earlier export."
        for gallery, number in found
    ]


def _records(transaction: Transaction, erasures_only: bool) -> Iterator[records.AnyRecord]:
    now = transaction.clock.now()
    yield records.Header(written_at=to_microseconds(now), time_zone=str(now.tzinfo))
    for ids in transaction.erasures.in_batches():
        yield records.Erased(ids=ids)
    for subject, changed_at in transaction.erasures.lapsed():
        yield records.Lapsed(subject=subject, changed_at=changed_at)
    for subject, changed_at, access in transaction.access_states.all():
        yield records.SubjectAccess(subject=subject, changed_at=changed_at, access=access)
    for gallery in transaction.galleries() if erasures_only else ():
        yield from _access_records(transaction, gallery)
    yield from (records.Block(state=state) for state in transaction.blocks.all())
    yield from (records.PseudonymKey(key=secret) for secret in transaction.trail.pseudonym_keys())
    for key, digest in transaction.keys.with_digests():
        if key.revoked_at or not erasures_only:
            yield records.ApiKey(key=key, digest=digest)
    if erasures_only:
        return
    networks = transaction.networks.all()
    for pack_id in transaction.calibrations.pack_ids():
        for calibration in transaction.calibrations.history(pack_id):
            yield records.ExportedCalibration(
                pack_id=pack_id, scoring=calibration, network=networks.get(pack_id)
            )
    for gallery in transaction.galleries():
        yield from _gallery_records(gallery)
    for entry in transaction.trail.all(Filter()):
        yield records.AuditEntry(entry=entry)
    for entry_id, picture, owner in transaction.snapshots.all():
        yield records.KeptSnapshot(entry_id=entry_id, subject=owner, **vars(picture))


def _last_seen(last_seen: LastSeenTimes) -> records.LastSeen:
    last_seen.refresh()
    keys = {key_id: to_microseconds(time) for key_id, time in last_seen.keys().items()}
    return records.LastSeen(keys=keys, cameras=last_seen.cameras())


def _access_records(transaction: Transaction, gallery: Gallery) -> Iterator[records.SubjectAccess]:
    for subject in gallery.all_subjects():
        profile = subject.profile
        by_admin = profile.suspended and not profile.suspended_by_list
        yield records.SubjectAccess(
            subject=subject.id,
            changed_at=gallery.subject_changed_at(subject),
            access=Access.model_validate(profile, from_attributes=True),
            gallery=gallery.name if by_admin else None,
            pseudonym=transaction.trail.pseudonym(profile.subject_id) if by_admin else None,
        )


def _gallery_records(gallery: Gallery) -> Iterator[records.AnyRecord]:
    packs = {modality: each.pack_id for modality, each in gallery.collections.items()}
    yield records.GalleryStart(
        id=gallery.id,
        name=gallery.name,
        options=gallery.options,
        packs=packs,
        changed_at=gallery.changed_at(),
        cameras=tuple(gallery.cameras.all().items()),
    )
    for subject in gallery.all_subjects():
        yield records.SubjectStart(
            id=subject.id, profile=subject.profile, changed_at=gallery.subject_changed_at(subject)
        )
        for each in gallery.recoverable_templates(subject):
            image = None
            with suppress(Damaged):
                image = gallery.image(each) if each.image_kept else None
            yield records.StoredTemplate(
                id=each.id, notes=each.notes, template=each.template.to_bytes(), image=image
            )
        for learnt in gallery.learnt.of([subject]):
            yield records.LearntTemplate(
                id=learnt.id,
                admitted_by=learnt.admitted_by,
                notes=learnt.notes,
                template=learnt.template.to_bytes(),
            )
