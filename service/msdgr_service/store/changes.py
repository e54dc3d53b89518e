"""A collection's change log, as its followers read it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sqlalchemy import select, tuple_
from sqlalchemy.orm import Session

from msdgr.arrays import Floats
from msdgr_service.store.encryption import Keyring
from msdgr_service.store.tables import ChangeRow, SubjectKeyRow, SubjectRow, TemplateRow


class Mark(NamedTuple):
    """A place in a log: one change. Template ids are random, so no other history has the same marks."""

    version: int
    template: int


START = Mark(0, 0)


class Member(NamedTuple):
    subject: int
    template: int


@dataclass(frozen=True)
class Changes:
    """What happened after one mark, up to another. `added` leaves out what has since been removed."""

    after: Mark
    until: Mark
    removed: list[Member]
    added: dict[Member, Floats] = field(repr=False)


@dataclass(frozen=True)
class ChangeLog:
    session: Session
    keyring: Keyring
    collection: int

    def head(self) -> Mark:
        query = select(ChangeRow.version, ChangeRow.template).where(ChangeRow.collection == self.collection)
        query = query.order_by(ChangeRow.version.desc(), ChangeRow.template.desc()).limit(1)
        return Mark(*self.session.execute(query).first() or START)

    def holds(self, mark: Mark) -> bool:
        key = (self.collection, *mark)
        if mark == START or self.session.get(ChangeRow, key) is not None:
            return True
        # Another call may have read further than this transaction's snapshot.
        with Session(self.session.get_bind()) as later:
            return later.get(ChangeRow, key) is not None

    def after(self, mark: Mark, limit: int) -> Changes:
        row = ChangeRow
        query = (
            select(
                row.version,
                row.template,
                row.subject,
                row.added,
                TemplateRow.sealed_vector,
                SubjectKeyRow.wrapped,
            )
            .outerjoin_from(row, TemplateRow, TemplateRow.id == row.template)
            .outerjoin(SubjectRow, SubjectRow.id == TemplateRow.subject)
            .outerjoin(SubjectKeyRow)
            .where(row.collection == self.collection, tuple_(row.version, row.template) > tuple(mark))
            .order_by(row.version, row.template)
            .limit(limit)
        )
        until, removed, added = mark, [], {}
        for version, template, subject, came, sealed, wrapped in self.session.execute(query):
            until = Mark(version, template)
            if not came:
                removed.append(Member(subject, template))
            elif sealed:
                plain = self.keyring.cipher(subject, wrapped).open(sealed, f"vector/{template}")
                added[Member(subject, template)] = np.frombuffer(plain, "<f2").astype(np.float32)
        return Changes(mark, until, removed, added)
