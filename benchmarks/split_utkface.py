"""Split UTKFace three ways, and add two of the parts to the folders that split_faces.py made.

    python -m benchmarks.split_utkface SETS OUT

SETS holds utk, lfw, mfr2 and rof. A folder of utk is named age_sex_origin_date, and has one photo.
UTKFace names nobody, and some people repeat. So the network keeps them apart: a photo is left out if it
is like a tested person, or like an earlier photo.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np

from msdgr import Pack
from msdgr.arrays import Flags, Floats, Ints
from msdgr.evaluation.captures import capture_all
from msdgr.evaluation.folders import images_in

ADULT, OLD = 18, 70
ORIGINS = ("white", "Black", "Asian", "Indian", "other")  # UTKFace's own labels
SAME_PERSON = 0.45  # a cosine of face-3
LIKE_A_TESTED_PERSON = 0.5
MOST_OF_ONE_ORIGIN = {"train": 1300, "calibration": 800}


def part_of(name: str) -> str:
    place = zlib.crc32(name.encode()) % 20
    return "train" if place < 9 else "calibration" if place < 14 else "test"


def labels_of(names: list[str]) -> Ints:
    """Return the rows age, sex and origin. Sex 0 is male."""
    return np.array([name.split("_")[:3] for name in names], int).T


def without_repeats(features: Floats, wanted: Flags, origin: Ints, most: int) -> Ints:
    """Return up to `most` of the wanted rows of each origin, of which no two seem to show one person."""
    kept: list[int] = []
    counts = np.zeros(len(ORIGINS), int)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(wanted))
    alike = features[rows] @ features[rows].T >= SAME_PERSON
    for place, row in enumerate(rows):
        if counts[origin[row]] < most and not alike[place, kept].any():
            kept.append(place)
            counts[origin[row]] += 1
    return np.sort(rows[kept])


def split(names: list[str], features: Floats, tested: Floats) -> dict[str, Ints]:
    """Return the rows for training, which are also the reference population, and those for calibration."""
    part, (age, _, origin) = np.array(list(map(part_of, names))), labels_of(names)
    tested = np.vstack([tested, features[part == "test"]])
    apart = np.concatenate([(some @ tested.T).max(1) for some in np.array_split(features, 20)])
    usable = {"train": age >= 0, "calibration": age >= ADULT}
    return {
        name: without_repeats(
            features, usable[name] & (part == name) & (apart < LIKE_A_TESTED_PERSON), origin, most
        )
        for name, most in MOST_OF_ONE_ORIGIN.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("sets", "out"):
        parser.add_argument(argument, type=Path)
    args, pack = parser.parse_args(), Pack("face-3")

    def captured(*names: str) -> tuple[list[Path], Floats]:
        paths = [path for name in names for path in images_in(args.sets / name)]
        found = [
            (path, each.views) for path, each in zip(paths, capture_all(pack, paths, "largest"), strict=True)
        ]
        features = [views[0].embedding for _, views in found if views]
        return [path for path, views in found if views], np.array(features, np.float32)

    paths, features = captured("utk")
    names = [path.parent.name for path in paths]
    for part, rows in split(names, features, captured("lfw", "mfr2", "rof")[1]).items():
        for row in rows:
            (args.out / part / f"utk-{names[row]}").symlink_to(paths[row].parent.resolve())
        print(f"{len(rows)} photos were added to {part}.")


if __name__ == "__main__":
    main()
