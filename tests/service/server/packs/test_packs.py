"""Galleries of different packs in one server, and the move from one pack to another."""

import tarfile

import pytest
from sqlalchemy import event

from msdgr import Pack, SetupError
from msdgr.errors import Code, MsdgrError
from msdgr.packs.pack import NEWEST, PackCalibration, embedded_ids
from msdgr_service.domain.keys import local_actor
from msdgr_service.server.backup import export_file
from msdgr_service.server.backup.export import export
from msdgr_service.server.backup.restore import restore
from msdgr_service.server.packs.calibrations import SHIPPED_EARLIER, fingerprint
from msdgr_service.server.packs.loaded import upgrade_advice
from msdgr_service.server.packs.publish import publish
from msdgr_service.server.packs.reextract import reextract
from tests.release.stored import FIRST
from tests.service.clients import Direct, outcome
from tests.service.stored import query
from tests.support import eye, face

ACTOR, PASSPHRASE = local_actor("test"), "a long passphrase"
FACE_PACKS = [each for each in embedded_ids() if each.startswith("face")]


def pack_of(client, modality="face"):
    return client.call("GetGallery")["modalities"][modality]["pack_id"]


def test_a_new_gallery_gets_the_newest_packs(rest):
    rest.enroll("ann", face(5))
    rest.enroll("ann", eye(0), modality="iris")
    assert (pack_of(rest), pack_of(rest, "iris")) == (NEWEST["face"], NEWEST["iris"])


@pytest.mark.parametrize("pack_id", FACE_PACKS)
def test_every_face_pack_matches_beside_the_others_and_explains_its_scores(client, pack_id):
    client.call("CreateGallery", face_pack=pack_id)
    assert client.enroll("ann", face(5), face(5, 3))["templates"][0]["pack_id"] == pack_id
    client.enroll("bob", face(39))
    verified, identified = client.verify(face(5, 2), "ann"), client.identify(face(5, 2))
    assert verified["subject_id"] == identified["subject_id"] == "ann"
    for answer in (verified, *identified["candidates"]):
        scores, explanation = answer["scores"], answer["explanation"]
        kept = [pair for pair in explanation["node_pairs"] if pair["kept"]]
        weighted = sum(pair["weight"] * pair["similarity"] for pair in kept)
        assert scores["graph"] == pytest.approx(weighted / sum(pair["weight"] for pair in kept), abs=1e-4)
        # The raw score is a weighted mean of the shared score and the graph score.
        raw = explanation["base"] + sum(region["contribution"] for region in explanation["regions"])
        low, high = sorted([scores["shared"], scores["graph"]])
        assert low - 1e-4 <= raw <= high + 1e-4


def test_the_contributions_add_up_to_the_library_s_raw_score(rest):
    pack = Pack("face")
    found = pack.compare(pack.extract(face(5, 2)), [pack.extract(face(5)).template])
    answer = rest.verify(face(5, 2), reference_image=face(5))
    contributions = [region["contribution"] for region in answer["explanation"]["regions"]]
    # The last three regions are the patches, which count for nothing between bare faces, and are not listed.
    assert [*contributions, 0, 0, 0] == pytest.approx(found.contributions[0].tolist(), abs=1e-4)
    assert answer["explanation"]["base"] + sum(contributions) == pytest.approx(found.raw[0], abs=1e-4)
    assert answer["scores"]["shared"] == pytest.approx(found.shared_score[0], abs=1e-4)


def test_the_server_names_the_galleries_that_a_newer_pack_would_improve(new_services, monkeypatch):
    services = new_services()
    for gallery, keep_images in (("with-images", True), ("without", False), ("empty", True)):
        Direct(services, gallery).call("CreateGallery", face_pack="face-2", keep_images=keep_images)
    for gallery in ("with-images", "without"):
        Direct(services, gallery).enroll("ann", face(5))
    Direct(services, "eyes").enroll("ann", eye(0), modality="iris")
    monkeypatch.setitem(NEWEST, "face", "face-2")
    assert upgrade_advice(services.store) == []
    monkeypatch.setitem(NEWEST, "face", "face-99")
    ready, not_ready = upgrade_advice(services.store)
    assert (": with-images." in ready, "keep_images" in ready) == (True, False)
    assert (": without." in not_ready, "keep_images" in not_ready) == (True, True)
    assert all(each.endswith("msdgr reextract GALLERY --pack face-99") for each in (ready, not_ready))


def test_a_face_2_gallery_moves_to_the_newest_pack_under_a_running_server(new_services):
    client = Direct(services := new_services())
    client.call("CreateGallery", face_pack="face-2", keep_images=True)
    client.enroll("ann", face(5), face(5, 3))
    assert client.identify(face(5, 2))["subject_id"] == "ann"
    assert reextract(services, ACTOR, "door", Pack("face")) == (2, 0)
    answer = client.identify(face(5, 2))
    details = client.call("GetDecision", decision_id=answer["decision_id"])["details"]
    assert (answer["subject_id"], details["pack_id"]) == ("ann", NEWEST["face"])
    assert upgrade_advice(services.store) == []


