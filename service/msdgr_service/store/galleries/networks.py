"""The network that each pack id stands for. Templates of two networks must never be compared."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from msdgr.errors import SetupError
from msdgr_service.store.database.connections import insert_if_absent
from msdgr_service.store.database.tables import NetworkRow


@dataclass(frozen=True)
class Networks:
    _session: Session

    def all(self) -> dict[str, str]:
        """Return the fingerprint of each pack id's network."""
        return dict(self._session.execute(select(NetworkRow.pack_id, NetworkRow.fingerprint)).all())

    def check(self, pack_id: str, fingerprint: str) -> None:
        """Raise an error if the id stands for another network."""
        if self.all().get(pack_id, fingerprint) != fingerprint:
            raise SetupError(
                f"Two packs have the id {pack_id}, and the second has another network than the first. "
                "Use the first one, or give the second a new id in its manifest.json."
            )

    def claim(self, pack_id: str, fingerprint: str) -> None:
        """Make the id stand for this network, or raise an error if it stands for another."""
        insert_if_absent(self._session, NetworkRow, pack_id=pack_id, fingerprint=fingerprint)
        self.check(pack_id, fingerprint)
