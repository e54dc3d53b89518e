"""Fits a calibration. The shares are chosen on validation people, and the rest is fitted on others."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, lsq_linear, minimize

from msdgr.arrays import Flags, Floats, Ints
from msdgr.errors import SetupError
from msdgr.evaluation.metrics import Scores
from msdgr.evaluation.population import Population, all_pairs
from msdgr.fitting.crowding import alike_groups
from msdgr.matching.calibration import Calibration
from msdgr.matching.crowding import Clusters
from msdgr.matching.layout import Layout
from msdgr.matching.matcher import ScoreTable

log = logging.getLogger(__name__)

LEAST_SHARED = 0.08
TOP = 1e-3  # the spread reaches from the impostors' mean to this share of their highest scores
FITTED_PAIRS, FEW_PAIRS = 1_000_000, 5000
# The table ends where fewer impostor pairs than this lie above it.
FEWEST_ABOVE = 50
# Pairs of plain photos count this many times as much, because every flaw is measured from their level.
PLAIN_WEIGHT = 8
MOST_PAIRS, ROWS = 20_000_000, 512
GRAPH_SHARES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)
PATCH_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True)
class Pairs:
    """Scored pairs of photos. Each array's first axis is the pair."""

    table: ScoreTable
    same: Flags
    group: Ints  # pairs are in one group if they are of people who are alike, and share the same flaw or none
    equal_flaws: Flags  # whether both photos have the same flaw, or neither has one
    plain: Flags  # whether neither photo is covered or spoiled

    @classmethod
    def among(
        cls, groups: Sequence[Population], layout: Layout, clusters: Clusters | None, most: int
    ) -> "Pairs":
        """Score each usable pair within each population. Keep a random `most` or so of the impostors."""
        share = 2 * most / sum(len(group.views) ** 2 for group in groups)
        rng, parts = np.random.default_rng(0), []
        tables = []
        for number, group in enumerate(groups):
            templates, same, different = [views[0] for views in group.views], group.same, group.different
            flaw = np.zeros(len(templates), int) if group.flaw is None else group.flaw
            for start in range(0, len(templates), ROWS):
                rows, columns = slice(start, start + ROWS), slice(start, None)
                table = all_pairs(group.views[rows], templates[columns], layout, clusters)
                drawn = different[rows, columns] & (rng.random(table.view.shape, np.float32) < share)
                kept = np.triu(same[rows, columns] | drawn) & (1 - table.terms[..., 1] >= LEAST_SHARED)
                tables.append(table.take(kept))
                equal = flaw[rows, None] == flaw[columns]
                numbers = number + len(groups) * flaw[rows, None] * equal
                plain = group.plain[rows, None] & group.plain[columns]
                parts.append([column[kept] for column in (same[rows, columns], numbers, equal, plain)])
        return cls(ScoreTable.joined(tables), *map(np.concatenate, zip(*parts, strict=True)))


class Shares(NamedTuple):
    """The shares of the raw score, as `Calibration` describes them."""

    graph: tuple[float, float]
    patch: float = 0


def choose_shares(
    people: Population, layout: Layout, clusters: Clusters | None, graph: tuple[float, float] | None = None
) -> Shares:
    """Return the shares that give the highest TAR. The graph's comes first, unless it is given."""
    pairs = Pairs.among([people], layout, clusters, most=300_000)
    same, terms = pairs.same, pairs.table.terms

    def accepted(shares: Shares) -> float:
        raw = pairs.table.raw(*shares)
        scores = fit_tail(raw[~same], terms[~same], shares, clusters).score(raw, terms)
        rate = Scores(scores[same], scores[~same]).tar_at(1e-3)
        log.info("TAR at FMR 0.1%% is %.4f with %s", rate, shares)
        return rate

    if graph is None:
        graph = max(map(Shares, itertools.combinations_with_replacement(GRAPH_SHARES, 2)), key=accepted).graph
    return (
        max((Shares(graph, each) for each in PATCH_SHARES), key=accepted) if layout.patches else Shares(graph)
    )


