import numpy as np
import pytest

from msdgr.evaluation.metrics import Scores
from msdgr.packs_add.weighing import weigh


def trial(separation, seed):
    """Scores whose errors are independent of those with another seed."""
    rng = np.random.default_rng(seed)
    return Scores(rng.normal(0.06 * separation, 0.06, 500), rng.normal(0, 0.06, 20_000))


def weights_for(*theirs):
    count = range(len(theirs))
    return weigh(
        [trial(each, 1) for each in theirs], [trial(10, 2) for _ in count], [trial(6, 3) for _ in count]
    )


def test_the_weaker_the_model_is_the_more_our_feature_counts():
    shares = [weights_for(separation).ours for separation in (10, 7, 3, 0)]
    assert 0.2 <= shares[0] <= 0.5
    assert shares == sorted(shares)
    assert shares[-1] >= 0.8


@pytest.mark.parametrize("separations", [(12,), (30,), (9, 12)], ids=["strong", "stronger", "on real pairs"])
def test_a_clearly_stronger_model_is_used_alone(separations):
    weights = weights_for(*separations)
    assert (weights.ours, weights.graph) == (0, 0)
