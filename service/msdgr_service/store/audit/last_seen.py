"""When each key and each camera was last seen.

Calls only note this in memory. Housekeeping saves the notes every few seconds, so no call waits for it.
"""

import logging
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime

from msdgr_service.domain.keys import Key
from msdgr_service.store.database.connections import Database, rows_of
from msdgr_service.store.database.times import (
    TOLERANCE,
    from_microseconds,
    now_in_microseconds,
    to_microseconds,
)

log = logging.getLogger(__name__)

# Callers choose the cameras' names, and each name becomes a series in Prometheus.
MOST_CAMERAS, MOST_CAMERAS_OF_A_KEY = 1000, 250

_SAVE_KEY = """
    INSERT INTO key_sightings (key_id, time) VALUES (?, ?)
    ON CONFLICT (key_id) DO UPDATE SET time = excluded.time WHERE key_sightings.time < excluded.time
"""
_SAVE_CAMERA = """
    INSERT INTO cameras (gallery, name, key_id, key_name, time, heartbeats) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (gallery, name) DO UPDATE SET
        key_id = excluded.key_id, key_name = excluded.key_name, time = excluded.time,
        heartbeats = cameras.heartbeats OR excluded.heartbeats
    WHERE cameras.time < excluded.time
"""
_CAMERAS = "SELECT gallery, name, key_id, key_name, time, heartbeats FROM cameras"


@dataclass(frozen=True)
class Camera:
    gallery: str
    name: str
    key_id: str  # the key that it used last
    key_name: str
    time: int  # when it was last seen, in microseconds since 1970
    heartbeats: bool  # whether it has ever sent a heartbeat

    def merged(self, other: "Camera | None") -> "Camera":
        """Return the later of two records of one camera."""
        if other is None:
            return self
        later = self if self.time >= other.time else other
        return replace(later, heartbeats=self.heartbeats or other.heartbeats)


class LastSeenTimes:
    """Threads may share this."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()  # for the fields below. It is never held during a query
        self._saving = threading.Lock()  # keeps a save from bringing back a camera that is being forgotten
        self._unsaved_keys: dict[str, int] = {}
        self._cameras: dict[tuple[str, str], Camera] = {}  # the saved ones as last read, and the unsaved
        self._unsaved_cameras: set[tuple[str, str]] = set()
        self._too_many = False

    def note_key(self, key: Key) -> None:
        with self._lock:
            self._unsaved_keys[key.key_id] = now_in_microseconds()

    def note_camera(self, key: Key, gallery: str, name: str, heartbeat: bool = False) -> bool:
        """Note that the camera has been seen now. Return False if it is new and there are too many."""
        seen = Camera(gallery, name, key.key_id, key.name, now_in_microseconds(), heartbeat)
        with self._lock:
            known = self._cameras.get((gallery, name))
            if known is None and not self._has_room_for(key):
                return False
            self._cameras[gallery, name] = seen.merged(known)
            self._unsaved_cameras.add((gallery, name))
        return True

    def _has_room_for(self, key: Key) -> bool:
        counts = Counter(camera.key_id for camera in self._cameras.values())
        has_room = len(self._cameras) < MOST_CAMERAS and counts[key.key_id] < MOST_CAMERAS_OF_A_KEY
        if not (has_room or self._too_many):
            self._too_many = True
            log.warning("a new camera of the key %s is not listed, because there are too many", key.key_id)
        return has_room

    def keys(self) -> dict[str, datetime]:
        """Return when each key was last seen, by its id."""
        with self._lock:
            times = self._unsaved_keys.copy()
        with self._database.reading() as session:
            for key_id, time in rows_of(session, "SELECT key_id, time FROM key_sightings"):
                times[key_id] = max(time, times.get(key_id, 0))
        return {key_id: from_microseconds(time) for key_id, time in times.items()}

    def cameras(self) -> list[Camera]:
        """Return the cameras, sorted, without a query. What other servers saw is as of the last `refresh`."""
        with self._lock:
            return [camera for _, camera in sorted(self._cameras.items())]

    def refresh(self) -> None:
        """Read the cameras that all servers have saved."""
        with self._saving:
            with self._database.reading() as session:
                rows = rows_of(session, _CAMERAS)
            saved = {(row[0], row[1]): replace(Camera(*row), heartbeats=bool(row[5])) for row in rows}
            with self._lock:
                self._cameras = saved | {
                    name: self._cameras[name].merged(saved.get(name)) for name in self._unsaved_cameras
                }

    def save(self) -> None:
        """Save what this server has noted since the last time."""
        with self._saving:
            with self._lock:
                keys = self._unsaved_keys.copy()
                cameras = {name: self._cameras[name] for name in self._unsaved_cameras}
            self.write(keys, list(cameras.values()))
            with self._lock:
                self._unsaved_keys = dict(self._unsaved_keys.items() - keys.items())
                self._unsaved_cameras -= {name for name in cameras if self._cameras[name] == cameras[name]}

    def write(self, keys: Mapping[str, int], cameras: Sequence[Camera]) -> None:
        """Store these times, except those for which the database has a later one."""
        if keys or cameras:
            with self._database.autocommitting() as session:
                for key_id, time in keys.items():
                    rows_of(session, _SAVE_KEY, key_id, time)
                for camera in cameras:
                    rows_of(session, _SAVE_CAMERA, *astuple(camera))

    def forget_camera(self, gallery: str, name: str) -> bool:
        """Remove a camera until it is seen again. Return False if it was not listed."""
        with self._saving:
            with self._database.autocommitting() as session:
                statement = "DELETE FROM cameras WHERE gallery = ? AND name = ? RETURNING name"
                was_saved = bool(rows_of(session, statement, gallery, name))
            with self._lock:
                was_unsaved = (gallery, name) in self._unsaved_cameras
                self._unsaved_cameras.discard((gallery, name))
                self._cameras.pop((gallery, name), None)
        return was_saved or was_unsaved

    def forget_cameras_before(self, time: datetime) -> None:
        with self._database.autocommitting() as session:
            rows_of(session, "DELETE FROM cameras WHERE time < ?", to_microseconds(time))

    def bring_back_to(self, now: datetime) -> None:
        """Correct the times that a wrong clock has put in the future. No later one could replace them."""
        with self._database.autocommitting() as session:
            for table in ("cameras", "key_sightings"):
                statement = f"UPDATE {table} SET time = ? WHERE time > ?"
                rows_of(session, statement, to_microseconds(now), to_microseconds(now) + TOLERANCE)