def fit_calibration(
    people: Population, layout: Layout, shares: Shares, clusters: Clusters | None
) -> Calibration:
    """Fit a calibration on the impostor pairs among `people`.

    With `clusters`, only people who are alike are paired, because those are the hardest ordinary strangers.
    """
    groups = [people]
    if clusters:
        group = alike_groups(people, clusters)
        groups = [people.take(np.flatnonzero(group == each)) for each in np.unique(group)]
    pairs = Pairs.among(groups, layout, clusters, MOST_PAIRS)
    impostors = ~pairs.same
    log.info("calibrating on %d impostor pairs", impostors.sum())
    raw, terms = pairs.table.raw(*shares)[impostors], pairs.table.terms[impostors]
    group, plain = pairs.group[impostors], pairs.plain[impostors]
    # Each group gets about the same weight. Without that, rare groups and flaws would hardly count.
    sizes = np.bincount(2 * group + plain)[2 * group + plain]
    weights = np.where(plain, PLAIN_WEIGHT, 1) / (sizes + FEW_PAIRS)
    # Strangers with flaws often score lower. In the table, they would make plain photos look safer.
    fitted = fit_tail(
        raw, terms, shares, clusters, weights, plain if clusters else pairs.equal_flaws[impostors]
    )
    return fitted.model_copy(update={"hidden_weight": layout.hidden_weight})


def fit_tail(
    raw: Floats,
    terms: Floats,
    shares: Shares,
    clusters: Clusters | None = None,
    weights: Floats | None = None,
    in_table: Flags | None = None,
) -> Calibration:
    """Fit a calibration on impostors' raw scores (n,) and conditions (n, conditions).

    `weights` says how much each pair counts in the level and the spread. `in_table` selects the pairs
    that the table of scores is made from.
    """
    if len(raw) < 10:
        raise SetupError(
            "Too few impostor pairs show enough to calibrate on. Add people, or train for longer."
        )
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(raw))[:FITTED_PAIRS]
    if weights is not None:
        rows = rng.choice(len(raw), len(rows), p=weights / weights.sum())
    some_raw, some_terms = raw[rows].astype(np.float64), terms[rows].astype(np.float64)
    level = fit_level(some_raw, some_terms)
    log_spread = _top_quantile(some_raw - some_terms @ level, some_terms)
    standard = (raw - terms @ level.astype(np.float32)) / np.exp(terms @ log_spread.astype(np.float32))
    standard = standard if in_table is None else standard[in_table]
    tail, slope = tail_of(standard, max(np.log10(len(standard) / FEWEST_ABOVE), 1.5))
    return Calibration(
        graph_share=shares.graph,
        patch_share=shares.patch,
        least_shared=LEAST_SHARED,
        level=tuple(level.round(6)),
        log_spread=tuple(log_spread.round(6)),
        tail=tail,
        slope=slope,
        clusters=clusters,
    )


def fit_level(raw: Floats, terms: Floats) -> Floats:
    """Return the weights that predict impostors' mean raw score from their conditions, by least squares."""
    root = np.linalg.cholesky(terms.T @ terms + 1e-6 * np.eye(terms.shape[1]))
    level: Floats = lsq_linear(
        root.T, np.linalg.solve(root, terms.T @ raw), (lowest_weights(terms), np.inf), "bvls"
    ).x
    return level


def tail_of(standard: Floats, deepest: float) -> tuple[tuple[tuple[float, float], ...], float]:
    """Return the table from standardised to calibrated scores up to `deepest`, and its slope after that."""
    scores = np.concatenate([-np.log10([0.9999, 0.99, 0.9, 0.7, 0.5]), np.arange(0.5, deepest + 1e-9, 0.25)])
    steps = np.quantile(standard, 1 - 10**-scores) + 2e-6 * np.arange(len(scores))  # Ties must still rise.
    # The last factor of ten is continued as an exponential.
    # That is safer than a Gaussian tail, which falls faster.
    slope = (scores[-1] - scores[-5]) / (steps[-1] - steps[-5])
    return tuple(zip(steps.round(6).tolist(), scores.round(6).tolist(), strict=True)), round(float(slope), 4)


def lowest_weights(terms: Floats) -> Floats:
    """Return the lowest value of each weight. No condition may make it easier to match.

    Without this limit, a fit can lower the threshold for conditions that its data did not have.
    """
    return np.array([-np.inf] + [0.0] * (terms.shape[1] - 1))


def _top_quantile(excess: Floats, terms: Floats) -> Floats:
    """Return the w for which the share `TOP` of `excess` is above exp(terms · w), by quantile regression."""

    def pinball(weights: Floats) -> tuple[float, Floats]:
        spread = np.exp((terms @ weights).clip(-9, 2))
        slopes = (excess > spread) / TOP - 1
        ridge = 1e-4 * weights * (np.arange(len(weights)) > 0)
        return (excess - spread) @ slopes / len(excess) + ridge @ weights / 2, ridge - (
            slopes * spread
        ) @ terms / len(excess)

    start = np.zeros(terms.shape[1])
    start[0] = np.log(np.quantile(excess, 1 - TOP))
    fitted: Floats = minimize(
        pinball,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lowest_weights(terms)),
        options={"maxiter": 60},
    ).x
    return fitted
