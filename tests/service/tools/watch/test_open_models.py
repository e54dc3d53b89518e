"""`msdgr watch` with a pack that holds none of msdgr's weights."""

import subprocess
import sys

import pytest

from examples.orl import orl
from examples.video import empty, walk, write_video
from msdgr.packs.manifest import EMBEDDED
from msdgr.packs_add.adding import Options, add_pack
from tests.model.packs_add.test_adding import orl_folder
from tests.support import shared

# Runs the command, and prints the name of each file that it opens.
TELLING = """
import sys
sys.addaudithook(lambda event, given: event == "open" and print("opened", given[0], file=sys.stderr))
from msdgr_service.cli.main import app
app()
"""


@pytest.mark.slow
def test_a_pack_with_yunet_follows_people_and_no_embedded_file_is_opened(variables, tmp_path):
    staff, pack = orl_folder(tmp_path / "staff", range(10, 23), range(1, 4)), tmp_path / "pack"
    options = Options(str(shared("models/yunet_n_dynamic.onnx")), "rgb", jobs=1)
    add_pack(str(shared("models/mobilefacenet.onnx")), staff, pack, options)
    visits = [walk(orl(person, 2), orl(person, 3), seconds=1) for person in (5, 39, 9)]
    video = write_video(tmp_path / "door.mp4", [frame for each in visits for frame in (*each, *empty(2))])
    command = [sys.executable, "-c", TELLING, "watch", video, "--pack", pack]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True, timeout=120)
    assert [line.split()[-1] for line in done.stdout.splitlines()] == ["ann", "no_match", "bob"]
    assert f"opened {pack / 'yunet.onnx'}" in done.stderr
    assert str(EMBEDDED) not in done.stderr


def test_a_pack_for_irises_is_refused(watch, tmp_path):
    video = write_video(tmp_path / "door.mp4", empty(0.1))
    assert "not for faces" in watch(video, "--pack", "iris", status=2).stderr
