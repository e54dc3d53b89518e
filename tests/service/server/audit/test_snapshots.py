"""The small pictures that a gallery may keep with its decisions."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from msdgr.packs.extractor import Box
from msdgr_service.domain.keys import local_actor
from msdgr_service.server.admin.master_key import rotate_master_key
from msdgr_service.server.audit.snapshots import take_snapshots
from msdgr_service.server.backup.export import export
from msdgr_service.server.backup.restore import restore
from msdgr_service.server.running.housekeeping import delete_expired
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.galleries.snapshots import HOUR
from tests.service.clients import Direct, outcome
from tests.service.event_readers import read_events
from tests.support import face


def picture(client, decision):
    return base64.b64decode(client.call("GetSnapshot", decision_id=decision["decision_id"])["image"])


def sql(client, statement):
    with client.service.database.writing() as session:
        return rows_of(session, statement)


def stored(client):
    return [bytes(sealed) for (sealed,) in sql(client, "SELECT sealed FROM snapshots")]


@pytest.fixture
def site(new_services, database_url):
    """A gallery that keeps snapshots for two hours."""
    client = Direct(new_services(database_url=database_url))
    client.call("CreateGallery", snapshot_hours=2)
    client.enroll("ann", face(1))
    return client


def test_snapshots_are_off_until_the_gallery_asks_and_show_the_person(client):
    client.enroll("ann", face(1))
    assert outcome(picture, client, client.identify(face(1, 2))) == "not_found"
    client.call("UpdateGallery", snapshot_hours=1)
    made = [client.identify(face(1, 2)), client.verify(face(1, 2), "ann")]
    assert [event["snapshot"] for event in read_events(client, 3)] == [False, True, True]
    assert client.call("GetDecision", decision_id=made[0]["decision_id"])["snapshot"]
    for decision in made:
        assert client.verify(picture(client, decision), "ann")["match"]
    assert outcome(picture, client.holder("audit", galleries=["other"]), made[0]) == "not_found"


def test_snapshots_are_encrypted_outlast_a_rotation_and_go_with_their_subject(
    site, new_services, database_url
):
    own, claimed, strangers = site.identify(face(1, 2)), site.verify(face(9), "ann"), site.identify(face(9))
    before = [picture(site, each) for each in (own, claimed, strangers)]
    assert not any(jpeg[-100:] in sealed for jpeg in before for sealed in stored(site))
    rotate_master_key(site.service, local_actor("test"))
    restarted = Direct(new_services(database_url=database_url))
    assert [picture(restarted, each) for each in (own, claimed, strangers)] == before
    site.delete("ann")
    assert [outcome(picture, site, each) for each in (own, claimed, strangers)] == [
        "not_found",
        "not_found",
        None,
    ]
    assert len(stored(site)) == 1
    site.call("DeleteGallery")
    assert stored(site) == []


def test_snapshots_expire_and_no_change_of_the_hours_brings_them_back(site):
    def grow_older(hours):
        sql(site, f"UPDATE snapshots SET time = time - {hours * HOUR}")

    old = [site.identify(face(person, 2)) for person in (1, 9)]
    grow_older(3)
    new = site.identify(face(9))
    assert [outcome(picture, site, each) for each in (*old, new)] == ["not_found", "not_found", None]
    delete_expired(site.service)
    assert len(stored(site)) == 1
    grow_older(3)
    site.call("UpdateGallery", snapshot_hours=100)
    assert stored(site) == []
    site.identify(face(9))
    site.call("UpdateGallery", snapshot_hours=0)
    assert stored(site) == []


def test_housekeeping_reaches_every_gallery_and_the_snapshots_of_a_deleted_one(site):
    other = Direct(site.service, "other")
    other.call("CreateGallery", snapshot_hours=5)
    other.enroll("bob", face(3))
    late, _, kept = (each.identify(face(9)) for each in (site, site, other))
    sql(site, f"UPDATE snapshots SET gallery = 1 WHERE entry = '{late['decision_id']}'")
    sql(site, f"UPDATE snapshots SET time = time - {3 * HOUR} WHERE gallery != 1")
    delete_expired(site.service)
    assert sql(site, "SELECT entry FROM snapshots") == [(kept["decision_id"],)]


def test_a_restore_brings_snapshots_and_cameras_but_no_snapshot_of_the_erased(site, new_services, tmp_path):
    moved = Direct(new_services(data_dir=tmp_path / "new"))
    actor, file, passphrase = local_actor("test"), tmp_path / "export", "a long passphrase"
    door = Direct(site.service, key=site.holder("match").key)
    made = [door.identify(face(person, 2), camera="lobby") for person in (1, 9)]
    export(site.service, actor, file, passphrase)
    restore(moved.service, actor, file, passphrase)
    assert [picture(moved, each) for each in made] == [picture(site, each) for each in made]
    for call in ("ListKeys", "ListCameras"):
        assert moved.call(call) == site.call(call)
    site.delete("ann")
    restore(site.service, actor, file, passphrase)
    assert len(stored(site)) == 1
    site.call("DeleteGallery")
    site.call("CreateGallery", snapshot_hours=2)
    restore(site.service, actor, file, passphrase)
    assert stored(site) == []


def test_a_large_turned_photo_gives_a_small_upright_picture_of_only_the_box(new_services):
    client = Direct(new_services())
    client.call("CreateGallery", snapshot_hours=1)
    pixels = np.zeros((3000, 2000, 3), np.uint8)
    pixels[2000:, 1300:] = 255
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6  # The stored picture must be turned clockwise.
    Image.fromarray(pixels).rotate(90, expand=True).save(file, "JPEG", exif=exif)
    with client.service.store.reading("door") as gallery:
        (taken,) = take_snapshots(gallery, file.getvalue(), [Box(1500, 2200, 500, 800)])
    shown = Image.open(io.BytesIO(taken.jpeg))
    assert (shown.height, shown.width < 160, dict(shown.getexif())) == (160, True, {})
    assert np.asarray(shown).min() > 200
