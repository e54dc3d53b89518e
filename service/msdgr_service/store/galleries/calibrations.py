"""The numbered versions of each pack's calibration. Every server decides with the highest version."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from msdgr.packs.pack import PackCalibration
from msdgr_service.store.database.connections import insert_if_absent, rows_of
from msdgr_service.store.database.tables import CalibrationRow

# A cache by pack id and version. A version never changes once it is stored.
ParsedCalibrations = dict[tuple[str, int], PackCalibration]
_NEWEST_VERSION = "SELECT max(version) FROM scorings WHERE pack_id = ?"


def same_calibration(one: PackCalibration, other: PackCalibration) -> bool:
    """Compare two calibrations by their JSON. `==` would also compare the arrays that they cache."""
    return one.model_dump_json() == other.model_dump_json()


@dataclass(frozen=True)
class Calibrations:
    _session: Session
    _parsed: ParsedCalibrations

    def newest(self, pack_id: str) -> tuple[int, PackCalibration]:
        """Return the highest version number and its calibration."""
        key = (pack_id, rows_of(self._session, _NEWEST_VERSION, pack_id)[0][0])
        if key not in self._parsed:
            self._parsed[key] = PackCalibration.model_validate_json(
                self._session.get_one(CalibrationRow, key).body
            )
        return key[1], self._parsed[key]

    def history(self, pack_id: str) -> list[PackCalibration]:
        """Return all of a pack's calibrations, oldest first."""
        query = (
            select(CalibrationRow.body)
            .where(CalibrationRow.pack_id == pack_id)
            .order_by(CalibrationRow.version)
        )
        return [PackCalibration.model_validate_json(body) for body in self._session.scalars(query)]

    def pack_ids(self) -> list[str]:
        return sorted(self._session.scalars(select(CalibrationRow.pack_id).distinct()))

    def publish(self, pack_id: str, calibration: PackCalibration) -> int | None:
        """Add the calibration as the pack's highest version, and return its number.

        Return None if it is the highest already, or if another server has just added a version.
        """
        history = self.history(pack_id)
        if history and same_calibration(history[-1], calibration):
            return None
        version, body = len(history) + 1, calibration.model_dump_json(exclude_none=True)
        added = insert_if_absent(self._session, CalibrationRow, pack_id=pack_id, version=version, body=body)
        return version if added else None
