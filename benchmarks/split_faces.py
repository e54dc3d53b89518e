"""Split the public face sets by person, into the folders that `msdgr train` takes.

    python benchmarks/split_faces.py SETS CFP_NAMES OUT

SETS holds fiw, cfp, rof, lfw and mfr2, each as <identity>/<file>. Line n of CFP_NAMES names CFP's
identity n. OUT gets links to the people of each part; docs/measurements/data.md gives the rules.
"""

import argparse
import difflib
import re
from pathlib import Path

# People whom two sets name too differently for a spelling comparison.
ALIASES = {"joebiden": "josephbiden", "chuckschumer": "charlesschumer"}


def plain(name: str) -> str:
    letters = re.sub("[^a-z]", "", name.lower())
    return ALIASES.get(letters, letters)


def people(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir())


def is_among(name: str, names: list[str]) -> bool:
    return bool(difflib.get_close_matches(plain(name), names, n=1, cutoff=0.88))


def part_of(place: int) -> str:
    return {0: "calibration", 1: "validation", 8: "calibration"}.get(place % 16, "train")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("sets", "cfp_names", "out"):
        parser.add_argument(argument, type=Path)
    args = parser.parse_args()

    def link(person: Path, part: str, name: str) -> None:
        (args.out / part).mkdir(parents=True, exist_ok=True)
        (args.out / part / name).symlink_to(person.resolve())

    tested = [plain(path.name) for name in ("lfw", "mfr2") for path in people(args.sets / name)]
    rof = people(args.sets / "rof")
    for person in rof[::2]:
        link(person, "rof-test", person.name)
    usable = [person for person in rof[1::2] if not is_among(person.name, tested)]
    for place, person in enumerate(usable):
        link(person, "train" if place % 3 else "validation", f"rof-{person.name}")

    taken = tested + [plain(person.name) for person in rof]
    names = args.cfp_names.read_text().splitlines()
    for person in people(args.sets / "cfp"):
        if not is_among(names[int(person.name) - 1], taken):
            link(person, part_of(int(person.name)), f"cfp-{person.name}")

    for person in people(args.sets / "fiw"):
        family, member = person.name.split("_")
        link(person, part_of(int(family[1:])), f"fiw-{family}+{member}")


if __name__ == "__main__":
    main()
