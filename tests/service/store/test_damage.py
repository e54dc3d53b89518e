"""A damaged value refuses its subject, and stops nobody else."""

from contextlib import closing
from functools import partial

import pytest

from msdgr_service.server.admin.master_key import rotate_master_key
from msdgr_service.server.api.gateway import Gateway
from msdgr_service.server.backup.export import damage_warnings
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.keys.encryption import Damaged
from tests.service.clients import outcome
from tests.service.stored import ACTOR, restored
from tests.support import face

ANN = "(SELECT id FROM subjects ORDER BY since LIMIT 1)"
OF_A_TEMPLATE = {
    "vector": f"UPDATE vectors SET sealed = ? WHERE subject = {ANN}",
    "notes": f"UPDATE templates SET sealed_notes = ? WHERE subject = {ANN}",
    "template": f"UPDATE templates SET sealed_template = ? WHERE subject = {ANN}",
}
OF_A_SUBJECT = {
    "profile": f"UPDATE subjects SET sealed = ? WHERE id = {ANN}",
    "key": "UPDATE subject_keys SET wrapped = ? WHERE slot = (SELECT min(slot) FROM subject_keys)",
}


@pytest.fixture
def start(site, tmp_path):
    return partial(site, data_dir=tmp_path / "data")


def with_ann_and_bob(client):
    for name, person in (("ann", 1), ("bob", 9)):
        client.enroll(name, face(person), groups=["wards"])
    return client


def damage(client, place, value=bytes(60)):
    with client.service.database.writing() as session:
        rows_of(session, (OF_A_TEMPLATE | OF_A_SUBJECT)[place], value)


def check_that_only_ann_is_refused(client):
    for door in (client, client.holder("match", groups=["wards"], liveness="off")):
        assert door.identify(face(9, 2))["subject_id"] == "bob"
        assert door.verify(face(9, 2), "bob")["match"]
        assert not door.identify(face(1))["match"]
        with pytest.raises(Damaged):
            door.verify(face(1), "ann")
    assert len(client.service.keyring.damaged) == 1


@pytest.mark.parametrize("place", OF_A_TEMPLATE | OF_A_SUBJECT)
def test_the_server_starts_and_refuses_only_that_subject(start, site, exported, place):
    damage(with_ann_and_bob(start()), place)
    check_that_only_ann_is_refused(client := start())
    assert "bob" in [each["subject_id"] for each in client.subjects(limit=2)["subjects"]]
    assert [each["subject_id"] for each in client.call("ListTemplates", limit=2)["templates"]] == ["bob"]
    rotate_master_key(client.service, ACTOR)
    restored(elsewhere := site(), exported(client))
    (warning,) = damage_warnings(client.service)
    assert ("'ann' in door" in warning) == (place in OF_A_TEMPLATE)
    # An export does not need the global feature, and so repairs it.
    assert [elsewhere.identify(face(person))["match"] for person in (1, 9)] == [place == "vector", True]


@pytest.mark.parametrize("place", ["vector", "template"])
def test_the_subject_is_not_taken_for_a_lookalike(start, database_url, place):
    """Another photo of the same person stands in for a twin."""
    running, client = start(database_url=database_url), with_ann_and_bob(start(database_url=database_url))
    client.enroll("twin", face(1, 3), force=True)
    assert [each["match"] for each in client.identify(face(1), top_k=2)["candidates"]] == [True, True]
    damage(client, place, b"")
    for server in (running, start(database_url=database_url)):
        assert not server.identify(face(1))["match"]
        assert server.identify(face(1, 3))["subject_id"] == "twin"


@pytest.mark.parametrize("repair", ["restore", "replace", "delete"])
def test_a_repair_ends_the_alert(start, exported, database_url, repair):
    file = exported(client := with_ann_and_bob(start(database_url=database_url)))
    for place in ("vector", "template"):
        damage(client, place)
    client = start(database_url=database_url)
    client.service.store.forget_repaired()
    check_that_only_ann_is_refused(client)
    if repair == "restore":
        restored(start(database_url=database_url), file)
    elif repair == "replace":
        client.enroll("ann", face(1), mode="replace")
    else:
        client.delete("ann")
    assert client.identify(face(1, 2))["match"] == (repair != "delete")
    client.service.store.forget_repaired()
    assert client.service.keyring.damaged == set()
    assert client.call("GetGallery")["modalities"]["face"]["templates"] == 2 - (repair == "delete")


@pytest.mark.parametrize("place", ["notes", "key"])
def test_a_list_s_photo_for_a_damaged_subject_is_refused_like_any_other_bad_row(start, place):
    damage(with_ann_and_bob(start()), place)
    client = start()
    assert outcome(client.call, "ImportSubject", subject_id="ann", images=[face(20)]) == "exists"
    if place == "notes":
        assert "suspended" in client.call("ImportSubject", subject_id="ann", suspended=True)["changed"]


def test_the_metrics_show_damage_and_a_doubted_clock(start):
    damage(client := with_ann_and_bob(start()), "vector")
    with client.service.database.writing() as session:
        rows_of(session, "UPDATE site SET trusted_time = 1")
    with closing(Gateway(start().service)) as gateway:
        value = gateway.metrics.registry.get_sample_value
        assert (value("msdgr_damaged_subjects"), value("msdgr_clock_doubted")) == (1, 1)
