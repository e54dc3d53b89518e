import numpy as np
import pytest

from msdgr.matching.gabor import LogGaborCodes, gabor_codes, gabor_nodes

STRIPS = np.random.default_rng(0).integers(0, 256, (2, 32, 256), np.uint8)
USABLE = np.ones(STRIPS.shape, bool)


def test_log_gabor_finds_the_roll_and_puts_strangers_near_a_half():
    rolled = LogGaborCodes.of(np.roll(STRIPS[:1], 7, -1), USABLE[:1])
    distances, rolls = rolled.distances(LogGaborCodes.of(STRIPS, USABLE))
    assert distances[0] == pytest.approx([0, 0.47], abs=0.03)
    assert rolls[0, 0] == -7


def test_gabor_nodes_follow_the_pattern_round_the_strip_s_seam():
    def node(strip, x):
        return gabor_nodes(gabor_codes(strip, USABLE[0]), np.array([[x, 16.0]]))[0]

    assert np.mean(node(STRIPS[0], 250) == node(np.roll(STRIPS[0], 12, -1), 6)) == 1
    assert np.mean(node(STRIPS[0], 250) == node(STRIPS[1], 250)) == pytest.approx(0.5, abs=0.12)
