from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from msdgr import Pack
from msdgr.packs import gpu
from tests.support import THRESHOLD, eye, face

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate provider")


@pytest.mark.parametrize("modality", ["face", "iris"])
def test_half_precision_batches_decide_as_the_cpu_does(modality, cuda, monkeypatch):
    monkeypatch.setattr(gpu, "BATCH_SIZES", (1, 4))
    if modality == "face":
        images = [face(person, photo) for photo in (1, 2) for person in (1, 5, 9, 20)]
    else:
        images = [eye(number, photo) for photo in (0, 1) for number in range(4)]

    def scores(pack):
        with ThreadPoolExecutor(4) as pool:
            samples = list(pool.map(pack.extract, images))
        return np.array(
            [pack.compare(probe, [s.template for s in samples[:4]]).score for probe in samples[4:]]
        )

    plain, halved = scores(Pack(modality, device="cpu")), scores(Pack(modality, device=cuda))
    assert (plain >= THRESHOLD).any()
    np.testing.assert_equal(halved >= THRESHOLD, plain >= THRESHOLD)
    assert halved == pytest.approx(plain, rel=0.03, abs=0.15)
    assert not np.array_equal(halved, plain)
