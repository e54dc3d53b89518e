"""`msdgr train`, for seconds, from folders to a pack that matches."""

import shutil
import subprocess

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from examples.local_service import environment
from examples.orl import encoded, orl
from msdgr import Pack
from msdgr.capture.decoding import decode
from msdgr.packs.manifest import Manifest
from msdgr.packs.pack import pack_folder
from msdgr.runtime.session import Session
from msdgr.training.detector import stages as detector
from msdgr.training.face import pack as face_training
from msdgr.training.face.integers import export_in_integers
from tests.model.training.launch import command, torchrun, train
from tests.support import THRESHOLD, astronaut, eye, face, score, shared

PARTS = ("train", "validation", "calibration")


def faces(data):
    for person in range(1, 19):
        for photo in range(1, 4):
            save(orl(person, photo), data / PARTS[person % 3] / str(person) / f"{photo}.png")


def tells_apart(pack):
    return score(pack, face(39, 2), face(39)) > 3 > score(pack, face(31), face(39))


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def scenery(folder):
    for name in ("coffee", "brick", "rocket"):
        save(Image.fromarray(getattr(skimage.data, name)()), folder / f"{name}.png")
    cup = Image.fromarray(skimage.data.coffee()).convert("RGBA")
    save(cup.rotate(45, expand=True), folder / "cut-out.png")


def is_retrained(data, modality):
    return (data / "pack/network.onnx").read_bytes() != (pack_folder(modality) / "network.onnx").read_bytes()


def test_a_face_pack_learns_from_a_teacher_and_gets_yunet_as_its_detector(tmp_path, monkeypatch):
    """Writing the two networks takes most of a minute, and the test with two processes covers it."""

    def keep_the_embedded_networks(net, channels, folder):
        for path in pack_folder("face").glob("network*.onnx"):
            shutil.copy(path, folder)

    monkeypatch.setattr(face_training, "export_network", keep_the_embedded_networks)
    monkeypatch.setattr(face_training, "export_in_integers", lambda *_: None)
    faces(tmp_path)
    status = train(
        "face", tmp_path, "--start-from", "face", "--pack-id", "site-1",
        "--teacher", shared("models/mobilefacenet.onnx"), "--detector", shared("models/yunet_n_dynamic.onnx"),
        network=0, graphs=0.001,
    )  # fmt: skip
    assert status == 0
    pack = Pack(tmp_path / "pack")
    assert (pack.id, pack.manifest.detector) == ("site-1", "yunet")
    assert pack.manifest.layout != Manifest.read(pack_folder("face")).layout
    assert tells_apart(pack)
    assert pack.extract(encoded(astronaut())).box.x == pytest.approx(178, abs=12)
    assert "uses no checker" in train("checker", tmp_path / "train", "--pack", tmp_path / "pack")


def test_a_detector_is_trained_on_and_the_pack_keeps_its_templates(tmp_path, face_pack, monkeypatch):
    for name, count in {"POOL": 100, "FIRST_MINED": 4, "CHECKED_CANVASES": 16, "CHECKED_CROPS": 64}.items():
        monkeypatch.setattr(detector, name, count)
    faces(tmp_path)
    teacher = "--teacher", shared("models/yunet_n_dynamic.onnx")
    assert "pictures without faces" in train("detector", tmp_path, *teacher)
    scenery(tmp_path / "scenery")
    assert train("detector", tmp_path, *teacher, proposer=0.001, refiner=0.001) == 0
    pack = Pack(tmp_path / "pack")
    changed = {name for name, _ in pack.manifest.files.items() ^ face_pack.manifest.files.items()}
    assert changed == {"proposer.onnx", "refiner.onnx"}
    assert (
        pack.compare(pack.extract(face(39, 2)), [face_pack.extract(face(39)).template]).score[0] > THRESHOLD
    )


