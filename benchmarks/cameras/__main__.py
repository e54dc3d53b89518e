"""The figures in docs/measurements/cameras.md.

python -m benchmarks.cameras walkers FRAMES LFW [--sheet visits.jpg] [--liveness require]
python -m benchmarks.cameras sittings NUAA LFW [--people 0004 0007 0009]
python -m benchmarks.cameras strangers NUAA [--enrolled 3 5]
python -m benchmarks.cameras idle
python -m benchmarks.cameras busy [--cameras 4]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.cameras import accuracy, speed
from examples.local_service import local_service


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)

    def command(function):
        added = commands.add_parser(function.__name__, help=function.__doc__)
        added.set_defaults(function=function)
        return added

    walkers, sittings = command(accuracy.walkers), command(accuracy.sittings)
    for each, enrolled in ((walkers, 500), (sittings, 100)):
        each.add_argument("frames", type=Path)
        each.add_argument("lfw", type=Path)
        each.add_argument("--enrolled", type=int, default=enrolled, help="how many people of LFW to enrol")
    walkers.add_argument("--sheet", type=Path, help="a picture to write, with a face for each visit")
    walkers.add_argument("--liveness", choices=["observe", "require"])
    sittings.add_argument("--people", nargs="+", default=["0004", "0007", "0009"])
    strangers = command(accuracy.strangers)
    strangers.add_argument("frames", type=Path)
    strangers.add_argument("--enrolled", type=int, nargs="+", default=[3, 5], help="gallery sizes, rising")
    command(speed.idle)
    command(speed.busy).add_argument("--cameras", type=int, default=4)
    arguments = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder, local_service(Path(folder)) as service:
        arguments.pop("function")(service, **arguments)


if __name__ == "__main__":
    main()
