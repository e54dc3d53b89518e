"""One gallery within one transaction: reading it, and changing it under its change log."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from msdgr.arrays import Floats
from msdgr.matching.template import Template
from msdgr_service.store.encryption import Keyring
from msdgr_service.store.records import Enrolled, Notes, Profile, Subject
from msdgr_service.store.tables import ChangeRow, GalleryPackRow, SubjectKeyRow, SubjectRow, TemplateRow


def new_id() -> int:
    return secrets.randbits(63)


class Gallery:
    def __init__(self, session: Session, keyring: Keyring, gallery: int, version: int) -> None:
        self._session, self._keyring = session, keyring
        self.id = gallery
        self.version = version  # the last committed one

    def pack_id(self, modality: str) -> str | None:
        row = self._session.get(GalleryPackRow, (self.id, modality))
        return row.pack_id if row else None

    def find(self, subject_id: str) -> Subject | None:
        found = self._subjects(SubjectRow.lookup == self._keyring.lookup(self.id, subject_id))
        return found[0] if found else None

    def subjects(self, ids: Collection[int]) -> list[Subject]:
        return self._subjects(SubjectRow.id.in_(ids))

    def page(self, after: int, limit: int, modality: str | None) -> list[Subject]:
        where = SubjectRow.since > after
        if modality:
            owned = select(TemplateRow.id).where(
                TemplateRow.subject == SubjectRow.id, TemplateRow.modality == modality
            )
            where &= owned.exists()
        return self._subjects(where, limit)

    def owner(self, template: int) -> Subject | None:
        found = self._subjects(
            SubjectRow.id.in_(select(TemplateRow.subject).where(TemplateRow.id == template))
        )
        return found[0] if found else None

    def _subjects(self, where: ColumnElement[bool], limit: int | None = None) -> list[Subject]:
        query = (
            select(SubjectRow.id, SubjectRow.since, SubjectRow.sealed, SubjectKeyRow.wrapped)
            .join(SubjectKeyRow)
            .where(SubjectRow.gallery == self.id, where)
        )
        if limit:
            query = query.order_by(SubjectRow.since).limit(limit)
        subjects = []
        for subject, since, sealed, wrapped in self._session.execute(query):
            cipher = self._keyring.cipher(subject, wrapped)
            subjects.append(
                Subject(subject, since, Profile.model_validate_json(cipher.open(sealed, "profile")), cipher)
            )
        return subjects

    def templates(self, subjects: Sequence[Subject], modality: str | None = None) -> list[Enrolled]:
        """Oldest first."""
        owners = {subject.id: subject for subject in subjects}
        query = select(
            TemplateRow.id, TemplateRow.subject, TemplateRow.sealed_notes, TemplateRow.sealed_template
        )
        if modality:
            query = query.where(TemplateRow.modality == modality)
        found = []
        for template, owner, notes, body in self._session.execute(
            query.where(TemplateRow.subject.in_(owners))
        ):
            cipher = owners[owner].cipher
            found.append(
                Enrolled(
                    template,
                    owners[owner],
                    Notes.model_validate_json(cipher.open(notes, f"notes/{template}")),
                    Template.from_bytes(cipher.open(body, f"template/{template}")),
                )
            )
        return sorted(found, key=lambda enrolled: (enrolled.notes.created_at, enrolled.id))

    def vectors(self, modality: str, since: int) -> Iterator[tuple[int, int, Floats]]:
        """Template id, subject id and shortlist vector, for all added after a version and still there."""
        query = (
            select(TemplateRow.id, TemplateRow.subject, TemplateRow.sealed_vector, SubjectKeyRow.wrapped)
            .join_from(TemplateRow, SubjectRow)
            .join(SubjectKeyRow)
            .where(TemplateRow.modality == modality)
        )
        changed = select(ChangeRow.template).where(ChangeRow.gallery == self.id, ChangeRow.version > since)
        query = query.where(TemplateRow.id.in_(changed) if since else SubjectRow.gallery == self.id)
        for template, subject, sealed, wrapped in self._session.execute(query):
            plain = self._keyring.cipher(subject, wrapped).open(sealed, f"vector/{template}")
            yield template, subject, np.frombuffer(plain, "<f2")

    def removed(self, since: int) -> Sequence[int]:
        query = select(ChangeRow.template).where(
            ChangeRow.gallery == self.id, ChangeRow.version > since, ~ChangeRow.added
        )
        return self._session.scalars(query).all()


class OpenGallery(Gallery):
    """A gallery that this transaction has locked. Its changes make the next version."""

    def use_pack(self, modality: str, pack_id: str) -> None:
        self._session.add(GalleryPackRow(gallery=self.id, modality=modality, pack_id=pack_id))

    def add_subject(self, profile: Profile) -> Subject:
        subject = new_id()
        key = SubjectKeyRow(wrapped=self._keyring.new_wrapped_key(subject))
        self._session.add(key)
        self._session.flush()
        cipher = self._keyring.cipher(subject, key.wrapped)
        self._session.add(
            SubjectRow(
                id=subject,
                gallery=self.id,
                lookup=self._keyring.lookup(self.id, profile.subject_id),
                since=self.version + 1,
                key_slot=key.slot,
                sealed=cipher.seal(profile.model_dump_json().encode(), "profile"),
            )
        )
        self._session.flush()
        return Subject(subject, self.version + 1, profile, cipher)

    def set_profile(self, subject: Subject, profile: Profile) -> Subject:
        sealed = subject.cipher.seal(profile.model_dump_json().encode(), "profile")
        self._session.execute(update(SubjectRow).where(SubjectRow.id == subject.id).values(sealed=sealed))
        return replace(subject, profile=profile)

    def add_template(self, subject: Subject, notes: Notes, template: Template) -> Enrolled:
        added, seal = new_id(), subject.cipher.seal
        row = TemplateRow(
            id=added,
            subject=subject.id,
            modality=notes.modality,
            sealed_vector=seal(template.embedding.astype("<f2").tobytes(), f"vector/{added}"),
            sealed_notes=seal(notes.model_dump_json().encode(), f"notes/{added}"),
            sealed_template=seal(template.to_bytes(), f"template/{added}"),
        )
        self._session.add(row)
        self._log([added], added=True)
        return Enrolled(added, subject, notes, template)

    def remove_templates(self, ids: Collection[int]) -> None:
        self._remove(TemplateRow.id.in_(ids))

    def remove_subject(self, subject: Subject) -> None:
        """Destroys the subject's key, and with it any stray copy of what that key sealed."""
        self._remove(TemplateRow.subject == subject.id)
        slot = self._session.scalar(
            delete(SubjectRow).where(SubjectRow.id == subject.id).returning(SubjectRow.key_slot)
        )
        self._session.execute(delete(SubjectKeyRow).where(SubjectKeyRow.slot == slot))

    def _remove(self, where: ColumnElement[bool]) -> None:
        self._log(
            self._session.scalars(delete(TemplateRow).where(where).returning(TemplateRow.id)).all(),
            added=False,
        )

    def _log(self, templates: Sequence[int], added: bool) -> None:
        version = self.version + 1
        self._session.add_all(
            ChangeRow(gallery=self.id, version=version, template=t, added=added) for t in templates
        )
