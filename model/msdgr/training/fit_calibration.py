"""Fitting a calibration: the graph's share on validation people, and the tail on others."""

import itertools
import logging

import numpy as np
from scipy.optimize import Bounds, lsq_linear, minimize

from msdgr.arrays import Flags, Floats
from msdgr.evaluation.metrics import Scores
from msdgr.evaluation.population import Population, all_pairs
from msdgr.matching.calibration import CONDITIONS, Calibration, fuse
from msdgr.matching.layout import Layout

log = logging.getLogger(__name__)

LEAST_SHARED = 0.08
TOP = 1e-3
FITTED_PAIRS = 1_500_000
# The table ends where fewer impostor pairs than this lie above it.
FEWEST_ABOVE = 50
# Less evidence never lowers the bar. Left free, a fit does that for conditions that it never saw.
LOWEST = [-np.inf] + [0.0] * (CONDITIONS - 1)
SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)


def _table(people: Population, layout: Layout) -> tuple[Floats, Floats, Floats, Flags]:
    """Each usable pair once: its global score, graph score, conditions, and whether it is genuine."""
    table = all_pairs(people.views, [views[0] for views in people.views], layout)
    pairs = np.triu(people.same | people.different) & (1 - table.terms[..., 1] >= LEAST_SHARED)
    return table.global_score[pairs], table.graph_score[pairs], table.terms[pairs], people.same[pairs]


def choose_graph_share(people: Population, layout: Layout) -> tuple[float, float]:
    whole, graph, terms, same = _table(people, layout)
    rows = np.union1d(np.flatnonzero(same), np.random.default_rng(0).permutation(len(same))[:500_000])
    whole, graph, terms, same = whole[rows], graph[rows], terms[rows], same[rows]

    def accepted(share: tuple[float, float]) -> float:
        raw = fuse(whole, graph, terms, share)
        standard = fit_tail(raw[~same], terms[~same], share).score(raw, terms)
        return Scores(standard[same], standard[~same]).tar_at(1e-3)

    rates = {share: accepted(share) for share in itertools.combinations_with_replacement(SHARES, 2)}
    log.info("TAR at FMR 0.1%% by the graph's share: %s", {k: round(v, 4) for k, v in rates.items()})
    return max(rates, key=rates.__getitem__)


def fit_calibration(people: Population, layout: Layout, graph_share: tuple[float, float]) -> Calibration:
    whole, graph, terms, same = _table(people, layout)
    impostors = ~same
    log.info("calibrating on %d impostor pairs", impostors.sum())
    return fit_tail(fuse(whole, graph, terms, graph_share)[impostors], terms[impostors], graph_share)


def fit_tail(raw: Floats, terms: Floats, graph_share: tuple[float, float]) -> Calibration:
    """From impostors' raw scores (n,) and conditions (n, 6)."""
    rows = np.random.default_rng(0).permutation(len(raw))[:FITTED_PAIRS]
    some_raw, some_terms = raw[rows].astype(np.float64), terms[rows].astype(np.float64)
    normal = some_terms.T @ some_terms + 1e-6 * np.eye(CONDITIONS)
    root = np.linalg.cholesky(normal)
    level = lsq_linear(root.T, np.linalg.solve(root, some_terms.T @ some_raw), (LOWEST, np.inf), "bvls").x
    log_spread = _top_quantile(some_raw - some_terms @ level, some_terms)
    standard = (raw - terms @ level.astype(np.float32)) / np.exp(terms @ log_spread.astype(np.float32))
    deepest = max(np.log10(len(raw) / FEWEST_ABOVE), 1.5)
    scores = np.concatenate([-np.log10([0.9999, 0.99, 0.9, 0.7, 0.5]), np.arange(0.5, deepest + 1e-9, 0.25)])
    steps = np.quantile(standard, 1 - 10**-scores)
    # An exponential tail through the last decade: heavier than a Gaussian one, so it errs safe.
    slope = (scores[-1] - scores[-5]) / (steps[-1] - steps[-5])
    return Calibration(
        graph_share=graph_share,
        least_shared=LEAST_SHARED,
        level=tuple(level.round(6)),
        log_spread=tuple(log_spread.round(6)),
        tail=tuple(zip(steps.round(6), scores.round(6), strict=True)),
        slope=round(slope, 4),
    )


def _top_quantile(excess: Floats, terms: Floats) -> Floats:
    """Quantile regression: w such that `TOP` of the excesses lie above exp(terms · w)."""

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
        pinball, start, jac=True, method="L-BFGS-B", bounds=Bounds(LOWEST), options={"maxiter": 60}
    ).x
    return fitted
