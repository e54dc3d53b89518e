"""`msdgr packs add` and `packs compare`, from a folder of photos to a pack that matches."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from msdgr import Pack, SetupError
from msdgr.matching.calibration import threshold_for
from msdgr.packs.manifest import digest
from msdgr.packs_add import adding, terms
from msdgr.packs_add.catalogue import FACE_MODELS, YUNET
from msdgr.packs_add.faces import read_people
from msdgr_service.cli.main import app
from tests.model.packs_add.models import tiny_model
from tests.support import albums, face, shared


def msdgr(*arguments):
    done = CliRunner().invoke(app, ["packs", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def orl_folder(folder, people, photos):
    for person in people:
        (folder / str(person)).mkdir(parents=True)
        for photo in photos:
            (folder / str(person) / f"{photo}.png").write_bytes(face(person, photo))
    return folder


@pytest.fixture
def built(monkeypatch):
    """Keeps the network that `add_pack` fitted, and its faces."""
    kept, calibration = [], adding._pack_calibration
    monkeypatch.setattr(adding, "_pack_calibration", lambda *given: kept.extend(given) or calibration(*given))
    return kept


def assert_gives_the_templates_it_was_calibrated_on(pack, network, faces):
    for row in (0, -2):
        made, fitted = pack.extractor.template_of(faces.pixels[row], np.eye(2, 3)), network.templates[row]
        assert made.embedding == pytest.approx(fitted.embedding, abs=2e-3)
        assert made.visibility == pytest.approx(fitted.visibility.astype(int), abs=1)
        if fitted.parts is not None:
            assert made.parts == pytest.approx(fitted.parts.astype(int), abs=1)


def test_a_useless_model_gets_little_weight_and_the_pack_still_matches(tmp_path, built):
    staff = orl_folder(tmp_path / "staff", range(1, 14), range(1, 4))
    (staff / "1/broken.jpg").write_text("no image")
    model = tiny_model(tmp_path / "my model.onnx")
    printed = msdgr("add", model, "--calibrate-on", staff, "--out", tmp_path / "pack", "--licence", "a | b")
    assert "39 photos of 13 people, and 1 more" in printed
    assert "fmr down to 0.056" in printed
    assert built[0].weights.ours >= 0.7

    pack = Pack(tmp_path / "pack")
    assert pack.id.startswith("my-model-")
    assert pack.manifest.licence.startswith("Research and evaluation only (my model: a | b; face-3")
    assert "| a \\| b |" in (tmp_path / "pack/MODEL_CARD.md").read_text()
    assert_gives_the_templates_it_was_calibrated_on(pack, *built)
    probe, own, other = (pack.extract(face(*photo)) for photo in ((39, 1), (39, 2), (25, 1)))
    assert pack.match([probe], [own.template]).score > threshold_for(1e-4)
    assert pack.match([probe], [other.template]).score < threshold_for(1e-2)
    assert len(pack.explain(probe, own.template).node_pairs) == 112
    assert f"{pack.id} face Research" in " ".join(msdgr("list", tmp_path / "pack").split())


def test_one_photo_each_of_50_people_gives_a_pack_with_nothing_of_ours(tmp_path, built, monkeypatch, caplog):
    model, yunet = shared("models/mobilefacenet.onnx"), shared("models/yunet_n_dynamic.onnx")
    entries = ((FACE_MODELS[0], model), (YUNET, yunet))
    catalogue = [
        replace(each, sha256=digest(path.read_bytes()), pixel_format="rgb") for each, path in entries
    ]
    monkeypatch.setattr(terms, "CATALOGUE", catalogue)
    (tmp_path / "staff").mkdir()
    for album in albums("lfw-sample"):
        shutil.copy(album[0], tmp_path / "staff" / f"{album[0].parent.name}.jpg")
    shutil.copy(album[1], tmp_path / "staff/again.jpg")
    shutil.copy(album[0], tmp_path / "staff/copy.jpg")
    printed = msdgr(
        "add", model, "--calibrate-on", tmp_path / "staff", "--out", tmp_path / "pack",
        "--detector", yunet, "--face", "center",
    )  # fmt: skip
    (double,) = [line for line in caplog.messages if "seem to show one person" in line]
    assert "again.jpg" in double
    assert album[0].parent.name in double
    assert "51 photos of 50 people" in printed
    assert "fmr down to 0.032" in printed
    assert "Warning" not in printed
    assert terms.OUTSIDE_THE_PACK in printed
    assert terms.OUTSIDE_THE_PACK in (tmp_path / "pack/MODEL_CARD.md").read_text()
    assert "Its licences allow commercial use (sface: Apache-2.0; yunet: MIT)." in printed

    pack = Pack(tmp_path / "pack")
    assert pack.manifest.files.keys() == {"network.onnx", "yunet.onnx", "scoring.json"}
    assert (tmp_path / "pack/network.onnx").stat().st_size < 1.05 * model.stat().st_size
    assert_gives_the_templates_it_was_calibrated_on(pack, *built)
    photos = shared("data/mfr2-sample/AdrianDunbar")
    probe, reference = (pack.extract((photos / name).read_bytes()) for name in ("masked_1.png", "bare_2.png"))
    visible = {region.name for region in pack.explain(probe, reference.template).regions if region.visible}
    assert visible == {"right_forehead", "left_forehead", "right_eye", "left_eye"}

    compared = json.loads(msdgr("compare", photos.parent, tmp_path / "pack", "--fmr", 0.02, "--json"))
    (row,) = compared["packs"]
    assert not row["masks_are_drawn"]
    assert row["missed_covered"]["errors"] <= 0.2 * row["missed_covered"]["of"] > 0
    assert row["false_matches"]["errors"] <= 0.02 * row["false_matches"]["of"] > 0


def test_a_model_without_a_linear_head_gives_a_pack_without_parts(tmp_path, built):
    staff = orl_folder(tmp_path / "staff", range(1, 14), range(1, 4))
    options = adding.Options(str(shared("models/yunet_n_dynamic.onnx")), "rgb", pack_id="mine")
    card = adding.add_pack(
        str(tiny_model(tmp_path / "m.onnx", "not linear")), staff, tmp_path / "pack", options
    )
    assert card.terms.startswith("Commercial use depends")
    assert "hardly tells people apart" in card.summary()[0]
    assert "Not even masks" in card.markdown()
    pack = Pack(tmp_path / "pack")
    assert (pack.id, pack.manifest.layout.regions) == ("mine", ("face",))
    assert pack.extract(face(20)).template.parts is None
    assert_gives_the_templates_it_was_calibrated_on(pack, *built)


def test_packs_are_compared_on_the_same_pairs_with_drawn_masks(tmp_path):
    folder = orl_folder(tmp_path, (5, 39), (1, 2))
    (folder / "39/3.png").write_bytes(b"no image")
    header, *rows, _ = msdgr("compare", folder, "face-2", "face").splitlines()
    assert "Missed, covered (drawn masks)" in header
    for row, name in zip(rows, ("face-2", "face"), strict=True):
        # One of five photos is refused, which costs two of four bare pairs. Four pairs of strangers remain.
        assert " ".join(row.split()).startswith(f"{name} 20.00% (1 of 5) 50.00% (2 of 4) ")
        assert " of 8)" in row
        assert "0% (0 of 4)" in row


def test_a_request_that_would_fail_is_refused_before_any_download(tmp_path):
    staff = orl_folder(tmp_path / "staff", range(1, 6), (1, 2))
    for out, options, cause in (
        (tmp_path / "pack", None, "10 usable photos of 5 people are too few.*Each subfolder is one person"),
        (staff / "1/1.png/pack", None, "not a folder that you can write to"),
        (staff, None, "is not empty"),
        (tmp_path / "pack", adding.Options(pack_id="face-3"), "not be that of an embedded pack"),
    ):
        with pytest.raises(SetupError, match=cause):
            adding.add_pack("no-such-model", staff, out, options)
    assert not (tmp_path / "pack").exists()


def test_loose_photos_are_one_person_each(tmp_path):
    for name, person in {"a.png": 1, "b.JPG": 2, "copy.png": 1, "masked c.png": 3, "notes.txt": 4}.items():
        (tmp_path / name).write_bytes(face(person))
    found = [(photo.path.stem, photo.person, photo.cover) for photo in read_people(tmp_path)]
    assert found == [("a", 0, 0), ("b", 1, 0), ("masked c", 2, 1)]


def test_covered_photos_alone_are_refused(tmp_path):
    for person in range(1, 41):
        (tmp_path / f"masked {person}.png").write_bytes(face(person))
    with pytest.raises(SetupError, match="Only 0 people have a usable bare photo"):
        adding.add_pack("no-such-model", tmp_path, tmp_path / "pack")


def test_the_list_states_every_model_s_terms():
    lines = msdgr("list").splitlines()
    for name, licence in (("face-3", "Research"), ("sface", "Apache-2.0"), ("buffalo_l", "non-commercial")):
        assert any(line.startswith(f"{name} ") and licence in line for line in lines)
    names = [each["name"] for each in json.loads(msdgr("list", "--json"))["catalogue"]]
    assert names == ["sface", "auraface", "buffalo_s", "buffalo_l", "yunet"]
