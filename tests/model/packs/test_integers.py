"""On a CPU, face-3 runs in integers. Its templates must match those that were made in floats."""

import shutil
from unittest.mock import patch

import numpy as np
import onnx
import pytest

from msdgr import Pack
from msdgr.packs.extractor import INTEGER_NETWORK
from msdgr.packs.manifest import Manifest, seal
from msdgr.packs.pack import pack_folder
from tests.support import face

FACE_3 = pack_folder("face-3")
# ONNX Runtime has no Acos for 64-bit floats.
UNSUPPORTED = """<ir_version: 9, opset_import: ["": 18]>
    network (double[1] pixels) => (double[1] out) { out = Acos(pixels) }"""


@pytest.fixture(scope="module")
def in_floats():
    with patch("msdgr.packs.extractor.INTEGER_NETWORK", "none"):
        return Pack(FACE_3, device="cpu")


def test_an_engine_that_lacks_an_operator_of_the_integer_network_runs_floats(in_floats, tmp_path):
    folder = shutil.copytree(FACE_3, tmp_path / "pack")
    onnx.save(onnx.parser.parse_model(UNSUPPORTED), folder / INTEGER_NETWORK)
    seal(Manifest.read(folder), folder, [INTEGER_NETWORK])
    found, wanted = (pack.extract(face(1)).template for pack in (Pack(folder, device="cpu"), in_floats))
    assert np.array_equal(found.embedding, wanted.embedding)


def test_templates_in_integers_and_in_floats_give_the_same_scores(in_floats):
    in_integers, people = Pack(FACE_3, device="cpu"), range(1, 21)
    references = [in_floats.extract(face(person)).template for person in people]
    exact, rounded = (
        [pack.extract(face(person, 2)) for person in people] for pack in (in_floats, in_integers)
    )
    cosines = [
        in_floats.compare(a, [b.template]).global_score[0] for a, b in zip(exact, rounded, strict=True)
    ]
    assert 0.97 < min(cosines) < 0.9999
    wanted, found = (
        np.array([in_floats.compare(probe, references).score for probe in probes])
        for probes in (exact, rounded)
    )
    assert found.diagonal() == pytest.approx(wanted.diagonal(), rel=0.1)
    strangers = ~np.eye(len(people), dtype=bool)
    assert found[strangers].mean() == pytest.approx(wanted[strangers].mean(), abs=0.05)


@pytest.mark.parametrize("name", [INTEGER_NETWORK, "patch-upper.onnx", "patch-half.onnx"])
def test_no_pair_of_products_can_overflow_16_bits(name):
    """Processors without VNNI add two products of a byte and a weight in 16 bits, except when depthwise."""
    graph = onnx.load(FACE_3 / name).graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    weights = [stored[node.input[3]] for node in graph.node if node.op_type == "QLinearConv"]
    largest = max(np.abs(each.astype(int)).max() for each in weights if each.shape[1] > 1)
    assert 2 * 255 * largest < 2**15
