"""The rules that merge an export into a database. They give one result for any order of the exports.

An erasure or a revocation always holds. Of two states of a subject, a gallery or a block, the one that was
changed later holds. A subject gets every template that either copy has, unless it was erased.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from msdgr.errors import SetupError
from msdgr.matching.learning import MOST_LEARNT
from msdgr.packs.pack import PackCalibration
from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.record import Record
from msdgr_service.server.admin.erasing import remove_and_audit
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.backup import what_an_export_holds as records
from msdgr_service.server.backup.export_reader import Contents, SubjectCopy, TemplateCopy
from msdgr_service.server.backup.restore_report import Report
from msdgr_service.server.packs.calibrations import restore_calibrations
from msdgr_service.store.galleries.blocks import BlockState
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.records import Enrolled, Learnt, Subject
from msdgr_service.store.transaction import Transaction

Fate = Literal["erased", "lapsed", "name_taken", "later", "not_later"]


@dataclass(frozen=True)
class Merge:
    """Each method that takes a transaction is one short step. A step changes nothing if it is repeated."""

    contents: Contents
    actor: Key
    today: date
    report: Report

    def erase(self, ids: list[int], transaction: Transaction) -> None:
        """Erase everything with these ids. An older export that was restored first may have added it.

        A template is left for the step that updates or erases its subject, if there is one. So a subject
        does not lose their old templates before they get the new ones.
        """
        erasures, contents, report = transaction.erasures, self.contents, self.report
        for name in erasures.galleries_among(ids):
            gallery = transaction.lock(name)
            report.subjects["erased"] += (size := gallery.size())
            report.note(f"The gallery {name}", "erased")
            Recorder(transaction, self.actor).gallery_deleted(gallery, size)
            gallery.remove()
        for name, number in erasures.subjects_among(ids):
            gallery = transaction.lock(name)
            for subject in gallery.subjects([number]):
                self._remove(transaction, gallery, subject)
                report.subjects["erased"] += 1
        for name, number in erasures.learnt_among(ids):
            transaction.lock(name).learnt.remove([number])
            report.templates["erased"] += 1
        waiting = set()
        for name, number in erasures.templates_among(ids):
            gallery = transaction.lock(name)
            if not (readable := gallery.templates_by_id([number])):
                gallery.remove_templates([number])
            for enrolled in readable.values():
                if enrolled.subject.id in contents.subject_ids or enrolled.subject.id in contents.erased:
                    waiting.add(number)
                else:
                    self._erase_template(gallery, enrolled)
        transaction.access_states.forget(ids)
        erasures.add([number for number in ids if number not in waiting])

    def _erase_template(self, gallery: LockedGallery, enrolled: Enrolled) -> None:
        gallery.remove_templates([enrolled.id])
        self.report.templates["erased"] += 1
        self.report.note_subject(gallery.name, enrolled.subject.profile.subject_id, "lost an erased template")

    def lapse(self, record: records.Lapsed, transaction: Transaction) -> None:
        """Erase a subject whose erasure date has come, unless the database has a later state of them."""
        for name, number in transaction.erasures.subjects_among([record.subject]):
            gallery = transaction.lock(name)
            for subject in gallery.subjects([number]):
                if gallery.subject_changed_at(subject) <= record.changed_at:
                    ids = [subject.id, *(each.id for each in gallery.templates([subject]))]
                    self._remove(transaction, gallery, subject)
                    # A later export may have cancelled the date.
                    transaction.erasures.forget([each for each in ids if each not in self.contents.erased])
        transaction.erasures.add_lapsed(record.subject, record.changed_at)

    def _remove(self, transaction: Transaction, gallery: LockedGallery, subject: Subject) -> None:
        remove_and_audit(transaction, self.actor, gallery, subject)
        self.report.note_subject(gallery.name, subject.profile.subject_id, "erased")

    def blocks(self, states: list[BlockState], transaction: Transaction) -> None:
        for state in states:
            if transaction.blocks.merge(state):
                self.report.note("Blocks of erased ids", "restored" if state.blocked else "lifted")

    def erase_if_blocked(self, name: str, subject_id: str, transaction: Transaction) -> None:
        """Erase an imported subject whose id is blocked. A list enrolled them before the block was here."""
        gallery = transaction.lock(name)
        subject = gallery.find(subject_id)
        if subject and subject.profile.is_imported and subject_id in transaction.blocks:
            self._remove(transaction, gallery, subject)
            self.report.subjects["erased"] += 1

    def key(self, record: records.ApiKey, transaction: Transaction) -> None:
        key = record.key
        if transaction.keys.restore(key, record.digest):
            self.report.keys_restored += 1
        elif key.revoked_at and transaction.keys.revoke(key.key_id, key.revoked_at):
            Recorder(transaction, self.actor).key_revoked(key.key_id)
            self.report.note(f"The key {key.name!r} ({key.key_id})", "revoked")

    def pack(self, pack_id: str, calibrations: list[PackCalibration], transaction: Transaction) -> None:
        if network := self.contents.networks.get(pack_id):
            transaction.networks.claim(pack_id, network)
        if restore_calibrations(transaction, self.actor, pack_id, calibrations):
            self.report.note(f"The pack {pack_id}", "uses the export's calibration")

    def is_later(self, record: records.GalleryStart, gallery: Gallery) -> bool:
        """Return whether the export has a later state of this very gallery, and not only of its name."""
        return gallery.id == record.id and self.contents.changed_at(record) > gallery.changed_at()

    def gallery(self, record: records.GalleryStart, moving: list[str], transaction: Transaction) -> None:
        """Add or update a gallery. `moving` are the modalities that switch to their staged templates."""
        if record.id in transaction.erasures:
            return
        is_new, name = transaction.create_gallery(record.name, record.id), f"The gallery {record.name}"
        gallery = transaction.lock(record.name)
        later = is_new or self.is_later(record, gallery)
        changed_at = self.contents.changed_at(record) if later else gallery.changed_at()
        self.report.galleries_restored += is_new
        if later:
            for change in {} if is_new else _differences(gallery.options, record.options).values():
                self.report.note(name, change)
            gallery.set_options(record.options)
        elif ignored := _differences(gallery.options, record.options):
            self.report.note(name, _kept(ignored))
        for modality, pack_id in record.packs.items():
            if modality not in gallery.collections:
                gallery.use_pack(modality, pack_id)
            elif modality in moving:
                for number in gallery.unstaged_templates(modality, pack_id):
                    if number not in self.contents.erased:
                        raise _changed_meanwhile(gallery)
                    self._erase_template(gallery, gallery.templates_by_id([number])[number])
                gallery.switch_pack(modality, pack_id, [])
                self.report.note(name, f"uses the pack {pack_id}")
        for setting, scores in record.cameras:
            gallery.cameras.restore(setting, scores)
        gallery.set_changed_at(changed_at)

    def fate(self, copy: SubjectCopy, gallery: Gallery, transaction: Transaction) -> Fate:
        """Return how the export's copy of a subject relates to what the database knows."""
        erasures, present = transaction.erasures, gallery.find(copy.profile.subject_id)
        if (
            copy.gallery.id in erasures
            or copy.id in erasures
            or erasures.has_lapsed(copy.id, copy.changed_at)
        ):
            return "erased"
        if present and present.id == copy.id and gallery.subject_changed_at(present) >= copy.changed_at:
            return "not_later"
        if copy.profile.is_due_for_erasure(self.today):
            return "lapsed"
        return "name_taken" if present and present.id != copy.id else "later"

    def subject(self, copy: SubjectCopy, transaction: Transaction) -> None:
        """Add or update a subject, together with their templates."""
        name, subject_id, report = copy.gallery.name, copy.profile.subject_id, self.report
        gallery = transaction.lock(name) if transaction.find_gallery(name) else None
        if gallery and self.contents.erased:
            for enrolled in gallery.templates(gallery.subjects([copy.id])):
                if enrolled.id in self.contents.erased:
                    self._erase_template(gallery, enrolled)
        fate = self.fate(copy, gallery, transaction) if gallery else "erased"
        if fate == "lapsed":
            self.lapse(records.Lapsed(subject=copy.id, changed_at=copy.changed_at), transaction)
        if gallery is None or fate in ("erased", "lapsed"):
            report.subjects["erased"] += 1
            return
        present = gallery.find(subject_id)
        report.subjects["present" if present else "restored"] += 1
        if fate == "name_taken":
            report.note_subject(name, subject_id, "not restored, because another enrolment has this id")
            return
        subject = present or gallery.add_subject(copy.profile, copy.id)
        if fate == "later":
            subject = self.change(transaction, gallery, subject, copy.profile)
            gallery.set_subject_changed_at(subject, copy.changed_at)
        elif ignored := _differences(subject.profile, copy.profile):
            report.note_subject(name, subject_id, _kept(ignored))
        own = {each.id: each for each in gallery.templates([subject])} if present else {}
        for each in copy.templates:
            if each.id in own:
                gallery.add_patches(own[each.id], each.template)
                # If the gallery's options are later than the export's, they may have deleted the image.
                if each.image and self.contents.changed_at(copy.gallery) >= gallery.changed_at():
                    gallery.keep_image(own[each.id], each.image)
            elif each.id not in transaction.erasures:
                self._add_template(gallery, subject, each)
                if present:
                    report.note_subject(name, subject_id, "gained a template")
        if copy.learnt and gallery.options.learn:
            self._add_learnt(transaction, gallery, subject, copy)

    def _add_learnt(
        self, transaction: Transaction, gallery: LockedGallery, subject: Subject, copy: SubjectCopy
    ) -> None:
        """Add each learnt template whose enrolled one is still there, for as long as there is room."""
        packs = {each.id: each.template.pack_id for each in gallery.templates([subject])}
        own = {each.id for each in gallery.learnt.of([subject])}
        for record, template in copy.learnt:
            is_new = record.id not in own and record.id not in transaction.erasures
            if is_new and packs.get(record.admitted_by) == template.pack_id and len(own) < MOST_LEARNT:
                gallery.learnt.add(Learnt(record.id, subject, record.notes, template, record.admitted_by))
                own.add(record.id)
                self.report.templates["restored"] += 1

    def change(
        self, transaction: Transaction, gallery: LockedGallery, subject: Subject, new: Profile
    ) -> Subject:
        """Give the subject this profile, and audit and report what that changes."""
        if not (changes := _differences(subject.profile, new)):
            return subject
        Recorder(transaction, self.actor).subject_restored(gallery.name, subject, list(changes))
        for change in changes.values():
            self.report.note_subject(gallery.name, subject.profile.subject_id, change)
        return gallery.change_profile(subject, dict(new))

    def _add_template(self, gallery: LockedGallery, subject: Subject, copy: TemplateCopy) -> None:
        collection = gallery.collections.get(copy.notes.modality)
        if collection is None or collection.pack_id != copy.template.pack_id:
            raise _changed_meanwhile(gallery)
        gallery.add_template(subject, copy.notes, copy.template, copy.image, copy.id)
        self.report.templates["restored"] += 1


def _differences(old: Record, new: Record) -> dict[str, str]:
    """Describe each field that differs, by its name. Fields that may be long are not quoted."""
    before = old.model_dump(mode="json")
    return {
        name: f"{name} changed"
        if name in ("metadata", "imported_images")
        else f"{name} is now {json.dumps(value)}"
        for name, value in new.model_dump(mode="json").items()
        if value != before[name]
    }


def _kept(fields: Iterable[str]) -> str:
    return f"kept the database's {', '.join(fields)}, although the export differs"


def _changed_meanwhile(gallery: Gallery) -> SetupError:
    return SetupError(f"The gallery {gallery.name} changed during the restore. Run the command again.")
