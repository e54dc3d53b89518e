import math

import numpy as np
import pytest

from msdgr.fitting.calibration import fit_tail
from msdgr.fitting.fapsm import fit_kernel, fit_linear, fit_patch_weights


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

    fitted = fit_tail(*impostors(rng.choice([0, 0.6], 300_000)), (0.5, 0.5))
    for hidden in (0, 0.6):
        assert np.mean(fitted.score(*impostors(np.full(200_000, hidden))) >= 3) == pytest.approx(
            1e-3, rel=0.3
        )
