import cv2
import numpy as np
import pytest
import torch

from examples.orl import orl
from msdgr.capture.decoding import decode
from msdgr.nn.detector import Proposer, Refiner
from msdgr.nn.face import face_network
from msdgr.nn.iris import iris_network
from msdgr.nn.segmenter import Segmenter
from msdgr.packs.pack import pack_folder
from msdgr.runtime.session import Session
from msdgr.training.common.export import load_weights
from tests.support import eye


def faces(side):
    return [np.asarray(orl(person, 1).resize((side, side))) for person in range(1, 8)]


def eyes(iris_pack, as_strips):
    images = [decode(eye(number)) for number in range(7)]
    if as_strips:
        return [iris_pack.extractor.capture(pixels).pixels for pixels in images]
    return [cv2.resize(pixels[..., 0], (128, 128)) for pixels in images]


@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize(
    ("pack", "file", "build", "images"),
    [
        ("face", "network.onnx", face_network, lambda _: faces(112)),
        ("face", "proposer.onnx", Proposer, lambda _: faces(40)),
        ("face", "refiner.onnx", Refiner, lambda _: faces(64)),
        ("iris", "network.onnx", iris_network, lambda pack: eyes(pack, as_strips=True)),
        ("iris", "segmenter.onnx", Segmenter, lambda pack: eyes(pack, as_strips=False)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_shipped_files_agree_with_torch(pack, file, build, images, batch, iris_pack):
    path, net, pixels = pack_folder(pack) / file, build().eval(), np.stack(images(iris_pack)[:batch])
    load_weights(net, path)
    with torch.no_grad():
        wanted = net(torch.from_numpy(pixels))
    wanted = wanted if isinstance(wanted, tuple) else [wanted]
    for ours, theirs in zip(Session(path.read_bytes(), "cpu").outputs(pixels), wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)
