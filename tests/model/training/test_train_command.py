"""`msdgr train`, for seconds, from folders to a pack that matches."""

import shutil
import subprocess
import warnings
from unittest import mock

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from examples.local_service import MSDGR, environment
from examples.orl import encoded, orl
from msdgr import Pack
from msdgr.capture.decoding import decode
from msdgr.packs.pack import pack_folder
from msdgr.runtime.session import Session
from msdgr.training.detector import stages as detector
from msdgr.training.face.distil_edgenext import Teacher
from msdgr_service.cli.main import main
from tests.model.training.launch import torchrun
from tests.support import astronaut, eye, face, score, shared

PARTS = ("train", "validation", "calibration")


def command(data, *flags, **minutes):
    stages = [f"--minutes={stage.replace('_', '-')}={time}" for stage, time in minutes.items()]
    return list(
        map(str, [MSDGR, "train", data, "--out", data / "pack", "--work", data / "work", *flags, *stages])
    )


def train(data, *flags, **minutes):
    """0, or the command's complaint. In this process, since a new one takes long to import torch."""
    with mock.patch("sys.argv", command(data, *flags, **minutes)), pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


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


def test_a_face_pack_is_trained_on_from_the_shipped_one(tmp_path, monkeypatch):
    monkeypatch.setattr(detector, "POOL", 100)
    faces(tmp_path)
    scenery(tmp_path / "scenery")
    status = train(
        tmp_path,
        *("--start-from", "face", "--pack-id", "site-1"),
        *("--teacher", shared("models/edgeface_xs.safetensors")),
        *("--detector-teacher", shared("models/yunet_n_dynamic.onnx")),
        proposer=0.001, refiner=0.001, network=0.001, graphs=0.001,
    )  # fmt: skip
    assert status == 0
    pack = Pack(tmp_path / "pack")
    assert pack.id == "site-1"
    assert is_retrained(tmp_path, "face")
    assert tells_apart(pack)


def test_a_mobilefacenet_pack_also_gets_its_network_in_integers(tmp_path, monkeypatch):
    monkeypatch.setattr("msdgr.packs.extractor.has_vnni", lambda: True)
    faces(tmp_path)
    assert train(tmp_path, "--start-from", "face-3", network=0, graphs=0.001) == 0
    pack = Pack(tmp_path / "pack", device="cpu")
    assert tells_apart(pack)
    aligned = pack.extractor.capture(face(1)).pixels[None]
    in_floats = Session((tmp_path / "pack/network.onnx").read_bytes(), "cpu")(aligned)
    assert 0.97 < (pack.extractor.network(aligned) * in_floats).sum() < 0.9999


def test_two_processes_fine_tune_a_pack_with_nothing_but_photos(tmp_path):
    faces(tmp_path)
    done = subprocess.run(
        [*torchrun(), *command(tmp_path, "--start-from", "face", network=0.01, graphs=0.001)],
        env=environment(GLOO_SOCKET_IFNAME="lo"), capture_output=True, text=True, timeout=600,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("The pack is in") == 1
    assert is_retrained(tmp_path, "face")
    assert tells_apart(Pack(tmp_path / "pack"))
    assert "a finished pack" in train(tmp_path, "--start-from", "face")
    shutil.rmtree(tmp_path / "pack")
    scenery(tmp_path / "scenery")
    assert "other data" in train(tmp_path, "--start-from", "face")


def test_graph_blocks_go_on_a_frozen_onnx_backbone_with_yunet_as_the_detector(tmp_path):
    class InBgr(torch.nn.Module):
        """The teacher as a stranger might export it: channels first, BGR, and for one image."""

        def __init__(self):
            super().__init__()
            self.net = Teacher(shared("models/edgeface_xs.safetensors"), torch.zeros(1, 112, 112, 3)).net

        def forward(self, pixels):
            return self.net(pixels[:, [2, 1, 0]].permute(0, 2, 3, 1))[-1]

    faces(tmp_path)
    (tmp_path / "model").mkdir()
    model = InBgr().eval()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model, (torch.zeros(1, 3, 112, 112),), tmp_path / "model/m.onnx", dynamo=False, opset_version=17
        )
    status = train(
        tmp_path,
        "--backbone",
        tmp_path / "model",
        "--detector",
        shared("models/yunet_n_dynamic.onnx"),
        graphs=0.02,
    )
    assert status == 0
    pack = Pack(tmp_path / "pack")
    assert pack.manifest.files.keys() == {"yunet.onnx", "network.onnx", "scoring.json"}
    assert tells_apart(pack)
    assert pack.extract(encoded(astronaut())).box.x == pytest.approx(178, abs=12)
    aligned = np.random.default_rng(0).integers(0, 256, (112, 112, 1), np.uint8).repeat(3, 2)
    wanted = torch.nn.functional.normalize(model.net(torch.from_numpy(aligned)[None].float())[-1])[0]
    assert pack.extractor.template_of(aligned, np.eye(2, 3)).embedding @ wanted.numpy() > 0.999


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
        tmp_path,
        *("--modality", "iris", "--start-from", "iris", "--iris-features", "fusion"),
        segmenter=0.0001, self_training=0.0001, network=0.001,
    )  # fmt: skip
    assert status == 0
    pack = Pack(tmp_path / "pack")
    assert [scale.name for scale in pack.manifest.layout.scales] == ["small", "medium", "large", "gabor"]
    assert is_retrained(tmp_path, "iris")
    assert score(pack, eye(15, 1), eye(15)) > 3 > score(pack, eye(14), eye(15))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--backbone", "nowhere.onnx"), "neither a file"),
        (("--backbone", pack_folder("face")), "3 ONNX files"),
        (("--backbone", pack_folder("face") / "network.onnx"), "is not a face model"),
        (("--backbone", f"{pack_folder('face')}/network.onnx#00"), "has the SHA-256"),
        (("--minutes", "lunch=5"), "proposer, refiner, backbone, network"),
        (("--backbone", "any.onnx", "--minutes", "network=5"), "proposer, refiner, graphs"),
        (("--teacher", pack_folder("face") / "network.onnx"), "is not a face model"),
        (("--teacher", pack_folder("face") / "scoring.json"), "is not EdgeFace-XS"),
        (("--start-from", "face", "--face-network", "resnet-50"), "has the network edgenext"),
        (("--modality", "iris", "--start-from", "iris", "--iris-network", "paper"), "has the network narrow"),
        (("--modality", "iris"), "holds no photos"),
        (("--modality", "iris", "--start-from", "face"), "is not for the modality iris"),
    ],
)
def test_a_job_that_would_fail_is_refused_at_once(tmp_path, flags, cause):
    assert cause in train(tmp_path, *flags)


def test_the_default_network_is_refused_too_when_the_pack_has_another(tmp_path):
    shutil.copytree(pack_folder("face"), tmp_path / "theirs")
    manifest = tmp_path / "theirs/manifest.json"
    manifest.write_text(manifest.read_text().replace('"edgenext"', '"resnet-50"'))
    complaint = train(tmp_path, "--start-from", tmp_path / "theirs", "--face-network", "edgenext")
    assert "has the network resnet-50" in complaint


def test_folders_that_are_not_of_single_eyes_are_named(tmp_path):
    faces(tmp_path)
    assert "show no iris" in train(tmp_path, "--modality", "iris")
    save(orl(3, 9), tmp_path / "train/3/left/9.png")
    assert "both eyes" in train(tmp_path, "--modality", "iris")
