import math

import numpy as np
import pytest

from msdgr.matching.fapsm import Fapsm, local_matches

# Three subjects by three patches. The last patch is covered.
PATCHES = np.array([[0.2, 0.1, 0], [0.8, 0.3, 0], [0.1, 0.5, 0]])
BASE = np.array([0.50, 0.45, 0.10])


def test_each_patch_names_its_best_subject():
    named, z = local_matches(PATCHES)
    assert named[:2].tolist() == [1, 2]
    assert z == pytest.approx([0.8, 0.5, 0])


def test_reliable_patches_outvote_the_base_score():
    fapsm = Fapsm(weights=((1, 0, 1), (0.2, 0.6, 0), (0, 0, 1)), patch_weights=(0.5, 0.3, 0.2))
    assert fapsm.reliability(np.array([0.8, 0.5, 0])) == pytest.approx([0.9, 0.3, 0.8])
    # Patch 0 votes 0.5 × 0.9, patch 1 is under 0.4, and a covered patch has no vote however sure.
    assert fapsm.scores(PATCHES, BASE) == pytest.approx([0.5, 0.9, 0.1])


def test_the_kernel_form_weighs_its_samples_by_nearness():
    fapsm = Fapsm(
        samples=((0.8, 0.5, 0), (0.8, 0.4, 0)),
        weights=((0.2, 0.1, 0), (0.5, 0.6, 0)),
        sigma=0.1,
        patch_weights=(0.5, 0.5, 0),
    )
    near = math.exp(-0.5)
    assert fapsm.scores(PATCHES, BASE) == pytest.approx(
        [0.5, 0.45 + (0.2 + 0.5 * near) / 2, 0.1 + (0.1 + 0.6 * near) / 2]
    )
