"""A liveness model, loaded from its folder or file. It tells live faces from printed photos and screens.

It is separate from the face packs, and works with any of them. docs/guides/liveness.md describes the files.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from msdgr.arrays import Floats, Pixels
from msdgr.capture.face.detection import Face
from msdgr.capture.face.liveness import FaceLiveness as FaceLiveness
from msdgr.capture.face.liveness import LivenessResult as LivenessResult
from msdgr.capture.face.liveness import Views, cut_views, pooled
from msdgr.errors import SetupError
from msdgr.matching.layout import Frozen
from msdgr.packs.liveness_classifier import Classifier, PixelFormat
from msdgr.packs.manifest import EMBEDDED, digest
from msdgr.runtime.session import Device, Session

EMBEDDED_MODEL = EMBEDDED / "liveness-2"
MANIFEST_FILE, NETWORK_FILE = "liveness.json", "network.onnx"
# Prints are harder to tell without colour, so such a frame loses this much of its log odds. It is the least
# at which no grey copy of a validation print passed.
WITHOUT_COLOUR = 0.75
GUIDE = "docs/guides/liveness.md"
EXAMPLE = '{"side": 128, "zooms": [1.7], "pixels": "rgb-1", "live": 0}'


class LivenessManifest(Frozen):
    side: Annotated[int, Field(ge=8, le=1024)]  # of each view, in pixels
    zooms: Annotated[tuple[Annotated[float, Field(gt=0, le=20)], ...], Field(min_length=1, max_length=8)]
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.5  # the lowest score that is live
    # For a plain classifier: what it takes, and the number of its live class. Neither has a default,
    # because a wrong guess could call attacks live.
    pixels: PixelFormat | None = None
    live: Annotated[int, Field(ge=0, strict=True)] | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.pixels is None) != (self.live is None):
            raise ValueError('give both "pixels" and "live"')
        return self

    @classmethod
    def read(cls, path: Path) -> "LivenessManifest":
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig"))
        except (OSError, UnicodeError, ValidationError) as error:
            raise SetupError(f"{path} does not describe a liveness model (see {GUIDE}): {error}") from error

    def write(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_text(self.model_dump_json(indent=1, exclude_none=True) + "\n", "utf-8")


# Published files that need no description, by their SHA-256. These are the models in
# github.com/johnraivenolazo/face-antispoof-onnx, commit 2b9830b, models/best: in floats and quantised.
KNOWN_FILES = dict.fromkeys(
    (
        "af2381b88f38769222ed93379e12444e2a50814575de1c46170de570c55a42b6",
        "fde20585635cae62ed1d41796f76b6f8bc4b92cd91ec1cf0f1bc6485d2d587a9",
        "c7752c4c6315e7779fc6f3124e8d352e7583b0a55bcd1497a4162b0a54150c2c",
        "f4232ac6c66f4b7ecb72c541ee31a759b77c503829d1bc541c85bfde22742b22",
    ),
    LivenessManifest(side=128, zooms=(1.7,), pixels="rgb-1", live=0),
)


def _read(source: Path) -> tuple[Path, bytes, LivenessManifest]:
    """Return the network's path, its bytes and its description, from a model's folder or an ONNX file."""
    network, described = source / NETWORK_FILE, source / MANIFEST_FILE
    if source.is_file():
        # A folder's own description also holds when its network is given, so its threshold is not lost.
        network = source
        described = source.with_name(MANIFEST_FILE)
        if source.name != NETWORK_FILE or not described.exists():
            described = source.with_suffix(".json")
    try:
        graph = network.read_bytes()
    except OSError as error:
        raise SetupError(
            f"{source} is not a liveness model's folder or an ONNX file (see {GUIDE}): {error}"
        ) from error
    if described.exists():
        return network, graph, LivenessManifest.read(described)
    if known := KNOWN_FILES.get(digest(graph)):
        return network, graph, known
    raise SetupError(
        f"msdgr does not know what {network} takes, or which of its outputs means live. Write that in "
        f"{described}, such as {EXAMPLE}. See {GUIDE}."
    )


class LivenessModel:
    """The embedded model, or the one in `folder`, which may also be an ONNX file.

    It keeps nothing between calls, so threads may share it.
    """

    def __init__(
        self, folder: str | Path | None = None, *, device: Device = "auto", threads: int = 1
    ) -> None:
        self.source = Path(folder or EMBEDDED_MODEL)
        self.network_file, graph, manifest = _read(self.source)
        self.manifest, side, views = manifest, manifest.side, len(manifest.zooms)
        # Scores can be compared only between models with the same id.
        self.id = digest(graph + manifest.model_dump_json(exclude={"threshold"}).encode())[:16]
        self._network: Callable[[Pixels], Floats]
        try:
            if manifest.pixels is None or manifest.live is None:
                wanted = (
                    f'take "pixels", as uint8 (batch, {views}, {side}, {side}, 3), and return one number for '
                    'each face. For a plain classifier, add "pixels" and "live" to its description'
                )
                self._network = Session(graph, device, threads)
            else:
                wanted = f"take one {side}×{side} image as floats, and return one value for each class"
                self._network = Classifier(graph, manifest.pixels, manifest.live, side, threads)
            # Two batch sizes are tried, so that a network that would fail at a door fails now.
            for count in (1, 3):
                self.logits(np.zeros((count, views, side, side, 3), np.uint8))
        except SetupError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no root of their own.
            raise SetupError(f"{self.network_file} must {wanted}: {error}") from error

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
        logits -= [WITHOUT_COLOUR * (face.lacks == "colour") for face in views]
        scores = np.exp(-np.logaddexp(0, -np.nan_to_num(logits, nan=-np.inf)))  # the logistic function
        return [FaceLiveness(float(score), face.lacks) for score, face in zip(scores, views, strict=True)]

    def verdict(self, frames: Sequence[FaceLiveness], threshold: float | None = None) -> LivenessResult:
        """Pool one or more frames of a visit. The default threshold is the model's own."""
        return pooled(frames, self.manifest.threshold if threshold is None else threshold)
