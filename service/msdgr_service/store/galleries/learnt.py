"""The templates that a gallery has learnt from its doors.

They have a table of their own, so no query for enrolled templates can return one. They are in no index and
no cache. The database deletes each together with the enrolled template that admitted it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, delete, insert, select
from sqlalchemy.orm import Session

from msdgr.matching.template import Template
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.database.tables import ErasedRow, LearntRow, SubjectRow, TemplateRow
from msdgr_service.store.galleries.records import Learnt, Notes, Subject
from msdgr_service.store.keys.encryption import Damaged

_OF_SUBJECTS = """
    SELECT l.id, l.admitted_by, t.subject, t.modality, l.sealed_notes, l.sealed_template FROM templates t
    JOIN learnt l ON l.admitted_by = t.id
    WHERE t.subject IN ({})
"""


@dataclass(frozen=True)
class LearntTemplates:
    """Those of one gallery. The gallery must be locked to add or remove any."""

    _session: Session
    _gallery: int

    def of(self, subjects: Sequence[Subject], modality: str | None = None) -> list[Learnt]:
        """Return the subjects' learnt templates, oldest first. A damaged one is left out."""
        owners, found = {subject.id: subject for subject in subjects}, []
        query = _OF_SUBJECTS.format(",".join("?" * len(owners)))
        for number, admitted_by, owner, kind, notes, body in (
            rows_of(self._session, query, *owners) if owners else ()
        ):
            if modality in (None, kind):
                with suppress(Damaged):  # The doors work without it, and can learn another.
                    cipher = owners[owner].cipher
                    notes = Notes.model_validate_json(cipher.open(notes, f"notes/{number}"))
                    template = Template.from_bytes(cipher.open(body, f"learnt/{number}/{admitted_by}"))
                    found.append(Learnt(number, owners[owner], notes, template, admitted_by))
        return sorted(found, key=lambda each: (each.notes.created_at, each.id))

    def ids(self, after: int, limit: int, modality: str | None) -> Sequence[int]:
        query = self._all(modality).where(LearntRow.id > after)
        return self._session.scalars(query.order_by(LearntRow.id).limit(limit)).all()

    def owners(self, ids: Sequence[int]) -> Sequence[int]:
        """Return the internal ids of the subjects who have one of these."""
        query = select(TemplateRow.subject).join(LearntRow).where(LearntRow.id.in_(ids))
        return self._session.scalars(query).all()

    def add(self, learnt: Learnt) -> None:
        seal, number = learnt.subject.cipher.seal, learnt.id
        self._session.merge(  # A restore may replace one that is damaged.
            LearntRow(
                id=number,
                admitted_by=learnt.admitted_by,
                sealed_notes=seal(learnt.notes.model_dump_json().encode(), f"notes/{number}"),
                sealed_template=seal(learnt.template.to_bytes(), f"learnt/{number}/{learnt.admitted_by}"),
            )
        )
        self._session.flush()

    def remove(self, ids: Sequence[int]) -> None:
        self._erase(LearntRow.id.in_(ids))

    def remove_some(self, limit: int) -> int:
        """Erase up to `limit` of them, and return how many there were."""
        self.remove(ids := self._session.scalars(self._all(None).limit(limit)).all())
        return len(ids)

    def remove_all(self, modality: str | None = None) -> None:
        self._erase(LearntRow.id.in_(self._all(modality).correlate(None)))

    def _erase(self, where: ColumnElement[bool]) -> None:
        self._session.execute(insert(ErasedRow).from_select(["id"], select(LearntRow.id).where(where)))
        self._session.execute(delete(LearntRow).where(where))

    def _all(self, modality: str | None) -> Select[int]:
        query = (
            select(LearntRow.id).join(TemplateRow).join(SubjectRow).where(SubjectRow.gallery == self._gallery)
        )
        return query.where(TemplateRow.modality == modality) if modality else query
