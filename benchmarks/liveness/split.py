"""Split the public sets by person, into the folders for training liveness.

    python -m benchmarks.liveness.split SETS FACES OUT

SETS holds celeba-spoof, london and imagenet, which is the sample of one photo for each class.
FACES is the output of benchmarks/split_faces.py. OUT gets links, for `msdgr train liveness`.
NUAA and ChokePoint are left out whole, so that they can test a camera that the model has never seen.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

from msdgr import Pack
from msdgr.arrays import unit
from msdgr.evaluation.captures import capture_all
from msdgr.evaluation.folders import images_in

SAME_PERSON_COSINE = 0.45
VALIDATION_EVERY = 4
# ImageNet's first 398 classes are animals. The others show more rooms, streets and straight edges.
SCENES = slice(400, None, 3)


def link(images: Iterable[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for image in images:
        (folder / image.name).symlink_to(image.resolve())


def part_of(place: int) -> str:
    return "train" if (place + 1) % VALIDATION_EVERY else "validation"


def split_celeba_spoof(folder: Path, out: Path) -> None:
    """The sample names nobody, so the face pack groups its images into people."""
    images = images_in(folder)
    captures = zip(images, capture_all(Pack("face-3"), images, jobs=1), strict=True)
    found = {image: capture.views[0].embedding for image, capture in captures if capture.views}
    features = unit(np.array(list(found.values()), np.float32))
    _, people = connected_components(features @ features.T > SAME_PERSON_COSINE)
    for image, person in zip(found, people, strict=True):
        kind = "live" if image.parent.name == "Live" else "print"
        link([image], out / part_of(person) / kind / "celeba-spoof" / str(person))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("sets", "faces", "out"):
        parser.add_argument(argument, type=Path)
    args = parser.parse_args()
    split_celeba_spoof(args.sets / "celeba-spoof", args.out)
    for place, person in enumerate(sorted((args.sets / "london").iterdir())):
        link(images_in(person)[place % 6 :][:1], args.out / part_of(place) / "live/london" / person.name)
    for part in ("train", "validation"):
        for person in sorted((args.faces / part).glob("cfp-*")):
            link(images_in(person, "frontal*")[:1], args.out / part / "live/cfp" / person.name)
        for person in sorted((args.faces / part).glob("rof-*")):
            covered = images_in(person, "masked*")[:12] + images_in(person, "sunglasses*")[:5]
            link(covered, args.out / part / "live/rof" / person.name)
    link(images_in(args.sets / "imagenet")[SCENES], args.out / "scenery")


if __name__ == "__main__":
    main()
