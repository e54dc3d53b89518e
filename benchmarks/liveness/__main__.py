"""Print the table of docs/measurements/liveness.md, and the time that one face takes.

    python -m benchmarks.liveness [SETS] [--model MODEL]...

SETS holds nuaa, chokepoint, lfw and mfr2. Without it, only the time is measured.
The embedded model has the first column, and each MODEL gets another.
"""

import argparse
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from msdgr import Pack
from msdgr.arrays import Pixels
from msdgr.capture.face.detection import Face
from msdgr.evaluation.folders import images_in
from msdgr.packs.liveness import LivenessModel

# Each row's set, its files, and the step between those that are used. Neighbouring frames are nearly alike.
ROWS = {
    "NUAA, prints": ("nuaa", "*/Imposter*", 15),
    "NUAA, live": ("nuaa", "*/Client*", 15),
    "ChokePoint, live": ("chokepoint", "**/*", 3),
    "LFW, live": ("lfw", "*/*_0001.jpg", 25),
    "MFR2, live, mostly masked": ("mfr2", "**/*", 1),
}
CROPPED_ZOOM = 1.5  # It removes most edges of NUAA's prints.
SMALLEST_FACE = 40
OWN_QUANTILE = 0.05


def milliseconds(model: LivenessModel) -> float:
    """Return the median time to cut out and score one face of a 720p frame, on one thread."""
    frame = np.random.default_rng(0).integers(256, size=(720, 1280, 3), dtype=np.uint8)
    face, times = Face(np.array([640.0, 360.0]), np.array([180.0, 220.0]), 0, 9), []
    for _ in range(100):
        start = time.process_time()
        model.score([model.cut(frame, face)])
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def faces_in(sets: Path) -> Iterator[tuple[str, Pixels, Face]]:
    """Yield the largest face of each image, with its row. NUAA's are also cropped, and made grey."""
    extractor = Pack("face-3", device="cpu").extractor
    for row, (name, pattern, step) in ROWS.items():
        for path in images_in(sets / name, pattern)[::step]:
            found = extractor.detect(path.read_bytes())
            face = max(found.faces, key=lambda face: face.area, default=None)
            if face is None or face.area < SMALLEST_FACE**2:
                continue
            yield row, found.pixels, face
            if name == "nuaa":
                reach = CROPPED_ZOOM * math.sqrt(face.area) / 2
                (left, top), (right, bottom) = (
                    (face.centre + np.array([[-reach], [reach]])).clip(0).astype(int)
                )
                moved = replace(face, centre=face.centre - [left, top])
                yield f"{row}, cropped", found.pixels[top:bottom, left:right], moved
                yield (
                    f"{row}, grey",
                    np.asarray(Image.fromarray(found.pixels).convert("L").convert("RGB")),
                    face,
                )


def print_table(sets: Path, models: list[LivenessModel]) -> None:
    """Print the networks' own answers, without the rules that stop tight crops and dark faces."""
    found = defaultdict(list)
    for row, pixels, face in faces_in(sets):
        found[row].append([model.score([model.cut(pixels, face)])[0].score for model in models])
    scores = {row: np.array(each) for row, each in found.items()}

    def print_row(name: str, passed: np.ndarray) -> None:
        print(f"| {name} | {len(passed)} |", *(f"{100 * share:.1f} |" for share in passed.mean(0)))

    print("| Percent passed | Faces |", *(f"{model.source.stem} |" for model in models))
    for row, each in scores.items():
        print_row(row, each >= [model.manifest.threshold for model in models])
    for row, each in scores.items():
        if "prints" in row:
            own = np.quantile(scores[row.replace("prints", "live")], OWN_QUANTILE, axis=0)
            print_row(f"{row}, at the camera's threshold", each >= own)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="?")
    parser.add_argument("--model", type=Path, action="append", default=[])
    args = parser.parse_args()
    cv2.setNumThreads(1)
    models = [LivenessModel(source, device="cpu") for source in (None, *args.model)]
    for model in models:
        print(f"{model.source.stem}: one face takes {milliseconds(model):.1f} ms.")
    if args.sets:
        print_table(args.sets, models)


if __name__ == "__main__":
    main()
