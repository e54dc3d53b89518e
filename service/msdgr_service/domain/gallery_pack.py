"""The pack that one call uses."""

from dataclasses import dataclass

from msdgr.packs.extractor import Extractor
from msdgr.packs.pack import PackCalibration


@dataclass(frozen=True)
class GalleryPack:
    """A pack's networks, with the newest calibration that the database holds for the pack."""

    extractor: Extractor
    calibration_version: int
    calibration: PackCalibration

    @property
    def id(self) -> str:
        return self.extractor.manifest.id

    @property
    def modality(self) -> str:
        return self.extractor.manifest.modality
