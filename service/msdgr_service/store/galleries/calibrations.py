"""The numbered versions of each pack's scoring. Every server decides with the highest version."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from msdgr.packs.pack import Scoring
from msdgr_service.store.database.connections import insert_if_absent, rows_of
from msdgr_service.store.database.tables import ScoringRow

# A cache by pack id and version. A version never changes once it is stored.
ParsedScorings = dict[tuple[str, int], Scoring]
_NEWEST_VERSION = "SELECT max(version) FROM scorings WHERE pack_id = ?"


def same_scoring(one: Scoring, other: Scoring) -> bool:
    """Compare two scorings by their JSON. `==` would also compare the arrays that they cache."""
    return one.model_dump_json() == other.model_dump_json()


@dataclass(frozen=True)
class Scorings:
    _session: Session
    _parsed: ParsedScorings

    def newest(self, pack_id: str) -> tuple[int, Scoring]:
        """Return the highest version number and its scoring."""
        key = (pack_id, rows_of(self._session, _NEWEST_VERSION, pack_id)[0][0])
        if key not in self._parsed:
            self._parsed[key] = Scoring.model_validate_json(self._session.get_one(ScoringRow, key).body)
        return key[1], self._parsed[key]

    def history(self, pack_id: str) -> list[Scoring]:
        """Return all of a pack's scorings, oldest first."""
        query = select(ScoringRow.body).where(ScoringRow.pack_id == pack_id).order_by(ScoringRow.version)
        return [Scoring.model_validate_json(body) for body in self._session.scalars(query)]

    def pack_ids(self) -> list[str]:
        return sorted(self._session.scalars(select(ScoringRow.pack_id).distinct()))

    def publish(self, pack_id: str, scoring: Scoring) -> int | None:
        """Add the scoring as the pack's highest version, and return its number.

        Return None if it is the highest already, or if another server has just added a version.
        """
        history = self.history(pack_id)
        if history and same_scoring(history[-1], scoring):
            return None
        version, body = len(history) + 1, scoring.model_dump_json(exclude_none=True)
        added = insert_if_absent(self._session, ScoringRow, pack_id=pack_id, version=version, body=body)
        return version if added else None
