"""Reads one gallery, within one transaction."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from msdgr.arrays import Floats
from msdgr.errors import Code, MsdgrError
from msdgr.matching.template import Template
from msdgr_service.domain.galleries import GalleryOptions
from msdgr_service.domain.profiles import Profile
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.database.tables import (
    GalleryRow,
    ImageRow,
    StagedRow,
    SubjectKeyRow,
    SubjectRow,
    TemplateRow,
)
from msdgr_service.store.galleries.camera_scores import GalleryCameras
from msdgr_service.store.galleries.changes import ChangeLog, Member
from msdgr_service.store.galleries.damage import open_template, open_vector
from msdgr_service.store.galleries.learnt import LearntTemplates
from msdgr_service.store.galleries.profile_log import ProfileLog
from msdgr_service.store.galleries.records import Collection, Enrolled, Notes, Shortlisted, Subject
from msdgr_service.store.galleries.review_flags import ReviewFlags
from msdgr_service.store.keys.encryption import Damaged, Keyring

_COLLECTIONS = "SELECT modality, id, pack_id, subjects, templates FROM collections WHERE gallery = ?"
_SHORTLISTED = """
    SELECT t.id, s.id, s.gallery, s.since, s.sealed, k.wrapped,
        v.sealed, t.sealed_notes, t.sealed_template
    FROM templates t
    LEFT JOIN vectors v ON v.template = t.id
    JOIN subjects s ON s.id = t.subject
    JOIN subject_keys k ON k.slot = s.key_slot
    WHERE t.modality = ? AND t.subject IN ({})
"""
_FIND = """
    SELECT s.id, s.since, s.sealed, k.wrapped FROM subjects s JOIN subject_keys k ON k.slot = s.key_slot
    WHERE s.gallery = ? AND s.lookup = ?
"""
_NOTES = """
    SELECT t.id, t.subject, t.modality, t.sealed_notes, i.template FROM templates t
    LEFT JOIN images i ON i.template = t.id
    WHERE t.subject IN ({})
"""
_TEMPLATES = """
    SELECT t.id, t.subject, t.modality, v.sealed, t.sealed_notes, t.sealed_template, i.template
    FROM templates t
    LEFT JOIN vectors v ON v.template = t.id
    LEFT JOIN images i ON i.template = t.id
    WHERE t.subject IN ({})
"""
_OWNED = "SELECT subject, id FROM templates WHERE modality = ? AND subject IN ({})"
_VECTORS = """
    SELECT v.template, v.subject, k.wrapped, v.sealed FROM vectors v
    JOIN subject_keys k ON k.slot = v.key_slot
    WHERE v.template IN ({})
