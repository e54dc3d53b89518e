import numpy as np
import skimage.data
from PIL import Image

from examples.orl import orl
from msdgr import Pack
from msdgr.packs.face import CHECKER_FILE
from msdgr.training.detector.drawings import draw_face
from tests.model.training.launch import train


def test_a_checker_is_trained_and_added_to_a_copy_of_a_pack(tmp_path, monkeypatch):
    for name in ("FIRST_SAMPLES", "CHECKED_SAMPLES"):
        monkeypatch.setattr(f"msdgr.training.detector.checker.{name}", 64)
    for part, people in (("train", (1, 2, 3)), ("validation", (4, 5))):
        for person in people:
            (folder := tmp_path / part / str(person)).mkdir(parents=True)
            orl(person, 1).save(folder / "1.png")
        (folder := tmp_path / "not-people" / part).mkdir(parents=True)
        Image.fromarray(skimage.data.chelsea()).save(folder / "cat.jpg")
        for seed in range(6):
            Image.fromarray(draw_face(np.random.default_rng(seed))).save(folder / f"{seed}.png")
    assert train("checker", tmp_path, checker=0.001) == 0
    assert "new or an empty folder" in train("checker", tmp_path)
    pack = Pack(tmp_path / "pack")
    assert CHECKER_FILE in pack.manifest.files
    crop = np.asarray(orl(1, 1).convert("RGB").resize((64, 64)))[None]
    own, shared = (each.extractor.finder.checker(crop) for each in (pack, Pack("face")))
    assert own.shape == (1, 2)
    assert np.isfinite(own).all()
    assert not np.allclose(own, shared)
