"""Split the public iris sets by person, into the folders that `msdgr train` takes.

    python benchmarks/split_irises.py SETS OUT

SETS holds casia-thousand, casia-interval, iitd and the masks of the last two, each as
<subject>_<eye>/<file>. OUT is filled with links. docs/measurements/data.md lists the parts.
"""

import argparse
from pathlib import Path

# Each part's last subject.
PARTS = {
    "casia-thousand": {"train": 649, "validation": 699, "calibration": 799, "thousand-test": 999},
    "casia-interval": {"train": 99, "validation": 124, "interval-test": 999},
    "iitd": {"segmenter-only": 150, "validation": 999},
}


def link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.symlink_to(source.resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("sets", "out"):
        parser.add_argument(argument, type=Path)
    args = parser.parse_args()
    for name, parts in PARTS.items():
        for eye in sorted((args.sets / name).iterdir()):
            subject = eye.name.split("_")[0]
            part = next(part for part, last in parts.items() if int(subject) <= last)
            identity = f"{name.removeprefix('casia-')}-{eye.name}"
            link(eye, args.out / part / identity)
            for image in eye.iterdir():
                # IITD's masks are filed by subject, and numbered without the eye.
                filed = f"{subject}/{image.stem[:2]}" if name == "iitd" else f"{eye.name}/{image.stem}"
                mask = args.sets / f"{name}-masks" / f"{filed}.tiff"
                if mask.exists():
                    link(mask, args.out / "masks" / identity / f"{image.stem}.tiff")


if __name__ == "__main__":
    main()
