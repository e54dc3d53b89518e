import numpy as np
import pytest
import torch

from examples.orl import orl
from msdgr.nn.face import face_network
from msdgr.nn.losses import margin_classification
from msdgr.training.common import run as runs
from msdgr.training.face.network import train_face_network
from msdgr.training.face.occluders import Occluders
from msdgr.training.face.photos import load_faces
from msdgr.training.face.scenery import Scenery
from msdgr.training.face.views import FaceViews


def test_the_margin_loss_worked_out_on_paper_leaves_relatives_out():
    cosines, relatives = torch.tensor([[0.5, 0.25, 0.9]]), torch.tensor([[True, False, True]])
    assert margin_classification(cosines, torch.tensor([0]), relatives).item() == pytest.approx(np.log(2))


def test_resnet_101_has_the_paper_s_blocks_and_nodes():
    net = face_network("resnet-101")
    counts = [
        sum(isinstance(m, torch.nn.Conv2d) and m.kernel_size == (3, 3) for m in stage.modules())
        for stage in net.backbone.stages
    ]
    assert [sum(counts[:2]), *counts[2:]] == [32, 60, 6]
    assert [(grid.shape[0], len(grid.anchors)) for grid in net.graphs.grids] == [(28, 64), (14, 32), (7, 16)]


def test_random_weights_learn_from_labels_alone(tmp_path, face_pack, monkeypatch):
    for person in range(1, 5):
        (tmp_path / f"set/{person}").mkdir(parents=True)
        for photo in range(1, 5):
            orl(person, photo).save(tmp_path / f"set/{person}/{photo}.png")
    faces, scenery = (
        load_faces(tmp_path / "set", tmp_path / "cache", face_pack.extractor.detector.find),
        Scenery.painted(),
    )
    views, margins = FaceViews(faces, scenery, Occluders(faces, scenery), np.random.default_rng(0)), []
    descend = runs.Run.descend

    def watched(run, **losses):
        margins.extend([losses["margin"].item()] if "margin" in losses else [])
        descend(run, **losses)

    monkeypatch.setattr(runs.Run, "descend", watched)
    monkeypatch.setattr(runs.Run, "rates", lambda run: (run.model.train() and 1.0 for _ in range(20)))
    monkeypatch.setattr("msdgr.training.face.network.STRANGERS", 0)
    monkeypatch.setattr("msdgr.training.face.network.PEOPLE", 4)
    torch.manual_seed(0)
    train_face_network(face_network(), None, views, views, tmp_path / "network.safetensors", minutes=1)
    assert np.mean(margins[-5:]) < 0.9 * np.mean(margins[:5])
