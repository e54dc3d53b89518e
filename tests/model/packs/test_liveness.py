"""The liveness model: what it sees, how frames are pooled, and a user's own network."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

from examples.orl import encoded
from msdgr import Pack, SetupError
from msdgr.capture.face.liveness import WHY, FaceLiveness, Views, pooled, square_around
from msdgr.packs.liveness import LivenessModel
from tests.support import albums, astronaut, face, side_by_side

LIVE, ATTACK, TIGHT = FaceLiveness(0.9), FaceLiveness(0.1), FaceLiveness(0.99, "framing")
LIKE_AN_ATTACK, TOO_TIGHT = WHY["attack"], WHY["framing"]


@pytest.fixture(scope="module")
def model():
    return LivenessModel()


def judged(pack, model, *images):
    checking = pack.extractor.with_liveness(model)
    return model.score([checking.capture(image).liveness_views for image in images])


def own_model(folder, last="Identity", side=16, views=1, manifest='{"side": 16, "zooms": [2]}'):
    """Write a network whose log odds are the mean pixel minus 60, followed by the operator `last`."""
    nodes = [
        helper.make_node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["floats"], ["mean"], axes=[1, 2, 3, 4], keepdims=0),
        helper.make_node("Constant", [], ["middle"], value_float=60.0),
        helper.make_node("Sub", ["mean", "middle"], ["difference"]),
        helper.make_node(last, ["difference"], ["live"]),
    ]
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", views, side, side, 3])
    live = helper.make_tensor_value_info("live", TensorProto.FLOAT, ["batch"])
    graph = helper.make_graph(nodes, "brightness", [pixels], [live])
    network = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(network, folder / "network.onnx")
    (folder / "liveness.json").write_text(manifest)
    return folder


@pytest.mark.parametrize(
    ("frames", "why"),
    [
        ([LIVE], ""),
        ([FaceLiveness(0.5)], ""),
        ([LIVE] * 11 + [ATTACK] * 9, ""),
        ([LIVE, LIVE, TIGHT], ""),
        ([LIVE] + [ATTACK] * 19, LIKE_AN_ATTACK),
        ([LIVE, ATTACK], LIKE_AN_ATTACK),
        ([TIGHT], TOO_TIGHT),
        ([LIVE] + [TIGHT] * 19, TOO_TIGHT),
    ],
)
def test_a_visit_is_live_only_if_more_than_half_of_its_frames_are(frames, why):
    verdict = pooled(frames, 0.5)
    assert (verdict.live, verdict.why) == (not why, why)
    assert verdict.live == (verdict.score >= 0.5)


def test_a_view_is_moved_and_shrunk_to_stay_inside_the_image():
    pixels = np.arange(4 * 6 * 3, dtype=np.uint8).reshape(4, 6, 3)
    assert np.array_equal(square_around(pixels, np.array([0, 0]), 2, 2), pixels[:2, :2])
    assert np.array_equal(square_around(pixels, np.array([9, 1]), 50, 4), pixels[:, 2:])


def test_a_tight_crop_is_not_live_and_says_why(face_pack, model):
    tight, whole = judged(face_pack, model, face(1), np.asarray(astronaut()))
    assert model.verdict([tight]).why == TOO_TIGHT
    assert whole.lacks is None


def test_a_refusal_names_the_missing_light_or_colour(face_pack, model):
    photo = np.asarray(astronaut())
    grey = np.asarray(astronaut().convert("L").convert("RGB"))
    tinted = (grey * 0.8 + [30, 0, 40]).astype(np.uint8)
    grey_print_in_a_room = photo.copy()
    grey_print_in_a_room[20:260, 120:330] = grey[20:260, 120:330]
    frames = judged(face_pack, model, photo // 10, grey, tinted, grey_print_in_a_room, photo // 3, photo // 5)
    causes = [model.verdict([frame], threshold=1).cause for frame in frames]
    assert causes == ["light", "colour", "colour", "attack", "attack", "light"]
    assert [frames[0].judged, frames[-1].judged] == [False, True]  # Dim can pass, and dark cannot.


def test_a_face_that_only_just_passes_in_colour_does_not_pass_without(model, monkeypatch):
    monkeypatch.setattr(model, "logits", lambda pixels: np.full(len(pixels), 0.5))
    pixels = np.zeros((1, 8, 8, 3), np.uint8)
    coloured, grey = model.score([Views(pixels, None), Views(pixels, "colour")])
    assert (model.verdict([coloured]).live, model.verdict([grey]).cause) == (True, "colour")


def test_a_frame_without_colour_can_pass_but_a_tight_or_dark_one_cannot():
    passed = {lack: pooled([FaceLiveness(0.99, lack)], 0.5).live for lack in ("framing", "light", "colour")}
    assert passed == {"framing": False, "light": False, "colour": True}


def test_a_face_on_its_side_is_seen_upright(face_pack, model):
    checking, photo = face_pack.extractor.with_liveness(model), np.asarray(astronaut())
    upright, *turned = (checking.capture(np.rot90(photo, turns)).liveness_views.pixels for turns in range(4))
    assert all(np.abs(each[0] - upright[0].astype(float)).mean() < 20 for each in turned)


def test_a_batch_gives_the_scores_of_single_faces(face_pack, model):
    images = [np.asarray(astronaut()), face(1), face(2)]
    alone = [judged(face_pack, model, image)[0].score for image in images]
    assert [each.score for each in judged(face_pack, model, *images)] == pytest.approx(alone, abs=1e-4)


def test_the_pack_itself_is_left_without_liveness(face_pack, model):
    assert face_pack.extractor.with_liveness(model).extract(face(1)).liveness_views
    with pytest.raises(ValueError, match="with_liveness"):
        model.score([face_pack.extract(face(1)).liveness_views])


@pytest.mark.parametrize("pack_id", ["face-2", "face-3"])
def test_photos_of_people_pass_and_faded_copies_in_a_frame_do_not(model, pack_id):
    pack, files = Pack(pack_id), [album[0] for album in albums("lfw-sample")[:20]]
    copies = []
    for file in files:
        photo = Image.open(file).crop((50, 35, 200, 215))
        faded = Image.blend(photo, Image.new("RGB", photo.size, (170, 175, 190)), 0.35)
        paper = Image.new("RGB", (170, 200), "white")
        paper.paste(faded, (10, 10))
        copies.append(encoded(side_by_side(paper, gap=60), "JPEG", quality=90))

    def passed(images):
        return sum(model.verdict([frame]).live for frame in judged(pack, model, *images))

    assert passed(file.read_bytes() for file in files) >= 17
    assert passed(copies) <= 1


def test_a_user_s_own_network_decides(face_pack, tmp_path):
    model, photo = LivenessModel(own_model(tmp_path)), np.asarray(astronaut())
    assert [model.verdict([each]).live for each in judged(face_pack, model, photo, photo // 3)] == [
        True,
        False,
    ]


def test_a_copy_that_0_2_0_calibrated_keeps_its_views_and_threshold(face_pack, tmp_path):
    written = '{"side": 80, "zooms": [2.7, 0.9, 0.5], "threshold": 0.8125}'
    model = LivenessModel(own_model(tmp_path, side=80, views=3, manifest=written))
    assert model.verdict(judged(face_pack, model, np.asarray(astronaut()))).live
    assert not model.verdict([FaceLiveness(0.8)]).live


def test_an_answer_that_is_not_a_number_is_not_live(face_pack, tmp_path):
    model = LivenessModel(own_model(tmp_path, last="Sqrt"))
    assert judged(face_pack, model, np.asarray(astronaut()) // 3) == [FaceLiveness(0.0)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"side": 32}, r"uint8 \(batch, 1, 16, 16, 3\)"),
        ({"manifest": "{"}, "does not describe a liveness model"),
        ({"manifest": '{"side": 16, "zooms": [2], "threshold": 0}'}, "threshold"),
    ],
)
def test_a_model_that_cannot_work_is_refused_when_it_is_loaded(tmp_path, changes, message):
    with pytest.raises(SetupError, match=message):
        LivenessModel(own_model(tmp_path, **changes))
