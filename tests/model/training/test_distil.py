import numpy as np
import torch
from torch.nn import functional as F

from msdgr.capture.face.yunet import YuNet
from msdgr.nn.edgenext import EdgeNeXt
from msdgr.nn.face import FEATURES
from msdgr.training.common import run as runs
from msdgr.training.face.distil_edgenext import Teacher, distil, sample_of
from msdgr.training.face.occluders import Occluders
from msdgr.training.face.photos import load_faces
from msdgr.training.face.scenery import Scenery
from msdgr.training.face.views import FaceViews
from tests.support import astronaut, shared


def test_a_random_backbone_moves_towards_the_teacher(tmp_path, monkeypatch):
    monkeypatch.setattr(runs.time, "monotonic", iter(range(1000)).__next__)  # a second a step
    monkeypatch.setattr(runs, "CHECKS", 1)
    monkeypatch.setattr("msdgr.training.face.distil_edgenext.SENSITIVITY_BATCHES", 8)
    torch.manual_seed(0)
    labeller = YuNet(shared("models/yunet_n_dynamic.onnx").read_bytes())
    faces = load_faces(shared("data/lfw-sample"), tmp_path / "faces", labeller.faces_in)
    scene = astronaut().crop((0, 250, 512, 512))
    scenery = Scenery([np.asarray(scene)], [np.asarray(scene.convert("RGBA"))])
    views = FaceViews(faces, scenery, Occluders(faces, scenery), np.random.default_rng(0))
    teacher = Teacher(shared("models/edgeface_xs.safetensors"), sample_of(faces, 200))
    student, maps = EdgeNeXt(FEATURES), teacher(sample_of(faces, 32))

    @torch.no_grad()
    def head_agreement():
        return F.cosine_similarity(student.head(maps[-2]), maps[-1]).mean()

    before = head_agreement()
    distil(student, teacher, views, faces, tmp_path / "backbone.safetensors", minutes=1)
    assert abs(before) < 0.2
    assert head_agreement() > before + 0.25
