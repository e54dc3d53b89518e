import numpy as np
import torch
from torch.nn import functional as F

from msdgr.nn.mobilefacenet import FEATURES, Bottleneck, MobileFaceNet
from msdgr.packs_add.backbone import read_backbone
from msdgr.training.common import run as runs
from msdgr.training.face import distil_mobilefacenet
from msdgr.training.face.distil_mobilefacenet import distil, narrow
from msdgr.training.face.occluders import Occluders
from msdgr.training.face.onnx_teacher import OnnxTeacher, sample_of
from msdgr.training.face.photos import load_faces
from msdgr.training.face.scenery import Scenery
from msdgr.training.face.views import FaceViews
from tests.support import orl, shared


@torch.no_grad()
def test_narrowing_a_block_loses_nothing_when_its_spare_channels_are_copies():
    torch.manual_seed(0)
    wide, slim = Bottleneck(8, 8, 8, 1, spare=0.5), Bottleneck(8, 8, 8, 1, spare=0)
    for name, values in wide.state_dict().items():
        if name.startswith(("expand", "filter")):
            values[:4] = values[8:]
    inputs, unseen = torch.randn(2, 32, 8, 7, 7)
    slim.load_state_dict(narrow(wide, inputs))
    assert (slim(unseen) - wide(unseen)).std() < 0.01 * (wide(unseen) - unseen).std()


@torch.no_grad()
def test_the_cells_add_up_to_the_global_feature():
    net = MobileFaceNet()
    *maps, feature = net(torch.tensor(np.asarray(orl(1, 1).convert("RGB").resize((112, 112))))[None].float())
    assert torch.allclose(net.by_cell(maps[-1]).sum(0), feature, atol=1e-4 * feature.abs().max())


def test_a_random_mobilefacenet_moves_towards_an_onnx_teacher(face_pack, tmp_path, monkeypatch):
    model = read_backbone(shared("models/mobilefacenet.onnx"))
    monkeypatch.setattr(runs.time, "monotonic", iter(range(1000)).__next__)  # Each step counts as a second.
    monkeypatch.setattr(runs, "CHECKS", 1)
    monkeypatch.setattr(distil_mobilefacenet, "CHECKED_IMAGES", 8)
    monkeypatch.setattr(distil_mobilefacenet, "FIRST_IMAGES", 16)
    torch.manual_seed(0)
    for person in range(1, 9):
        (tmp_path / "faces" / str(person)).mkdir(parents=True)
        for photo in range(1, 4):
            orl(person, photo).save(tmp_path / "faces" / str(person) / f"{photo}.png")
    faces = load_faces(tmp_path / "faces", tmp_path / "cache", face_pack.extractor.detector.find)
    scenery, sample = Scenery.painted(), sample_of(faces, 24)
    views = FaceViews(faces, scenery, Occluders(faces, scenery), np.random.default_rng(0))
    teacher, student = OnnxTeacher(model, faces, sample, FEATURES, "cpu"), MobileFaceNet()
    *maps, feature = teacher(sample)

    @torch.no_grad()
    def agreements():
        """Compare the first block and the head with the teacher's, each on the teacher's input."""
        first = student.blocks[0](student.scaled(sample)).movedim(1, -1)
        head = student.head((maps[-1] - student.usual_cells).flatten(1))
        return np.array(
            [F.cosine_similarity(first, maps[0], dim=-1).mean(), F.cosine_similarity(head, feature).mean()]
        )

    before = agreements()
    distil(student, teacher, views, faces, tmp_path / "backbone.safetensors", minutes=0.3)
    assert teacher.teaches_blocks
    assert (agreements() > before + 0.2).all()
