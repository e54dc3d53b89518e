"""Changes one gallery, within the transaction that has locked it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, Select, case, delete, insert, literal, select, update
from sqlalchemy.orm import Mapped, Session

from msdgr.matching.template import Template
from msdgr_service.domain.galleries import GalleryOptions
from msdgr_service.domain.profiles import Profile
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.database.tables import (
    Base,
    ChangeRow,
    CollectionRow,
    ErasedRow,
    GalleryRow,
    ImageRow,
    SnapshotRow,
    StagedRow,
    SubjectRow,
    TemplateRow,
    VectorRow,
)
from msdgr_service.store.database.times import now_in_microseconds
from msdgr_service.store.galleries.changes import HAS_WRITTEN, HOLDS_LOCK, ChangeLog
from msdgr_service.store.galleries.deleted import DELETED, destroy_subjects
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Enrolled, Notes, Subject, new_id
from msdgr_service.store.keys.encryption import Keyring

# What each enrolment runs is plain SQL, because the gallery stays locked while SQLAlchemy builds a statement.
_ADD_KEY = "INSERT INTO subject_keys (wrapped) VALUES (?) RETURNING slot"
_PUT_VECTOR = """
    INSERT INTO vectors (template, collection, sealed, subject, key_slot)
    SELECT ?, ?, ?, id, key_slot FROM subjects WHERE id = ?
    ON CONFLICT (template) DO UPDATE SET sealed = excluded.sealed
"""
_CHANGE_PROFILE = """
    UPDATE subjects SET sealed = ?, erase_on = ?,
    changed_at = CASE WHEN changed_at >= ? THEN changed_at + 1 ELSE ? END WHERE id = ?
"""
_ANY_TEMPLATE = "SELECT 1 FROM templates WHERE subject = ? AND modality = ? LIMIT 1"
_COUNT = "UPDATE collections SET templates = templates + ?, subjects = subjects + ? WHERE id = ?"


def _sealed(subject: Subject, template_id: int, notes: Notes, template: Template) -> dict[str, bytes]:
    parts = {
        "vector": template.embedding.astype("<f2").tobytes(),
        "notes": notes.model_dump_json().encode(),
        "template": template.to_bytes(),
    }
    return {
        f"sealed_{name}": subject.cipher.seal(plain, f"{name}/{template_id}") for name, plain in parts.items()
    }


def _profile_columns(subject: Subject) -> dict[str, object]:
    sealed = subject.cipher.seal(subject.profile.model_dump_json().encode(), "profile")
    return {"sealed": sealed, "erase_on": subject.profile.erase_on and subject.profile.erase_on.isoformat()}


def _later_than(column: Mapped[int]) -> ColumnElement[int]:
    """Return the time for a change: now, or just after the column's time if another clock was ahead."""
    now = now_in_microseconds()
    return case((column >= now, column + 1), else_=now)


