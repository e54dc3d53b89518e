"""Whether the stated rates are true, through the service's own shortlist and thresholds."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.accuracy import covers
from benchmarks.accuracy.bench import Bench, Cell, Test
from benchmarks.accuracy.face_sets import REAL, FaceSets, labelled
from benchmarks.accuracy.systems import Ours
from examples.orl import encoded, orl
from msdgr import Pack
from msdgr.arrays import Ints
from msdgr.evaluation.identification import Served, enrol_first
from msdgr.evaluation.population import Population
from msdgr.evaluation.scorers import scorer
from msdgr.matching.calibration import threshold_for

FMR, FPIR = 1e-4, 0.01
HEADER = ["Threshold", "FMR", "Missed", "FPIR", "Missed"]
SPOILED = {
    "tiny": lambda photo: photo.resize((62, 62), Image.Resampling.BOX),
    "blurred": lambda photo: photo.filter(ImageFilter.GaussianBlur(3)),
}


def stated(pack: Pack, people: Population, probes: Ints, enrolled: Ints) -> list[Cell]:
    """The cells under `HEADER`."""
    served = Served.of(pack, people, probes, enrolled, [FPIR])
    fmr, fnmr = served.verified(scorer(pack, people.views), people, probes, FMR)
    fpir, fnir = served.rates(0)
    return [f"{served.resemblance.raised(threshold_for(FMR)):.1f}", fmr, fnmr.value, fpir, fnir.value]


def rates(bench: Bench) -> None:
    pack = Pack("face")
    sets = FaceSets(bench, Ours(pack))
    lfw, rng = sets.lfw, np.random.default_rng(0)
    counts, place = (
        np.bincount(lfw.person),
        np.arange(len(lfw.person)) - np.searchsorted(lfw.person, lfw.person),
    )
    most = np.argsort(-counts, kind="stable")
    several = rng.permutation(most[100:][counts[most[100:]] > 1])
    regulars, subjects = (
        most[:100],
        np.concatenate([most[:100], several, rng.permutation(np.flatnonzero(counts == 1))]),
    )

    def photos(people: Ints, first: int, last: int) -> Ints:
        return np.flatnonzero(np.isin(lfw.person, people) & (place >= first) & (place <= last))

    galleries = {
        "5,000 of one": (photos(several[:1000], 1, 1), photos(subjects[:5000], 0, 0)),
        "100 of ten": (photos(regulars, 10, 17), photos(regulars, 0, 9)),
    }
    used = np.unique(np.concatenate([rows for pair in galleries.values() for rows in pair]))
    kinds = {"bare": lfw.take(used), "masked": sets.under("masked", covers.mask, used)}
    for name, spoil in SPOILED.items():

        def capture(spoil=spoil):
            images = [encoded(spoil(Image.open(sets.paths[row])), "JPEG", quality=80) for row in used]
            return sets.system.capture(images, "center")

        kinds[name] = replace(kinds["bare"], views=bench.kept(f"lfw {name}", pack, capture))
    rows = []
    for gallery, (probes, enrolled) in galleries.items():
        for probe, reference in [("bare", "bare"), *((k, r) for k in list(kinds)[1:] for r in ("bare", k))]:
            sides = (
                kinds[kind].take(np.searchsorted(used, side))
                for kind, side in ((probe, probes), (reference, enrolled))
            )
            test = Test.of(*sides)
            refused = 1 - test.people.captured[test.probes].mean()
            rows.append(
                [gallery, probe, reference, refused, *stated(pack, test.people, test.probes, test.references)]
            )
    bench.table("stated", ["Subjects", "Probe", "Enrolled", "Refused", *HEADER], rows)


def alike(bench: Bench) -> None:
    """Small galleries, of people or photos unlike the calibration's."""
    pack = Pack("face")
    sets, rows = FaceSets(bench, Ours(pack)), []
    images = [encoded(orl(person, photo)) for person in range(1, 41) for photo in range(1, 11)]
    views = bench.kept("orl", pack, lambda: sets.system.capture(images, "largest"))
    people = labelled(views, [f"{row // 10:02}" for row in range(400)])
    everybody = np.arange(400)
    tests = {"ORL: one camera, grey, mostly white men": Test(people, *enrol_first(people, everybody))}
    tests |= {name: sets.real(name) for name in REAL}
    masks = tests[REAL[0]]
    tests["MFR2, both masked"] = Test(masks.people, *enrol_first(masks.people, masks.probes))
    for name, test in tests.items():
        enrolled = enrol_first(test.people, test.references)[1]
        pairs = test.trials(scorer(pack, test.people.views)).measure(
            [], [threshold_for(1e-2), threshold_for(FMR)]
        )
        cells = stated(pack, test.people, test.probes, enrolled)
        rows.append([name, f"{len(enrolled)}", *cells, *(each.value for each in pairs.fmr)])
    bench.table("alike", ["", "Subjects", *HEADER, "No gallery: FMR at a stated 1", "at 0.01"], rows)
