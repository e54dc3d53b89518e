"""Keys, exports, re-extraction and the master key, from the command line."""

import base64
import io
import json
import os
import shutil

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from msdgr import Pack, SetupError
from msdgr_service.domain.keys import local_actor
from msdgr_service.server.backup import export_file
from msdgr_service.server.backup.export import export
from msdgr_service.server.backup.restore import restore
from msdgr_service.server.packs import reextract
from tests.service.clients import Direct, outcome
from tests.service.stored import command, query, stored_bytes
from tests.support import damaged, eye, face

PASSPHRASE, ACTOR = "a long passphrase", local_actor("test")


@pytest.fixture
def run(tmp_path):
    def run(*arguments, fails=False, **variables):
        usual = {"MSDGR_DATA_DIR": str(tmp_path / "data"), "MSDGR_EXPORT_PASSPHRASE": PASSPHRASE}
        done = command(*arguments, **usual | variables)
        assert (done.returncode, "Traceback" in done.stderr) == (fails, False), done.stderr
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture
def cheap_passphrases(monkeypatch):
    monkeypatch.setattr(export_file, "SCRYPT_COST", 2)


def test_keys_are_made_listed_and_revoked_and_stored_only_as_hashes(run, new_services, tmp_path):
    assert "no database" in run("keys", "list", fails=True)
    secret = run("keys", "create", "gate 7", "--scope", "match,read", "--gallery", "door").strip()
    door = Direct(new_services(), key=secret)
    (key,) = json.loads(run("keys", "list", "--json"))["keys"]
    own = door.call("GetOwnKey")
    assert own["last_seen"]
    assert key == own | {"last_seen": None}  # It was listed before its first use.
    assert (key["name"], key["scopes"], key["galleries"]) == ("gate 7", ["match", "read"], ["door"])
    assert secret.encode() not in stored_bytes(tmp_path)
    run("keys", "revoke", key["key_id"])
    assert outcome(door.call, "GetOwnKey") == "unauthenticated"
    assert "scopes" in run("keys", "create", "x", "--scope", "root", fails=True)


def test_an_export_moves_everything_from_sqlite_to_postgresql(
    run, new_services, tmp_path, postgres_url, master_key
):
    old = Direct(new_services())
    old.call("CreateGallery", keep_images=True, fmr=1e-5)
    template = old.enroll("subject-0417", face(1), metadata={"ward": "cardiology"})["templates"][0]
    old.enroll("subject-0417", eye(0), modality="iris")
    old.enroll("bob", face(9))
    old.update("bob", suspended=True)
    door = old.holder("match")
    decision = door.identify(face(1, 3))["decision_id"]
    run("export", file := tmp_path / "all.export")
    assert not any(secret in file.read_bytes() for secret in (b"subject-0417", b"cardiology", b"door"))
    assert "exists" in run("export", file, fails=True)

    target = {"MSDGR_DATABASE_URL": postgres_url, "MSDGR_MASTER_KEY": master_key}
    assert "passphrase is wrong" in run(
        "restore", file, fails=True, MSDGR_EXPORT_PASSPHRASE="other", **target
    )
    assert "2 restored" in run("restore", file, **target)
    new = Direct(new_services(database_url=postgres_url, master_key=master_key))
    for ask in (
        lambda client: client.subjects(),
        lambda client: client.call("GetGallery"),
        lambda client: client.call("GetDecision", decision_id=decision),
        lambda client: client.call("ListAudit", subject_id="bob"),
        lambda client: client.call("GetImage", template_id=template["template_id"]),
        lambda client: client.identify(eye(0, 1), modality="iris")["candidates"],
    ):
        assert ask(new) == ask(old)
    assert Direct(new.service, key=door.key).identify(face(1, 3))["subject_id"] == "subject-0417"


def test_an_older_export_brings_back_nothing_erased_or_revoked(new_services, tmp_path, cheap_passphrases):
    client = Direct(new_services())
    site, old, erasures = client.service, tmp_path / "old", tmp_path / "erasures"
    client.enroll("ann", face(1))
    client.enroll("bob", face(9), face(9, 2), allow=["low_quality"])
    client.enroll("cy", face(3), gallery="closed")
    door = client.holder("match")
    export(site, ACTOR, old, PASSPHRASE)
    client.delete("ann")
    client.enroll("bob", face(9), mode="replace")
    client.call("DeleteGallery", erase_subjects=True, gallery="closed")
    client.call("RevokeKey", key_id=door.key_id)
    export(site, ACTOR, erasures, PASSPHRASE, erasures_only=True)
    wanted = client.subjects()

    for name, files in {
        "data": [old],
        "erasures last": [old, erasures],
        "erasures first": [erasures, old],
    }.items():
        target = Direct(new_services(data_dir=tmp_path / name))
        for file in files:
            restore(target.service, ACTOR, file, PASSPHRASE)
        assert target.subjects() == wanted
        assert [each["gallery"] for each in target.call("ListGalleries")["galleries"]] == ["door"]
        assert not target.identify(face(1))["match"]
        assert outcome(Direct(target.service, key=door.key).call, "GetOwnKey") == "unauthenticated"


