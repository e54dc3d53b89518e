"""What 0.2.0 stored of face-3 has no patches. It works beside what has them, and can get them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from msdgr import Pack, SetupError
from msdgr.matching.fapsm import Fapsm
from msdgr.packs.face import FaceExtractor
from msdgr_service.cli.main import app
from msdgr_service.server.packs.calibrations import fingerprint
from msdgr_service.server.packs.publish import publish
from msdgr_service.server.packs.reextract import reextract
from msdgr_service.store.galleries.records import Learnt, new_id
from tests.release.filling import STAFF
from tests.release.stored import VERSIONS, image, unpack, write_staff_list
from tests.service.clients import Direct
from tests.service.stored import ACTOR, restored
from tests.support import face

MASKED = image("masked 5 2")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack(VERSIONS["0.2.0"], tmp_path_factory.mktemp("released"))


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `msdgr reextract` on the data folder of `new_services`, and returns what it printed."""
    monkeypatch.setenv("MSDGR_DATA_DIR", str(tmp_path / "data"))
    return lambda *flags: CliRunner().invoke(app, ["reextract", *flags], catch_exceptions=False).stdout


@pytest.fixture
def door(new_services, monkeypatch):
    """A gallery whose templates have no patches. Only the images of ann and bob are kept."""
    client = Direct(new_services())
    with monkeypatch.context() as as_released:
        as_released.setattr(FaceExtractor, "_with_patches", lambda self, templates, aligned: templates)
        client.enroll("cy", face(10))
        client.call("UpdateGallery", keep_images=True, learn=True)
        client.enroll("ann", face(5))
        client.enroll("bob", face(39))
    return client


def enrolled(client):
    with client.service.store.reading(client.gallery) as gallery:
        return gallery.templates(list(gallery.all_subjects()), "face")


def with_patches(client):
    return {each.subject.profile.subject_id for each in enrolled(client) if each.template.patches is not None}


def without_patches(client):
    return [
        (each.id, each.notes, replace(each.template, patches=None).to_bytes()) for each in enrolled(client)
    ]


def patch_similarity(client):
    best = client.identify(MASKED)["candidates"][0]
    assert best["subject_id"] == "ann"
    return {each["name"]: each["score"] for each in best["explanation"]["regions"]}["upper_face"]


def test_templates_get_their_patches_under_a_running_server_and_nothing_is_lost(door, command, face_pack):
    ann, store = enrolled(door)[1], door.service.store
    learnt = Learnt(new_id(), ann.subject, ann.notes, face_pack.extract(face(5, 3)).template, ann.id)
    with store.writing("door") as locked:
        locked.learnt.add(learnt)
    before, similarity = without_patches(door), patch_similarity(door)

    printed = command("door", "--skip-missing")
    assert "2 templates got their patches, and 1 have no usable image" in printed
    assert "calibration" not in printed
    assert (with_patches(door), without_patches(door)) == ({"ann", "bob"}, before)
    assert np.array_equal(enrolled(door)[1].template.patches, face_pack.extract(face(5)).template.patches)
    assert patch_similarity(door) != similarity
    with store.reading("door") as gallery:
        assert [each.id for each in gallery.learnt.of([ann.subject])] == [learnt.id]

    versions = store.versions()
    assert "0 templates got their patches, and 1 have" in command("door", "--pack", "face")
    assert store.versions() == versions


def test_a_template_never_gets_the_patches_of_another_face_in_its_image(door, face_pack, monkeypatch):
    bob = face_pack.extract(face(39))
    monkeypatch.setattr(face_pack, "extract", lambda *_: bob)
    assert reextract(door.service, ACTOR, "door", face_pack)[:2] == (1, 2)
    assert with_patches(door) == {"bob"}


