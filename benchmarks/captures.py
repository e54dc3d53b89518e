"""What both accuracy benchmarks do: raw files to samples, and samples to scores."""

import json
from collections.abc import Iterable, Sequence

import numpy as np

from msdgr import MsdgrError, Pack
from msdgr.arrays import Flags, Floats
from msdgr.evaluation.metrics import Scores
from msdgr.evaluation.population import all_pairs
from msdgr.matching.calibration import threshold_for
from msdgr.packs.extractor import FaceChoice, Sample

Capture = Sample | None  # None where the pack refused the image


def capture(pack: Pack, images: Iterable[bytes], face: FaceChoice = "largest") -> list[Capture]:
    def attempt(image: bytes) -> Capture:
        try:
            return pack.extract(image, face)
        except MsdgrError:
            return None

    return list(map(attempt, images))


def captured(captures: Sequence[object]) -> Flags:
    return np.array([each is not None for each in captures])


def with_failures(scores: Floats, probes: Sequence[object], references: Sequence[object]) -> Floats:
    """Scores of the captured pairs, within a table that has minus infinity for the others."""
    table = np.full((len(probes), len(references)), -np.inf, np.float32)
    table[np.ix_(captured(probes), captured(references))] = scores
    return table


def score_tables(
    pack: Pack, probes: Sequence[Capture], references: Sequence[Capture]
) -> tuple[Floats, Floats]:
    """(probes, references): the calibrated score, and the global feature's cosine alone."""
    views, templates = [each.views for each in probes if each], [each.template for each in references if each]
    table = all_pairs(views, templates, pack.manifest.layout)
    return (
        with_failures(table.calibrated(pack.scoring.calibration), probes, references),
        with_failures(table.global_score, probes, references),
    )


def split(table: Floats, same: Flags, different: Flags) -> Scores:
    """A failed capture is a miss among genuine pairs, and earns no credit among impostors."""
    return Scores(table[same], table[different & np.isfinite(table)])


def rates(scores: Scores) -> dict[str, float]:
    threshold = threshold_for(1e-4)
    return {
        "EER": scores.eer(),
        "TAR at FMR 0.1%": scores.tar_at(1e-3),
        "missed at the default threshold": float(np.mean(scores.genuine < threshold)),
        "FMR at the default threshold": float(np.mean(scores.impostor >= threshold)),
    }


def report(test: str, shares: dict[str, float]) -> None:
    """One line of JSON, in percent."""
    print(
        json.dumps({"test": test, **{name: round(100 * float(v), 4) for name, v in shares.items()}}),
        flush=True,
    )
