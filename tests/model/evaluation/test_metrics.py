import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msdgr.evaluation.metrics import Scores, fold_accuracy

SCORES = Scores(genuine=np.array([9, 7, 4, -np.inf]), impostor=np.array([1, 2, 3, 5, 8.0]))


def test_rates_worked_out_on_paper_count_a_failed_capture_as_a_miss():
    assert SCORES.tar_at(0) == 0.25
    assert SCORES.tar_at(0.2) == 0.5
    assert SCORES.tar_at(0.4) == 0.75
    assert SCORES.eer() == pytest.approx(0.4)  # at 4: one miss in four, two accepts in five


@given(st.lists(st.integers(0, 5), min_size=1), st.floats(0, 0.99))
def test_ties_never_push_the_rate_over_the_one_asked_for(impostors, fmr):
    scores = Scores(np.zeros(1), np.array(impostors, float))
    assert np.mean(scores.impostor >= scores.threshold_at(fmr)) <= fmr + 1e-9


def test_each_fold_is_judged_at_the_other_s_threshold():
    same = np.array([1, 0, 1, 0])
    assert fold_accuracy(np.array([5, 1, 3, 2.0]), same, folds=2) == 0.75  # 5 misses the genuine 3
    assert fold_accuracy(np.array([5, -np.inf, 5, 2.0]), same, folds=2) < 1
