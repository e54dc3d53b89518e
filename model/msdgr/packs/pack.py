"""A pack, loaded: from images to scores and explanations."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ConfigDict, Field

from msdgr.capture.decoding import ImageSource
from msdgr.errors import SetupError
from msdgr.matching.calibration import Calibration
from msdgr.matching.explanation import Explanation, explain
from msdgr.matching.fapsm import Fapsm
from msdgr.matching.layout import Frozen
from msdgr.matching.matcher import Comparisons, compare
from msdgr.matching.pooling import Probe
from msdgr.matching.search import Match, match_person
from msdgr.matching.template import Template
from msdgr.packs.extractor import Extractor, FaceChoice, Sample
from msdgr.packs.face import FaceExtractor
from msdgr.packs.iris import IrisExtractor
from msdgr.packs.manifest import EMBEDDED, FILE_NAME, Manifest
from msdgr.runtime.session import Device

# What the words "face" and "iris" stand for, wherever a pack is named. New galleries get these packs.
NEWEST = {"face": "face-3", "iris": "iris-1"}
CALIBRATION_FILE = "scoring.json"


class PackCalibration(Frozen):
    """All that is fitted after training. It may change under a pack's id."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    # Turns the similarities of one pair of templates into a score.
    pairs: Calibration = Field(validation_alias="calibration", serialization_alias="calibration")
    fapsm: Fapsm

    def write(self, folder: Path) -> None:
        (folder / CALIBRATION_FILE).write_text(self.model_dump_json(exclude_none=True) + "\n")


def embedded_ids() -> list[str]:
    """Return the ids of the embedded packs. The other embedded models have no manifest."""
    return sorted(path.parent.name for path in EMBEDDED.glob(f"*/{FILE_NAME}"))


def pack_folder(source: str | Path) -> Path:
    """`source` is a modality, an embedded pack's id, or a folder."""
    name = NEWEST.get(source, source) if isinstance(source, str) else None
    return EMBEDDED / name if name in embedded_ids() else Path(source)


def load_extractor(folder: Path, device: Device = "auto", threads: int = 1) -> Extractor:
    manifest = Manifest.read(folder)
    kind = FaceExtractor if manifest.modality == "face" else IrisExtractor
    return kind(folder, manifest, device, threads)


class Pack:
    """One feature space. It keeps nothing between calls, so threads may share it."""

    def __init__(self, source: str | Path = "face", *, device: Device = "auto", threads: int = 1) -> None:
        folder = pack_folder(source)
        try:
            self.extractor = load_extractor(folder, device, threads)
            self.manifest = self.extractor.manifest
            self.calibration = PackCalibration.model_validate_json(
                self.manifest.file(folder, CALIBRATION_FILE)
            )
            self._rehearse()
        except SetupError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no root of their own.
            raise SetupError(f"The files of the pack {folder} do not work together: {error}") from error

    def _rehearse(self) -> None:
        """One whole comparison, so that a pack that would fail at a door fails now."""
        blank = self.extractor.blank()
        found = compare([blank], [blank], self.manifest.layout, self.calibration.pairs)
        self.calibration.fapsm.scores(found.region_scores, found.raw)
        self.extractor.locate(blank)

    @property
    def id(self) -> str:
        return self.manifest.id

    def extract(self, image: ImageSource, face: FaceChoice = "largest") -> Sample:
        """Capture the face or iris in an image, given as a file's bytes or as uint8 RGB or grey pixels."""
        return self.extractor.extract(image, face)

    def compare(self, probe: Sample, references: Sequence[Template]) -> Comparisons:
        return compare(probe.views, references, self.manifest.layout, self.calibration.pairs)

    def match(self, frames: Sequence[Sample], references: Sequence[Template]) -> Match:
        """Compare several frames with one person's templates, and give one score, as `/verify` does."""
        probe = Probe.of([frame.views for frame in frames], self.manifest.layout, self.calibration.pairs)
        return match_person(probe, references)

    def explain(self, probe: Sample, reference: Template) -> Explanation:
        comparisons = self.compare(probe, [reference])
        return explain(comparisons, 0, reference, self.manifest.layout, self.extractor.locate)
