"""Write the tables of docs/measurements/performance.md. `make bench` runs this.

FACES and EYES are folders of <identity>/<file>. Without FACES the faces are ORL's, and without EYES
irises are left out.
"""

import argparse
import logging
from pathlib import Path

from benchmarks.speed import imports, in_process, sizes, versus
from benchmarks.speed.bench import Bench
from benchmarks.speed.features.table import features

SECTIONS = {
    section.__name__: section
    for section in (
        sizes.galleries,
        versus.peer,
        sizes.sizes,
        in_process.irises,
        in_process.extractions,
        imports.imports,
        features,
        sizes.soak,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"all by default: {', '.join(SECTIONS)}")
    parser.add_argument("--faces", type=Path)
    parser.add_argument("--eyes", type=Path)
    parser.add_argument("--peer", type=Path, nargs=2, metavar=("YUNET", "SFACE"), default=())
    parser.add_argument("--largest", type=int, default=1_000_000, help="templates; each takes 15 KB on disk")
    parser.add_argument("--requests", type=int, default=100_000, help="for the soak")
    parser.add_argument(
        "--only", default="", help="for features: print only the rows that match this pattern"
    )
    parser.add_argument("--cpu", action="store_true", help="for features: print CPU times, on a busy machine")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--work", type=Path, default=Path("msdgr-cache"), help="keeps the galleries")
    parser.add_argument(
        "--page", type=Path, default=Path(__file__).parents[2] / "docs/measurements/performance.md"
    )
    options = vars(parser.parse_args())
    chosen = options.pop("sections") or list(SECTIONS)
    if unknown := set(chosen) - SECTIONS.keys():
        parser.error(f"there is no section {unknown.pop()}")
    if "peer" in chosen and not options["peer"]:
        parser.error("peer needs --peer")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
    logging.getLogger("msdgr").setLevel(logging.INFO)
    bench = Bench(**options)
    for name in chosen:
        SECTIONS[name](bench)


main()
