"""Other projects' models are split into regions, and give the same feature as before."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from msdgr import SetupError
from msdgr.arrays import unit
from msdgr.capture.face.regions import REGIONS
from msdgr.packs_add import editing
from msdgr.packs_add.backbone import read_backbone
from msdgr.packs_add.model import Model, guess_pixel_format
from msdgr.packs_add.parts import fit_offsets, their_parts
from tests.model.packs_add.models import HEADS, resnet_50, tiny_model
from tests.support import albums, face, shared


@pytest.fixture(scope="module")
def faces(face_pack):
    return np.stack([face_pack.extractor.capture(face(person)).pixels for person in (1, 2)])


def parts_and_features(path, faces):
    """Return the faces' parts, and the features that the unchanged file gives."""
    model = Model.of(read_backbone(path), "rgb", faces, "cpu")
    outputs = model.session(faces)
    original = onnxruntime.InferenceSession(path)
    inputs = (faces.transpose(0, 3, 1, 2).astype(np.float32) - 127.5) / 127.5
    features = np.concatenate([original.run(None, {"input": each[None]})[0] for each in inputs])
    return their_parts(outputs, fit_offsets(outputs)), unit(features), model


@pytest.mark.parametrize(
    "head", sorted(HEADS.keys() - {"one number", "not linear", "batch of one, not linear", "constant"})
)
def test_a_linear_head_is_split_into_parts_that_add_up_to_the_feature(tmp_path, faces, head):
    parts, features, model = parts_and_features(tiny_model(tmp_path / "m.onnx", head), faces)
    assert parts.shape[1] == len(REGIONS)
    assert parts.sum(1) == pytest.approx(features, abs=1e-4)
    assert "PRelu" not in {node.op_type for node in model.graph.graph.node}

    covered = faces[:1].copy()
    covered[:, 96:] = 0
    changes = np.abs(model.session(covered) - model.session(faces[:1]))[0, 1:].max(1)
    assert {name for name, change in zip(REGIONS, changes, strict=True) if change > 1e-5} == {
        "mouth",
        "right_jaw",
        "left_jaw",
    }


def with_channels_last(model):
    model.graph.node.insert(0, *editing.parsed("input = Transpose<perm = [0, 3, 1, 2]>(image)"))
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("image", 1, ["n", 112, 112, 3]))


def as_mxnet_wrote_it(model):
    """Use opset 8, list the weights as inputs, and end in a BatchNormalization with a wrong flag."""
    graph, model.ir_version, model.opset_import[0].version = model.graph, 3, 8
    editing.add_constants(graph, {"ones": np.ones(64), "zeros": np.zeros(64)})
    graph.node.extend(
        editing.parsed("out = BatchNormalization<spatial = 0>(feature, ones, zeros, zeros, ones)")
    )
    graph.output[0].name = "out"
    graph.input.extend(helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in graph.initializer)


def with_external_weights(model):
    onnx.external_data_helper.convert_model_to_external_data(model, location="m.data")


@pytest.mark.parametrize("change", [with_channels_last, as_mxnet_wrote_it, with_external_weights])
def test_a_model_gives_the_same_parts_however_it_was_saved(tmp_path, faces, change):
    path = tiny_model(tmp_path / "m.onnx", "batch of one")
    expected, model = parts_and_features(path, faces)[0], onnx.load(path)
    change(model)
    onnx.save(model, path)
    outputs = Model.of(read_backbone(path), "rgb", faces, "cpu").session(faces)
    assert their_parts(outputs, fit_offsets(outputs)) == pytest.approx(expected, abs=1e-4)


def test_a_missing_file_of_weights_is_named(tmp_path):
    path = tiny_model(tmp_path / "m.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="m.data")
    (tmp_path / "m.data").unlink()
    with pytest.raises(SetupError, match=r"weights in another file.*m\.data"):
        read_backbone(path)


def test_another_head_gives_its_whole_feature(tmp_path, faces):
    parts, features, _ = parts_and_features(tiny_model(tmp_path / "m.onnx", "not linear"), faces)
    assert parts[:, 0] == pytest.approx(features, abs=1e-4)


def test_a_resnet_50_is_split_too(tmp_path, faces):
    parts, features, _ = parts_and_features(resnet_50(tmp_path / "m.onnx"), faces)
    assert parts.shape == (2, len(REGIONS), 512)
    assert parts.sum(1) == pytest.approx(features, abs=1e-4)


def test_a_file_that_is_no_face_model_is_refused_with_the_cause(tmp_path, faces):
    path = tmp_path / "m.onnx"
    with pytest.raises(SetupError, match="the same for every face"):
        Model.of(read_backbone(tiny_model(path, "constant")), "rgb", faces, "cpu")
    model = onnx.load(tiny_model(path, "one number"))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, path)
    with pytest.raises(SetupError, match="not a face's feature"):
        Model.of(read_backbone(path), "rgb", faces, "cpu")
    with pytest.raises(SetupError, match=r"not a face model.*224"):
        read_backbone(tiny_model(path, side=224))
    path.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(SetupError, match="not an ONNX model"):
        read_backbone(path)


@pytest.mark.parametrize(
    ("pixel_format", "to_rgb"),
    [
        ("rgb", "rgb = Identity(given)"),
        ("bgr", "rgb = Gather<axis = 1>(given, reversed)"),
        ("rgb-255", "up_to_two = Div(given, half) \n rgb = Sub(up_to_two, one)"),
    ],
)
def test_a_real_model_s_pixel_format_is_guessed(face_pack, pixel_format, to_rgb):
    model = read_backbone(shared("models/mobilefacenet.onnx"))
    graph, rgb = model.graph, model.graph.input[0].name
    nodes = editing.parsed(to_rgb)
    nodes[-1].output[0], graph.input[0].name = rgb, "given"
    editing.replace_nodes(graph, [*nodes, *graph.node])
    editing.add_constants(graph, {"reversed": [2, 1, 0], "half": 127.5, "one": 1.0})
    people = albums("lfw-sample")[:16]
    faces = [face_pack.extractor.capture(album[0].read_bytes(), "center").pixels for album in people]
    assert guess_pixel_format(model, faces, "cpu") == pixel_format
