"""The pack that one call uses."""

from dataclasses import dataclass

from msdgr.packs.extractor import Extractor
from msdgr.packs.pack import Scoring


@dataclass(frozen=True)
class GalleryPack:
    """A pack's networks, with the newest scoring that the database holds for the pack."""

    extractor: Extractor
    scoring_version: int
    scoring: Scoring

    @property
    def id(self) -> str:
        return self.extractor.manifest.id

    @property
    def modality(self) -> str:
        return self.extractor.manifest.modality
