"""The gallery's correction, on scores that are drawn from known distributions."""

from statistics import NormalDist

import numpy as np
import pytest

from msdgr.matching.calibration import Calibration, threshold_for
from msdgr.matching.cohort import COHORT_SIZE, Strangers
from msdgr.matching.matcher import ScoreTable

# Its raw scores are standard normal for the people that it was fitted on.
CALIBRATION = Calibration(
    graph_share=(0, 0),
    least_shared=0.1,
    level=(0,) * 6,
    log_spread=(0,) * 6,
    tail=tuple((-NormalDist().inv_cdf(10**-score), score) for score in np.arange(0.05, 6, 0.05)),
    slope=2,
)


def scores_in_gallery(raw):
    """Return the calibrated scores (probes, subjects) in a gallery that is its own cohort."""
    raw = np.atleast_2d(raw).astype(float)
    terms, zeros = np.zeros((*raw.shape, 6)), np.zeros_like(raw)
    table, subjects = ScoreTable(raw, zeros, zeros, zeros, terms, zeros), range(raw.shape[1])
    strangers = Strangers.of(table, np.ones(len(raw)), subjects, CALIBRATION)
    return table.calibrated(CALIBRATION, correction=strangers.correction(subjects))


def times_the_stated_rate(subjects, mean, spread=1.0):
    raw = np.random.default_rng(0).normal(mean, spread, (200_000 // subjects, subjects))
    return np.mean(scores_in_gallery(raw) >= threshold_for(1e-3)) / 1e-3


@pytest.mark.parametrize("subjects", [1, 2, 5, 12, COHORT_SIZE])
@pytest.mark.parametrize("camera", [0, 0.5, 1])
def test_a_camera_that_raises_all_scores_does_not_raise_the_rate(subjects, camera):
    assert times_the_stated_rate(subjects, camera) < 2


@pytest.mark.parametrize(("mean", "spread"), [(2, 1), (3, 1), (0.5, 1.15)])
def test_a_full_cohort_allows_for_more_than_the_prior_does(mean, spread):
    assert times_the_stated_rate(COHORT_SIZE, mean, spread) < 2.5
    assert times_the_stated_rate(1, mean, spread) > 0.5


def test_a_gallery_of_one_gives_the_score_of_two_images():
    alone = CALIBRATION.score(np.array([5.0]), np.zeros((1, 6)))
    assert scores_in_gallery([5])[0] == pytest.approx(alone)
    assert alone == pytest.approx(-np.log10(NormalDist().cdf(-4)), abs=0.02)


def test_a_larger_gallery_earns_back_the_caution_but_no_more():
    earned = [scores_in_gallery([5] + [0] * others)[0, 0] for others in (0, 4, 40)]
    assert earned == sorted(set(earned))
    among_unlike_people = scores_in_gallery([4] + [-2] * 40)[0, 0]
    assert among_unlike_people == pytest.approx(-np.log10(NormalDist().cdf(-4)), abs=0.02)


@pytest.mark.parametrize("strangers", [0, 3, 30])
@pytest.mark.parametrize(
    "others", [[9], [9, 8.5, 8, 9.5, 9], [4.5]], ids=["two ids", "six ids", "a relative"]
)
def test_other_ids_and_relatives_do_not_lower_a_person_s_score(strangers, others):
    usual = scores_in_gallery([9] + [0] * strangers)[0, 0]
    assert scores_in_gallery([9, *others] + [0] * strangers)[0, 0] == pytest.approx(usual)


def test_one_person_under_many_ids_does_not_help_a_stranger_who_is_like_them():
    assert scores_in_gallery([3.5] * 12).max() < scores_in_gallery([3.5]).max()
