"""Faces, beside the paper and YuNet + SFace."""

import numpy as np

from benchmarks.accuracy.bench import Bench, Test, ratio
from benchmarks.accuracy.covers import PAPERS
from benchmarks.accuracy.face_sets import REAL, FaceSets
from benchmarks.accuracy.systems import Ours, Peer
from msdgr import Pack
from msdgr.evaluation.identification import Ranks, Served, enrol_first
from msdgr.evaluation.intervals import share
from msdgr.evaluation.metrics import fold_accuracy
from msdgr.evaluation.scorers import Scorer, scorer
from msdgr.evaluation.verification import Rates, Trials, listed_scores

# MS-DGR's Tables VII and VIII: TAR at FMR 0.1%, EER and rank-1, in percent.
PAPER = {
    "band 30%": ("73.1", "6.2", "80.2"), "band 50%": ("30.0", "15.2", "37.2"),
    "shape 20%": ("37.6", "13.6", "46.8"), "shape 30%": ("35.5", "22.4", "27.6"),
    "drawn mask": ("40.5", "11.2", "70.1"),
}  # fmt: skip
LFW = ("clean", *PAPERS)


def on_pairs(sets: FaceSets, name: str, score: str | None = None) -> tuple[Rates, float]:
    """The rates on LFW's pairs, and the ten-fold accuracy."""
    test = Test.of(sets.probes(name, sets.pairs[:, 0]), sets.lfw.take(sets.pairs[:, 1]))
    views, pairs = test.people.views, np.column_stack([test.probes, test.references])
    scores = listed_scores(
        scorer(sets.system.maker, views, score) if score else sets.system.scorer(views), pairs
    )
    same = test.people.person[test.probes] == test.people.person[test.references]
    return Trials.of(scores, pairs, test.people).measure([1e-3], []), fold_accuracy(scores, same)


def ranks(test: Test, scores: Scorer) -> Ranks:
    return Ranks.of(scores, test.people, test.probes, test.references)


def faces(bench: Bench) -> None:
    pack = Pack("face")
    both = ours, _ = FaceSets(bench, Ours(pack)), FaceSets(bench, Peer(tuple(bench.peer)))
    verified, searched, alone, real = [], [], [], []
    for name in LFW:
        (mine, accuracy), (theirs, their_accuracy) = (on_pairs(sets, name) for sets in both)
        tar, eer, rank_1 = PAPER.get(name, ("", "", ""))
        verified.append([name, mine.tar[1e-3], theirs.tar[1e-3], tar, mine.eer.value, theirs.eer.value, eer])
        verified[-1] += [f"{100 * accuracy:.2f}", f"{100 * their_accuracy:.2f}"]
        tests = [(sets.search(name), sets.system) for sets in both]
        found = [ranks(test, system.scorer(test.people.views)) for test, system in tests]
        searched.append(
            [name, *(each.within(1) for each in found), rank_1, *(each.fnir_at(0.01) for each in found)]
        )
    for name in REAL:
        tests = [(sets.real(name), sets.system) for sets in both]
        mine, theirs = (
            test.trials(system.scorer(test.people.views)).measure([1e-3], []) for test, system in tests
        )
        lost = [1 - test.people.captured[test.probes].mean() for test, _ in tests]
        tars = mine.tar[1e-3], theirs.tar[1e-3]
        real.append(
            [name, f"{len(tests[0][0].probes)}", *tars, ratio(*tars), mine.eer.value, theirs.eer.value, *lost]
        )
    for name, test in [*((f"LFW, {n}", ours.search(n)) for n in LFW), *((n, ours.real(n)) for n in REAL)]:
        full, whole = (test.tar(scorer(pack, test.people.views, score)) for score in ("full", "global"))
        enrolled = enrol_first(test.people, test.references)[1]
        served = Served.of(pack, test.people, test.probes, enrolled, ())
        firsts = [share(first, served.family) for first in (served.first, served.first_without_fapsm)]
        alone.append(
            [name, full, whole, ratio(full, whole), *(each.value for each in firsts), ratio(*firsts)]
        )
    bench.table("lfw", ["", "TAR", "SFace", "paper", "EER", "SFace", "paper", "Accuracy", "SFace"], verified)
    bench.table("lfw search", ["", "Rank-1", "SFace", "paper", "FNIR at FPIR 1%", "SFace"], searched)
    bench.table(
        "real",
        ["", "Probes", "TAR", "SFace", "Our misses to SFace's", "EER", "SFace", "Not captured", "SFace"],
        real,
    )
    header = [
        "",
        "TAR, full score",
        "global cosine",
        "Ratio of misses",
        "Rank-1, FAPSM",
        "without",
        "Ratio of misses",
    ]
    bench.table("full against global", header, alone)


def shortlist(bench: Bench) -> None:
    pack = Pack("face")
    sets, recalls = FaceSets(bench, Ours(pack)), []
    rows = sets.searched[:, 0]
    everybody = sets.lfw.take(np.setdiff1d(np.arange(len(sets.paths)), rows))
    for name in PAPERS:
        test = Test.of(sets.probes(name, rows), everybody)
        first = ranks(test, scorer(pack, test.people.views)).rank == 1
        served = Served.of(pack, test.people, test.probes, test.references, ())
        recalls.append([name, first.mean(), share(served.shortlisted & first, served.family, first)])
    bench.table("shortlist", ["", "Rank-1, exhaustive", "Of those, in the shortlist"], recalls)
