"""Count the explanation's colours for strangers and for the same person, with and without a covered mouth.

    python benchmarks/explanation_colours.py FOLDER

FOLDER has <person>/<photo>. The first two photos of the first 60 people who have two are used. Each second
photo is compared with every first photo.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from msdgr import Pack
from msdgr.capture.decoding import decode
from msdgr.matching.calibration import threshold_for
from msdgr.matching.explanation import explain
from msdgr.packs.extractor import Sample
from msdgr.picture import ALIKE, LEGEND, UNLIKE, UNSURE, colour_of

PEOPLE = 60


def bare_and_covered(pack: Pack, path: Path) -> dict[str, Sample]:
    pixels = decode(path.read_bytes())
    bare, picture = pack.extract(pixels, "center"), Image.fromarray(pixels).convert("RGB")
    x, y, width, height = bare.box.x, bare.box.y, bare.box.width, bare.box.height
    mask = (x + 0.05 * width, y + 0.58 * height, x + 0.95 * width, y + height)
    ImageDraw.Draw(picture).rounded_rectangle(mask, 0.2 * width, "#9cc3e0")
    return {"bare": bare, "covered": pack.extract(np.array(picture), "center")}


def main(folder: Path) -> None:
    pack, threshold = Pack("face"), threshold_for(1e-4)
    albums = [sorted(person.iterdir()) for person in sorted(folder.glob("*/"))]
    albums = [album for album in albums if len(album) > 1][:PEOPLE]
    references = [pack.extract(album[0].read_bytes(), "center").template for album in albums]
    counts = defaultdict(Counter)
    for person, album in enumerate(albums):
        for state, probe in bare_and_covered(pack, album[1]).items():
            found = pack.compare(probe, references)
            for row, reference in enumerate(references):
                regions = explain(found, row, reference, pack.manifest.layout, pack.extractor.locate).regions
                colours = [colour_of(asdict(region), threshold) for region in regions if region.visible]
                counts["same person" if row == person else "stranger", state].update(colours)
    for (who, state), count in sorted(counts.items()):
        shares = (f"{LEGEND[each]} {count[each] / count.total():.2%}" for each in (ALIKE, UNSURE, UNLIKE))
        print(f"{who}, {state}: {', '.join(shares)} of {count.total()} regions")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
