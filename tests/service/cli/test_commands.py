import json

import pytest
from PIL import Image

from tests.service.servers import free_port
from tests.support import eye, face


@pytest.fixture(autouse=True)
def photos(tmp_path):
    files = {"a.png": face(5), "b.png": face(5, 2), "other.png": face(39), "notes.png": b"not a photo"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)


def test_compare_needs_no_server_and_draws_its_explanation(msdgr, rest, tmp_path):
    done = msdgr(
        "compare", "b.png", "a.png", "--picture", "out.png", "--json", MSDGR_URL="", MSDGR_API_KEY=""
    )
    assert done.returncode == 0
    served = rest.verify(face(5, 2), reference_image=face(5))
    for field in ("score", "scores"):
        assert json.loads(done.stdout)[field] == pytest.approx(served[field], abs=1e-3)
    with Image.open(tmp_path / "out.png") as picture:
        assert len(picture.getcolors(10**6)) > 256  # The photos are grey, so the colours are the nodes.


def test_compare_takes_irises(msdgr, tmp_path):
    for photo in (0, 1):
        (tmp_path / f"{photo}.bmp").write_bytes(eye(0, photo))
    assert msdgr("compare", "0.bmp", "1.bmp", "--modality", "iris", "--picture", "out.jpg").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["other.png"], 1, "no match"),
        (["notes.png"], 2, "notes.png"),
        (["b.png", "--picture", "a.png"], 2, "overwrite"),
        (["missing.png"], 2, "does not exist"),
    ],
)
def test_compare_s_other_outcomes(msdgr, tmp_path, arguments, status, words):
    done = msdgr("compare", "a.png", *arguments)
    assert done.returncode == status
    assert words in done.stdout + done.stderr
    assert (tmp_path / "a.png").read_bytes() == face(5)


def test_a_script_can_act_on_the_exit_code(msdgr, rest):
    name = "Отдел 7/Zoë"
    assert msdgr("enroll", name, "a.png", "--metadata", '{"badge": 7}').returncode == 0
    assert rest.subject(name)["metadata"] == {"badge": 7}
    assert [msdgr("verify", name, photo).returncode for photo in ("b.png", "other.png")] == [0, 1]
    found, stranger = (msdgr("identify", photo, "--json") for photo in ("b.png", "other.png"))
    assert (found.returncode, json.loads(found.stdout)["subject_id"]) == (0, name)
    assert (stranger.returncode, json.loads(stranger.stdout)["subject_id"]) == (1, None)
    refused = msdgr("identify", "notes.png", "--json")
    assert (refused.returncode, json.loads(refused.stdout)["code"]) == (2, "bad_image")


def test_several_frames_give_one_decision_and_a_refusal_gives_its_reason(quick_msdgr, rest):
    rest.enroll("ann", face(5))
    for command in (["verify", "ann"], ["identify"]):
        answer = json.loads(quick_msdgr(*command, "notes.png", "b.png", "--json").stdout)
        assert (answer["reason"], answer["frame"], answer["frames_used"]) == ("matched", 1, 1)
    rest.update("ann", suspended=True)
    for command in (["verify", "ann"], ["identify"]):
        assert quick_msdgr(*command, "b.png", status=1).stdout.endswith(": suspended\n")


def test_explain_prints_what_each_region_contributed(quick_msdgr, rest):
    rest.enroll("ann", face(5))
    explanation = rest.verify(face(5, 2), "ann")["explanation"]
    regions = [*explanation["regions"], {"name": "base", "contribution": explanation["base"]}]
    for command in (["verify", "ann", "b.png"], ["identify", "b.png"], ["compare", "b.png", "a.png"]):
        _, *lines = quick_msdgr(*command, "--explain").stdout.splitlines()
        printed = {line.split()[0]: float(line.split()[1]) for line in lines}
        assert printed == pytest.approx({each["name"]: each["contribution"] for each in regions}, abs=2e-3)


def test_a_failure_of_the_service_is_not_a_miss(msdgr):
    assert msdgr("identify", "a.png", MSDGR_API_KEY="wrong").returncode == 3
    assert msdgr("identify", "a.png", "--url", f"http://127.0.0.1:{free_port()}").returncode == 3