class LockedGallery(Gallery):
    """A gallery that can be changed. Its `version` is the one that it will have after the commit."""

    def __init__(
        self,
        session: Session,
        keyring: Keyring,
        gallery: int,
        name: str,
        version: int,
        options: str,
        step: int,
    ) -> None:
        """`step` is how much the lock has raised the version."""
        super().__init__(session, keyring, gallery, name, version, options)
        self._committed = (gallery, name, version - step, options)
        session.info[HOLDS_LOCK] = True

    def as_committed(self) -> Gallery:
        """Return the gallery as it was when it was locked. That can be searched until the first change."""
        return Gallery(self._session, self._keyring, *self._committed)

    def change_log(self, modality: str) -> ChangeLog:
        raise RuntimeError("This gallery's version may be rolled back. Search `as_committed()` instead.")

    def set_options(self, options: GalleryOptions) -> None:
        self._update(options=options.model_dump_json(), changed_at=_later_than(GalleryRow.changed_at))
        if self.options.learn and not options.learn:
            self.learnt.remove_all()
        self.options = options
        if not options.keep_images:
            self._session.execute(delete(ImageRow).where(ImageRow.template.in_(self._all_templates())))

    def remove_images(self, limit: int) -> int:
        """Delete up to `limit` of the kept images, and return how many there were."""
        kept = self._all_templates().join(ImageRow).limit(limit)
        ids = self._session.scalars(kept).all()
        self._session.execute(delete(ImageRow).where(ImageRow.template.in_(ids)))
        return len(ids)

    def use_pack(self, modality: str, pack_id: str) -> None:
        """Start the gallery's collection for a modality, with this pack."""
        self._session.execute(
            insert(CollectionRow).values(
                id=new_id(), gallery=self.id, modality=modality, pack_id=pack_id, subjects=0, templates=0
            )
        )
        self._note_change()

    def add_subject(self, profile: Profile, known_id: int | None = None) -> Subject:
        """Add a subject. Each one gets a new gallery version, which sets their place in listings."""
        self.version += 1
        rows_of(self._session, "UPDATE galleries SET version = ? WHERE id = ?", self.version, self.id)
        number = new_id() if known_id is None else known_id
        wrapped = self._keyring.new_wrapped_key(self._session, number)
        slot = rows_of(self._session, _ADD_KEY, wrapped)[0][0]
        subject = Subject(number, self.version, profile, self._keyring.cipher(number, wrapped))
        lookup = self._keyring.lookup(self.id, profile.subject_id)
        self._insert(
            SubjectRow,
            id=number,
            gallery=self.id,
            lookup=lookup,
            since=self.version,
            key_slot=slot,
            changed_at=now_in_microseconds(),
            **_profile_columns(subject),
        )
        self._log_profile(number)
        return subject

    def change_profile(self, subject: Subject, changes: dict[str, object]) -> Subject:
        if changes:
            subject = replace(subject, profile=subject.profile.model_copy(update=changes))
            columns, now = _profile_columns(subject), now_in_microseconds()
            rows_of(
                self._session, _CHANGE_PROFILE, columns["sealed"], columns["erase_on"], now, now, subject.id
            )
            self._log_profile(subject.id)
        return subject

    def set_changed_at(self, time: int) -> None:
        """Date the gallery's state. A restore gives it the time that it has in the export."""
        self._update(changed_at=time)

    def set_subject_changed_at(self, subject: Subject, time: int) -> None:
        rows_of(self._session, "UPDATE subjects SET changed_at = ? WHERE id = ?", time, subject.id)

    def add_template(
        self,
        subject: Subject,
        notes: Notes,
        template: Template,
        image: bytes | None,
        known_id: int | None = None,
        is_unique: bool = False,  # whether it has passed the check for duplicates
    ) -> Enrolled:
        """Add a template, or repair the one with `known_id`. Its image is stored if the gallery keeps any."""
        added, first = new_id() if known_id is None else known_id, not self._has(subject.id, notes.modality)
        sealed = _sealed(subject, added, notes, template)
        vector = sealed.pop("sealed_vector")
        repairs = self.is_damaged(subject.id) and added in self.damaged_templates(subject, notes.modality)
        if repairs:
            self._session.execute(update(TemplateRow).where(TemplateRow.id == added).values(sealed))
            self._session.execute(delete(ImageRow).where(ImageRow.template == added))
        else:
            self._insert(TemplateRow, id=added, subject=subject.id, modality=notes.modality, **sealed)
        rows_of(self._session, _PUT_VECTOR, added, self.collections[notes.modality].id, vector, subject.id)
        self._log(notes.modality, subject.id, added, templates=0 if repairs else 1, subjects=first)
        self.review_flags.note_template(subject.id, notes.quality, is_unique)
        enrolled = Enrolled(added, subject, notes, template, image_kept=False)
        return self.keep_image(enrolled, image) if image else enrolled

    def keep_image(self, enrolled: Enrolled, image: bytes) -> Enrolled:
        if enrolled.image_kept or not self.options.keep_images:
            return enrolled
        sealed = enrolled.subject.cipher.seal(image, f"image/{enrolled.id}")
        self._insert(ImageRow, template=enrolled.id, sealed=sealed)
        return replace(enrolled, image_kept=True)

    def add_patches(self, enrolled: Enrolled, source: Template) -> bool:
        """Give a template the patches of another that was made from the same face, if it has none.

        Return whether it got them. Its global feature stays, so the indexes need no change.
        """
        own = enrolled.template
        if own.patches is not None or source.patches is None or own.pack_id != source.pack_id:
            return False
        sealed = _sealed(enrolled.subject, enrolled.id, enrolled.notes, replace(own, patches=source.patches))
        del sealed["sealed_vector"]
        self._session.execute(update(TemplateRow).where(TemplateRow.id == enrolled.id).values(sealed))
        self._note_change()
        return True

    def remove_templates(self, ids: Iterable[int]) -> None:
        for template in ids:
            gone = delete(TemplateRow).where(TemplateRow.id == template)
            subject, modality = self._session.execute(
                gone.returning(TemplateRow.subject, TemplateRow.modality)
            ).one()
            self._log(modality, subject, template, templates=-1, subjects=-(not self._has(subject, modality)))
            self._session.execute(insert(ErasedRow).values(id=template))

    def remove_subject(self, subject: Subject) -> None:
        self.remove_templates(
            self._session.scalars(select(TemplateRow.id).where(TemplateRow.subject == subject.id)).all()
        )
        self._session.execute(delete(SnapshotRow).where(SnapshotRow.subject == subject.id))
        destroy_subjects(self._session, [subject.id])
        self._log_profile(subject.id)

    def remove(self) -> None:
        """Delete the gallery, and free its name. `DeletedGalleries` then removes what is in it."""
        self._update(name=f"{DELETED}{self.id}", options="{}")
        self._session.execute(insert(ErasedRow).values(id=self.id))

    def stage(self, enrolled: Enrolled, notes: Notes, template: Template) -> None:
        """Store another pack's template beside the enrolled one, unless that has been deleted meanwhile."""
        if self._session.scalar(select(TemplateRow.id).where(TemplateRow.id == enrolled.id)) is not None:
            sealed = _sealed(enrolled.subject, enrolled.id, notes, template)
            self._session.merge(StagedRow(template=enrolled.id, pack_id=template.pack_id, **sealed))
            self._session.flush()

    def switch_pack(self, modality: str, pack_id: str, unstaged: Sequence[int]) -> None:
        """Replace each template with its staged one, under the same id. Delete those in `unstaged`."""
        self.remove_templates(unstaged)
        self.learnt.remove_all(modality)  # They have no image to extract again.
        before, ours = (
            self.collections[modality],
            self._all_templates().where(TemplateRow.modality == modality),
        )
        self._session.execute(delete(CollectionRow).where(CollectionRow.id == before.id))
        self.use_pack(modality, pack_id)
        collection = self.collections[modality].id
        is_ours = (StagedRow.pack_id == pack_id) & StagedRow.template.in_(ours.correlate(None))
        self._session.connection().execute(
            update(TemplateRow)
            .where(is_ours, StagedRow.template == TemplateRow.id)
            .values(sealed_notes=StagedRow.sealed_notes, sealed_template=StagedRow.sealed_template)
        )
        self._session.connection().execute(
            update(VectorRow)
            .where(is_ours, StagedRow.template == VectorRow.template)
            .values(sealed=StagedRow.sealed_vector, collection=collection)
        )
        self._session.execute(delete(StagedRow).where(StagedRow.template.in_(ours)))
        arrivals = ours.add_columns(TemplateRow.subject, *map(literal, (collection, self.version, True)))
        self._session.execute(
            insert(ChangeRow).from_select(["template", "subject", "collection", "version", "added"], arrivals)
        )
        self._count(collection, before.templates, before.subjects)
        self._update(changed_at=_later_than(GalleryRow.changed_at))

    def _all_templates(self) -> Select[int]:
        return select(TemplateRow.id).join(SubjectRow).where(SubjectRow.gallery == self.id)

    def _has(self, subject: int, modality: str) -> bool:
        return bool(rows_of(self._session, _ANY_TEMPLATE, subject, modality))

    def _log(self, modality: str, subject: int, template: int, templates: int, subjects: int) -> None:
        """Append a change to the log, and add `templates` and `subjects` to the collection's counts."""
        collection = self.collections[modality].id
        self._insert(
            ChangeRow,
            collection=collection,
            version=self.version,
            template=template,
            subject=subject,
            added=templates >= 0,
        )
        self._count(collection, templates, subjects)

    def _log_profile(self, subject: int) -> None:
        """Record that the subject was added, changed or erased."""
        self._note_change()
        statement = (
            "INSERT INTO profile_changes (gallery, version, subject) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        )
        rows_of(self._session, statement, self.id, self.version, subject)

    def _count(self, collection: int, templates: int, subjects: int) -> None:
        rows_of(self._session, _COUNT, templates, int(subjects), collection)
        self._note_change()

    def _note_change(self) -> None:
        self._session.info[HAS_WRITTEN] = True
        vars(self).pop("collections", None)

    def _insert(self, table: type[Base], **columns: object) -> None:
        names, marks = ",".join(columns), ",".join("?" * len(columns))
        rows_of(
            self._session, f"INSERT INTO {table.__tablename__} ({names}) VALUES ({marks})", *columns.values()
        )

    def _update(self, **columns: object) -> None:
        self._session.execute(update(GalleryRow).where(GalleryRow.id == self.id).values(columns))