"""
_IDS_PER_QUERY = 1000


def subjects_where(
    session: Session, keyring: Keyring, where: ColumnElement[bool], limit: int | None = None
) -> list[Subject]:
    """Return the subjects that meet the condition. Those whose profile is damaged are left out."""
    query = select(SubjectRow.id, SubjectRow.since, SubjectRow.sealed, SubjectKeyRow.wrapped)
    query = query.join(SubjectKeyRow).where(where)
    if limit:
        query = query.order_by(SubjectRow.since).limit(limit)
    rows, found = session.execute(query).all(), []
    for row in rows:
        try:
            found.append(_subject(keyring, *row))
        except Damaged as error:
            keyring.note_damage(row.id, error)
    if len(found) < len(rows) == limit:
        found += subjects_where(
            session, keyring, where & (SubjectRow.since > rows[-1].since), limit - len(found)
        )
    return found


def _subject(keyring: Keyring, subject: int, since: int, sealed: bytes, wrapped: bytes) -> Subject:
    cipher = keyring.cipher(subject, wrapped)
    return Subject(subject, since, Profile.model_validate_json(cipher.open(sealed, "profile")), cipher)


class Gallery:
    def __init__(
        self, session: Session, keyring: Keyring, gallery: int, name: str, version: int, options: str
    ) -> None:
        self._session, self._keyring = session, keyring
        self.id, self.name, self.version = gallery, name, version
        self.options = GalleryOptions.model_validate_json(options)
        self.learnt = LearntTemplates(session, gallery)
        self.cameras = GalleryCameras(session, gallery)
        self.review_flags = ReviewFlags(session, gallery)

    @cached_property
    def collections(self) -> dict[str, Collection]:
        """The gallery's collections, by modality."""
        return {each[0]: Collection(*each[1:]) for each in rows_of(self._session, _COLLECTIONS, self.id)}

    def change_log(self, modality: str) -> ChangeLog:
        return ChangeLog(self._session, self._keyring, self.collections[modality].id)

    def profile_log(self) -> ProfileLog:
        return ProfileLog(self._session, self._keyring, self.id)

    def changed_at(self) -> int:
        """Return when the gallery's options or packs last changed, in microseconds since 1970."""
        return self._session.execute(
            select(GalleryRow.changed_at).where(GalleryRow.id == self.id)
        ).scalar_one()

    def subject_changed_at(self, subject: Subject) -> int:
        """Return when the subject's profile last changed, in microseconds since 1970."""
        return int(rows_of(self._session, "SELECT changed_at FROM subjects WHERE id = ?", subject.id)[0][0])

    def size(self) -> int:
        """Return the number of subjects."""
        return self._session.execute(select(func.count()).where(SubjectRow.gallery == self.id)).scalar_one()

    def find(self, subject_id: str) -> Subject | None:
        rows = rows_of(self._session, _FIND, self.id, self._keyring.lookup(self.id, subject_id))
        return _subject(self._keyring, *rows[0]) if rows else None

    def subject(self, subject_id: str) -> Subject:
        """Return the subject, or raise `not_found`."""
        if (subject := self.find(subject_id)) is None:
            raise MsdgrError(
                Code.NOT_FOUND, "The gallery has no such subject. Check the subject_id and the gallery."
            )
        return subject

    def subjects(self, ids: Iterable[int]) -> list[Subject]:
        return self._subjects(SubjectRow.id.in_(ids))

    def page(
        self, after: int, limit: int, modality: str | None = None, among: Sequence[int] | None = None
    ) -> list[Subject]:
        """Return up to `limit` subjects whose `since` is above `after`, in the order of enrolment."""
        where = SubjectRow.since > after
        if among is not None:
            where &= SubjectRow.id.in_(among)
        if modality:
            owned = select(TemplateRow.id).where(
                TemplateRow.subject == SubjectRow.id, TemplateRow.modality == modality
            )
            where &= owned.exists()
        return self._subjects(where, limit)

    def all_subjects(self, modality: str | None = None) -> Iterator[Subject]:
        after = 0
        while page := self.page(after, 200, modality):
            yield from page
            after = page[-1].since

    def sample(self, count: int, modality: str) -> list[int]:
        """Return up to `count` of the subjects who have a template of the modality.

        Those with the lowest keyed hashes are chosen, so the sample is random but rarely changes.
        """
        own = select(TemplateRow.id).where(
            TemplateRow.subject == SubjectRow.id, TemplateRow.modality == modality
        )
        query = select(SubjectRow.id).where(SubjectRow.gallery == self.id, own.exists())
        return list(self._session.scalars(query.order_by(SubjectRow.lookup).limit(count)))

    def _subjects(self, where: ColumnElement[bool], limit: int | None = None) -> list[Subject]:
        return subjects_where(self._session, self._keyring, where & (SubjectRow.gallery == self.id), limit)

    def templates(
        self, subjects: Sequence[Subject], modality: str | None = None, ids: Sequence[int] | None = None
    ) -> list[Enrolled]:
        """Return the subjects' enrolled templates, oldest first. Damaged ones are left out."""
        return self._templates(subjects, modality, ids)[0]

    def intact_templates(self, subject: Subject, modality: str) -> list[Enrolled]:
        """Return the subject's enrolled templates, or raise `Damaged` if any of them is damaged."""
        found, damaged = self._templates([subject], modality)
        for error in damaged.values():
            raise error
        return found

    def damaged_templates(self, subject: Subject, modality: str) -> list[int]:
        return list(self._templates([subject], modality)[1])

    def recoverable_templates(self, subject: Subject) -> list[Enrolled]:
        """Return the templates that can be stored again. Their global features need not be readable."""
        return self._templates([subject], needs_vector=False)[0]

    def may_have_damage(self) -> bool:
        return bool(self._keyring.damaged)

    def is_damaged(self, subject: int) -> bool:
        """Return whether a read has met a damaged value of the subject."""
        return subject in self._keyring.damaged

    def _templates(
        self,
        subjects: Sequence[Subject],
        modality: str | None = None,
        ids: Sequence[int] | None = None,
        needs_vector: bool = True,
    ) -> tuple[list[Enrolled], dict[int, Damaged]]:
        owners, wanted = {subject.id: subject for subject in subjects}, None if ids is None else set(ids)
        found, damaged = [], {}
        for number, owner, kind, vector, sealed_notes, body, image in self._rows_for(
            list(owners), _TEMPLATES
        ):
            if (modality and kind != modality) or (wanted is not None and number not in wanted):
                continue
            cipher = owners[owner].cipher
            try:
                notes = Notes.model_validate_json(cipher.open(sealed_notes, f"notes/{number}"))
                template = Template.from_bytes(cipher.open(body, f"template/{number}"))
                found.append(Enrolled(number, owners[owner], notes, template, image is not None))
                cipher.open(vector, f"vector/{number}")
            except Damaged as error:
                self._keyring.note_damage(owner, error)
                damaged[number] = error
        found = [each for each in found if not (needs_vector and each.id in damaged)]
        return sorted(found, key=lambda enrolled: (enrolled.notes.created_at, enrolled.id)), damaged

    def image_hashes(
        self, subjects: Sequence[Subject], modality: str | None = None
    ) -> dict[int, dict[str, bool]]:
        """Return, by subject, the hash of each enrolled image and whether that image is kept."""
        ciphers = {subject.id: subject.cipher for subject in subjects}
        found: dict[int, dict[str, bool]] = {subject: {} for subject in ciphers}
        for template, owner, kind, sealed, image in self._rows_for(list(ciphers), _NOTES):
            if modality in (None, kind):
                with suppress(Damaged):
                    notes = Notes.model_validate_json(ciphers[owner].open(sealed, f"notes/{template}"))
                    found[owner][notes.image_hash] = image is not None
        return found

    def shortlisted(self, subjects: Sequence[int], modality: str) -> list[Shortlisted]:
        """Return all templates of these subjects in one modality, decrypted but not parsed.

        A subject with any damaged value is left out.
        """
        found, damaged, query = [], set(), _SHORTLISTED.format(",".join("?" * len(subjects)))
        rows = rows_of(self._session, query, modality, *subjects) if subjects else []
        for template, owner, gallery, since, profile, wrapped, *values in rows:
            # This is checked here because, as a WHERE clause, it can make SQLite scan the whole gallery.
            if gallery != self.id:
                continue
            try:
                cipher = self._keyring.cipher(owner, wrapped)
                cipher.open(profile, "profile")
                stored = open_template(cipher, template, *values)
                found.append(Shortlisted(template, owner, since, cipher, profile, stored))
            except Damaged as error:
                self._keyring.note_damage(owner, error)
                damaged.add(owner)
        intact = (each for each in found if each.owner not in damaged)
        return sorted(intact, key=lambda each: (each.since, each.id))

    def owned_templates(self, subjects: Sequence[int], modality: str) -> list[Member]:
        """Return the ids of these subjects' templates in one modality, without decrypting anything."""
        return [Member(*row) for row in self._rows_for(subjects, _OWNED, modality)]

    def vectors(self, templates: Sequence[int]) -> dict[int, Floats]:
        """Return the global features of these templates by their ids, as far as they can be read."""
        return {
            template: np.frombuffer(plain, "<f2")
            for template, owner, wrapped, sealed in self._rows_for(templates, _VECTORS)
            if (plain := open_vector(self._session, self._keyring, owner, wrapped, template, sealed))
        }

    def _rows_for(self, ids: Sequence[int], query: str, *values: object) -> Iterator[Any]:
        """Run a query that ends with a list of ids, in as many parts as the list needs."""
        for start in range(0, len(ids), _IDS_PER_QUERY):
            part = ids[start : start + _IDS_PER_QUERY]
            yield from rows_of(self._session, query.format(",".join("?" * len(part))), *values, *part)

    def templates_by_id(self, ids: Sequence[int]) -> dict[int, Enrolled]:
        owners = self._subjects(SubjectRow.id.in_(select(TemplateRow.subject).where(TemplateRow.id.in_(ids))))
        return {each.id: each for each in self.templates(owners, ids=ids)}

    def template_ids(self, after: int, limit: int | None, modality: str | None) -> Sequence[int]:
        query = select(TemplateRow.id).join(SubjectRow)
        query = query.where(SubjectRow.gallery == self.id, TemplateRow.id > after)
        if modality:
            query = query.where(TemplateRow.modality == modality)
        return self._session.scalars(query.order_by(TemplateRow.id).limit(limit)).all()

    def unstaged_templates(self, modality: str, pack_id: str) -> list[int]:
        """Return the ids of the templates that have not yet been extracted again with that pack."""
        staged = select(StagedRow.template).where(
            StagedRow.template == TemplateRow.id, StagedRow.pack_id == pack_id
        )
        query = select(TemplateRow.id).join(SubjectRow).where(SubjectRow.gallery == self.id, ~staged.exists())
        return list(self._session.scalars(query.where(TemplateRow.modality == modality)))

    def image(self, enrolled: Enrolled) -> bytes | None:
        """Return the image that the template was made from, or None if it was not kept."""
        sealed = self._session.scalar(select(ImageRow.sealed).where(ImageRow.template == enrolled.id))
        return enrolled.subject.cipher.open(sealed, f"image/{enrolled.id}") if sealed else None
