"""Measures a liveness model on labelled images, with the error rates of ISO/IEC 30107-3.

APCER is the share of attacks that pass. It is given for each kind of attack, and the worst kind stands
for all. BPCER is the share of live faces that are stopped.
"""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from msdgr.arrays import Floats
from msdgr.capture.face.choosing import FaceChoice
from msdgr.capture.face.liveness import FaceLiveness
from msdgr.errors import Code, MsdgrError, SetupError
from msdgr.evaluation.captures import with_progress
from msdgr.evaluation.folders import images_in
from msdgr.packs.extractor import Extractor
from msdgr.packs.face import FaceExtractor
from msdgr.packs.liveness import LivenessModel

LIVE = "live"
LAYOUT = (
    'Put live faces in its folder "live", and each kind of attack in a folder beside that, such as "print".'
)


def read_kinds(folder: Path) -> dict[str, list[Path]]:
    """Return the images of `LIVE`, and then those of each kind of attack, by their folder's name."""
    kinds: dict[str, list[Path]] = {LIVE: []}
    for home in sorted(folder.glob("[!.]*/")):
        if images := images_in(home):
            kinds.setdefault(LIVE if home.name.lower() == LIVE else home.name, []).extend(images)
    if not kinds[LIVE] or len(kinds) == 1:
        raise MsdgrError(Code.INVALID_REQUEST, f"{folder} needs both live faces and attacks. {LAYOUT}")
    if images_in(folder, "*"):
        raise MsdgrError(Code.INVALID_REQUEST, f"Some images in {folder} have no label. {LAYOUT}")
    return kinds


@dataclass(frozen=True)
class Scored:
    """The results for the images of one kind."""

    frames: list[FaceLiveness]
    unusable: int = 0  # images in which no face could be used; they are left out of the rates

    @property
    def scores(self) -> Floats:
        return np.array([frame.counted for frame in self.frames])


def score_kinds(
    extractor: Extractor, model: LivenessModel, kinds: Mapping[str, Sequence[Path]],
    face: FaceChoice = "largest", jobs: int | None = None,
) -> dict[str, Scored]:  # fmt: skip
    """Score one face in each image, as the service would."""
    if not isinstance(extractor, FaceExtractor):
        raise SetupError("Liveness is checked only for faces. Choose a face pack.")
    checking = extractor.with_liveness(model)

    def score(path: Path) -> list[FaceLiveness]:
        try:
            return model.score([checking.capture(path.read_bytes(), face).liveness_views])
        except MsdgrError:
            return []

    scored = {}
    with ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        for kind, paths in kinds.items():
            results = zip(with_progress(paths, f"Reading {kind}"), pool.map(score, paths), strict=True)
            frames = [frame for _, found in results for frame in found]
            if not frames:
                raise MsdgrError(Code.NO_FACE, f'No face could be used in any image of "{kind}".')
            scored[kind] = Scored(frames, len(paths) - len(frames))
    return scored


@dataclass(frozen=True)
class Rate:
    """An error rate, with its exact 95% interval. The interval assumes that the images are independent."""

    value: float
    low: float
    high: float
    errors: int
    faces: int
    too_tight: int
    too_dark: int
    unusable: int

    @classmethod
    def of(cls, scored: Scored, errors: int) -> "Rate":
        faces, lacks = len(scored.frames), [frame.lacks for frame in scored.frames]
        low, high = map(float, binomtest(errors, faces).proportion_ci())
        too_tight, too_dark = lacks.count("framing"), lacks.count("light")
        return cls(errors / faces, low, high, errors, faces, too_tight, too_dark, scored.unusable)


@dataclass(frozen=True)
class LivenessReport:
    threshold: float
    apcer: float  # of the kind of attack that passes most often
    apcer_by_kind: dict[str, Rate]
    bpcer: Rate

    @classmethod
    def of(cls, scored: Mapping[str, Scored], threshold: float) -> "LivenessReport":
        """Count the errors. A face passes when its score is at or above the threshold."""
        attacks = {
            kind: Rate.of(each, int((each.scores >= threshold).sum()))
            for kind, each in scored.items()
            if kind != LIVE
        }
        bpcer = Rate.of(scored[LIVE], int((scored[LIVE].scores < threshold).sum()))
        return cls(threshold, max(rate.value for rate in attacks.values()), attacks, bpcer)