def test_reextraction_drops_no_template_for_lack_of_memory(new_services, monkeypatch):
    client, pack = Direct(services := new_services()), Pack("iris-gabor-1")
    client.call("CreateGallery", keep_images=True)
    client.enroll("ann", eye(0), large := eye(0, 1), modality="iris")
    before, extract = client.subjects(), pack.extract

    def short_of_memory(image, face):
        if image == large:
            raise MsdgrError(Code.OVERLOADED, "There is no memory.")
        return extract(image, face)

    monkeypatch.setattr(pack, "extract", short_of_memory)
    with pytest.raises(SetupError, match="memory"):
        reextract(services, ACTOR, "door", pack)
    assert client.subjects() == before


@pytest.mark.parametrize("call", ["enroll", "verify", "identify"])
def test_a_pack_that_changes_during_capture_is_noticed(new_services, monkeypatch, call):
    client = Direct(services := new_services())
    client.call("CreateGallery", keep_images=True)
    client.enroll("ann", eye(0), modality="iris")
    extractor = services.packs.defaults["iris"].extractor
    extract_many = extractor.extract_many

    def change_the_pack_first(*arguments):
        monkeypatch.undo()
        reextract(services, ACTOR, "door", Pack("iris-gabor-1"))
        return extract_many(*arguments)

    monkeypatch.setattr(extractor, "extract_many", change_the_pack_first)
    if call == "enroll":
        assert client.enroll("ann", eye(0, 1), modality="iris")["templates"][0]["pack_id"] == "iris-gabor-1"
    else:
        answer = getattr(client, call)(eye(0, 1), *["ann"] * (call == "verify"), modality="iris")
        details = client.call("GetDecision", decision_id=answer["decision_id"])["details"]
        assert (answer["subject_id"], details["pack_id"]) == ("ann", "iris-gabor-1")


def test_a_decision_reads_its_gallery_once(new_services):
    client, statements = Direct(services := new_services()), []
    client.enroll("ann", face(5))
    services.database.close()  # New connections then get the listener.
    event.listen(
        services.database._engine, "connect", lambda raw, _: raw.set_trace_callback(statements.append)
    )
    for decide in (lambda: client.verify(face(5, 2), "ann"), lambda: client.identify(face(5, 2))):
        statements.clear()
        assert decide()["match"]
        assert sum("FROM galleries" in each for each in statements) == 1


def test_an_export_keeps_its_pack_and_is_never_mixed_with_another(new_services, tmp_path, monkeypatch):
    monkeypatch.setattr(export_file, "SCRYPT_COST", 2)
    source, target = (Direct(new_services(data_dir=tmp_path / name)) for name in ("source", "target"))
    source.call("CreateGallery", iris_pack="iris-gabor-1")
    source.enroll("ann", eye(0), modality="iris")
    export(source.service, ACTOR, file := tmp_path / "export", PASSPHRASE)
    target.enroll("bob", eye(2), modality="iris")
    with pytest.raises(SetupError, match="Nothing was restored"):
        restore(target.service, ACTOR, file, PASSPHRASE)
    assert outcome(target.subject, "ann") == "not_found"
    target.delete("bob")
    restore(target.service, ACTOR, file, PASSPHRASE)
    assert pack_of(target, "iris") == "iris-gabor-1"
    assert target.identify(eye(0, 1), modality="iris")["subject_id"] == "ann"


@pytest.mark.parametrize("from_a_release", [True, False], ids=["an earlier release's", "the site's own"])
def test_a_start_replaces_an_earlier_release_s_calibration_but_not_the_site_s(
    new_services, monkeypatch, from_a_release
):
    pack = Pack("face")
    shipped, calibration = pack.calibration, pack.calibration.pairs
    pack.calibration = shipped.model_copy(update={"pairs": calibration.widened(1.1)})
    assert fingerprint(pack.calibration) != fingerprint(shipped)
    if from_a_release:
        monkeypatch.setattr(
            "msdgr_service.server.packs.calibrations.SHIPPED_EARLIER",
            {*SHIPPED_EARLIER, fingerprint(pack.calibration)},
        )
    publish(new_services(), ACTOR, pack)
    with new_services().store.read_transaction() as transaction:
        in_force = transaction.calibrations.newest(pack.id)[1]
    assert fingerprint(in_force) == fingerprint(shipped if from_a_release else pack.calibration)


def test_the_calibrations_that_the_first_release_stored_are_recognised_as_shipped(tmp_path):
    """Otherwise they would pass for the site's own, and an upgrade would never replace them."""
    with tarfile.open(FIRST / "sqlite-data.tar.xz") as tar:
        tar.extractall(tmp_path)
    bodies = dict(query(tmp_path, "SELECT pack_id, body FROM scorings WHERE version = 1"))
    found = {
        fingerprint(PackCalibration.model_validate_json(bodies[each]))
        for each in ("face-2", "iris-1", "iris-gabor-1")
    }
    assert found <= SHIPPED_EARLIER
