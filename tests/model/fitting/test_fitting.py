import math

import numpy as np
import pytest

from msdgr.arrays import unit
from msdgr.evaluation.population import Population, all_pairs
from msdgr.fitting.calibration import Shares, fit_calibration, fit_tail
from msdgr.fitting.crowding import with_flaws
from msdgr.fitting.fapsm import fit_kernel, fit_linear, fit_patch_weights
from msdgr.matching.calibration import Correction
from msdgr.matching.crowding import Clusters
from tests.model.matching.worked import LAYOUT, template


def test_ridge_regression_worked_out_on_paper():
    z, right = np.array([[1, 0], [1, 1.0]]), np.array([[True, False], [True, True]])
    # (ZᵀZ + I)⁻¹ is [[2, −1], [−1, 3]] / 5, and ZᵀD is [[2, 1], [1, 1]].
    assert fit_linear(z, right, ridge=1) == pytest.approx(np.array([[3, 1], [1, 2]]) / 5)


def test_kernel_ridge_worked_out_on_paper():
    near = math.exp(-0.5)
    weights = fit_kernel(np.array([[0.0], [0.05]]), np.array([[True], [False]]), ridge=1, sigma=0.05)
    assert weights[:, 0] == pytest.approx(np.array([2, -near]) / (4 - near**2))


def test_patch_weights_sum_to_one_and_are_never_negative():
    # Without the third patch, HᵀH is [[5, 1], [1, 5]] and Hᵀe is [3, 3]. The third is always wrong.
    decisions = np.array([[1, 1, -1], [1, 1, -1], [1, -1, -1], [-1, 1, -1.0]])
    assert fit_patch_weights(decisions) == pytest.approx([0.5, 0.5, 0])


def test_a_fitted_calibration_keeps_its_rate_for_bare_and_covered_pairs_alike():
    rng = np.random.default_rng(0)

    def impostors(hidden):
        terms = np.zeros((len(hidden), 6))
        terms[:, :3] = hidden[:, None] ** [0, 1, 2]
        return rng.normal(0.3 * hidden, 0.05 * np.exp(hidden)), terms

    fitted = fit_tail(*impostors(rng.choice([0, 0.6], 300_000)), Shares((0.5, 0.5)))
    for hidden in (0, 0.6):
        assert np.mean(
            fitted.score(*impostors(np.full(200_000, hidden)), correction=Correction(0)) >= 3
        ) == pytest.approx(1e-3, rel=0.3)


def strangers_and_blurred_copies(seed, count=400, features=512):
    """Each person has a sharp photo and a blurred one.

    As in a real network, blur takes detail away, and moves everybody's feature in one direction.
    """
    rng = np.random.default_rng(seed)
    embeddings = np.tile(unit(rng.normal(size=(count, features))), (2, 1))
    embeddings[count:, features // 2 :] = 0
    embeddings[count:] = unit(embeddings[count:])
    embeddings[count:, 0] += 0.5
    views = [[template(each, rng.integers(-99, 99, (4, 2)))] for each in unit(embeddings)]
    person, flaw = np.tile(np.arange(count), 2), np.repeat([0, 1], count)
    return Population(views, person, person, person, flaw == 0, flaw)


def test_strangers_who_share_a_flaw_match_at_the_stated_rate():
    fitted_on, others = strangers_and_blurred_copies(0), strangers_and_blurred_copies(1)
    plain = Clusters(features=512, vectors=np.zeros((1, 2, 512), "<f2").tobytes(), rest=(0.01,))
    flawed = Clusters.model_validate_json(with_flaws(plain, fitted_on).model_dump_json())
    assert flawed.flaw_directions[0, 0] > 0.98
    assert "flaws" not in plain.model_dump_json()

    def times_the_stated_rate(clusters):
        calibration = fit_calibration(fitted_on, LAYOUT, Shares((0, 0)), clusters)
        for flaw in (0, 1):
            people = others.take(np.flatnonzero(others.flaw == flaw))
            table = all_pairs(people.views, [views[0] for views in people.views], LAYOUT, clusters)
            yield (
                np.mean(table.calibrated(calibration, correction=Correction(0))[people.different] >= 3) / 1e-3
            )

    # Without the direction, the blurred strangers make all the false matches.
    sharp, blurred = times_the_stated_rate(plain)
    assert blurred > 100 * sharp
    assert all(0.5 < each < 2 for each in times_the_stated_rate(flawed))
