"""The rules by which a camera's liveness threshold follows from its visits. Scores are drawn as log odds."""

import numpy as np
import pytest

from msdgr import MsdgrError
from msdgr_service.domain.camera_thresholds import MINUTE, CameraScores

MODEL, DAY = 0.5, 24 * 60 * MINUTE


def drawn(count, mean, spread=1.0, seed=0):
    return 1 / (1 + np.exp(-np.random.default_rng(seed).normal(mean, spread, count)))


def after(visits, scores=None, every=15 * MINUTE):
    scores = scores or CameraScores()
    for score in visits:
        scores = scores.with_visit(float(score), MODEL, scores.changed_at + every)
    return scores


def refused(scores, mean, spread=1.0):
    return np.mean(drawn(5000, mean, spread, seed=1000) < scores.threshold(MODEL))


def test_thirty_visits_give_a_threshold_that_stops_prints_and_few_people():
    cameras = [after(drawn(30, 6, seed=seed)) for seed in range(40)]
    assert np.mean([refused(each, 6) for each in cameras]) <= 0.05
    assert np.mean([refused(each, 2) for each in cameras]) >= 0.9
    assert {each.source(MODEL) for each in cameras} == {"learnt"}


def test_a_few_visits_change_nothing():
    assert after(drawn(14, 6)).threshold(MODEL) == after(drawn(14, -6)).threshold(MODEL) == MODEL
    assert after(drawn(14, -6)).suggested(MODEL) is None


def test_the_threshold_does_not_creep_up_although_it_learns_only_from_those_who_pass():
    assert refused(after(drawn(1500, 6)), 6) <= 0.05


def test_it_follows_live_scores_that_drift_down():
    cameras = [after(drawn(100, 6, seed=seed)) for seed in range(10)]
    assert np.mean([refused(each, 4) for each in cameras]) > 0.2
    assert np.mean([refused(after(drawn(300, 4, seed=99), each), 4) for each in cameras]) <= 0.05


def test_a_weekend_of_prints_leaves_a_risen_threshold_where_it_is():
    scores = after(drawn(30, 6))
    assert after(drawn(250, 1, 0.5), scores).threshold(MODEL) == scores.threshold(MODEL) > 0.9


def test_weeks_of_prints_between_live_visits_leave_it_high():
    scores = after(drawn(30, 6))
    for day in range(20):
        scores = after([*drawn(95, 1, 0.5, day), *drawn(1, 6, seed=day)], scores)
    assert scores.threshold(MODEL) > 0.9


def test_a_threshold_that_nobody_passes_for_three_days_falls_back_to_the_model_s():
    scores = after(drawn(20, 1.5, 0.3), after(drawn(30, 8)), every=DAY // 10)
    assert (scores.source(MODEL), scores.suggested(MODEL) > MODEL) == ("learnt", True)
    assert refused(after(drawn(12, 1.5, 0.3), scores, every=DAY // 10), 1.5, 0.3) == 0


def test_a_busy_hour_does_not_push_out_the_rest_of_the_day():
    scores = after(drawn(1000, 9, seed=1), after(drawn(100, 5)), every=MINUTE // 20)
    assert refused(scores, 5) <= 0.05


def test_only_an_accepted_suggestion_goes_below_the_model_s_threshold():
    scores = after(drawn(300, -2))
    assert (scores.threshold(MODEL), scores.refused_share(MODEL) > 0.9) == (MODEL, True)
    accepted = scores.with_accepted(suggested := scores.suggested(MODEL), MODEL, scores.changed_at)
    assert (accepted.threshold(MODEL), accepted.source(MODEL)) == (suggested, "accepted")
    assert refused(accepted, -2) <= 0.05
    assert after(drawn(600, -9), accepted).threshold(MODEL) == suggested
    for camera, value in ((scores, suggested / 3), (after(drawn(30, 6)), 0.4), (CameraScores(), 0.4)):
        with pytest.raises(MsdgrError, match="only if that is suggested"):
            camera.with_accepted(value, MODEL, 1)


def test_a_few_refused_prints_do_not_lead_to_a_suggestion_that_passes_them():
    scores = after([*drawn(40, 5), *drawn(6, -4)])
    assert scores.refused_share(MODEL) > 0.1
    assert (scores.suggested(MODEL) or 1) > 0.9


def with_suggestions_accepted(scores, times):
    for _ in range(times):
        if suggested := scores.suggested(MODEL):
            scores = scores.with_accepted(suggested, MODEL, scores.changed_at)
    return scores


def test_more_prints_than_people_lead_to_no_suggestion_that_passes_them():
    """The means are the embedded model's on a webcam."""
    cameras = [after([*drawn(25, 1.2, 0.6, seed), *drawn(35, -2.1, 0.6, seed + 100)]) for seed in range(40)]
    assert np.mean([refused(with_suggestions_accepted(each, 1), -2.1, 0.6) for each in cameras]) >= 0.95


def test_suggestions_mend_a_camera_that_refuses_half_of_its_people():
    cameras = [with_suggestions_accepted(after(drawn(60, 0, seed=seed)), 2) for seed in range(20)]
    assert np.mean([refused(each, 0) for each in cameras]) <= 0.07


@pytest.mark.parametrize("score", [0.0, 1.0])
def test_scores_at_the_ends_of_the_scale_give_a_threshold_inside_it(score):
    scores = after([score] * 40)
    assert 0 < (scores.suggested(MODEL) or scores.threshold(MODEL)) < 1
