"""A liveness model, loaded from its folder. It tells live faces from printed photos and screens.

It is separate from the face packs, and works with any of them. docs/guides/liveness.md describes the folder.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, ValidationError

from msdgr.arrays import Floats, Pixels
from msdgr.capture.face.detection import Face
from msdgr.capture.face.liveness import FaceLiveness as FaceLiveness
from msdgr.capture.face.liveness import LivenessResult as LivenessResult
from msdgr.capture.face.liveness import Views, cut_views, pooled
from msdgr.errors import SetupError
from msdgr.matching.layout import Frozen
from msdgr.packs.manifest import EMBEDDED
from msdgr.runtime.session import Device, Session

EMBEDDED_MODEL = EMBEDDED / "liveness-1"
MANIFEST_FILE, NETWORK_FILE = "liveness.json", "network.onnx"


class LivenessManifest(Frozen):
    side: Annotated[int, Field(ge=8, le=1024)]  # of each view, in pixels
    zooms: Annotated[tuple[Annotated[float, Field(gt=0, le=20)], ...], Field(min_length=1, max_length=8)]
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.5  # the lowest score that is live

    @classmethod
    def read(cls, folder: Path) -> "LivenessManifest":
        try:
            return cls.model_validate_json((folder / MANIFEST_FILE).read_text("utf-8-sig"))
        except (OSError, UnicodeError, ValidationError) as error:
            raise SetupError(
                f"{folder} is not a liveness model's folder (see docs/guides/liveness.md): {error}"
            ) from error

    def write(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_text(self.model_dump_json(indent=1) + "\n", "utf-8")


class LivenessModel:
    """The embedded model, or the one in `folder`. It keeps nothing between calls, so threads may share it."""

    def __init__(
        self, folder: str | Path | None = None, *, device: Device = "auto", threads: int = 1
    ) -> None:
        self.folder = Path(folder or EMBEDDED_MODEL)
        self.manifest = LivenessManifest.read(self.folder)
        side, views = self.manifest.side, len(self.manifest.zooms)
        try:
            graph = (self.folder / NETWORK_FILE).read_bytes()
            # Scores can be compared only between models with the same id.
            self.id = hashlib.sha256(graph + repr(self.manifest.zooms).encode()).hexdigest()[:16]
            self._network = Session(graph, device, threads)
            # Two batch sizes are tried, so that a network that would fail at a door fails now.
            for count in (1, 3):
                self.logits(np.zeros((count, views, side, side, 3), np.uint8))
        except SetupError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no root of their own.
            raise SetupError(
                f'{self.folder / NETWORK_FILE} must take "pixels", as uint8 (batch, {views}, {side}, {side}, '
                f"3), and return one number for each face: {error}"
            ) from error

    def cut(self, pixels: Pixels, face: Face) -> Views:
        """Cut what the network needs out of a decoded image."""
        return cut_views(pixels, face, self.manifest.zooms, self.manifest.side)

    def logits(self, pixels: Pixels) -> Floats:
        """Return the log odds that each face is live, from its views (faces, views, side, side, 3)."""
        return self._network(pixels).reshape(len(pixels)).astype(np.float64)

    def score(self, faces: Sequence[Views | None]) -> list[FaceLiveness]:
        """Run the network once on the `liveness_views` of samples. A score that is not a number becomes 0."""
        views = [face for face in faces if face]
        if len(views) < len(faces):
            raise ValueError("The samples must come from the extractor that with_liveness() returns.")
        if not views:
            return []
        logits = self.logits(np.stack([face.pixels for face in views]))
        scores = np.exp(-np.logaddexp(0, -np.nan_to_num(logits, nan=-np.inf)))  # the logistic function
        return [FaceLiveness(float(score), face.lacks) for score, face in zip(scores, views, strict=True)]

    def verdict(self, frames: Sequence[FaceLiveness], threshold: float | None = None) -> LivenessResult:
        """Pool one or more frames of a visit. The default threshold is the model's own."""
        return pooled(frames, self.manifest.threshold if threshold is None else threshold)
