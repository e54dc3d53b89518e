import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msdgr.matching.graph import Stack, all_graph_scores, pair_nodes
from msdgr.matching.matcher import compare
from msdgr.matching.paper import Graphs, adjacency, paper_match
from tests.model.matching.worked import CALIBRATION, LAYOUT, NODES, PROBE, REFERENCE, template


def test_a_bare_pair_is_scored_on_every_node():
    found = compare([PROBE], [REFERENCE], LAYOUT, CALIBRATION)
    assert found.pairs.similarity[0] == pytest.approx([1, 0.8, -0.6, 0])
    assert found.global_score == pytest.approx([0.6])
    assert found.graph_score == pytest.approx([0.4 * 1 + 0.3 * 0.8 - 0.2 * 0.6])  # 0.52
    assert found.raw == pytest.approx([0.56])
    assert found.score == pytest.approx([5 + 1.5 * 0.3])  # (0.56 − 0.1) / 0.2 is 0.3 past the table
    assert found.region_scores[0] == pytest.approx([0.64 / 0.7, -0.12 / 0.3])


def test_hidden_pairs_are_dropped_and_doubtful_ones_count_less():
    covered = template([3, 4], NODES, visibility=[255, 153, 51, 0])  # 1, 0.6, 0.2 and 0
    found = compare([covered], [REFERENCE], LAYOUT, CALIBRATION)
    graph = (0.4 * 1 + 0.18 * 0.8) / 0.58
    assert found.pairs.kept[0].tolist() == [True, True, False, False]
    assert found.graph_score == pytest.approx([graph])
    assert found.raw == pytest.approx([0.29 * 0.6 + 0.71 * graph])  # 0.42 is hidden, so the share is 0.71
    assert found.region_visible[0].tolist() == [True, False]


def test_two_images_that_show_different_parts_never_match():
    upper, lower = (template([1, 0], [[1, 0]] * 4, shown) for shown in ([255, 255, 0, 0], [0, 0, 255, 255]))
    found = compare([upper], [lower], LAYOUT, CALIBRATION)
    assert found.global_score == pytest.approx([1])
    assert found.score.tolist() == [0]


def test_each_reference_meets_the_view_that_suits_it():
    found = compare([PROBE, REFERENCE], [REFERENCE, PROBE], LAYOUT, CALIBRATION)
    assert [view is PROBE for view in found.views] == [False, True]
    assert found.graph_score == pytest.approx([1, 1])


def test_adjacency_is_gaussian_within_the_reach_and_zero_past_it():
    edges = adjacency(np.array([[0, 0], [3, 0], [9, 0.0]]), reach=5)
    assert edges[0] == pytest.approx([1, math.exp(-9 / 50), 0])
    assert adjacency(np.array([[0, 0], [9, 0.0]]), reach=5, wrap=10)[0, 1] == pytest.approx(math.exp(-1 / 50))


def test_the_paper_s_rule_drops_pairs_below_the_mean_and_subtracts_the_adjacency_distance():
    moved = template([3, 4], NODES, places=[(0, 0), (4, 0), (9, 9), (5, 5)])
    found = paper_match(Graphs.of([moved], LAYOUT), Graphs.of([REFERENCE], LAYOUT), LAYOUT)
    assert found.kept[0].tolist() == [True, True, False, True]  # the small scale's mean is 0.4
    distance = math.sqrt(2) * (math.exp(-9 / 50) - math.exp(-16 / 50)) / 2**2
    assert found.score[0] == pytest.approx((1 + 0.8 + 0 + 0.6) / 4 - distance / 2)


def test_templates_of_different_packs_are_not_compared():
    with pytest.raises(ValueError, match="different packs"):
        compare([PROBE], [replace(REFERENCE, pack_id="other")], LAYOUT, CALIBRATION)


@given(st.integers(0, 2**32))
def test_the_matrix_form_agrees_with_the_node_pairs_and_is_symmetric(seed):
    rng = np.random.default_rng(seed)
    stack = Stack.of(
        [template([1, 0], rng.integers(-127, 128, (4, 2)), rng.integers(0, 256, 4)) for _ in range(5)]
    )
    table = all_graph_scores(stack, stack, LAYOUT)
    assert table[0] == pytest.approx(pair_nodes(stack.take(np.array([0])), stack, LAYOUT).score(), abs=1e-5)
    assert table == pytest.approx(table.T, abs=1e-5)
