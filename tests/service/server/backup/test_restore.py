"""Exports may be restored in any order, and beside a running server."""

import itertools
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from msdgr import Pack, SetupError
from msdgr.packs.pack import NEWEST
from msdgr_service.server.backup import export_file
from msdgr_service.server.backup.export import export
from msdgr_service.server.packs.calibrations import fingerprint
from msdgr_service.server.packs.publish import publish
from msdgr_service.server.packs.reextract import reextract
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from tests.service.clients import Direct, outcome
from tests.service.stored import ACTOR, PASSPHRASE, command, fill, query, restored, stored_bytes
from tests.support import eye, face


def state(client):
    """Return the galleries, subjects, keys and face calibration. Subjects due for erasure are left out."""
    galleries, today = client.call("ListGalleries")["galleries"], str(client.service.today())
    with client.service.store.read_transaction() as transaction:
        calibration = fingerprint(transaction.calibrations.newest(NEWEST["face"])[1])
    return {
        "galleries": [(each["gallery"], each["fmr"], each["keep_images"]) for each in galleries],
        "subjects": {
            (subject["gallery"], subject["subject_id"]): subject
            for each in galleries
            for subject in client.subjects(gallery=each["gallery"])["subjects"]
            if (subject["erase_on"] or "9") > today
        },
        "keys": client.call("ListKeys")["keys"],
        "calibration": calibration,
    }


def as_the_first_release_wrote(file):
    """Take from an export the fields that the first release did not write."""
    with file.open("rb") as source:
        records = list(map(json.loads, export_file.read_records(source, PASSPHRASE)))
    records = [record for record in records if record["kind"] != "header"]
    for record in records:
        for name in ("changed_at", "network"):
            record.pop(name, None)
    with file.open("wb") as out:
        export_file.write_records(out, PASSPHRASE, (json.dumps(record).encode() for record in records))
    return file


def with_the_first_release_s_tables(folder):
    released = (
        "alembic_version", "secrets", "api_keys", "scorings", "galleries", "collections", "subject_keys",
        "subjects", "templates", "images", "staged", "changes", "erased", "receipts", "audit",
    )  # fmt: skip
    tables = query(folder, "SELECT name FROM sqlite_master WHERE type = 'table'")
    for statement in (
        "ALTER TABLE templates ADD COLUMN sealed_vector BLOB",
        "UPDATE templates SET sealed_vector = (SELECT sealed FROM vectors WHERE template = templates.id)",
        *(f"DROP TABLE {table}" for (table,) in tables if table not in released),
        *(f"ALTER TABLE audit DROP COLUMN {column}" for column in ("reason", "camera")),
        "ALTER TABLE audit ADD COLUMN runner_up VARCHAR(32)",
        "CREATE INDEX ix_audit_runner_up ON audit (runner_up)",
        *(f"ALTER TABLE {table} DROP COLUMN changed_at" for table in ("galleries", "subjects")),
        "UPDATE alembic_version SET version_num = '0001'",
    ):
        query(folder, statement)


def change_at_random(client, rng, pack, calibrations):
    gallery, person = rng.choice(["door", "door", "gate"]), rng.choice([1, 3, 9])
    who, image = {"gallery": gallery, "subject_id": f"p{person}"}, face(person, rng.randint(1, 3))
    keys = [key["key_id"] for key in client.call("ListKeys")["keys"]] or ["0"]
    pack.calibration = rng.choice(calibrations)
    changes = [
        *[("Enroll", {**who, "images": [image], "force": True, "mode": rng.choice(["add", "replace"])})] * 6,
        *[("UpdateSubject", {**who, "suspended": rng.random() < 0.7, "metadata": {"n": rng.random()}})] * 3,
        *[("UpdateSubject", {**who, "erase_on": rng.choice(["2020-01-01", "2999-01-01", None])})] * 3,
        ("DeleteSubject", who),
        ("UpdateGallery", {"gallery": gallery, "fmr": rng.choice([1e-5, 1e-6, None])}),
        ("DeleteGallery", {"gallery": "gate", "erase_subjects": True}),
        ("CreateKey", {"name": "door", "scopes": ["match"]}),
        ("RevokeKey", {"key_id": rng.choice(keys)}),
        ("publish", {}),
    ]  # fmt: skip
    name, fields = rng.choice(changes)
    if name == "publish":
        publish(client.service, ACTOR, pack)
    else:
        assert outcome(client.call, name, **fields) in (None, "not_found")


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_any_set_of_exports_in_any_order_gives_the_state_of_the_latest(site, exported, seed):
    source, rng, pack = site(), random.Random(seed), Pack("face")
    widened = [pack.calibration.pairs.widened(factor) for factor in (1.1, 1.2)]
    calibrations = [
        pack.calibration,
        *(pack.calibration.model_copy(update={"pairs": each}) for each in widened),
    ]
    files, states = [], []
    for number in range(4):
        for _ in range(12):
            change_at_random(source, rng, pack, calibrations)
        # The site upgrades msdgr after `seed` exports.
        files.append(as_the_first_release_wrote(exported(source)) if number < seed else exported(source))
        states.append(state(source))
    assert len({str(each["subjects"]) for each in states}) == 4

    for order in ([0, 1, 2, 3], rng.sample(range(4), 4), rng.choices(range(4), k=3)):
        target = site()
        for count, number in enumerate(order, 1):
            restored(target, files[number])
            assert state(target) == states[max(order[:count])], order[:count]


