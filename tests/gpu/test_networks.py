from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest

from msdgr import Pack, SetupError
from msdgr.packs.pack import pack_folder
from msdgr.runtime import gpu
from msdgr.runtime import session as runtime
from tests.support import THRESHOLD, astronaut, eye, face

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate provider")


@pytest.mark.parametrize("name", ["face-2", "face-3", "iris-1"])
def test_half_precision_batches_decide_as_the_cpu_does(name, cuda, monkeypatch):
    monkeypatch.setattr(gpu, "BATCH_SIZES", (1, 4))
    monkeypatch.setattr("msdgr.packs.extractor.INTEGER_NETWORK", "none")  # Both devices then use floats.
    if name.startswith("face"):
        images = [face(person, photo) for photo in (1, 2) for person in (1, 5, 9, 20)]
    else:
        images = [eye(number, photo) for photo in (0, 1) for number in range(4)]

    def scores(pack):
        with ThreadPoolExecutor(4) as pool:
            samples = list(pool.map(pack.extract, images))
        return np.array(
            [pack.compare(probe, [s.template for s in samples[:4]]).score for probe in samples[4:]]
        )

    plain, halved = scores(Pack(name, device="cpu")), scores(Pack(name, device=cuda))
    assert (plain >= THRESHOLD).any()
    np.testing.assert_equal(halved >= THRESHOLD, plain >= THRESHOLD)
    assert halved == pytest.approx(plain, rel=0.03, abs=0.15)
    assert not np.array_equal(halved, plain)


def test_every_embedded_network_s_batch_size_can_be_fixed():
    inputs = [onnx.load(path).graph.input[0] for path in pack_folder("face").parent.glob("*/*.onnx")]
    assert {each.type.tensor_type.shape.dim[0].dim_param for each in inputs} == {runtime.BATCH_AXIS}


def test_a_network_that_falls_back_to_the_cpu_as_it_loads_is_an_error(monkeypatch):
    real = runtime.open_session
    monkeypatch.setattr(runtime, "gpu_problem", lambda wanted: None)
    monkeypatch.setattr(runtime, "open_session", lambda graph, _, *rest: real(graph, [runtime.CPU], *rest))
    with pytest.raises(SetupError, match="did not load on the GPU"):
        Pack("face", device="cuda")


def test_each_of_the_proposer_s_sessions_sees_one_shape_and_finds_the_same_faces(face_pack):
    detector, shapes = face_pack.extractor.detector, []

    def load(graph, rows):
        shapes.append(seen := set())
        session = runtime.Session(graph, "cpu")
        return lambda pixels: seen.add(pixels.shape) or session.outputs(pixels)

    run = gpu.at_fixed_sides(onnx.load(pack_folder("face") / "proposer.onnx"), load)
    padded = replace(detector, proposer=lambda pixels: run(pixels)[0])
    for size in [(512, 512), (1920, 1080), (333, 401)]:
        pixels = np.asarray(astronaut().crop((0, 0, *size)))
        wanted, found = (each.find(pixels, every=True)[0] for each in (detector, padded))
        assert found.landmarks == pytest.approx(wanted.landmarks, abs=1)
    assert [len(seen) for seen in shapes] == [1, 1, 1, 0]
    assert run(np.zeros((1, 45, 901, 3), np.uint8))[0].shape == (1, 6, 113, 4)
    assert run(np.zeros((1, 45, 91, 3), np.uint8))[0].shape == (1, 6, 12, 4)
    noise = np.random.default_rng(0).integers(0, 256, (1, 45, 91, 3), np.uint8)
    assert run(noise)[0] == pytest.approx(detector.proposer(noise), abs=0.05)
