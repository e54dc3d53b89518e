import math

import numpy as np
import pytest
from pydantic import ValidationError

from msdgr.matching.calibration import Calibration, all_of, threshold_for
from msdgr.matching.search import best_of_each
from tests.model.matching.worked import CALIBRATION


def best_of(score, tries):
    return float(best_of_each(np.array([score]), np.array([tries]))[0])


def test_a_threshold_rises_with_the_gallery():
    assert threshold_for(1e-4) == pytest.approx(4)
    assert threshold_for(0.19, subjects=2) == pytest.approx(1)  # 1 − 0.9²
    assert threshold_for(0.01, subjects=0) == pytest.approx(2)


def test_more_templates_are_more_chances_for_an_impostor():
    assert best_of(1, 2) == pytest.approx(-math.log10(0.19))
    assert best_of(30, 10) == pytest.approx(29)
    assert best_of(0, 5) == 0


def test_combined_scores_keep_the_stated_rate():
    """An impostor's calibrated score is −log10 of a uniform number."""
    draws = -np.log10(np.random.default_rng(0).random((50_000, 4)))
    for scores in ([best_of(row.max(), 4) for row in draws], [all_of(row[:2].tolist()) for row in draws]):
        assert np.mean(np.array(scores) >= threshold_for(0.01)) == pytest.approx(0.01, rel=0.15)


def test_a_strong_face_does_not_make_up_for_a_stranger_s_iris():
    assert all_of([40, 0.5]) < threshold_for(1e-4)


def test_a_tail_that_falls_is_refused():
    with pytest.raises(ValidationError, match="must rise"):
        Calibration.model_validate(CALIBRATION.model_dump() | {"tail": [(0, 2), (1, 1)]})
