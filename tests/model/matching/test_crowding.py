import numpy as np
import pytest

from msdgr import Pack
from msdgr.arrays import unit
from msdgr.fitting.crowding import FEWEST_PEOPLE, fit_clusters
from msdgr.matching.crowding import Clusters


@pytest.mark.parametrize(("nearest", "expected"), [(1, 2.0), (2, 1.15)])
def test_crowding_worked_out_on_paper(nearest, expected):
    # The first cluster reaches 0.5 + 3 × 0.5, and the second 0 + 3 × 0.1.
    vectors = np.array([[[0.5, 0], [0.25, 0]], [[0, 0], [0, 0]]], "<f2")
    clusters = Clusters(features=2, vectors=vectors.tobytes(), rest=(3 / 16, 0.01), nearest=nearest)
    stored = Clusters.model_validate_json(clusters.model_dump_json())
    assert stored.crowding(np.array([[1.0, 0]])) == pytest.approx([expected])


def people(seed, count):
    """Return features of which the first half lie close together."""
    features = unit(np.random.default_rng(seed).normal(size=(count, 64)))
    features[: count // 2, 0] += 0.6
    return unit(features).astype(np.float32)


def test_people_who_lie_close_together_are_found_without_labels():
    crowded, others = np.split(fit_clusters(people(0, 2000)).crowding(people(1, 400)), 2)
    assert np.quantile(crowded, 0.25) > np.quantile(others, 0.75)


def test_every_cluster_is_the_mean_of_a_group():
    population = people(0, 1000)
    nearest = (population @ unit(fit_clusters(population).means).T).argmax(1)
    assert np.bincount(nearest).min() >= FEWEST_PEOPLE
    assert fit_clusters(population[:400]) is None


@pytest.mark.parametrize("pack_id", ["face-2", "face-3"])
def test_the_embedded_packs_ship_no_person_s_feature(pack_id):
    """One person's feature has length 1, and the mean of a person's photos about 0.8."""
    means = Pack(pack_id).calibration.pairs.clusters.means
    assert len(means) > 100
    assert np.quantile(np.linalg.norm(means, axis=1), 0.9) < 0.65
