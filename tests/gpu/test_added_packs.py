"""Packs from `packs add` run in batches, unless their model insists on one face at a time."""

from unittest.mock import patch

import numpy as np
import pytest

from msdgr.packs_add.alone import lone_network
from msdgr.packs_add.backbone import read_backbone
from msdgr.packs_add.faces import Faces, read_people
from msdgr.packs_add.joined import joined_network
from msdgr.packs_add.model import Model
from msdgr.runtime import gpu
from msdgr.runtime.batching import Batcher
from msdgr.runtime.session import Session
from tests.model.packs_add.models import tiny_model
from tests.support import face

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate provider")


@pytest.fixture(scope="module")
def faces(tmp_path_factory, face_pack):
    folder = tmp_path_factory.mktemp("staff")
    for person in range(1, 7):
        (folder / f"{person}.png").write_bytes(face(person))
    with patch("msdgr.packs_add.faces.check_enough"):
        return Faces.read(read_people(folder), face_pack.extractor, "largest", 1)


@pytest.mark.parametrize(
    ("head", "joined", "batches"),
    [
        ("flatten", True, True),
        ("channels last", False, True),
        ("not linear", False, True),
        ("batch of one, not linear", False, False),
    ],
)
def test_a_batch_gives_what_single_faces_give(
    head, joined, batches, faces, face_pack, cuda, tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(gpu, "BATCH_SIZES", (1, 4))
    pixels = np.stack(faces.pixels)
    model = Model.of(read_backbone(tiny_model(tmp_path / "m.onnx", head)), "rgb", pixels[:2], "cpu")
    given = model, model.session(pixels), faces
    network = joined_network(*given, face_pack, 1) if joined else lone_network(*given)
    graph = network.graph.SerializeToString()
    on_cpu, on_gpu = (Session(graph, device, batched=False) for device in ("cpu", cuda))
    assert isinstance(on_gpu._run, Batcher) == batches
    for found, wanted in zip(on_gpu.outputs(pixels[:3]), on_cpu.outputs(pixels[:3]), strict=True):
        assert found.shape == wanted.shape
        assert np.linalg.norm(found - wanted) <= 0.03 * np.linalg.norm(wanted)
    assert "onnxruntime" not in capfd.readouterr().err
