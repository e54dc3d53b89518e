"""A gallery's options."""

from typing import Literal

from msdgr_service.domain.record import Record

LivenessMode = Literal["off", "observe", "require"]


class GalleryOptions(Record):
    keep_images: bool = False
    learn: bool = False  # whether it keeps templates of the faces that pass its doors
    fmr: float | None = None
    fpir: float | None = None
    liveness: LivenessMode = "off"
    snapshot_hours: float = 0  # how long the snapshot of an attempt is kept; 0 means that none is taken
