import math
from statistics import NormalDist

import numpy as np
import pytest

from msdgr.matching.kinds import Kinds
from msdgr.matching.resemblance import MOST_RAISE, Resemblance


def impostors(shape, shift=0.0, stretch=1.0, seed=0):
    """Calibrated scores of people whose deviates are moved so."""
    deviates = np.random.default_rng(seed).normal(shift, stretch, shape)
    return -np.log10(np.vectorize(math.erfc)(deviates / math.sqrt(2)) / 2)


def rate(threshold, shift, stretch=1.0):
    return 1 - NormalDist(shift, stretch).cdf(-NormalDist().inv_cdf(10**-threshold))


@pytest.mark.parametrize(("shift", "stretch"), [(0, 1), (0.8, 1), (0.3, 1.25)])
def test_a_gallery_s_threshold_gives_about_the_stated_rate(shift, stretch):
    raised = Resemblance.in_gallery(impostors((200, 200), shift, stretch)).raised(4)
    assert 0.4e-4 < rate(raised, shift, stretch) < 2e-4


def test_a_search_s_runners_up_raise_its_threshold():
    shortlists = np.sort(impostors((100, 2000), shift=0.8))[:, -64:]
    rates = [rate(Resemblance.in_search(scores, 2000).raised(5), 0.8) for scores in shortlists]
    assert rate(5, 0.8) > 25e-5
    assert 0.5e-5 < np.mean(rates) < 2.5e-5


@pytest.mark.parametrize("subjects", [0, 1, 3, 8, 200])
def test_unlike_people_never_lower_a_threshold(subjects):
    scores = impostors((subjects, subjects), shift=-1) if subjects else np.zeros((0, 0))
    assert Resemblance.in_gallery(scores).raised(4) == 4
    assert Resemblance.in_search(scores[:1].ravel(), subjects).raised(4) == 4


def test_people_enrolled_under_several_names_are_not_taken_for_strangers():
    scores, person = impostors((120, 120), shift=-0.3), np.arange(120) // 6
    scores[person[:, None] == person] = np.random.default_rng(0).uniform(4.5, 12, 720)
    assert Resemblance.in_gallery(scores).raised(4) == 4
    assert Resemblance.in_search(np.sort(scores[0])[-64:], 120).raised(4) < 4.3


def test_no_gallery_can_raise_a_threshold_without_end():
    assert Resemblance.in_gallery(np.full((50, 50), 7.9)).raised(4) == 4 + MOST_RAISE


def test_a_stored_iris_has_one_of_a_probe_s_two_chances():
    best_of_two = impostors((200, 200), shift=0.6)
    one_view = -np.log10(1 - (1 - 10**-best_of_two) ** 2)
    wanted = Resemblance.in_gallery(best_of_two).raised(4)
    assert Resemblance.in_gallery(one_view, views=9).raised(4) == pytest.approx(wanted, abs=0.1)
    assert Resemblance.in_gallery(one_view).raised(4) < wanted - 0.1


def test_a_kind_s_reach_worked_out_on_paper():
    vectors = np.array([[[0.5, 0], [0.25, 0]], [[0, 0], [0, 0]]], "<f2")
    kinds = Kinds(features=2, vectors=vectors.tobytes(), rest=(3 / 16, 0.01))
    stored = Kinds.model_validate_json(kinds.model_dump_json())
    assert stored.reach(np.array([[1.0, 0]]))[0] == pytest.approx([0.5 + 3 * 0.5, 0.3])
