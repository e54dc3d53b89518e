import shutil

import pytest

from msdgr import Pack, SetupError
from msdgr.packs.pack import embedded_ids, pack_folder
from msdgr.packs.runtime import refuse_twins
from tests.support import face, score


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(pack_folder("face"), tmp_path / "pack")


def test_a_pack_loads_from_a_folder(copy, face_pack):
    assert score(Pack(copy), face(1, 2), face(1)) == score(face_pack, face(1, 2), face(1))


@pytest.mark.parametrize("name", ["network.onnx", "refiner.onnx", "scoring.json", "manifest.json"])
def test_a_pack_with_a_changed_file_does_not_load(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-5])
    with pytest.raises(SetupError, match=str(copy)):
        Pack(copy)


@pytest.mark.parametrize("pack_id", embedded_ids())
def test_an_embedded_pack_states_its_terms_and_accuracy(pack_id):
    pack = Pack(pack_id)
    assert pack.id == pack_id
    assert pack.manifest.accuracy
    assert "research and evaluation" in (pack_folder(pack_id) / "MODEL_CARD.md").read_text()


def test_two_builds_of_one_library_are_refused():
    refuse_twins("numpy", "a-library-that-is-not-installed")
    with pytest.raises(SetupError, match="both installed"):
        refuse_twins("numpy", "pillow")
