"""The parts of template extraction that faces and irises share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from msdgr.arrays import Floats
from msdgr.capture.decoding import ImageSource
from msdgr.capture.face.choosing import FaceChoice as FaceChoice
from msdgr.capture.face.liveness import Views
from msdgr.errors import MsdgrError
from msdgr.matching.template import Template
from msdgr.packs.manifest import Manifest
from msdgr.runtime.session import Device, MissingOperator, Session, chosen_device

Result = TypeVar("Result")
# A pack may also have a copy of its network in 8-bit integers, which CPUs run. Its templates can be compared
# with those of the original.
INTEGER_NETWORK = "network-int8.onnx"


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: Floats, size: Floats, image_shape: tuple[int, ...]) -> "Box":
        """Return the box with this centre and size, clipped to the image."""
        low, high = ((centre + sign * size / 2).clip(0, image_shape[1::-1]).astype(float) for sign in (-1, 1))
        return cls(*np.concatenate([low, high - low]).round(1).tolist())


@dataclass(frozen=True)
class Sample:
    """One captured face or iris: its templates, where it was found, and its quality."""

    views: tuple[Template, ...]  # A face has one. An iris has one for each head tilt, upright first.
    box: Box
    face_count: int
    quality: float  # 0 to 1
    weakness: str  # the most likely reason for a low quality, and how to fix it
    measures: dict[str, float] = field(default_factory=dict)
    liveness_views: Views | None = None  # only from a face extractor that has a liveness model

    @property
    def template(self) -> Template:
        return self.views[0]


@dataclass(frozen=True)
class UnusableFace:
    """A face that was found, but is too small or too poor to be matched."""

    box: Box
    face_count: int
    error: MsdgrError


def result_or_error(step: Callable[[], Result]) -> Result | MsdgrError:
    """Run `step`, and return a refusal instead of raising it, so that one bad image does not end a batch."""
    try:
        return step()
    except MsdgrError as error:
        # A new error has no traceback, which would keep the image's pixels in memory.
        return MsdgrError(error.code, error.detail)


class Extractor(ABC):
    """Turns images into samples, with the networks of one pack."""

    def __init__(self, folder: Path, manifest: Manifest, device: Device, threads: int) -> None:
        self.manifest = manifest
        self._folder, self._device, self._threads = folder, device, threads
        self.network = self._load_network()
        scales = manifest.layout.scales
        # The radius that each node is drawn with. At 0.3 of a scale's reach, neighbouring circles just touch.
        self._radii = np.repeat([0.3 * scale.reach for scale in scales], [scale.nodes for scale in scales])

    @abstractmethod
    def extract(self, image: ImageSource, face: FaceChoice = "largest") -> Sample:
        """Capture one face or iris. Raise `MsdgrError` if the image has none that can be matched."""

    def extract_many(
        self, images: Sequence[ImageSource], face: FaceChoice = "largest"
    ) -> list[Sample | MsdgrError]:
        """Return, for each image in order, its sample or the error that refuses it."""
        return [result_or_error(partial(self.extract, image, face)) for image in images]

    @abstractmethod
    def blank(self) -> Template:
        """Return the template of a black image. A pack uses it to check that its files work together."""

    @abstractmethod
    def locate(self, template: Template) -> Floats:
        """Return each node's x, y and radius (nodes, 3) in the image that the template came from."""

    def _load_network(self) -> Session:
        if INTEGER_NETWORK in self.manifest.files and chosen_device(self._device) == "cpu":
            # The other file is checked too, because its hash is what the pack's id stands for.
            self.manifest.file(self._folder, "network.onnx")
            with suppress(MissingOperator):  # Older versions of ONNX Runtime cannot run it.
                return self._load(INTEGER_NETWORK)
        # A borrowed backbone may have been exported for a batch of one.
        return self._load("network.onnx", batched=self.manifest.network != "borrowed")

    def _load(self, name: str, batched: bool = True) -> Session:
        return Session(self.manifest.file(self._folder, name), self._device, self._threads, batched)

    def _quality(self, template: Template) -> float:
        """Return the network's estimate of the quality, from 0 to 1."""
        return round(float(np.interp(template.utility, self.manifest.utility_range, (0, 1))), 3)

    def _shown(self, template: Template) -> float:
        """Return the share of the nodes that are visible, weighted by their importance."""
        return float(self.manifest.layout.importance @ (template.visibility > 127))
