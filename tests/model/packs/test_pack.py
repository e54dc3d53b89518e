import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings

from msdgr import Pack, SetupError
from msdgr.packs.manifest import Manifest
from msdgr.packs.pack import embedded_ids, pack_folder
from msdgr.runtime.session import refuse_both_builds
from msdgr.training.common.packing import seal
from tests.support import damaged, eye, face, score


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


@pytest.mark.parametrize("name", ["manifest.json", "scoring.json", "network.onnx"])
def test_a_damaged_file_under_the_right_hash_is_refused_or_works(tmp_path, name):
    folder = shutil.copytree(pack_folder("iris"), tmp_path / "pack")
    manifest = Manifest.read(folder)

    @settings(max_examples=25)
    @given(damaged((folder / name).read_bytes()))
    def check(data):
        (folder / name).write_bytes(data)
        if name != "manifest.json":
            seal(manifest, folder, [name])
        try:
            pack = Pack(folder)
        except SetupError:
            return
        assert score(pack, eye(0), eye(2)) >= 0

    check()


@pytest.mark.parametrize("pack_id", embedded_ids())
def test_an_embedded_pack_states_its_terms_and_accuracy(pack_id):
    pack = Pack(pack_id)
    assert pack.id == pack_id
    assert pack.manifest.accuracy
    assert "research and evaluation" in (pack_folder(pack_id) / "MODEL_CARD.md").read_text()


def test_two_builds_of_one_library_are_refused():
    refuse_both_builds("numpy", "a-library-that-is-not-installed")
    with pytest.raises(SetupError, match="both installed"):
        refuse_both_builds("numpy", "pillow")


def test_onnx_runtime_s_telemetry_is_off(tmp_path):
    """When it is on, it keeps a device id under the home folder."""
    subprocess.run([sys.executable, "-c", "import msdgr; msdgr.Pack()"], env={"HOME": tmp_path}, check=True)
    assert not list(tmp_path.iterdir())
