"""Ways to score captures. Each gives minus infinity where either image was not captured."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from msdgr.arrays import Floats, Ints
from msdgr.matching.graph import Stack
from msdgr.matching.layout import Layout
from msdgr.matching.matcher import score_table
from msdgr.matching.paper import Graphs, paper_match
from msdgr.matching.template import Template
from msdgr.packs.pack import Pack

# Takes the rows of some probes and references, and returns their scores: (probes, references).
Scorer = Callable[[Ints, Ints], Floats]
Views = Sequence[Sequence[Template]]
ScoreName = Literal["full", "global", "graph", "paper"]


def among_captured(captured: Sequence[bool], inner: Scorer) -> Scorer:
    """Return a scorer of all rows, given a scorer whose row numbers skip the refused images."""
    flags = np.array(captured)
    place = flags.cumsum() - 1

    def scores(probes: Ints, references: Ints) -> Floats:
        table = np.full((len(probes), len(references)), -np.inf, np.float32)
        ours, theirs = flags[probes], flags[references]
        if ours.any() and theirs.any():
            table[np.ix_(ours, theirs)] = inner(place[probes[ours]], place[references[theirs]])
        return table

    return scores


def scorer(pack: Pack, views: Views, name: ScoreName = "full") -> Scorer:
    """Return a scorer of single pairs. `full` is the calibrated score that the service decides by."""
    layout, calibration = pack.manifest.layout, pack.calibration.pairs
    if name == "paper":
        return paper_scorer(views, layout)
    if name == "graph":
        return graph_scorer(views, layout)
    found = [each for each in views if each]
    stack = Stack.of([each[0] for each in found])

    def scores(probes: Ints, references: Ints) -> Floats:
        ours = [found[row] for row in probes]
        if name == "full":
            return score_table(ours, stack.take(references), layout, calibration.clusters).calibrated(
                calibration
            )
        cosines = (
            Stack.of([view for each in ours for view in each]).embeddings @ stack.embeddings[references].T
        )
        best: Floats = cosines.reshape(len(probes), -1, len(references)).max(1)
        return best

    return among_captured([bool(each) for each in views], scores)


def graph_scorer(views: Views, layout: Layout, visibility: bool = True) -> Scorer:
    """Return a scorer of the graph score alone. Without `visibility`, hidden nodes are compared too."""
    found = [
        [v if visibility else replace(v, visibility=np.full_like(v.visibility, 255)) for v in each]
        for each in views
        if each
    ]
    stack = Stack.of([each[0] for each in found])
    return among_captured(
        [bool(each) for each in views],
        lambda probes, references: (
            score_table([found[row] for row in probes], stack.take(references), layout).graph_score
        ),
    )


def paper_scorer(views: Views, layout: Layout, adjacency: bool = True) -> Scorer:
    """Return a scorer that follows the MS-DGR paper exactly. It uses the probe's best view."""
    found = [each for each in views if each]
    graphs = Graphs.of([each[0] for each in found], layout)

    def scores(probes: Ints, references: Ints) -> Floats:
        theirs, rows = graphs.take(references), []
        best = score_table([found[row] for row in probes], theirs.stack, layout).view
        for row, chosen in zip(probes, best, strict=True):
            ours = Graphs.of(found[row], layout)
            match = paper_match(ours.take(chosen) if len(found[row]) > 1 else ours, theirs, layout)
            rows.append(match.score if adjacency else match.cosine)
        return np.array(rows)

    return among_captured([bool(each) for each in views], scores)
