"""Fits a whole calibration on few people, such as one photo each of 50.

So few pairs can measure the mean and the standard deviation of impostors' scores, but not their rare
high scores. The table of scores therefore ends early, and a fixed slope continues it.
"""

import numpy as np
from scipy.optimize import Bounds, minimize

from msdgr.arrays import Floats, Ints
from msdgr.errors import SetupError
from msdgr.evaluation.population import Population
from msdgr.fitting.calibration import (
    FITTED_PAIRS,
    LEAST_SHARED,
    MOST_PAIRS,
    Pairs,
    fit_level,
    lowest_weights,
    tail_of,
)
from msdgr.fitting.site import supported_score
from msdgr.matching.calibration import Calibration
from msdgr.matching.layout import Layout

# Past the table's end, each tenfold fall of the rate is taken to need this many more standard deviations.
# A Gaussian would need about 0.7. Real impostors need more, because some people look alike.
DEVIATIONS_PER_FACTOR_OF_TEN = 1.2
LOWEST_USEFUL_SCORE = 1.25
# Few people cannot show where the feature space is crowded. Strangers of one origin, sex and age spread up to
# this many times as far as a mixed crowd does, so that is expected of everybody.
CROWDING_MARGIN = 1.4


def supported_by(family: Ints) -> float:
    """Return the highest score that photos of these families can measure. Refuse too few of them."""
    counts = np.unique(family, return_counts=True)[1]
    score = supported_score(int(counts.sum() ** 2 - (counts**2).sum()) // 2, len(counts))
    if score < LOWEST_USEFUL_SCORE:
        raise SetupError(
            f"{len(family)} usable photos of {len(counts)} people are too few to calibrate on. "
            "Give one photo each of 50 people, or four photos each of 15 people."
        )
    return score


def fit_on_few(people: Population, layout: Layout, graph_share: float) -> Calibration:
    """Fit a calibration on photos and their altered copies.

    The copies show how covers and poor quality raise impostors' scores. They do not count as more photos.
    """
    deepest = supported_by(people.family[np.unique(people.original)])
    pairs = Pairs.among([people], layout, None, MOST_PAIRS)
    impostors, shares = ~pairs.same, (graph_share, graph_share)
    raw, terms = pairs.table.raw(shares)[impostors], pairs.table.terms[impostors]
    rows = np.random.default_rng(0).permutation(len(raw))[: FITTED_PAIRS // 4]
    some_raw, some_terms = raw[rows].astype(np.float64), terms[rows].astype(np.float64)
    level = fit_level(some_raw, some_terms)
    log_spread = _log_deviation(some_raw - some_terms @ level, some_terms)
    standard = (raw - terms @ level) / np.exp(terms @ log_spread)
    return Calibration(
        graph_share=shares,
        least_shared=LEAST_SHARED,
        level=tuple(level.round(6)),
        log_spread=tuple(log_spread.round(6)),
        # Strangers with different flaws match least often, and would make all others look safer.
        tail=tail_of(standard[pairs.equal_flaws[impostors]], deepest)[0],
        slope=round(1 / DEVIATIONS_PER_FACTOR_OF_TEN, 4),
    ).widened(CROWDING_MARGIN)


def _log_deviation(excess: Floats, terms: Floats) -> Floats:
    """Return the w for which exp(terms · w) is the standard deviation of `excess`, by maximum likelihood."""
    squares = excess**2 + 1e-8  # Scores are not more exact than this, because templates are rounded.

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = terms @ weights
        ratios = squares * np.exp(-2 * logs)
        return float(np.mean(logs + ratios / 2)), (1 - ratios) @ terms / len(ratios)

    start = np.zeros(terms.shape[1])
    start[0] = np.log(squares.mean()) / 2
    fitted: Floats = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=Bounds(lowest_weights(terms))
    ).x
    return fitted
