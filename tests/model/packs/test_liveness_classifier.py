"""Another project's liveness classifier, given as an ONNX file."""

import json
import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from msdgr import SetupError
from msdgr.fitting.liveness import write_calibrated
from msdgr.packs import liveness
from msdgr.packs.liveness import LivenessManifest, LivenessModel
from msdgr.packs.manifest import digest

DESCRIPTION = {"side": 16, "zooms": [1.7], "pixels": "rgb-1", "live": 0}
ORANGE = np.full((2, 1, 16, 16, 3), (255, 51, 0), np.uint8)
ORANGE_LOG_ODDS = 1 - math.log(math.exp(0.2) + 1)


def classifier(folder, description=DESCRIPTION, shape=(1, 3, 16, 16), last="Identity", axes=None):
    """Write a network whose three classes are the means of its channels."""
    axes = axes or ([1, 2] if shape[-1] == 3 else [2, 3])
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["means"], axes=axes, keepdims=0),
        helper.make_node(last, ["means"], ["classes"]),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)
    classes = helper.make_tensor_value_info("classes", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "colours", [image], [classes])
    path = folder / "model.onnx"
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
    if description:
        path.with_suffix(".json").write_text(json.dumps(description))
    return path


@pytest.mark.parametrize(
    "network",
    [
        {},
        {"shape": ("batch", 16, 16, 3)},
        {"last": "Softmax"},
        {"last": "LogSoftmax"},
        {"description": DESCRIPTION | {"pixels": "bgr-1", "live": 2}},
    ],
)
def test_every_layout_and_kind_of_output_gives_the_same_log_odds(tmp_path, network):
    model = LivenessModel(classifier(tmp_path, **network))
    assert model.logits(ORANGE) == pytest.approx([ORANGE_LOG_ODDS] * 2, abs=1e-4)


@pytest.mark.parametrize(
    ("pixels", "means"),
    [("rgb", (1, -0.6, -1)), ("bgr-255", (0, 51, 255)), ("rgb-imagenet", (2.2489, -1.1429, -1.8044))],
)
def test_pixels_are_scaled_as_described(tmp_path, pixels, means):
    model = LivenessModel(classifier(tmp_path, DESCRIPTION | {"pixels": pixels}))
    assert model.logits(ORANGE)[0] == pytest.approx(means[0] - np.logaddexp(*means[1:]), abs=1e-3)


def test_only_a_known_file_needs_no_description(tmp_path, monkeypatch):
    path = classifier(tmp_path, None)
    with pytest.raises(SetupError, match=r"which of its outputs means live. Write that in .*model\.json"):
        LivenessModel(path)
    monkeypatch.setitem(liveness.KNOWN_FILES, digest(path.read_bytes()), LivenessManifest(**DESCRIPTION))
    assert LivenessModel(path).logits(ORANGE)[0] == pytest.approx(ORANGE_LOG_ODDS, abs=1e-4)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"description": DESCRIPTION | {"live": None}}, 'both "pixels" and "live"'),
        ({"description": DESCRIPTION | {"live": True}}, "valid integer"),
        ({"description": {"side": 16, "zooms": [2]}}, 'add "pixels" and "live"'),
        ({"description": DESCRIPTION | {"live": 3}}, "gives 3 values"),
        ({"description": DESCRIPTION | {"side": 32}}, "one 32×32 image"),
        ({"axes": [1, 2, 3]}, "one value for each class"),
    ],
)
def test_nothing_is_guessed(tmp_path, network, message):
    with pytest.raises(SetupError, match=message):
        LivenessModel(classifier(tmp_path, **network))


def test_a_calibrated_copy_is_the_same_model_with_its_own_threshold(tmp_path):
    model = LivenessModel(classifier(tmp_path))
    write_calibrated(model, 0.9, tmp_path / "copy")
    for source in ("copy", "copy/network.onnx"):
        copy = LivenessModel(tmp_path / source)
        assert (copy.id, copy.manifest.threshold) == (model.id, 0.9)
    assert LivenessModel(classifier(tmp_path, DESCRIPTION | {"live": 1})).id != model.id
