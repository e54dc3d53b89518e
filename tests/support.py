"""Real images for the tests, and ways to alter them."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
import skimage.data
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
