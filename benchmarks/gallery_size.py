"""Check the estimate of `msdgr evaluate --gallery-size`: python -m benchmarks.gallery_size CFP_FOLDER

The folder has CFP as <person>/frontal_01.jpg and <person>/profile_01.jpg. The frontal photo is enrolled, and
the profile searches. Ten galleries, each of a tenth of the people, estimate the misses in a gallery of all.
"""

from pathlib import Path

import numpy as np
import typer

from msdgr import Pack
from msdgr.evaluation.captures import capture_all
from msdgr.evaluation.identification import Served
from msdgr.evaluation.population import Population
from msdgr.evaluation.report import FPIRS


def main(folder: Path) -> None:
    pack, homes = Pack("face"), sorted(folder.glob("*/"))
    files = [home / name for name in ("frontal_01.jpg", "profile_01.jpg") for home in homes]
    views, size = [each.views for each in capture_all(pack, files, "largest")], len(homes)
    person, enrolled = np.tile(np.arange(size), 2), np.arange(size)
    people = Population(views, person, person, np.arange(len(files)), np.ones(len(files), bool))
    tenths = [Served.of(pack, people, own + size, own, FPIRS, size) for own in np.array_split(enrolled, 10)]
    results = {
        "measured in the small galleries": np.concatenate([each.named for each in tenths]),
        f"estimated for {size}": np.concatenate([each.named_at_size for each in tenths]),
        f"measured among {size}": Served.of(pack, people, enrolled + size, enrolled, FPIRS).named,
    }
    print("Misses at an fpir of", *FPIRS)
    for name, named in results.items():
        print(f"{name:34}", *(f"{share:.1%}" for share in 1 - named.mean(0)))


if __name__ == "__main__":
    typer.run(main)
