"""Print the table of docs/measurements/liveness.md, and the time that one face takes.

    python -m benchmarks.liveness [TEST --teachers FOLDER] [--model FOLDER]

TEST is the folder "test" that benchmarks/liveness/split.py writes. Without it, only the time is measured.
The table shows what the networks say, so the rule that stops tight crops is not applied.
"""

import argparse
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.special import logit

from msdgr import Pack
from msdgr.capture.face.detection import Face
from msdgr.capture.face.liveness import cut_views
from msdgr.evaluation.folders import images_in
from msdgr.evaluation.liveness import LIVE
from msdgr.evaluation.metrics import Scores
from msdgr.packs.liveness import LivenessModel
from msdgr.training.liveness.photos import Photo
from msdgr.training.liveness.teachers import ZOOMS, Teachers

# Sets with attacks are also cropped to this many face sizes, which removes most edges of the prints.
CROPPED_ZOOM = 1.4
TEACHERS_SIDE = 80


def milliseconds(model: LivenessModel) -> float:
    """Return the median time to cut out and score one face of a 720p frame, on one thread."""
    frame = np.random.default_rng(0).integers(256, size=(720, 1280, 3), dtype=np.uint8)
    face, times = Face(np.array([640.0, 360.0]), np.array([180.0, 220.0]), 0, 9), []
    for _ in range(200):
        start = time.process_time()
        model.score([model.cut(frame, face)])
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def photos_in(pack: Pack, folder: Path) -> Iterator[Photo]:
    """Yield the largest face of each image that has a face."""
    for path in images_in(folder):
        found = pack.extractor.detect(path.read_bytes())
        if face := max(found.faces, key=lambda face: face.area, default=None):
            yield Photo(found.pixels, face.centre, math.sqrt(face.area), folder.name == LIVE)


def groups(pack: Pack, test: Path) -> Iterator[tuple[str, list[Photo]]]:
    """Yield each row's name and photos: a set's live faces, with one kind of attack at a time."""
    for folder in sorted(test.glob("*/")):
        live = list(photos_in(pack, folder / LIVE))
        kinds = [kind for kind in sorted(folder.glob("*/")) if kind.name != LIVE]
        if not kinds:
            yield folder.name, live
        for kind in kinds:
            name, photos = f"{folder.name}, {kind.name}", [*live, *photos_in(pack, kind)]
            yield name, photos
            yield f"{name}, cropped", [photo.cropped(CROPPED_ZOOM) for photo in photos]


def views(photo: Photo, zooms: Sequence[float], side: int) -> np.ndarray:
    return cut_views(photo.pixels, Face(photo.centre, np.full(2, photo.size), 0, 9), zooms, side).pixels[None]


def row(name: str, photos: list[Photo], model: LivenessModel, teachers: Teachers) -> str:
    manifest, live = model.manifest, np.array([photo.live for photo in photos])
    ours = np.concatenate([model.logits(views(photo, manifest.zooms, manifest.side)) for photo in photos])
    theirs = np.concatenate([teachers.logits(views(photo, ZOOMS, TEACHERS_SIDE)) for photo in photos])
    both = (ours - logit(manifest.threshold), theirs)
    stopped = [np.mean(scores[live] < 0) for scores in both]
    passed = [] if live.all() else [np.mean(scores[~live] >= 0) for scores in both]
    equal = [] if live.all() else [Scores(scores[live], scores[~live]).eer() for scores in both]
    cells = [" / ".join(f"{100 * rate:.1f}" for rate in rates) for rates in (passed, stopped, equal)]
    return f"| {name} | {live.sum()} | {(~live).sum()} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", type=Path, nargs="?")
    parser.add_argument("--teachers", type=Path)
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    if args.test and not args.teachers:
        parser.error("The table needs --teachers.")
    model = LivenessModel(args.model, device="cpu")
    print(f"One face takes {milliseconds(model):.1f} ms.")
    if not args.test:
        return
    pack, teachers = Pack("face-3", device="cpu"), Teachers(args.teachers)
    print("Rates are percentages, as msdgr / teachers.\n")
    print("| Set | Live faces | Attacks | APCER | BPCER | EER |\n|---|---|---|---|---|---|")
    for name, photos in groups(pack, args.test):
        print(row(name, photos, model, teachers), flush=True)


if __name__ == "__main__":
    main()
