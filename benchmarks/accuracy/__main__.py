"""Write the accuracy tables of the manual, with `msdgr evaluate`'s own code.

    python -m benchmarks.accuracy SETS [SECTION...] --pairs pairs.txt --peer YUNET SFACE \\
        --face-parts FACES --iris-parts EYES

SETS holds each public set as <set>/<identity>/<file>. FACES and EYES are the folders that
split_faces.py and split_irises.py make; only the retraining sections and `relatives` read them.
"""

import argparse
import logging
from pathlib import Path

from benchmarks.accuracy import ablations, faces, groups, irises, learning, pooling, rates, retraining
from benchmarks.accuracy.bench import Bench

# Each section, and the options that it needs.
SECTIONS = {
    faces.faces: ("pairs", "peer"),
    faces.searches: ("pairs", "peer"),
    rates.rates: ("pairs",),
    groups.groups: (),
    groups.defaults: ("pairs",),
    pooling.pooling: ("pairs",),
    learning.learning: (),
    learning.relatives: ("face_parts",),
    ablations.full_against_global: ("pairs",),
    ablations.face_ablations: ("pairs",),
    retraining.face_retraining: ("pairs", "face_parts"),
    irises.irises: (),
    irises.iris_pairs: (),
    ablations.iris_ablations: (),
    retraining.iris_retraining: ("iris_parts",),
}


def main() -> None:
    named = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", type=Path)
    parser.add_argument("sections", nargs="*", help=f"all by default: {', '.join(named)}")
    parser.add_argument("--work", type=Path, default=Path("msdgr-cache"), help="keeps templates")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[2] / "docs/measurements")
    parser.add_argument("--face-pack", default="face", help="an embedded pack's id, or a folder")
    parser.add_argument("--peer", type=Path, nargs=2, default=())
    for option in ("--pairs", "--face-parts", "--iris-parts"):
        parser.add_argument(option, type=Path)
    options = vars(parser.parse_args())
    chosen = options.pop("sections") or list(named)
    for name in chosen:
        if name not in named:
            parser.error(f"there is no section {name}")
        if missing := [option for option in SECTIONS[named[name]] if not options[option]]:
            parser.error(f"{name} needs --{missing[0].replace('_', '-')}")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    options["work"].mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in chosen:
        named[name](Bench(**options))


main()
