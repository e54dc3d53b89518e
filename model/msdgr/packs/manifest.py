"""A pack's `manifest.json`, and the checked reading of its files."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from msdgr.errors import SetupError
from msdgr.matching.layout import Frozen, Layout
from msdgr.names import PACK_ID as PACK_ID
from msdgr.names import Modality as Modality

# What an iris template holds: the network's nodes, Gabor codes cut at its places, or both.
IrisFeatures = Literal["network", "gabor", "fusion"]
# "borrowed" is another project's model. It and "edgenext" can be run, but not trained.
FaceNetwork = Literal["mobilefacenet", "edgenext", "resnet-50", "resnet-101", "borrowed"]
FaceDetectorName = Literal["msdgr", "yunet"]
EMBEDDED = Path(__file__).parent / "embedded"
FILE_NAME = "manifest.json"


class Manifest(Frozen):
    format: Literal[1] = 1
    id: Annotated[str, Field(pattern=PACK_ID)]  # names the feature space
    modality: Modality
    preprocessing: str
    layout: Layout
    features: IrisFeatures = "network"
    network: FaceNetwork = "edgenext"  # This field and the next apply only to face packs.
    detector: FaceDetectorName = "msdgr"
    utility_range: tuple[float, float]  # the utilities that count as quality 0 and 1
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str]  # SHA-256 by name
    training_data: str
    licence: str
    accuracy: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            return cls.model_validate_json((folder / FILE_NAME).read_bytes())
        except (OSError, ValidationError) as error:
            raise SetupError(f"{folder} is not a pack that this msdgr can read: {error}") from error

    def write(self, folder: Path) -> None:
        others = {"features"} if self.modality == "face" else {"network", "detector"}
        (folder / FILE_NAME).write_text(self.model_dump_json(indent=1, exclude=others) + "\n", "utf-8")

    def file(self, folder: Path, name: str) -> bytes:
        path = folder / name
        data = path.read_bytes() if path.is_file() else b""
        if digest(data) != self.files.get(name):
            raise SetupError(
                f"{path} is missing, or is not the file that its manifest lists. Restore the pack."
            )
        return data


def seal(manifest: Manifest, folder: Path, names: Iterable[str]) -> Manifest:
    """Write the manifest, with these files' hashes added."""
    files = {**manifest.files, **{name: digest((folder / name).read_bytes()) for name in names}}
    sealed = manifest.model_copy(update={"files": files})
    sealed.write(folder)
    return sealed


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
