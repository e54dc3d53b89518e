import cmath

import numpy as np
import pytest

from msdgr.capture.face.pyramid import Pyramid


@pytest.mark.parametrize("step", [0.5, 1, 3j, cmath.rect(7, 2)])
def test_a_crop_shows_the_same_place_on_every_level(step):
    down, across = np.mgrid[:255, :253]
    crop = Pyramid(np.dstack([across, down, down]).astype(np.uint8)).crop(120 + 131j, step, 16)
    wanted = 120 + 131j + step * (across[:16, :16] - 7.5 + 1j * (down[:16, :16] - 7.5))
    assert np.abs(crop[..., 0] + 1j * crop[..., 1] - wanted).max() < 1.5


def test_fine_stripes_average_out():
    stripes = np.zeros((400, 400, 3), np.uint8)
    stripes[:, ::2] = 255
    pyramid = Pyramid(stripes)
    for small in (pyramid.shrunk(31, 31), pyramid.crop(200 + 200j, 6, 32)):
        assert np.abs(small - 127.5).max() < 2
