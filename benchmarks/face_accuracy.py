"""The face figures in docs/accuracy.md, from raw photos.

    python -m benchmarks.face_accuracy SETS PAIRS [--pack face]

SETS holds lfw, mfr2 and rof, each as <identity>/<file>. PAIRS is LFW's pairs.txt.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.captures import capture, captured, rates, report, score_tables, split
from examples.orl import encoded, orl
from msdgr import Pack
from msdgr.arrays import Floats
from msdgr.capture import geometry
from msdgr.evaluation.folders import images_in
from msdgr.evaluation.metrics import fold_accuracy
from msdgr.matching.calibration import threshold_for
from msdgr.packs.extractor import Sample

# In an aligned face, from the bridge of the nose to the chin.
MOUTH_AND_NOSE = np.array([[20, 62], [92, 62], [92, 116], [20, 116.0]])


def lfw_pairs(folder: Path, pairs_file: Path) -> list[tuple[Path, Path]]:
    def photo(name: str, number: str) -> Path:
        return folder / name / f"{name}_{int(number):04}.jpg"

    rows = [line.split() for line in pairs_file.read_text().splitlines()[1:]]
    return [(photo(*row[:2]), photo(row[0] if len(row) == 3 else row[2], row[-1])) for row in rows]


def lfw(pack: Pack, pairs: list[tuple[Path, Path]]) -> None:
    """LFW's label is for the face in the middle of the photo."""
    paths = sorted({path for pair in pairs for path in pair})
    samples = dict(zip(paths, capture(pack, map(Path.read_bytes, paths), "center"), strict=True))
    scores = np.full((len(pairs), 2), -np.inf)
    for row, (first, second) in enumerate(pairs):
        if (probe := samples[first]) and (reference := samples[second]):
            found = pack.compare(probe, [reference.template])
            scores[row] = found.score[0], found.global_score[0]
    same = np.array([first.parent == second.parent for first, second in pairs])
    report(
        "lfw",
        {
            "not captured": 1 - captured(list(samples.values())).mean(),
            "accuracy": fold_accuracy(scores[:, 0], same),
            "accuracy, global alone": fold_accuracy(scores[:, 1], same),
            **rates(split(scores[:, 0], same, ~same)),
        },
    )
    genuine = [pair for pair in pairs if pair[0].parent == pair[1].parent and all(map(samples.get, pair))]
    kept_weight(pack, [(first, samples[first], samples[second]) for first, second in genuine[::10]])


def kept_weight(pack: Pack, pairs: list[tuple[Path, Sample, Sample]]) -> None:
    """The share of the kept weight on the mouth and nose, bare and under a plain patch."""

    def share(probe: Sample, reference: Sample, into: Floats) -> float:
        kept = [pair for pair in pack.explain(probe, reference.template).node_pairs if pair.kept]
        places = geometry.apply(into, np.array([(pair.probe.x, pair.probe.y) for pair in kept]))
        inside = ((places >= MOUTH_AND_NOSE[0]) & (places <= MOUTH_AND_NOSE[2])).all(1)
        return float(np.average(inside, weights=[pair.weight for pair in kept]))

    rng, bare, covered = np.random.default_rng(0), [], []
    for path, probe, reference in pairs:
        back = probe.template.transform.astype(np.float64)
        with Image.open(path) as photo:
            outline = geometry.apply(back, MOUTH_AND_NOSE).ravel().tolist()
            ImageDraw.Draw(photo).polygon(outline, tuple(rng.integers(0, 256, 3).tolist()))
            (hidden,) = capture(pack, [encoded(photo)], "center")
        if hidden:
            bare.append(share(probe, reference, geometry.invert(back)))
            covered.append(share(hidden, reference, geometry.invert(back)))
    shares = {
        "not captured": 1 - len(covered) / len(pairs),
        "bare": np.mean(bare),
        "covered": np.mean(covered),
    }
    report("kept weight on the mouth and nose", shares)


def covered_against_bare(pack: Pack, test: str, probes: list[Path], references: list[Path]) -> None:
    ours, theirs = (capture(pack, map(Path.read_bytes, paths)) for paths in (probes, references))
    same = np.array([path.parent.name for path in probes])[:, None] == [
        path.parent.name for path in references
    ]
    full, alone = (split(table, same, ~same) for table in score_tables(pack, ours, theirs))
    report(
        test,
        {
            "probes not captured": 1 - captured(ours).mean(),
            **rates(full),
            "TAR at FMR 0.1%, global alone": alone.tar_at(1e-3),
        },
    )


def real_covers(pack: Pack, sets: Path) -> None:
    kinds: dict[bool, list[Path]] = {True: [], False: []}
    for line in (sets / "mfr2/mfr2_labels.txt").read_text().splitlines():
        name, number, cover = (part.strip() for part in line.split(","))
        kinds[cover == "no-mask"].append(sets / "mfr2" / name / f"{name}_{int(number):04}.png")
    covered_against_bare(pack, "mfr2", kinds[False], kinds[True])

    albums = [images_in(person) for person in sorted((sets / "rof").iterdir())[::2]]

    def photos(kind: str, each: int | None = None) -> list[Path]:
        return [path for album in albums for path in [p for p in album if p.name.startswith(kind)][:each]]

    for cover in ("masked", "sunglasses"):
        covered_against_bare(pack, f"rof, {cover}", photos(cover), photos("neutral", each=5))


def one_camera(pack: Pack) -> None:
    """ORL: grey, tightly cropped, and mostly white men."""
    samples = capture(
        pack, (encoded(orl(person, photo)) for person in range(1, 41) for photo in range(1, 11))
    )
    person, pairs = np.arange(400) // 10, np.tri(400, k=-1, dtype=bool)
    same = person[:, None] == person
    scores = split(score_tables(pack, samples, samples)[0], pairs & same, pairs & ~same)
    looser = {
        f"FMR at a stated {rate:.1%}": np.mean(scores.impostor >= threshold_for(rate))
        for rate in (1e-2, 1e-3)
    }
    report("orl", {"not captured": 1 - captured(samples).mean(), **rates(scores), **looser})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("sets", "pairs"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--pack", default="face")
    args = parser.parse_args()
    pack = Pack(args.pack)
    lfw(pack, lfw_pairs(args.sets / "lfw", args.pairs))
    real_covers(pack, args.sets)
    one_camera(pack)


if __name__ == "__main__":
    main()
