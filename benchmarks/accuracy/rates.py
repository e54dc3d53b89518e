"""Measures whether the stated rates are true, with the service's own shortlist, pooling and thresholds."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.accuracy import covers
from benchmarks.accuracy.bench import Bench, Cell, Test
from benchmarks.accuracy.face_sets import FaceSets
from benchmarks.accuracy.systems import Ours
from examples.orl import encoded
from msdgr import Pack
from msdgr.arrays import Ints
from msdgr.evaluation.identification import Served
from msdgr.evaluation.population import Population

FMR, FPIR = 1e-4, 0.01
HEADER = [
    "Verify: FMR at a stated 0.01",
    "Verify: missed",
    "Identify: FPIR at a stated 1",
    "Identify: missed",
]
SPOILED = {
    "tiny": lambda photo: photo.resize((62, 62), Image.Resampling.BOX),
    "blurred": lambda photo: photo.filter(ImageFilter.GaussianBlur(3)),
}


def stated(pack: Pack, people: Population, probes: Ints, enrolled: Ints) -> list[Cell]:
    """Return the cells under `HEADER` for one gallery."""
    served = Served.of(pack, people, probes, enrolled, [FPIR])
    [(fmr, fnmr)] = served.verified([FMR])
    fpir, fnir = served.rates(0)
    return [fmr, fnmr.value, fpir, fnir.value]


def rates(bench: Bench) -> None:
    """Measure the stated rates among 1,000 people of LFW, with sharp, masked, tiny and blurred photos."""
    pack, rows = Pack(bench.face_pack), []
    sets = FaceSets(bench, Ours(pack))
    used = np.unique(sets.searched)
    kinds = {"bare": sets.lfw.take(used), "masked": sets.under("masked", covers.mask, used)}
    for name, spoil in SPOILED.items():

        def capture(spoil=spoil):
            images = [encoded(spoil(Image.open(sets.paths[row])), "JPEG", quality=80) for row in used]
            return sets.system.capture(images, "center")

        kinds[name] = replace(kinds["bare"], views=bench.kept(f"lfw {name} {len(used)}", pack, capture))
    probes, enrolled = np.searchsorted(used, sets.searched).T
    for probe, people in kinds.items():
        for reference in dict.fromkeys(["bare", probe]):
            test = Test.of(people.take(probes), kinds[reference].take(enrolled))
            cells = stated(pack, test.people, test.probes, test.references)
            rows.append([probe, reference, 1 - people.captured[probes].mean(), *cells])
    bench.table("stated", ["Probe", "Enrolled photo", "Probes refused", *HEADER], rows)
