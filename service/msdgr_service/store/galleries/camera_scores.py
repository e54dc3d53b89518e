"""The liveness scores from which each camera's threshold follows. They are deleted with their gallery."""

from dataclasses import dataclass

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from msdgr.packs.liveness import LivenessModel
from msdgr_service.domain.camera_thresholds import CameraScores, Light
from msdgr_service.domain.record import Record
from msdgr_service.store.database.connections import insert_if_absent, rows_of
from msdgr_service.store.database.tables import CameraScoresRow
from msdgr_service.store.database.times import now_in_microseconds

MOST_ROWS = 2000  # in one gallery, because callers choose the cameras' names

_OF_GALLERY = "SELECT camera, light, model, body FROM camera_scores WHERE gallery = ?"


class Setting(Record):
    """A camera in one light, with one liveness model. Only scores of the same setting can be compared."""

    camera: str
    light: Light
    model: str

    @classmethod
    def of(cls, camera: str, light: Light, model: LivenessModel) -> "Setting":
        """A model that was calibrated to another threshold counts as another model."""
        return cls(camera=camera, light=light, model=f"{model.id}/{model.manifest.threshold}")


@dataclass(frozen=True)
class GalleryCameras:
    """The scores of one gallery's cameras. Writing them needs no lock on the gallery."""

    _session: Session
    _gallery: int

    def all(self) -> dict[Setting, CameraScores]:
        return self._read(_OF_GALLERY)

    def of(self, camera: str) -> dict[Setting, CameraScores]:
        return self._read(f"{_OF_GALLERY} AND camera = ?", camera)

    def _read(self, query: str, *values: str) -> dict[Setting, CameraScores]:
        return {
            Setting(camera=camera, light=light, model=model): CameraScores.model_validate_json(body)
            for camera, light, model, body in rows_of(self._session, query, self._gallery, *values)
        }

    def lock(self, setting: Setting) -> CameraScores:
        """Return the scores, and keep other servers from changing them until the transaction ends."""
        insert_if_absent(self._session, CameraScoresRow, **self._key(setting), body="{}")
        query = select(CameraScoresRow.body).filter_by(**self._key(setting)).with_for_update()
        return CameraScores.model_validate_json(self._session.scalar(query) or "{}")

    def save(self, setting: Setting, scores: CameraScores) -> None:
        self._session.merge(CameraScoresRow(**self._key(setting), body=scores.model_dump_json()))
        self._session.flush()

    def reset(self, camera: str) -> None:
        """Empty the camera's rows.

        They are not deleted, so that restoring an older export does not bring back an accepted threshold.
        """
        for setting in self.of(camera):
            self.save(setting, CameraScores(changed_at=now_in_microseconds()))

    def make_room(self, setting: Setting) -> bool:
        """Return whether the setting has a row, or may get one.

        In a full gallery, the row that has not changed for longest goes, unless it decides a threshold.
        """
        count = select(func.count()).where(CameraScoresRow.gallery == self._gallery)
        if setting in self.of(setting.camera) or self._session.execute(count).scalar_one() < MOST_ROWS:
            return True
        unused = {
            other: scores.changed_at
            for other, scores in self.all().items()
            if other.model != setting.model or not (scores.learnt or scores.accepted)
        }
        if unused:
            oldest = min(unused, key=unused.__getitem__)
            self._session.execute(delete(CameraScoresRow).filter_by(**self._key(oldest)))
        return bool(unused)

    def restore(self, setting: Setting, scores: CameraScores) -> None:
        """Take the scores from an export, unless the stored ones have changed later."""
        if self.make_room(setting) and self.lock(setting).changed_at < scores.changed_at:
            self.save(setting, scores)

    def _key(self, setting: Setting) -> dict[str, object]:
        return {"gallery": self._gallery, **dict(setting)}