def test_a_subject_who_is_deleted_meanwhile_stays_deleted(door, face_pack, monkeypatch):
    extract = face_pack.extract

    def meanwhile(image, choice):
        if image == face(39):
            door.delete("bob")
        return extract(image, choice)

    monkeypatch.setattr(face_pack, "extract", meanwhile)
    assert reextract(door.service, ACTOR, "door", face_pack)[:2] == (1, 1)
    assert (with_patches(door), len(enrolled(door))) == ({"ann"}, 2)


def test_a_gallery_moves_to_another_pack_only_if_that_is_named(new_services, command):
    client = Direct(new_services())
    client.call("CreateGallery", face_pack="face-2", keep_images=True)
    with pytest.raises(SetupError, match="--pack face"):
        command("door")
    assert "no patches" in command("door", "--pack", "face-2")


def test_a_released_database_gets_patches_from_its_list_and_keeps_its_own_calibration(
    released, new_services, command, tmp_path
):
    shutil.copytree(released / "data", tmp_path / "data")
    client = Direct(new_services(extra_pack=[str(released / "packs/added")]), "staff")
    before = without_patches(client)
    with pytest.raises(SetupError, match="--from"):
        command("staff")
    printed = command("staff", "--from", str(write_staff_list(tmp_path, STAFF)))
    assert f"{len(STAFF)} templates got their patches, and {len(before) - len(STAFF)} have" in printed
    assert "msdgr calibrate" in printed
    assert (with_patches(client), without_patches(client)) == (set(map(str, STAFF)), before)
    assert client.identify(face(STAFF[0], 2))["candidates"][0]["subject_id"] == str(STAFF[0])
    with client.service.store.read_transaction() as reading:
        in_use = reading.calibrations.newest("face-3")[1]
    assert fingerprint(in_use) == fingerprint(Pack(released / "packs/site-face-3").calibration)


def test_a_released_copy_of_the_pack_serves_templates_with_patches_under_either_calibration(
    released, new_services, command, face_pack
):
    today = Direct(new_services())
    today.enroll("ann", face(5), face(5, 3))
    today.enroll("bob", face(39))
    old = Direct(new_services(face_pack=(copy := str(released / "packs/site-face-3"))))
    old.enroll("cy", face(10))
    assert "no patches" in command("door", "--pack", copy)
    assert with_patches(old) == {"ann", "bob"}
    for pack in (Pack(copy), face_pack):
        publish(old.service, ACTOR, pack)
        for client in (old, today):
            assert client.identify(MASKED, fpir=0.01)["subject_id"] == "ann"
            assert client.verify(face(10, 2), "cy")["match"]
            assert not client.verify(MASKED, "bob")["match"]


def test_a_patch_that_the_pack_lacks_casts_no_vote():
    fapsm = Fapsm(weights=((1, 0), (0, 1)), patch_weights=(1, 1), threshold=0.5, base_weight=1)
    assert fapsm.scores(np.array([[0.9], [0.1]]), np.zeros(2)) == pytest.approx([0.9, 0])


@pytest.mark.parametrize("order", [1, -1])
def test_exports_restore_the_patches_in_any_order(door, face_pack, exported, site, order):
    files = [exported(door)]
    reextract(door.service, ACTOR, "door", face_pack)
    files.append(exported(door))
    restored(other := site(), *files[::order])
    assert with_patches(other) == {"ann", "bob"}
    assert [each.template.to_bytes() for each in enrolled(other)] == [
        each.template.to_bytes() for each in enrolled(door)
    ]


def test_the_compare_command_prints_and_draws_a_patch(tmp_path):
    for name, data in {"probe.png": MASKED, "reference.png": face(5)}.items():
        (tmp_path / name).write_bytes(data)
    probe, reference, picture = (str(tmp_path / f"{name}.png") for name in ("probe", "reference", "picture"))
    arguments = ["compare", probe, reference, "--explain", "--picture", picture]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "upper_face +0." in " ".join(printed.split())
    assert (tmp_path / "picture.png").stat().st_size
