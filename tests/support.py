"""Real images for the tests, and ways to alter them."""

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

ROOT = Path(__file__).parent.parent
THRESHOLD = threshold_for(1e-4)


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(name):
    """Data whose terms keep it out of the project; docs/architecture.md lists it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        lacking(f"needs ../shared/{name}, which may not be redistributed")
    return path


def albums(sample):
    """Each person's files."""
    return [sorted(folder.iterdir()) for folder in sorted(shared(f"data/{sample}").glob("*/"))]


def face(person, photo=1):
    """Tests use unlike people: some of ORL's, such as 1 and 2, pass the threshold of a gallery of one."""
    return encoded(orl(person, photo))


def eye(number, photo=0):
    return albums("mmu1-sample")[number][photo].read_bytes()


def opened(data):
    return Image.open(io.BytesIO(data))


def astronaut():
    """NASA's public-domain portrait of Eileen Collins. The face's centre is near (223, 120)."""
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
    return float(pack.compare(pack.extract(probe), [pack.extract(reference).template]).score[0])


def refusal(call, *arguments):
    with pytest.raises(MsdgrError) as caught:
        call(*arguments)
    return caught.value


@st.composite
def damaged(draw, data):
    """A file with a few stretches overwritten, cut out or put in, most often near its start."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, min(len(data), 700)) | st.integers(0, len(data)))
        new = draw(st.binary(max_size=4) | st.text("0123456789-.,[]", max_size=4).map(str.encode))
        data[start : start + draw(st.sampled_from([len(new), len(new), 0, 3, len(data)]))] = new
    return bytes(data)
