"""One id stands for one network, and every change of its calibration is audited."""

import shutil

import onnx
import pytest

from msdgr import Pack, SetupError
from msdgr.packs.manifest import Manifest, seal
from msdgr.packs.pack import CALIBRATION_FILE, pack_folder
from msdgr_service.domain.keys import local_actor
from msdgr_service.server.packs.calibrations import SHIPPED_EARLIER, fingerprint
from msdgr_service.server.packs.publish import publish
from msdgr_service.server.packs.reextract import reextract
from tests.service.clients import Direct
from tests.support import face

ACTOR = local_actor("test")


def recalibrated(calibration, step=1):
    return calibration.model_copy(update={"pairs": calibration.pairs.widened(1 + step / 10)})


def copy_of_face_2(folder, pack_id="site-1", retrained=False):
    """Write a copy with another calibration. A `retrained` one has other weights too."""
    shutil.copytree(pack_folder("face-2"), folder)
    recalibrated(Pack(folder).calibration, 1 + retrained).write(folder)
    if retrained:
        model = onnx.load(folder / "network.onnx")
        weights = max(model.graph.initializer, key=lambda each: len(each.raw_data))
        weights.raw_data = bytes(64) + weights.raw_data[64:]
        onnx.save(model, folder / "network.onnx")
    seal(Manifest.read(folder).model_copy(update={"id": pack_id}), folder, ["network.onnx", CALIBRATION_FILE])
    return str(folder)


def in_force(services, pack_id):
    with services.store.read_transaction() as transaction:
        return fingerprint(transaction.calibrations.newest(pack_id)[1])


def published(services):
    entries = Direct(services).call("ListAudit", gallery=None, action="publish_scoring")["entries"]
    return [(entry["key_name"], entry["details"]) for entry in reversed(entries)]


def test_a_second_network_cannot_take_an_id_by_any_way(new_services, tmp_path):
    first, second = copy_of_face_2(tmp_path / "first"), copy_of_face_2(tmp_path / "second", retrained=True)
    with pytest.raises(SetupError, match=r"site-1.*another network"):
        new_services(face_pack=second, extra_pack=(first,))
    client = Direct(services := new_services(face_pack=first))  # The refused start has claimed nothing.
    client.call("CreateGallery", keep_images=True)
    client.enroll("ann", face(1))
    for mix in (
        lambda: new_services(face_pack=second),
        lambda: publish(services, ACTOR, Pack(second)),
        lambda: reextract(services, ACTOR, "door", Pack(second)),
    ):
        with pytest.raises(SetupError, match=r"site-1.*another network"):
            mix()
    assert in_force(services, "site-1") == fingerprint(Pack(first).calibration)


def test_a_calibrated_copy_may_share_its_original_s_id_and_its_use_is_audited(new_services, tmp_path):
    copy = copy_of_face_2(tmp_path / "copy", "face-2")
    for _ in range(2):
        services = new_services(face_pack="face-2", extra_pack=(copy,))
    assert in_force(services, "face-2") == fingerprint(Pack(copy).calibration)
    assert published(services) == [("pack-loading", {"pack_id": "face-2", "calibration": 2})]


def test_an_upgrade_that_replaces_a_shipped_calibration_is_audited(new_services, monkeypatch):
    pack = Pack("face-2")
    pack.calibration = recalibrated(pack.calibration)
    monkeypatch.setattr(
        "msdgr_service.server.packs.calibrations.SHIPPED_EARLIER",
        {*SHIPPED_EARLIER, fingerprint(pack.calibration)},
    )
    publish(new_services(face_pack="face-2"), ACTOR, pack)
    assert published(new_services(face_pack="face-2")) == [
        ("test", {"pack_id": "face-2", "calibration": 2}),
        ("pack-loading", {"pack_id": "face-2", "calibration": 3}),
    ]
