"""The entry point to everything that is stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from sqlalchemy import func, select

from msdgr_service.store.clock import Clock
from msdgr_service.store.database.connections import Database
from msdgr_service.store.database.tables import CollectionRow, GalleryRow, SubjectRow
from msdgr_service.store.galleries.calibrations import ParsedCalibrations
from msdgr_service.store.galleries.changes import ChangeLog, LogPosition
from msdgr_service.store.galleries.damage import forget_repaired
from msdgr_service.store.galleries.deleted import IS_DELETED
from msdgr_service.store.galleries.directory import Directories
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.vectors import Vectors, all_vectors
from msdgr_service.store.keys.encryption import Keyring
from msdgr_service.store.transaction import Transaction


class Store:
    def __init__(self, database: Database, keyring: Keyring, clock: Clock) -> None:
        self.database, self.keyring, self.clock = database, keyring, clock
        self.directories = Directories(database, keyring)
        self._parsed_calibrations: ParsedCalibrations = {}

    @contextmanager
    def read_transaction(self) -> Iterator[Transaction]:
        """Open a transaction for reading. All of its queries see the same state of the database."""
        with self.database.reading() as session:
            yield Transaction(session, self.keyring, self.clock, self._parsed_calibrations)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Open a transaction for writing. It commits when the block ends, and rolls back on an error."""
        with self.database.writing() as session:
            yield Transaction(session, self.keyring, self.clock, self._parsed_calibrations)

    @contextmanager
    def reading(self, name: str) -> Iterator[Gallery]:
        """Open one gallery in a read transaction of its own."""
        with self.read_transaction() as transaction:
            yield transaction.gallery(name)

    @contextmanager
    def writing(self, name: str, create: bool = False) -> Iterator[LockedGallery]:
        """Lock one gallery in a transaction of its own."""
        with self.transaction() as transaction:
            yield transaction.lock(name, create)

    @contextmanager
    def change_log(self, collection: int) -> Iterator[ChangeLog]:
        with self.database.reading() as session:
            yield ChangeLog(session, self.keyring, collection)

    def vectors(self) -> Iterator[tuple[Vectors, LogPosition]]:
        """Yield all global features as of one moment, in batches, each with the end of its change log."""
        with self.database.reading() as session:
            heads = {
                collection: ChangeLog(session, self.keyring, collection).head()
                for collection in session.scalars(select(CollectionRow.id)).all()
            }
            for batch in all_vectors(session, self.keyring):
                yield batch, heads[batch.collection]

    def template_count(self) -> int:
        with self.database.reading() as session:
            return int(session.scalar(select(func.sum(CollectionRow.templates))) or 0)

    def versions(self) -> dict[int, int]:
        """Map each collection's id to the version of its gallery."""
        with self.database.reading() as session:
            query = select(CollectionRow.id, GalleryRow.version).join(GalleryRow).where(~IS_DELETED)
            return dict(session.execute(query).all())

    def due_for_erasure(self, today: date) -> list[tuple[str, int]]:
        """Return the gallery name and internal id of up to 100 subjects whose erasure date has come."""
        query = select(GalleryRow.name, SubjectRow.id).join(SubjectRow).where(SubjectRow.erase_on <= today)
        with self.database.reading() as session:
            return [(name, subject) for name, subject in session.execute(query.where(~IS_DELETED).limit(100))]

    def forget_repaired(self) -> None:
        """Stop counting the damaged subjects who have been repaired or erased."""
        if self.keyring.damaged:
            with self.database.reading() as session:
                forget_repaired(session, self.keyring)

    def check(self) -> None:
        """Raise an error if the database is unreachable, or our master key no longer decrypts it."""
        with self.database.reading() as session:
            self.keyring.check(session)