def test_patches_are_trained_on_and_the_pack_keeps_its_templates(tmp_path, face_pack, monkeypatch):
    """Writing a network takes long, so only the smallest is written. The others are checked in torch."""
    aligned, written = face_pack.extractor.capture(face(39)).pixels[None], {}

    def write_the_smallest(net, views, path):
        with torch.no_grad():
            outputs = net(torch.tensor(aligned))
        if path.name == "patch-half.onnx":
            export_in_integers(net, views, path)
        feature = (outputs[0] if isinstance(outputs, tuple) else outputs).numpy()
        written[path.name] = (feature * Session(path.read_bytes(), "cpu")(aligned)).sum()

    monkeypatch.setattr("msdgr.training.face.patch_pack.export_in_integers", write_the_smallest)
    monkeypatch.setattr("msdgr.training.face.integers.EXAMPLE_FACES", 24)
    monkeypatch.setattr("msdgr.training.face.copying.CPU_BATCH", 6)
    monkeypatch.setattr("msdgr.training.common.run.CHECKS", 1)
    faces(tmp_path)
    assert "mobilefacenet" in train("patches", tmp_path, "--pack", "face-2")
    assert train("patches", tmp_path, whole=0.001, upper=0, half=0.001) == 0
    assert written.keys() == {"network-int8.onnx", "patch-half.onnx"}
    assert min(written["network-int8.onnx"], written["patch-half.onnx"]) > 0.95
    assert not is_retrained(tmp_path, "face")
    pack = Pack(tmp_path / "pack")
    assert pack.manifest.files["patch-upper.onnx"] == face_pack.manifest.files["patch-upper.onnx"]
    assert pack.calibration.pairs.hidden_weight == pack.manifest.layout.hidden_weight
    assert pack.id == face_pack.id
    assert pack.calibration != face_pack.calibration
    assert tells_apart(pack)


def test_two_processes_fine_tune_a_pack_with_nothing_but_photos(tmp_path):
    faces(tmp_path)
    done = subprocess.run(
        [*torchrun(), *command("face", tmp_path, "--start-from", "face", network=0.001, graphs=0.001)],
        env=environment(GLOO_SOCKET_IFNAME="lo"), capture_output=True, text=True, timeout=600,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("The pack is in") == 1
    assert is_retrained(tmp_path, "face")
    pack = Pack(tmp_path / "pack", device="cpu")
    assert tells_apart(pack)
    aligned = pack.extractor.capture(face(1)).pixels[None]
    in_floats = Session((tmp_path / "pack/network.onnx").read_bytes(), "cpu")(aligned)
    assert 0.97 < (pack.extractor.network(aligned) * in_floats).sum() < 0.9999
    assert "a finished pack" in train("face", tmp_path, "--start-from", "face")
    shutil.rmtree(tmp_path / "pack")
    scenery(tmp_path / "scenery")
    assert "other data" in train("face", tmp_path, "--start-from", "face")


def test_an_iris_pack_is_trained_on_from_the_shipped_one(tmp_path, iris_pack):
    for number in range(14):
        for photo in range(5):
            pixels = decode(eye(number, photo))
            save(Image.fromarray(pixels), tmp_path / PARTS[number % 3] / str(number) / f"{photo}.png")
            found = iris_pack.extractor.segmenter.find(np.ascontiguousarray(pixels[..., 0]))
            if number < 6:
                mask = Image.fromarray((255 * found.visible).astype(np.uint8))
                mask = mask.transform(
                    pixels.shape[1::-1], Image.Transform.AFFINE, found.into_view.ravel().tolist()
                )
                save(mask, tmp_path / "masks" / str(number) / f"{photo}.png")
    scenery(tmp_path / "not-eyes")
    status = train(
        "iris", tmp_path, "--start-from", "iris", "--iris-features", "fusion",
        segmenter=0.0001, self_training=0.0001, network=0.001,
    )  # fmt: skip
    assert status == 0
    pack = Pack(tmp_path / "pack")
    assert [scale.name for scale in pack.manifest.layout.scales] == ["small", "medium", "large", "gabor"]
    assert is_retrained(tmp_path, "iris")
    assert score(pack, eye(15, 1), eye(15)) > 3 > score(pack, eye(14), eye(15))


@pytest.mark.parametrize(
    ("what", "flags", "cause"),
    [
        ("face", ("--detector", "nowhere.onnx"), "neither a file"),
        ("face", ("--minutes", "lunch=5"), "backbone, network, graphs"),
        ("face", ("--teacher", pack_folder("face") / "network.onnx"), "is not a face model"),
        ("face", ("--teacher", pack_folder("face") / "scoring.json"), "is not an ONNX model"),
        ("face", ("--start-from", "face", "--face-network", "resnet-50"), "has the network mobilefacenet"),
        ("face", ("--start-from", "face-2"), "cannot be trained"),
        ("face", ("--start-from", "iris"), "is not for the modality face"),
        ("iris", ("--start-from", "iris", "--iris-network", "paper"), "has the network narrow"),
        ("iris", (), "holds no photos"),
        ("iris", ("--start-from", "face"), "is not for the modality iris"),
        ("checker", ("--pack", "iris"), "is not for the modality face"),
    ],
)
def test_a_job_that_would_fail_is_refused_at_once(tmp_path, what, flags, cause):
    assert cause in train(what, tmp_path, *flags)


def test_folders_that_are_not_of_single_eyes_are_named(tmp_path):
    faces(tmp_path)
    assert "show no iris" in train("iris", tmp_path)
    save(orl(3, 9), tmp_path / "train/3/left/9.png")
    assert "both eyes" in train("iris", tmp_path)
