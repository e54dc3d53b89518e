"""Measures a face pack beside YuNet with SFace, and beside the paper's figures."""

import numpy as np

from benchmarks.accuracy.bench import Bench, Test
from benchmarks.accuracy.covers import PAPERS
from benchmarks.accuracy.face_sets import REAL, FaceSets
from benchmarks.accuracy.systems import Ours, Peer
from msdgr import Pack
from msdgr.evaluation.identification import Ranks
from msdgr.evaluation.scorers import Scorer
from msdgr.evaluation.verification import Rates, Trials, listed_scores

# MS-DGR's Tables VII and VIII: TAR at FMR 0.1%, EER and rank-1, in percent.
PAPER = {
    "band 30%": ("73.1", "6.2", "80.2"), "band 50%": ("30.0", "15.2", "37.2"),
    "shape 20%": ("37.6", "13.6", "46.8"), "shape 30%": ("35.5", "22.4", "27.6"),
    "drawn mask": ("40.5", "11.2", "70.1"),
}  # fmt: skip
LFW = ("clean", *PAPERS)


def on_pairs(sets: FaceSets, name: str) -> Rates:
    """Return the rates on LFW's pairs."""
    test = Test.of(sets.probes(name, sets.pairs[:, 0]), sets.lfw.take(sets.pairs[:, 1]))
    views, pairs = test.people.views, np.column_stack([test.probes, test.references])
    scores = listed_scores(sets.system.scorer(views), pairs)
    return Trials.of(scores, pairs, test.people).measure([1e-3], [])


def ranks(test: Test, scores: Scorer) -> Ranks:
    return Ranks.of(scores, test.people, test.probes, test.references)


def _measured(sets: FaceSets, name: str) -> tuple[Rates, float]:
    """Return the rates on one test, and the share of its probes that were not captured."""
    if name in REAL:
        test = sets.real(name)
        rates = test.trials(sets.system.scorer(test.people.views)).measure([1e-3], [])
        return rates, 1 - test.people.captured[test.probes].mean()
    return on_pairs(sets, name), 1 - sets.lfw.captured[sets.pairs[:, 0]].mean()


def faces(bench: Bench) -> None:
    pack, rows = Pack(bench.face_pack), []
    both = FaceSets(bench, Ours(pack)), FaceSets(bench, Peer(tuple(bench.peer)))
    for name in (*REAL, *LFW):
        (ours, lost), (theirs, _) = (_measured(sets, name) for sets in both)
        label, (tar, eer, _) = name if name in REAL else f"LFW, {name}", PAPER.get(name, ("", "", ""))
        rows.append(
            [label, ours.tar[1e-3], theirs.tar[1e-3], tar, ours.eer.value, theirs.eer.value, eer, lost]
        )
    names = (pack.id, "SFace", "MS-DGR paper")
    header = ["Test", *(f"{rate}, {name}" for rate in ("TAR", "EER") for name in names), "Not captured"]
    bench.table("recognised", header, rows)


def searches(bench: Bench) -> None:
    pack, rows = Pack(bench.face_pack), []
    both = FaceSets(bench, Ours(pack)), FaceSets(bench, Peer(tuple(bench.peer)))
    for name in LFW:
        tests = [(sets.search(name), sets.system) for sets in both]
        found = [ranks(test, system.scorer(test.people.views)) for test, system in tests]
        firsts, papers = [each.within(1) for each in found], PAPER.get(name, ("", "", ""))[2]
        rows.append([f"LFW, {name}", *firsts, papers, *(each.fnir_at(0.01) for each in found)])
    names = (pack.id, "SFace", "MS-DGR paper")
    header = ["Test", *(f"Rank-1, {n}" for n in names), *(f"Missed at FPIR 1%, {n}" for n in names[:2])]
    bench.table("lfw search", header, rows)