def test_a_damaged_export_restores_nothing(new_services, tmp_path, cheap_passphrases):
    source, target = Direct(new_services()), Direct(new_services(data_dir=tmp_path / "target"))
    source.enroll("ann", face(1))
    export(source.service, ACTOR, file := tmp_path / "export", PASSPHRASE)
    whole = file.read_bytes()
    lines = list(export_file.read_records(io.BytesIO(whole), PASSPHRASE))

    @given(damaged(whole))
    def in_its_envelope(data):
        file.write_bytes(data)
        if not data.startswith(whole):
            with pytest.raises(SetupError):
                restore(target.service, ACTOR, file, PASSPHRASE)
            assert target.call("ListGalleries")["galleries"] == []

    @given(st.sampled_from(lines).flatmap(damaged))
    @example(next(line for line in lines if line.startswith(b'{"kind":"template"')))  # a repeated id
    @example(b'{"kind":"erased","ids":[%d]}' % 2**70)
    def in_a_record(line):
        with file.open("wb") as out:
            export_file.write_records(out, PASSPHRASE, [*lines, line or b" ", b"{}"])
        with pytest.raises(SetupError):
            restore(target.service, ACTOR, file, PASSPHRASE)
        assert target.call("ListGalleries")["galleries"] == []

    in_its_envelope()
    in_a_record()


def test_reextraction_refuses_to_strand_anybody_and_then_switches_under_a_running_server(
    run, new_services, database_url
):
    client, where = Direct(new_services(database_url=database_url)), {"MSDGR_DATABASE_URL": database_url}
    client.enroll("ann", eye(0), eye(0, 2), modality="iris")
    client.enroll("ann", face(1))
    assert "does not keep images" in run("reextract", "door", "--pack", "iris-gabor-1", fails=True, **where)
    client.call("UpdateGallery", keep_images=True)
    client.enroll("bob", eye(2), modality="iris")
    before = client.subjects()
    assert "'ann'" in run("reextract", "door", "--pack", "iris-gabor-1", fails=True, **where)
    assert client.subjects() == before
    kept = client.enroll("ann", eye(0), modality="iris")["templates"][0]["template_id"]
    assert "2 templates, and 1 dropped" in run("reextract", "door", "--pack", "iris-gabor-1", **where)
    best = client.identify(eye(0, 1), modality="iris")["candidates"][0]
    assert (best["match"], best["template_id"], best["explanation"]["node_pairs"][0]["scale"]) == (
        True,
        kept,
        "gabor",
    )
    assert client.call("GetGallery")["modalities"]["iris"] == {
        "pack_id": "iris-gabor-1",
        "subjects": 2,
        "templates": 2,
    }
    assert client.identify(face(1))["match"]


def test_reextraction_takes_in_what_changed_while_it_ran(new_services, monkeypatch):
    client, pack = Direct(new_services()), Pack("iris-gabor-1")
    client.call("CreateGallery", keep_images=True)
    client.enroll("ann", eye(0), modality="iris")
    extract = pack.extract

    def meanwhile(*arguments):
        monkeypatch.undo()
        client.delete("ann")
        client.enroll("bob", eye(2), modality="iris")
        return extract(*arguments)

    monkeypatch.setattr(pack, "extract", meanwhile)
    assert reextract.reextract(client.service, ACTOR, "door", pack) == (1, 0)
    assert [each["subject_id"] for each in client.identify(eye(2), modality="iris")["candidates"]] == ["bob"]


def test_the_key_in_the_data_folder_rotates_under_a_running_server(run, new_services, tmp_path):
    client = Direct(new_services())
    client.enroll("ann", face(1))
    ((wrapped,),) = query(tmp_path, "SELECT wrapped FROM subject_keys")
    assert "1 subjects" in run("rotate-key")
    assert wrapped not in stored_bytes(tmp_path)
    client.enroll("bob", face(9))
    (old,) = (tmp_path / "data").glob("master.key.until-*")
    with pytest.raises(SetupError, match="not the one"):
        new_services(master_key=old.read_text())
    assert Direct(new_services()).names() == ["ann", "bob"]
    # This is how the files are if a rotation is interrupted after its commit.
    shutil.move(tmp_path / "data/master.key", tmp_path / "data/master.key.next")
    shutil.move(old, tmp_path / "data/master.key")
    assert Direct(new_services()).names() == ["ann", "bob"]


def test_replicas_that_know_the_next_key_go_on_and_others_write_nothing(
    run, new_services, postgres_url, master_key
):
    following = base64.b64encode(os.urandom(32)).decode()
    told, untold = (
        Direct(new_services(database_url=postgres_url, master_key=master_key, next_master_key=key))
        for key in (following, None)
    )
    told.enroll("ann", face(1))
    where = {"MSDGR_DATABASE_URL": postgres_url, "MSDGR_MASTER_KEY": master_key}
    assert "MSDGR_NEXT_MASTER_KEY" in run("rotate-key", fails=True, **where)
    run("rotate-key", MSDGR_NEXT_MASTER_KEY=following, **where)
    told.enroll("bob", face(9))
    for call in (untold.service.status, lambda: untold.enroll("cy", face(3), force=True)):
        with pytest.raises(SetupError, match="not the one"):
            call()
    assert Direct(new_services(database_url=postgres_url, master_key=following)).names() == ["ann", "bob"]
