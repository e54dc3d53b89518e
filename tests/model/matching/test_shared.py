from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load

from msdgr.matching.explanation import explain
from msdgr.matching.graph import Stack
from msdgr.matching.layout import HIDDEN_WEIGHT
from msdgr.matching.matcher import compare, score_table
from msdgr.matching.template import Template
from tests.model.matching.worked import CALIBRATION, LAYOUT, NODES, PROBE, REFERENCE, template

MOUTH_HIDDEN = [255, 255, 0, 0]


def with_parts(eyes, mouth, visibility=(255,) * 4, nodes=NODES):
    whole = template(np.add(eyes, mouth), nodes, visibility)
    return replace(whole, parts=np.array([eyes, mouth], np.int8))


def explained(probe, reference):
    found = compare([probe], [reference], LAYOUT, CALIBRATION)
    return found, explain(found, 0, reference, LAYOUT, lambda each: np.zeros((4, 3)))


def test_with_nothing_hidden_the_shared_score_is_the_global_cosine():
    found, _ = explained(with_parts([3, 0], [0, 4]), with_parts([2, 1], [3, -1]))
    assert found.global_score == pytest.approx([0.6])
    assert found.shared_score == pytest.approx([0.6])


@pytest.mark.parametrize("hidden_in_probe", [True, False])
def test_a_region_that_one_photo_hides_counts_less_in_both(hidden_in_probe):
    pair = [with_parts([10, 0], [0, 10], MOUTH_HIDDEN), with_parts([10, 0], [0, -10])]
    found, _ = explained(*(pair if hidden_in_probe else pair[::-1]))
    assert found.global_score == pytest.approx([0])
    assert found.shared_score == pytest.approx([(1 - HIDDEN_WEIGHT**2) / (1 + HIDDEN_WEIGHT**2)])


def test_the_regions_account_for_the_whole_raw_score():
    found, explanation = explained(
        with_parts([10, 0], [0, 10]), with_parts([10, 0], [0, -10], nodes=[[1, 0]] * 4)
    )
    # Half comes from the parts, which give 0.5 and −0.5, and half from the nodes, which give 0.64 and −0.12.
    assert [region.contribution for region in explanation.regions] == pytest.approx([0.57, -0.31])
    assert explanation.base == 0
    assert found.raw == pytest.approx([0.26])


def test_a_global_feature_without_parts_is_the_base():
    found, explanation = explained(PROBE, REFERENCE)
    assert explanation.base == pytest.approx(0.3)
    assert [region.contribution for region in explanation.regions] == pytest.approx([0.32, -0.06])
    assert found.shared_score == found.global_score


def test_a_table_of_scores_agrees_with_single_comparisons():
    rng = np.random.default_rng(0)
    templates = [with_parts(*rng.integers(-50, 50, (2, 2)), rng.integers(90, 256, 4)) for _ in range(6)]
    table = score_table([[each] for each in templates], Stack.of(templates), LAYOUT).calibrated(CALIBRATION)
    singles = [compare([each], templates, LAYOUT, CALIBRATION).score for each in templates]
    assert table == pytest.approx(np.array(singles), abs=1e-4)
    assert table == pytest.approx(table.T, abs=1e-4)


def test_parts_are_stored_and_only_they_need_version_2():
    parted = with_parts([3, 0], [0, 4])
    assert [load(each.to_bytes())["version"].item() for each in (PROBE, parted)] == [1, 2]
    assert Template.from_bytes(parted.to_bytes()).parts.tolist() == [[3, 0], [0, 4]]
    assert Stack.of_stored([parted.to_bytes()], "worked").parts == pytest.approx(
        np.array([[[0.6, 0], [0, 0.8]]])
    )
