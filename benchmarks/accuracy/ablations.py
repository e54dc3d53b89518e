"""What each part of the matcher gives, on the shipped networks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.accuracy import covers
from benchmarks.accuracy.bench import Bench, Test, ratio
from benchmarks.accuracy.face_sets import REAL, FaceSets
from benchmarks.accuracy.faces import LFW
from benchmarks.accuracy.irises import IrisSet, under_noise
from benchmarks.accuracy.systems import Ours
from msdgr import Pack
from msdgr.arrays import Floats, Ints
from msdgr.evaluation.identification import Gallery, Served, enrol_first
from msdgr.evaluation.intervals import share
from msdgr.evaluation.population import Population, all_pairs
from msdgr.evaluation.scorers import Scorer, Views, among_captured, graph_scorer, paper_scorer, scorer
from msdgr.fitting.fapsm import Shortlists, fit_fapsm
from msdgr.matching.cohort import Strangers
from msdgr.matching.graph import Stack
from msdgr.matching.matcher import score_table

PEOPLE, PEOPLE_BY_PLACE, EYES = 700, 300, 80
FACE_COVERS = ("clean", "band 50%", "drawn mask")
SIZES = (0.2, 0.35, 0.5, 0.65)


def variants(pack: Pack) -> dict[str, Callable[[Views], Scorer]]:
    layout, has_parts = pack.manifest.layout, pack.extractor.blank().parts is not None

    def only(span: slice, views: Views) -> Scorer:
        weights = np.zeros_like(layout.importance)
        weights[span] = layout.importance[span]
        return graph_scorer(
            views, type(layout)(**layout.model_dump() | {"importance_of_node": weights.tolist()})
        )

    shipped = pack.calibration.pairs.graph_share, pack.calibration.pairs.patch_share

    def raw(views: Views, shares: tuple[tuple[float, float], float] = shipped) -> Scorer:
        found = [each for each in views if each]

        def scores(probes: Ints, references: Ints) -> Floats:
            table = all_pairs([found[row] for row in probes], [found[row][0] for row in references], layout)
            return table.raw(*shares)

        return among_captured([bool(each) for each in views], scores)

    return {
        "the full score": partial(scorer, pack),
        "the full score before calibration": raw,
        "the global feature alone": partial(scorer, pack, name="global"),
        **({"the shared score alone": partial(raw, shares=((0, 0), 0))} if has_parts else {}),
        "all nodes alone": partial(graph_scorer, layout=layout),
        "all nodes, without visibility": partial(graph_scorer, layout=layout, visibility=False),
        **{
            f"the {s.name} scale alone": partial(only, span)
            for s, span in zip(layout.scales, layout.spans, strict=True)
        },
        "the paper's rule and score": partial(paper_scorer, layout=layout),
        "the paper's rule and score, without adjacency": partial(
            paper_scorer, layout=layout, adjacency=False
        ),
    }


def fapsm_forms(pack: Pack, test: Test) -> dict[str, float]:
    """Rank-1 of the captured probes. The paper's settings are fitted on each half and tried on the other."""
    people = test.people
    enrolled = enrol_first(people, test.references[people.captured[test.references]])[1]
    used = people.take(np.append(test.probes[people.captured[test.probes]], enrolled))
    lists = Shortlists.of(used, pack.manifest.layout, pack.calibration.pairs)
    middle = len(lists.mate) // 2
    halves = [
        Shortlists(lists.patch_scores[s], lists.base[s], lists.mate[s])
        for s in (slice(middle), slice(middle, None))
    ]

    def crossed(sigma: float | None) -> float:
        return float(np.mean([b.rank_1(fit_fapsm(a, 1, sigma, 0.4)) for a, b in (halves, halves[::-1])]))

    return {
        "rank-1 without FAPSM": lists.rank_1(None),
        "rank-1 with the pack's FAPSM": lists.rank_1(pack.calibration.fapsm),
        "rank-1 with the paper's linear FAPSM": crossed(None),
        "rank-1 with the paper's kernel FAPSM": crossed(0.05),
    }


def _table(bench: Bench, name: str, pack: Pack, tests: dict[str, Test], blacked: dict[str, Test]) -> None:
    def tar(test: Test, make: Callable[[Views], Scorer]) -> float:
        return test.trials(make(test.people.views)).tar_at(1e-3)

    ways = variants(pack)
    rows = [[way, *(tar(test, make) for test in tests.values())] for way, make in ways.items()]
    rows[0][1:] = [test.tar(scorer(pack, test.people.views)) for test in tests.values()]
    for way in ("the full score", "the global feature alone"):
        rows.append(
            [f"input masked (IV-C): {way}", *(blacked.get(n) and tar(blacked[n], ways[way]) for n in tests)]
        )
    forms = [fapsm_forms(pack, test) for test in tests.values()]
    bench.table(name, ["", *tests], [*rows, *([form, *(each[form] for each in forms)] for form in forms[0])])


def _by_place(bench: Bench, name: str, pack: Pack, places: tuple, make: Callable[[str, float], Test]) -> None:
    def cell(test: Test) -> str:
        tars = (test.trials(scorer(pack, test.people.views, way)).tar_at(1e-3) for way in ("full", "global"))
        return " / ".join(f"{100 * tar:.0f}" for tar in tars)

    rows = [[place, *(cell(make(place, size)) for size in SIZES)] for place in places]
    bench.table(name, ["", *(f"{size:.0%}" for size in SIZES)], rows)


