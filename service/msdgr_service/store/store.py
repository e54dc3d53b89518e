"""The way in to all that is stored."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select, update

from msdgr.errors import Code, MsdgrError
from msdgr.packs.pack import Scoring
from msdgr_service.store.database import Database, insert_if_absent
from msdgr_service.store.encryption import Keyring
from msdgr_service.store.gallery import Gallery, OpenGallery, new_id
from msdgr_service.store.tables import GalleryPackRow, GalleryRow, ScoringRow


def _no_gallery(name: str) -> MsdgrError:
    return MsdgrError(Code.NOT_FOUND, f"There is no gallery {name}. The first enrolment into it makes it.")


class Store:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self.database, self._keyring = database, keyring
        self._scorings: dict[tuple[str, int], Scoring] = {}

    @contextmanager
    def reading(self, name: str) -> Iterator[Gallery]:
        with self.database.reading() as session:
            row = session.execute(
                select(GalleryRow.id, GalleryRow.version).where(GalleryRow.name == name)
            ).first()
            if row is None:
                raise _no_gallery(name)
            yield Gallery(session, self._keyring, row.id, row.version)

    @contextmanager
    def writing(self, name: str, create: bool = False) -> Iterator[OpenGallery]:
        """Raising the version comes first and locks the gallery, so versions commit in order."""
        with self.database.writing() as session:
            if create:
                insert_if_absent(session, GalleryRow, id=new_id(), name=name, version=0)
            bump = update(GalleryRow).where(GalleryRow.name == name).values(version=GalleryRow.version + 1)
            row = session.execute(bump.returning(GalleryRow.id, GalleryRow.version)).first()
            if row is None:
                raise _no_gallery(name)
            yield OpenGallery(session, self._keyring, row.id, row.version - 1)

    def packs_in_use(self, gallery: str | None = None) -> dict[tuple[str, str], str]:
        """Pack ids by gallery name and modality."""
        query = select(GalleryRow.name, GalleryPackRow.modality, GalleryPackRow.pack_id).join(GalleryPackRow)
        with self.database.reading() as session:
            rows = session.execute(query.where(GalleryRow.name == gallery) if gallery else query)
            return {(name, modality): pack_id for name, modality, pack_id in rows}

    def publish_scoring(self, pack_id: str, scoring: Scoring) -> None:
        """Make a pack's own scoring the newest version, unless it has been a version before."""
        body = scoring.model_dump_json()
        with self.database.writing() as session:
            known = session.scalars(select(ScoringRow.body).where(ScoringRow.pack_id == pack_id)).all()
            if body not in known:
                insert_if_absent(session, ScoringRow, pack_id=pack_id, version=len(known) + 1, body=body)

    def scoring(self, pack_id: str) -> Scoring:
        with self.database.reading() as session:
            newest = select(func.max(ScoringRow.version)).where(ScoringRow.pack_id == pack_id)
            key = (pack_id, session.execute(newest).scalar_one())
            if key not in self._scorings:
                self._scorings[key] = Scoring.model_validate_json(session.get_one(ScoringRow, key).body)
            return self._scorings[key]
