import math

import numpy as np
import pytest

from msdgr.capture import geometry
from msdgr.capture.iris import rubber_sheet
from msdgr.capture.iris.segmentation import fit_circle


def test_a_similarity_is_recovered_from_five_points():
    wanted = geometry.similarity(np.array([3.0, 4]), np.array([50.0, 20]), 2.5, 0.7)
    moved = geometry.apply(wanted, geometry.FACE_POINTS)
    assert geometry.fit_similarity(geometry.FACE_POINTS, moved) == pytest.approx(wanted)


@pytest.mark.parametrize("scale", [1.5, 0.5, 0.12])
def test_a_warp_puts_a_spot_where_the_transform_says(scale):
    rows, columns = np.mgrid[:600, :800]
    spot = (255 * np.exp(-((columns - 410) ** 2 + (rows - 290) ** 2) * scale**2 / 18)).astype(np.uint8)
    into = geometry.similarity(np.array([410.0, 290]), np.array([20.0, 35]), scale, 0.4)
    warped = geometry.warp(spot, into, 64)
    found = [np.average(axis, weights=warped) for axis in np.mgrid[:64, :64][::-1]]
    assert found == pytest.approx([20, 35], abs=0.15)


def test_a_circle_is_recovered_from_half_its_edge():
    turns = np.linspace(0, math.pi, 20)
    points = np.column_stack([40 + 12 * np.cos(turns), 30 + 12 * np.sin(turns)])
    assert fit_circle(points, np.ones(20)) == pytest.approx([40, 30, 12])


@pytest.mark.parametrize("zoom", [1, 6])
def test_the_rubber_sheet_reads_the_pixels_that_its_places_lead_back_to(zoom):
    circles = np.array([[104, 98, 20], [100, 100, 70.0]]) * zoom
    rows, columns = np.mgrid[: 200 * zoom, : 200 * zoom].astype(np.float32)
    read = np.dstack([rubber_sheet.unwrap(axis, circles, 256, 32) for axis in (columns, rows)])
    places = np.dstack(np.meshgrid(np.arange(256.0), np.arange(32.0)))
    assert np.abs(read - rubber_sheet.to_image(circles, places, 256, 32)).max() < 0.3 * zoom
    assert read[0, 0] / zoom == pytest.approx([124.7, 98.3], abs=0.5)  # right of the pupil
    assert read[31, 64] / zoom == pytest.approx([99.2, 169.2], abs=0.5)  # the bottom of the iris