def test_a_new_photo_and_a_suspension_hold_in_either_order_and_are_reported(site, exported, database_url):
    source = site()
    source.enroll("ann", face(1))
    source.enroll("bob", face(9))
    door, old = source.holder("match"), exported(source)
    source.enroll("ann", face(1, 3), mode="replace")
    source.update("bob", suspended=True)
    source.call("RevokeKey", key_id=door.key_id)
    new = exported(source)

    forwards, backwards = site(database_url=database_url), site()
    report = restored(forwards, old, new)
    assert report.lines() == [
        "Subjects: 0 restored, 2 present, 0 erased.",
        "Templates: 1 restored, 1 erased. Galleries: 0 restored. Keys: 0 restored.",
        f"The key 'door 1' ({door.key_id}): revoked.",
        "The subject 'ann' in door: lost an erased template; gained a template.",
        "The subject 'bob' in door: suspended is now true.",
    ]
    assert forwards.call("ListAudit", subject_id="bob")["entries"][0]["action"] == "restore_subject"
    assert restored(backwards, new, old).lines()[2:] == [
        "The subject 'bob' in door: kept the database's suspended, although the export differs."
    ]
    for target in (forwards, backwards):
        assert [target.identify(face(person, 2))["reason"] for person in (1, 9)] == ["matched", "suspended"]


def test_an_erasure_date_that_has_come_holds_unless_a_later_export_cancelled_it(site, exported):
    source, files = site(), []
    source.enroll("ann", face(1))
    for erase_on in (None, "2020-01-01", None):
        source.update("ann", erase_on=erase_on)
        files.append(exported(source))
    before, due, cancelled = files
    for order in ((before, due), (due, before)):
        restored(target := site(), *order)
        restored(second_hand := site(), exported(target), before)
        assert target.names() == second_hand.names() == []
        restored(target, cancelled)
        assert target.identify(face(1, 3))["subject_id"] == "ann"


def test_exports_from_before_and_after_a_change_of_pack_restore_in_either_order(site, exported):
    source = site()
    source.call("CreateGallery", keep_images=True)
    source.enroll("ann", eye(0), modality="iris")
    [extra] = source.enroll("ann", eye(1), modality="iris")["templates"]
    old = exported(source)
    source.call("DeleteTemplate", template_id=extra["template_id"])
    reextract(source.service, ACTOR, "door", Pack("iris-gabor-1"))
    source.enroll("bob", eye(2), modality="iris")
    new = exported(source)
    for order in ((old, new), (new, old)):
        restored(target := site(), *order)
        assert (target.subjects(), target.call("GetGallery")) == (
            source.subjects(),
            source.call("GetGallery"),
        )
        assert target.identify(eye(0, 1), modality="iris")["subject_id"] == "ann"


def test_somebody_who_was_enrolled_separately_under_the_same_id_is_kept_and_named(site, exported):
    ours, theirs = site(), site()
    ours.enroll("ann", face(1))
    theirs.enroll("ann", face(9))
    before, report = ours.subjects(), restored(ours, exported(theirs))
    assert ours.subjects() == before
    assert report.lines()[2].startswith("The subject 'ann' in door: not restored")


def test_an_export_is_refused_if_its_pack_s_id_stands_for_another_network(site, exported):
    source, target = site(), site()
    source.enroll("ann", face(1))
    with target.service.store.transaction() as transaction:
        transaction.networks.claim("site-1", "one network")
    with source.service.store.transaction() as transaction:
        transaction.networks.claim("site-1", "another network")
        transaction.calibrations.publish("site-1", source.service.packs.defaults["face"].calibration)
    with pytest.raises(SetupError, match="another network"):
        restored(target, exported(source))
    assert target.call("ListGalleries")["galleries"] == []


