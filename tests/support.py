"""Images for the tests, and ways to alter them."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from hypothesis import strategies as st
from PIL import Image

from examples.orl import encoded, orl
from msdgr import MsdgrError
from msdgr.matching.calibration import threshold_for
from tests.eyes import eye as eye

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
THRESHOLD = threshold_for(1e-4)


def lacking(reason):
    """Skip a test because a program is not installed. With CI set, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(name):
    """Return the path of data that may not be redistributed, or skip the test if the data is missing.

    docs/reference/architecture.md lists the data.
    """
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}, which may not be redistributed")
    return SHARED / name


def albums(sample):
    """Return a list of files for each person in a shared sample."""
    return [sorted(folder.iterdir()) for folder in sorted(shared(f"data/{sample}").glob("*/"))]


def face(person, photo=1):
    """Return one ORL photo as a PNG file. test_lookalikes.py covers the people who look alike."""
    return encoded(orl(person, photo))


def opened(data):
    return Image.open(io.BytesIO(data))


def astronaut():
    """Return NASA's public-domain portrait of Eileen Collins. The face's centre is near (223, 120)."""
    return Image.fromarray(skimage.data.astronaut())


def side_by_side(*images, gap=30):
    size = (sum(image.width + gap for image in images) + gap, max(image.height for image in images) + 2 * gap)
    canvas, left = Image.new("RGB", size, (60, 60, 60)), gap
    for image in images:
        canvas.paste(image, (left, gap))
        left += image.width + gap
    return canvas


def centre(box):
    return np.array([box.x + box.width / 2, box.y + box.height / 2])


def score(pack, probe, reference):
    """Return the calibrated score of two images."""
    return float(pack.compare(pack.extract(probe), [pack.extract(reference).template]).score[0])


def refusal(call, *arguments):
    """Make a call that must be refused, and return its error."""
    with pytest.raises(MsdgrError) as caught:
        call(*arguments)
    return caught.value


@st.composite
def damaged(draw, data):
    """Draw a copy of a file with a few bytes overwritten, removed or added, most often near its start."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, min(len(data), 700)) | st.integers(0, len(data)))
        new = draw(st.binary(max_size=4) | st.text("0123456789-.,[]", max_size=4).map(str.encode))
        data[start : start + draw(st.sampled_from([len(new), len(new), 0, 3, len(data)]))] = new
    return bytes(data)
