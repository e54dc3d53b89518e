"""Measure the packs that `msdgr packs add` makes, against the same model behind YuNet with a plain cosine.

    python -m benchmarks.accuracy.added SETS --pairs pairs.txt --calibrate-on FOLDER --yunet YUNET \\
        --model SFace sface.onnx rgb-255 --model MobileFaceNet mobilefacenet.onnx rgb

It writes the tables of docs/measurements/packs.md. Nobody in FOLDER may be in one of the test sets.
"""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.accuracy.bench import Bench, Cell, Test, ratio
from benchmarks.accuracy.face_sets import REAL, FaceSets
from benchmarks.accuracy.faces import on_pairs
from benchmarks.accuracy.systems import Embedded, Ours, Peer
from benchmarks.peer_models import in_floats
from msdgr import Pack
from msdgr.arrays import Floats, Pixels, unit
from msdgr.capture import geometry
from msdgr.capture.face.yunet import YuNet
from msdgr.evaluation.captures import capture_all
from msdgr.evaluation.intervals import Estimate
from msdgr.evaluation.scorers import Views
from msdgr.matching.calibration import threshold_for
from msdgr.packs.extractor import FaceChoice
from msdgr.packs_add.adding import Options, add_pack
from msdgr.packs_add.backbone import for_our_pixels, read_backbone
from msdgr.packs_add.faster import faster
from msdgr.runtime.session import Session

LFW, BOTH_MASKED = "LFW", "MFR2, both masked"
STATED = (1e-2, 1e-3, 1e-4)
LFW_STRANGERS = 1500


@dataclass(frozen=True)
class Plain(Peer):
    """Any model behind YuNet, by the cosine. `maker` is the two files, and the model's pixel format."""

    @cached_property
    def _models(self) -> tuple[YuNet, Session]:
        yunet, model, pixel_format = self.maker
        graph = for_our_pixels(faster(read_backbone(model)), pixel_format)
        return YuNet(in_floats(yunet)), Session(graph.SerializeToString(), "cpu")

    def of_aligned(self, aligned: Pixels, into: Floats) -> tuple:
        return (Embedded(unit(self._models[1](aligned[None])[0]), geometry.invert(into)),)


@dataclass(frozen=True)
class Added(Ours):
    """A pack that captures each photo once, although both parts of ROF have the same references."""

    cache: Path

    def capture(self, images: Sequence[Path | bytes], face: FaceChoice) -> Views:
        return [each.views for each in capture_all(self.maker, images, face, self.cache)]


def recognised(sets: FaceSets, name: str) -> Estimate:
    """Return the TAR at an FMR of 0.1%."""
    if name == LFW:
        return on_pairs(sets, "clean").tar[1e-3]
    test = sets.real(name)
    return test.tar(sets.system.scorer(test.people.views))


def false_match_rates(sets: FaceSets, name: str) -> list[float]:
    """Return the measured FMR at each of the stated ones."""
    if name == LFW:
        captured = np.flatnonzero(sets.lfw.captured)
        rows = captured[np.unique(sets.lfw.person[captured], return_index=True)[1]][:LFW_STRANGERS]
        test = Test(sets.lfw.take(rows), *[np.arange(len(rows))] * 2)
    elif name == BOTH_MASKED:
        masks = sets.real(REAL[0])
        test = Test(masks.people, masks.probes, masks.probes)
    else:
        test = sets.real(name)
    trials = test.trials(sets.system.scorer(test.people.views))
    false = (~trials.same & (trials.score >= threshold_for(stated)) for stated in STATED)
    return [trials.stands_for[each].sum() / trials.impostor_pairs for each in false]


def systems(bench: Bench, folder: Path, yunet: Path, name: str, model: Path, pixels: str) -> list[FaceSets]:
    """Return the model alone, in a pack, and in a pack with YuNet. The packs are made if they are missing."""
    found: list[Ours | Peer] = [Plain((yunet, model, pixels))]
    for label, detector in ((name, "msdgr"), (f"{name}-yunet", str(yunet))):
        if not (out := bench.work / "packs" / label).exists():
            add_pack(str(model), folder, out, Options(detector, pixels))
        found.append(Added(Pack(out), bench.work / label))
    return [FaceSets(bench, system) for system in found]


def write_tables(bench: Bench, models: dict[str, list[FaceSets]]) -> None:
    accuracy: list[list[Cell]] = []
    rates: list[list[Cell]] = []
    for model, (plain, pack, with_yunet) in models.items():
        for name in (*REAL, LFW):
            alone, ours = recognised(plain, name), recognised(pack, name)
            lone = recognised(with_yunet, name).value if name in REAL else None
            accuracy.append([model, name, alone.value, ours, ratio(ours, alone), lone])
    for name in (LFW, *REAL, BOTH_MASKED):
        row: list[Cell] = [name]
        for _, pack, with_yunet in models.values():
            for sets in (pack, None if name == LFW else with_yunet):
                row.append(sets and " / ".join(f"{100 * rate:.2g}" for rate in false_match_rates(sets, name)))
        rates.append(row)
    header = [
        "Model",
        "Test",
        "Alone",
        "In a pack",
        "Misses in a pack ÷ misses alone",
        "With `--detector yunet`",
    ]
    bench.table("added accuracy", header, accuracy)
    bench.table(
        "added rates", ["Test", *(model + end for model in models for end in ("", " with YuNet"))], rates
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path)
    for option in ("--pairs", "--calibrate-on", "--yunet"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument(
        "--model", nargs=3, action="append", required=True, metavar=("NAME", "FILE", "PIXELS")
    )
    parser.add_argument("--work", type=Path, default=Path("msdgr-cache"), help="keeps packs and templates")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[2] / "docs/measurements")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    args.work.mkdir(mode=0o700, parents=True, exist_ok=True)
    bench = Bench(args.sets, args.work, args.docs, "face", args.pairs)
    write_tables(
        bench,
        {
            name: systems(bench, args.calibrate_on, args.yunet, name, Path(file), pixels)
            for name, file, pixels in args.model
        },
    )


if __name__ == "__main__":
    main()
