"""`msdgr evaluate` and `calibrate` with --liveness, and `msdgr train liveness`."""

import json

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from torch import nn
from typer.testing import CliRunner

from msdgr import MsdgrError, SetupError
from msdgr.nn.liveness import BOTTLENECKS, SIDE
from msdgr.packs.liveness import EMBEDDED_MODEL, LivenessModel
from msdgr.packs.liveness_classifier import Classifier
from msdgr.training.liveness import model
from msdgr.training.liveness.recapture import on_paper, on_screen
from msdgr.training.liveness.teachers import FILES, load_teachers
from msdgr_service.cli.main import app
from tests.support import astronaut


def msdgr(command, *arguments):
    words = [command, "liveness" if command == "train" else "--liveness", *map(str, arguments)]
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with four live images, and four simulated attacks of two kinds."""
    folder, rng, photo = tmp_path_factory.mktemp("site"), np.random.default_rng(0), np.asarray(astronaut())
    for kind, medium in (("Live", None), ("print", on_paper), ("screen", on_screen)):
        (folder / kind).mkdir()
        for number in range(4):
            pixels = np.ascontiguousarray(photo[:300, 60 + 9 * number : 400])
            Image.fromarray(medium(pixels, rng, [photo]) if medium else pixels).save(
                folder / kind / f"{number}.png"
            )
    (folder / "Live/broken.jpg").write_text("This is not an image.")
    return folder


def test_a_calibrated_copy_keeps_the_rate_that_was_asked_for(site, tmp_path):
    assert "--liveness-model" in msdgr("calibrate", site, "--out", tmp_path / "ours", "--apcer", 0.25)
    threshold = LivenessModel(tmp_path / "ours").manifest.threshold
    assert (tmp_path / "ours/MODEL_CARD.md").exists()
    report = json.loads(
        msdgr("evaluate", site, "--liveness-model", tmp_path / "ours", "--out", tmp_path, "--json")
    )
    assert report == json.loads((tmp_path / "liveness-report.json").read_text())
    assert report["threshold"] == threshold != LivenessModel().manifest.threshold
    assert list(report["apcer_by_kind"]) == ["print", "screen"]
    assert report["apcer"] <= 0.25
    assert (report["bpcer"]["faces"], report["bpcer"]["unusable"]) == (4, 1)


def test_mistakes_are_named(site, tmp_path):
    with pytest.raises(MsdgrError, match="needs both live faces and attacks"):
        msdgr("evaluate", site / "print", "--out", tmp_path)
    with pytest.raises(SetupError, match="only for faces"):
        msdgr("evaluate", site, "--out", tmp_path, "--modality", "iris")
    with pytest.raises(SetupError, match="contains other files"):
        msdgr("calibrate", site, "--out", site)
    with pytest.raises(SetupError, match="would change the model"):
        msdgr("calibrate", site, "--out", EMBEDDED_MODEL)
    with pytest.raises(SetupError, match=r"For 5%, give 0\.05"):
        msdgr("calibrate", site, "--out", tmp_path, "--apcer", 5)
    with pytest.raises(SetupError, match="Give --teacher"):
        msdgr("train", site, "--out", tmp_path)
    with pytest.raises(SetupError, match=r"MiniFASNetV2\.onnx must be the teacher"):
        msdgr("train", site, "--out", tmp_path, "--teacher", site)


def write_teacher(path, side, classes):
    """Write a small random network that has as many convolutions as a real teacher."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 32, 3, 2, 1), nn.Conv2d(32, 32, 1)]
    for inputs, _, outputs, stride in BOTTLENECKS:
        layers += [nn.Conv2d(inputs, 8, 1), nn.Conv2d(8, 8, 1, stride), nn.Conv2d(8, outputs, 1)]
    layers += [nn.Conv2d(128, 512, 1), nn.Conv2d(512, 512, side // 16, groups=512)]
    nodes, weights, maps = [], [], "image"
    for number, layer in enumerate(layers):
        nn.init.orthogonal_(layer.weight)
        weights.append(onnx.numpy_helper.from_array(layer.weight.detach().numpy(), f"weight{number}"))
        shape = {"strides": layer.stride, "pads": layer.padding * 2, "group": layer.groups}
        nodes.append(
            onnx.helper.make_node("Conv", [maps, weights[-1].name], [maps := f"map{number}"], **shape)
        )
    weights.append(onnx.numpy_helper.from_array(np.eye(512, classes, dtype=np.float32), "classifier"))
    weights.append(onnx.numpy_helper.from_array(np.array([-1, 512]), "shape"))
    nodes.append(onnx.helper.make_node("Reshape", [maps, "shape"], ["flat"]))
    nodes.append(onnx.helper.make_node("MatMul", ["flat", "classifier"], ["classes"]))
    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("image", [1, 3, side, side]), ("classes", [1, classes]))
    )
    graph = onnx.helper.make_graph(nodes, "teacher", inputs, outputs, weights)
    opsets = [onnx.helper.make_opsetid("", 13)]
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets), path)


@pytest.fixture(scope="module")
def teachers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teachers")
    for branch, classes in (("context", 3), ("close", 2)):
        for name, _, side in FILES[branch]:
            write_teacher(folder / name, side, classes)
    return folder


@pytest.mark.parametrize(("branch", "pixels", "live"), [("context", "bgr-255", 1), ("close", "rgb-1", 0)])
def test_a_teacher_answers_in_torch_as_it_does_when_served(teachers, branch, pixels, live):
    name, _, side = FILES[branch][0]
    photo = np.array(astronaut().resize((side, side)))[None]
    served = Classifier((teachers / name).read_bytes(), pixels, live, side, 1)(photo[None])
    taught = load_teachers(teachers, branch)[0].maps(torch.tensor(photo))[-1]
    assert taught.item() == pytest.approx(served.item(), rel=0.01)


def test_training_goes_on_from_the_embedded_weights_through_every_stage(
    site, teachers, tmp_path, monkeypatch
):
    monkeypatch.setattr(model, "CHECKED_FACES", 8)
    for part in model.PARTS:
        (tmp_path / part).symlink_to(site)
    stages = [f"--minutes={stage}=0.0001" for stage in model.MINUTES]
    flags = ["--work", tmp_path / "work", "--teacher", teachers, "--start-from", "liveness-2", *stages]
    msdgr("train", tmp_path, "--out", tmp_path / "trained", *flags)
    assert {path.stem for path in tmp_path.glob("work/liveness/*.latest")} == {
        f"{branch}-{stage}" for branch in FILES for stage in ("blocks", "whole", "labels")
    }
    trained, photo = LivenessModel(tmp_path / "trained"), np.asarray(astronaut().resize((SIDE, SIDE)))
    first, second = trained.logits(np.array([[photo] * 2, [photo // 2] * 2]))
    assert np.isfinite([first, second]).all()
    assert first != second
    with pytest.raises(SetupError, match="already holds a network"):
        msdgr("train", tmp_path, "--out", tmp_path / "trained", *flags)
