import pytest

from msdgr.errors import SetupError
from msdgr_service.tools.watch.config import Camera, read_cameras

CAMERA = '[[camera]]\nsource = "rtsp://admin:hunter2@door.test/stream"\n'


@pytest.mark.parametrize(
    ("source", "label"),
    [
        ("rtsp://admin:hunter2@door.test:554/stream", "door.test:554"),
        ("rtsp://admin:hun@ter2@[::1]/stream", "[::1]"),
        ("rtsp://door.test/user=admin&password=hunter2", "door.test"),
        ("http://door.test/video?password=hunter2", "door.test"),
        ("http://door.test/video?password=x@hunter2", "camera"),
        ("rtsp://admin:1234/hunter2@door.test/stream", "camera"),
        ("rtsp:/admin:hunter2@door.test", "camera"),
        ("videos/lobby.mp4", "lobby.mp4"),
        (0, "camera-0"),
    ],
)
def test_a_camera_s_default_name_has_no_password(source, label):
    camera = Camera.checked({"source": source})
    assert camera.label == label
    assert "ter2" not in repr(camera)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no camera"),
        (CAMERA.replace("[[camera]]", "[camera]"), "lists no camera"),
        (CAMERA.replace('"', ""), "not valid TOML"),
        (CAMERA * 2, "Two cameras"),
        (CAMERA + "zone = [0.5, 0, 0.2, 1]", "zone: It must be"),
        (CAMERA + "ignore = [[0, 0, 2, 1]]", "ignore: It must be"),
        (CAMERA + 'pasword = "hunter2"', "pasword: Extra inputs"),
        (CAMERA + 'key = "${NO_SUCH_VARIABLE}"', "NO_SUCH_VARIABLE is not set"),
        (CAMERA + 'door_url = "admin:hunter2@door.test"', "door_url: It must be"),
        (CAMERA + 'door_url = "http://door.test:80800"', "door_url: It must be"),
        (CAMERA + 'door_command = "open hunter2"', "door_command: Input should be a valid list"),
        (CAMERA + 'door_command = ["no-such-program", "hunter2"]', "a program that exists"),
        (CAMERA + 'door_command = ["true"]\ndoor_url = "http://door.test"', "not both"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause_and_without_its_passwords(text, cause, tmp_path):
    (tmp_path / "cameras.toml").write_text(text)
    with pytest.raises(SetupError, match=cause) as caught:
        read_cameras(tmp_path / "cameras.toml", {})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "flags", "liveness"),
    [
        (CAMERA, {}, None),
        (CAMERA + 'door_command = ["true"]', {}, "require"),
        (CAMERA, {"door_url": "http://door.test"}, "require"),
        (CAMERA + 'door_command = ["true"]', {"liveness": "observe"}, "observe"),
        ('liveness = "off"\n' + CAMERA + 'door_url = "http://door.test"', {}, "off"),
    ],
)
def test_a_door_requires_liveness_unless_that_is_turned_off(text, flags, liveness, tmp_path):
    (tmp_path / "cameras.toml").write_text(text)
    assert read_cameras(tmp_path / "cameras.toml", flags)[0].liveness == liveness