@pytest.mark.parametrize("trail_expired", [False, True])
def test_a_released_export_undoes_no_later_change_in_a_released_database(
    new_services, tmp_path, exported, trail_expired
):
    client = Direct(new_services())
    client.enroll("ann", face(1))
    old = as_the_first_release_wrote(exported(client))
    client.update("ann", suspended=True)
    if trail_expired:
        query(tmp_path, "DELETE FROM audit")
        client.holder("match")
    with_the_first_release_s_tables(tmp_path)
    restored(upgraded := Direct(new_services()), old)
    assert upgraded.subject("ann")["suspended"]


def test_an_upgrade_does_not_make_old_states_look_later_than_an_export(
    site, new_services, tmp_path, exported
):
    source = site()
    source.enroll("ann", face(1))
    source.call("UpdateGallery", fmr=1e-3)
    old = as_the_first_release_wrote(exported(source))
    source.update("ann", suspended=True)
    source.call("UpdateGallery", fmr=1e-5)
    new = as_the_first_release_wrote(exported(source))
    restored(target := Direct(new_services()), old)
    assert outcome(target.holder("match").update, "ann", suspended=False) == "forbidden"
    with_the_first_release_s_tables(tmp_path)
    restored(upgraded := Direct(new_services()), new)
    assert (upgraded.subject("ann")["suspended"], upgraded.call("GetGallery")["fmr"]) == (True, 1e-5)


def test_a_subject_has_a_template_after_every_step_of_a_restore(site, exported, monkeypatch):
    source, target, counts = site(), site(), set()
    source.enroll("ann", face(1))
    source.enroll("bob", face(9))
    restored(target, exported(source))
    source.enroll("ann", face(1, 3), mode="replace")
    source.delete("bob")

    def one_by_one(store, steps):
        for step in steps:
            with store.transaction() as transaction:
                step(transaction)
            counts.update(len(subject["templates"]) for subject in target.subjects()["subjects"])

    monkeypatch.setattr("msdgr_service.server.backup.restore.run_steps", one_by_one)
    monkeypatch.setattr("msdgr_service.server.backup.restore.IDS_PER_STEP", 1)
    restored(target, exported(source))
    assert (counts, target.subjects()) == ({1}, source.subjects())


def test_an_interrupted_restore_is_finished_by_running_it_again(site, exported, monkeypatch):
    source, target = site(), site()
    fill(source.service, "door", face(39), 20)
    file, add_template, calls = exported(source), LockedGallery.add_template, itertools.count()

    def interrupted(*arguments):
        if next(calls) == 15:
            raise KeyboardInterrupt
        return add_template(*arguments)

    monkeypatch.setattr(LockedGallery, "add_template", interrupted)
    monkeypatch.setattr("msdgr_service.store.steps.STEPS_AHEAD", 4)  # so that some have been committed
    with pytest.raises(KeyboardInterrupt):
        restored(target, file)
    assert {len(subject["templates"]) for subject in target.subjects()["subjects"]} == {1}
    restored(target, file)
    assert target.subjects() == source.subjects()


@pytest.mark.slow
def test_doors_are_answered_while_the_command_restores(site, tmp_path):
    source, target = site(), site()
    fill(source.service, "crowd", face(39), 100)
    export(source.service, ACTOR, file := tmp_path / "export", PASSPHRASE)
    target.enroll("ann", face(1))

    def size():
        return sum(each["subjects"] for each in target.call("ListGalleries")["galleries"]) - 1

    sizes, data_dir = set(), target.service.settings.data_dir
    with ThreadPoolExecutor() as pool:
        done = pool.submit(
            command, "restore", file, "--data-dir", data_dir, MSDGR_EXPORT_PASSPHRASE=PASSPHRASE
        )
        while not done.done():
            if not (before := size()):
                time.sleep(0.05)
                continue
            assert target.verify(face(1, 3), "ann", explain=False)["match"]
            if size() < 100:
                sizes.add(before)
    assert "100 restored" in done.result().stdout
    assert len(sizes) > 1  # Calls began and ended at several stages of the restore.


@pytest.mark.slow
def test_deletes_do_not_wait_for_an_export_and_are_scrubbed_after_it(new_services, tmp_path, monkeypatch):
    client, naps = Direct(services := new_services()), []
    for person in (1, 3, 9):
        client.enroll(f"p{person}", face(person))
    keys = [wrapped for (wrapped,) in query(tmp_path, "SELECT wrapped FROM subject_keys ORDER BY slot")]
    sleep = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: (naps.append(seconds), sleep(seconds)))
    with services.store.read_transaction() as long_read:
        long_read.galleries()
        client.delete("p1")
        assert sum(naps) <= 0.5
        naps.clear()
        client.delete("p3")
        services.purge.retry_scrub()
        assert naps == []
    services.purge.retry_scrub()
    assert [key in stored_bytes(tmp_path) for key in keys] == [False, False, True]
