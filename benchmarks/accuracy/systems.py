"""msdgr and the peer, behind the same few calls. A failed capture is an empty tuple."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peer_models import in_floats
from msdgr import MsdgrError, Pack
from msdgr.arrays import Floats, Pixels, unit
from msdgr.capture import geometry
from msdgr.capture.decoding import decode
from msdgr.capture.face.alignment import align
from msdgr.capture.face.choosing import choose
from msdgr.capture.face.yunet import YuNet
from msdgr.evaluation.captures import attempt, capture_all, with_progress
from msdgr.evaluation.scorers import Scorer, Views, among_captured, scorer
from msdgr.packs.extractor import FaceChoice


@dataclass(frozen=True)
class Ours:
    maker: Pack

    def capture(self, images: Sequence[Path | bytes], face: FaceChoice) -> Views:
        return [each.views for each in capture_all(self.maker, images, face)]

    def of_aligned(self, aligned: Pixels, into: Floats) -> tuple:
        """Make a probe of a face that was covered after alignment."""
        return attempt(lambda: self.maker.extractor.for_probes().assessed(aligned, into)[:1]).views

    def scorer(self, views: Views) -> Scorer:
        return scorer(self.maker, views)


@dataclass(frozen=True)
class Embedded:
    embedding: Floats
    transform: Floats


@dataclass(frozen=True)
class Peer:
    """YuNet and SFace, by the cosine. Images are shrunk and padded as YuNet likes them."""

    maker: tuple[Path, Path]

    @cached_property
    def _models(self) -> tuple[YuNet, cv2.dnn.Net]:
        yunet, sface = map(in_floats, self.maker)
        return YuNet(yunet), cv2.dnn.readNetFromONNX(np.frombuffer(sface, np.uint8))

    def capture(self, images: Sequence[Path], face: FaceChoice) -> Views:
        def one(path: Path) -> tuple:
            pixels = decode(path.read_bytes())
            try:
                return self.of_aligned(
                    *align(pixels, choose(self._models[0].find(pixels), face, pixels.shape))
                )
            except MsdgrError:
                return ()

        return [one(path) for path in with_progress(images, "Reading with the peer")]

    def of_aligned(self, aligned: Pixels, into: Floats) -> tuple:
        sface = self._models[1]
        sface.setInput(cv2.dnn.blobFromImage(aligned))
        return (Embedded(unit(sface.forward()[0]), geometry.invert(into)),)

    def scorer(self, views: Views) -> Scorer:
        found = np.array([each[0].embedding for each in views if each])
        return among_captured(
            [bool(each) for each in views], lambda ours, theirs: found[ours] @ found[theirs].T
        )
