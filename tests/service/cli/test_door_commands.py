"""The flags of `msdgr verify` and `msdgr identify` for doors. They go through the Python client."""

import json

from PIL import Image

from examples.orl import orl
from tests.support import face, side_by_side


def test_identify_prints_a_line_for_each_face_and_exits_as_the_largest(quick_msdgr, rest, tmp_path):
    rest.enroll("ann", face(1))
    side_by_side(orl(1, 3), orl(5, 3).resize((184, 224), Image.Resampling.BICUBIC)).save(tmp_path / "two.png")
    stranger, ann = quick_msdgr("identify", "two.png", "--max-faces", 5, status=1).stdout.splitlines()
    assert stranger.startswith("face at ")
    assert ": no match" in stranger
    assert ": ann: match" in ann
    done = quick_msdgr("identify", "two.png", "--max-faces", 5, "--camera", "lobby", "--json", status=1)
    second = json.loads(done.stdout)["faces"][1]
    assert rest.call("GetDecision", decision_id=second["decision_id"])["camera"] == "lobby"


def test_a_face_that_is_not_live_is_refused_with_the_cause(quick_msdgr, rest, tmp_path):
    rest.enroll("ann", face(1))
    (tmp_path / "tight.png").write_bytes(face(1, 3))
    for command in (["verify", "ann"], ["identify"]):
        line = quick_msdgr(*command, "tight.png", "--liveness", "require", status=1).stdout
        assert "not_live. Too little shows around the face" in line
        assert "Too little shows" in quick_msdgr(*command, "tight.png", "--liveness", "observe").stdout
