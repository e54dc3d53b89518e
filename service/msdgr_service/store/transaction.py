"""One database transaction. Code outside store/ reads and writes through this, and never sees SQL."""

import secrets
from collections.abc import Iterable

from sqlalchemy.orm import Session

from msdgr.errors import Code, MsdgrError
from msdgr_service.store.audit.events import Events
from msdgr_service.store.audit.refusals import Refusals
from msdgr_service.store.audit.trail import Trail
from msdgr_service.store.clock import Clock
from msdgr_service.store.database.connections import insert_if_absent, rows_of
from msdgr_service.store.database.tables import GalleryRow, SubjectRow
from msdgr_service.store.database.times import now_in_microseconds
from msdgr_service.store.galleries.access_states import AccessStates
from msdgr_service.store.galleries.attempts import Attempts
from msdgr_service.store.galleries.blocks import Blocks
from msdgr_service.store.galleries.calibrations import Calibrations, ParsedCalibrations
from msdgr_service.store.galleries.deleted import DELETED, DeletedGalleries
from msdgr_service.store.galleries.erasures import Erasures
from msdgr_service.store.galleries.gallery import Gallery, subjects_where
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.networks import Networks
from msdgr_service.store.galleries.receipts import Receipts
from msdgr_service.store.galleries.records import new_id
from msdgr_service.store.galleries.snapshots import Snapshots
from msdgr_service.store.keys.api_keys import Keys
from msdgr_service.store.keys.encryption import Keyring
from msdgr_service.store.keys.rotation import Rotation

# Each write raises a gallery's version by a random step of up to this size. Caches are keyed by version,
# so a version must not come up a second time after the database is restored from a backup.
LONGEST_STEP = 2**20
_LOCK = "UPDATE galleries SET version = version + ? WHERE name = ? RETURNING id, name, version, options"
_GALLERIES = "SELECT id, name, version, options FROM galleries"


def no_such_gallery(name: str) -> MsdgrError:
    return MsdgrError(
        Code.NOT_FOUND, f"There is no gallery {name}. Check the name, or enrol somebody to create it."
    )


class Transaction:
    def __init__(
        self, session: Session, keyring: Keyring, clock: Clock, parsed_calibrations: ParsedCalibrations
    ) -> None:
        self._session, self._keyring, self.clock = session, keyring, clock
        self.keys = Keys(session)
        self.trail = Trail(session, keyring)
        self.events = Events(session)
        self.refusals = Refusals(session)
        self.snapshots = Snapshots(session, keyring)
        self.calibrations = Calibrations(session, parsed_calibrations)
        self.networks = Networks(session)
        self.receipts = Receipts(session)
        self.erasures = Erasures(session)
        self.deleted_galleries = DeletedGalleries(session)
        self.access_states = AccessStates(session)
        self.blocks = Blocks(session, keyring)
        self.attempts = Attempts(session)

    def galleries(self) -> list[Gallery]:
        """Return all galleries, sorted by name."""
        rows = sorted(rows_of(self._session, _GALLERIES), key=lambda row: row[1])
        return [Gallery(self._session, self._keyring, *row) for row in rows if not row[1].startswith(DELETED)]

    def find_gallery(self, name: str) -> Gallery | None:
        rows = rows_of(self._session, f"{_GALLERIES} WHERE name = ?", name)
        return Gallery(self._session, self._keyring, *rows[0]) if rows else None

    def gallery(self, name: str) -> Gallery:
        """Return the gallery for reading, or raise `not_found`."""
        if (gallery := self.find_gallery(name)) is None:
            raise no_such_gallery(name)
        return gallery

    def create_gallery(self, name: str, known_id: int | None = None) -> bool:
        """Create an empty gallery. Return False if the name is taken."""
        gallery_id = new_id() if known_id is None else known_id
        empty = {"version": 0, "options": "{}", "changed_at": now_in_microseconds()}
        return insert_if_absent(self._session, GalleryRow, id=gallery_id, name=name, **empty)

    def lock(self, name: str, create: bool = False, keep_version: bool = False) -> LockedGallery:
        """Lock the gallery until the transaction ends, and return it for writing.

        The lock is taken by raising the gallery's version, so versions are committed in rising order.
        A new version makes the caches stale. Use `keep_version` to write only what no cache or index holds.
        """
        step = 0 if keep_version else 1 + secrets.randbelow(LONGEST_STEP)
        while not (rows := rows_of(self._session, _LOCK, step, name)):
            if not create:
                raise no_such_gallery(name)
            self.create_gallery(name)
        gallery, _, version, options = rows[0]
        return LockedGallery(self._session, self._keyring, gallery, name, version, options, step)

    def subject_ids(self, subjects: Iterable[int]) -> dict[int, str]:
        """Map internal ids to `subject_id`s. Erased subjects are left out."""
        found = subjects_where(self._session, self._keyring, SubjectRow.id.in_(subjects))
        return {subject.id: subject.profile.subject_id for subject in found}

    @property
    def rotation(self) -> Rotation:
        return Rotation(self._session, self._keyring)

    def roll_back(self) -> None:
        """Undo all that the transaction has written. It cannot be used afterwards."""
        self._session.rollback()
