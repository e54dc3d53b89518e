"""`msdgr train`, for seconds, from folders to a pack that matches."""

import subprocess

import numpy as np
import pytest
import skimage.data
from PIL import Image

from examples.local_service import MSDGR, environment
from examples.orl import orl
from msdgr import Pack
from msdgr.capture.decoding import decode
from msdgr.packs.pack import pack_folder
from tests.support import albums, eye, face, score, shared

PARTS = ("train", "validation", "calibration")


def train(data, *flags, **minutes):
    stages = [
        part for stage, time in minutes.items() for part in ("--minutes", f"{stage.replace('_', '-')}={time}")
    ]
    command = [MSDGR, "train", data, "--out", data / "pack", "--work", data / "work", *flags, *stages]
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=600)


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


def test_a_face_pack_is_trained_on_from_the_shipped_one(tmp_path):
    for person in range(1, 25):
        for photo in range(1, 5):
            save(orl(person, photo), tmp_path / PARTS[person % 3] / str(person) / f"{photo}.png")
    scenery(tmp_path / "scenery")
    done = train(
        tmp_path,
        *("--start-from", "face", "--pack-id", "site-1"),
        *("--teacher", shared("models/edgeface_xs.safetensors")),
        *("--detector-teacher", shared("models/yunet_n_dynamic.onnx")),
        proposer=0.001, refiner=0.001, network=0.001,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    pack = Pack(tmp_path / "pack")
    assert pack.id == "site-1"
    assert is_retrained(tmp_path, "face")
    assert score(pack, face(39, 2), face(39)) > 3 > score(pack, face(31), face(39))


def test_an_iris_pack_is_trained_on_from_the_shipped_one(tmp_path, iris_pack):
    for number, album in enumerate(albums("mmu1-sample")[:14]):
        for path in album:
            pixels = decode(path.read_bytes())
            save(Image.fromarray(pixels), tmp_path / PARTS[number % 3] / str(number) / f"{path.stem}.png")
            found = iris_pack.extractor.segmenter.find(np.ascontiguousarray(pixels[..., 0]))
            if number < 6:
                mask = Image.fromarray((255 * found.visible).astype(np.uint8))
                mask = mask.transform(
                    pixels.shape[1::-1], Image.Transform.AFFINE, found.into_view.ravel().tolist()
                )
                save(mask, tmp_path / "masks" / str(number) / f"{path.stem}.png")
    scenery(tmp_path / "not-eyes")
    done = train(
        tmp_path,
        *("--modality", "iris", "--start-from", "iris", "--iris-features", "fusion"),
        segmenter=0.0001, self_training=0.0001, network=0.001,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    pack = Pack(tmp_path / "pack")
    assert [scale.name for scale in pack.manifest.layout.scales] == ["small", "medium", "large", "gabor"]
    assert is_retrained(tmp_path, "iris")
    assert score(pack, eye(15, 1), eye(15)) > 3 > score(pack, eye(14), eye(15))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "--teacher"),
        (("--minutes", "lunch=5"), "proposer, refiner, backbone, network"),
        (("--modality", "iris"), "holds no photos"),
        (("--modality", "iris", "--start-from", "face"), "is not for the modality iris"),
    ],
)
def test_a_job_that_would_fail_is_refused_at_once(tmp_path, flags, cause):
    done = train(tmp_path, *flags)
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
