"""`msdgr reextract --from` moves a gallery that keeps no images."""

import pytest
from typer.testing import CliRunner

from msdgr import SetupError
from msdgr.packs.pack import NEWEST
from msdgr_service.cli.main import app
from msdgr_service.common.settings import Settings
from msdgr_service.server.services import Services
from tests.service.clients import Direct
from tests.support import face


@pytest.fixture
def door(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client = Direct(services := Services(Settings()))
    client.call("CreateGallery", face_pack="face-2")
    (tmp_path / "staff").mkdir()
    for name, person in {"ann": 5, "bob": 39}.items():
        client.enroll(name, face(person), groups=[name], valid_until="2999-01-31", metadata={"name": name})
        (tmp_path / f"staff/{name}.png").write_bytes(face(person))
    client.update("bob", suspended=True)
    yield client
    services.close()


def move(*flags):
    CliRunner().invoke(app, ["reextract", "door", "--pack", "face", *flags], catch_exceptions=False)


def packs_and_profiles(client):
    subjects = client.subjects()["subjects"]
    return [[template["pack_id"] for template in each.pop("templates")] for each in subjects], subjects


def test_each_subject_keeps_their_status_and_gets_only_their_own_photo(door, tmp_path):
    _, profiles = packs_and_profiles(door)
    with pytest.raises(SetupError, match="--from"):
        move()
    (tmp_path / "swapped.csv").write_text("Nr;Foto\nann;staff/bob.png\nbob;staff/ann.png\ncy;gone.png\n")
    move("--from", "swapped.csv", "--column", "subject_id=Nr", "--column", "image=Foto")
    assert packs_and_profiles(door) == ([[NEWEST["face"]]] * 2, profiles)
    assert door.identify(face(5, 2))["subject_id"] == "ann"
    assert door.identify(face(39, 2))["reason"] == "suspended"


def test_a_missing_original_changes_nothing_unless_it_is_skipped(door, tmp_path):
    before = packs_and_profiles(door)
    (tmp_path / "staff/bob.png").write_bytes(face(39, 2))
    with pytest.raises(SetupError, match="'bob'"):
        move("--from", "staff")
    assert packs_and_profiles(door) == before
    move("--from", "staff", "--skip-missing")
    assert packs_and_profiles(door) == ([[NEWEST["face"]], []], before[1])


def test_the_wrong_folder_never_empties_a_gallery(door, tmp_path):
    for name in ("ann", "bob"):
        (tmp_path / f"staff/{name}.png").write_bytes(face(9))
    with pytest.raises(SetupError, match="unchanged"):
        move("--from", "staff", "--skip-missing")


def test_a_gallery_that_keeps_images_by_now_stores_the_originals(door):
    door.call("UpdateGallery", keep_images=True)
    move("--from", "staff")
    assert [each["image_kept"] for each in door.call("ListTemplates")["templates"]] == [True, True]