def full_against_global(bench: Bench) -> None:
    """Add the patches and the gallery's correction one at a time. Each test's references are its gallery."""
    pack, rows = Pack(bench.face_pack), []
    sets = FaceSets(bench, Ours(pack))
    for name, test in [*((n, sets.real(n)) for n in REAL), *((f"LFW, {n}", sets.search(n)) for n in LFW)]:
        people = test.people
        full, whole = (test.tar(scorer(pack, people.views, score)) for score in ("full", "global"))
        partial_scores = [
            test.trials(scorer(pack, _without_patches(people.views, stripped))).tar_at(1e-3)
            for stripped in (np.arange(len(people.views)), test.references)
        ]
        enrolled = enrol_first(people, test.references[people.captured[test.references]])[1]
        served = Served.of(pack, people, test.probes, enrolled, ())
        firsts = (share(each, served.family).value for each in (served.first, served.first_without_fapsm))
        in_gallery = test.trials(_corrected(pack, people, Gallery.of(people, enrolled))).tar_at(1e-3)
        rows.append([name, whole.value, *partial_scores, full.value, in_gallery, ratio(full, whole), *firsts])
    header = ["Test", "Global cosine", "No patches", "The probe's patch only", "Full score", "In a gallery"]
    header += ["Misses, full ÷ global", "Rank-1 with FAPSM", "Rank-1 without"]
    bench.table("full against global", header, rows)


def _without_patches(views: Views, rows: Ints) -> Views:
    stripped = set(rows.tolist())
    return [
        [replace(view, patches=None) for view in own] if row in stripped else own
        for row, own in enumerate(views)
    ]


def _corrected(pack: Pack, people: Population, gallery: Gallery) -> Scorer:
    """Return a scorer of single pairs, with the gallery's correction."""
    layout, calibration, cohort = pack.manifest.layout, pack.calibration.pairs, gallery.cohort(people)
    found, person = [each for each in people.views if each], people.person[people.captured]
    owners = gallery.person[list(cohort.owners)].tolist()

    def scores(probes: Ints, references: Ints) -> Floats:
        ours, theirs = [found[row] for row in probes], Stack.of([found[row][0] for row in references])
        table, others = (
            score_table(ours, s, layout, calibration.clusters) for s in (theirs, cohort.templates)
        )
        strangers = Strangers.of(others, np.ones(len(probes)), owners, calibration)
        return table.calibrated(calibration, correction=strangers.correction(person[references].tolist()))

    return among_captured(people.captured.tolist(), scores)


def face_ablations(bench: Bench) -> None:
    pack = Pack(bench.face_pack)
    sets = FaceSets(bench, Ours(pack))

    def under(name: str, cover: covers.Cover, people: int) -> Test:
        probes, references = sets.searched[:people].T
        return Test.of(sets.under(name, cover, probes), sets.lfw.take(references))

    tests = {f"LFW, {name}": sets.search(name, PEOPLE) for name in FACE_COVERS} | {
        n: sets.real(n) for n in REAL
    }
    blacked = {
        f"LFW, {name}": under(f"{name} blacked", partial(covers.blacked, cover=covers.PAPERS[name]), PEOPLE)
        for name in FACE_COVERS[1:]
    }
    _table(bench, "face ablations", pack, tests, blacked)

    def banded(place: str, size: float) -> Test:
        return under(f"{place} {size}", partial(covers.band, share=size, place=place), PEOPLE_BY_PLACE)

    _by_place(bench, "face covers", pack, covers.PLACES, banded)


def lamp_sample(bench: Bench, pack: Pack) -> tuple[IrisSet, list, Ints, Ints]:
    """Some eyes of CASIA-Iris-Lamp, their strips, and the rows of three probes and four references each."""
    eyes = IrisSet(bench, pack, "casia-lamp", 0)
    strips = eyes.strips()
    person = eyes.people("bare", strips).person
    place = np.where(person < EYES, np.arange(len(person)) - np.searchsorted(person, person), -1)
    return (
        eyes,
        strips,
        np.flatnonzero(np.isin(place, (2, 8, 14))),
        np.flatnonzero(np.isin(place, (0, 5, 11, 17))),
    )


def iris_ablations(bench: Bench) -> None:
    pack = Pack("iris")
    eyes, strips, probes, references = lamp_sample(bench, pack)
    bare = eyes.people("bare", strips)

    def under(place: str, size: float, black: bool = False) -> Test:
        hidden = [strips[row] and under_noise(strips[row], size, row, place, black) for row in probes]
        return Test.of(eyes.people(f"{place} {size} {black}", hidden, probes), bare.take(references))

    sizes = {f"{size:.0%} covered": size for size in SIZES[1:3]}
    tests = {"bare": Test.of(bare.take(probes), bare.take(references))}
    tests |= {name: under("both lids", size) for name, size in sizes.items()}
    _table(
        bench, "iris ablations", pack, tests, {n: under("both lids", size, True) for n, size in sizes.items()}
    )
    _by_place(bench, "iris covers", pack, ("both lids", "upper lid", "lower lid", "one side"), under)
