"""A mistake gets a message that says how to correct it, and leaves nothing behind."""

import json
import os
import re
import subprocess

import pytest

from examples.local_service import MSDGR
from examples.orl import orl
from msdgr import Pack
from msdgr.packs.pack import embedded_ids
from msdgr_service.schemas.fields import PATTERNS_IN_WORDS
from msdgr_service.schemas.requests import EventsRequest
from msdgr_service.server.admin.master_key import rotate_master_key
from msdgr_service.server.api.calls import CALLS
from msdgr_service.server.packs.publish import publish
from msdgr_service.server.packs.reextract import reextract
from tests.service.stored import ACTOR, restored
from tests.support import ROOT, face, side_by_side


def test_restoring_a_file_that_is_no_export_creates_no_database(msdgr, tmp_path):
    (tmp_path / "notes.txt").write_text("This is not an export.")
    done = msdgr("restore", "notes.txt", "--data-dir", "new", MSDGR_EXPORT_PASSPHRASE="a long passphrase")
    assert (done.returncode, "export" in done.stderr, (tmp_path / "new").exists()) == (1, True, False)


def test_an_unknown_action_is_refused_and_those_in_the_trail_are_not(quick_msdgr, site, exported):
    admin, other = site(), site()
    admin.call("CreateGallery", keep_images=True)
    admin.enroll("ann", face(5))
    admin.identify(face(39), look=1)
    restored(other, exported(admin))
    other.update("ann", suspended=True)
    restored(admin, exported(other))
    publish(admin.service, ACTOR, Pack("iris"))
    reextract(admin.service, ACTOR, admin.gallery, Pack("face-2"))
    rotate_master_key(admin.service, ACTOR)
    audited = {each["action"] for each in admin.call("ListAudit", gallery=None)["entries"]}
    assert {"look", "export", "restore_subject", "publish_scoring", "reextract", "rotate_key"} < audited

    message = quick_msdgr("audit", "list", "--action", "nonsense", status=2).stderr
    for action in audited:
        assert action in message
        quick_msdgr("audit", "list", "--action", action)


def test_every_pattern_of_a_request_is_explained_in_words(quick_msdgr):
    assert "must be the 36 characters" in quick_msdgr("audit", "show", "nope", status=2).stderr
    requests = [EventsRequest, *(call.request for call in CALLS.values())]
    schemas = json.dumps([request.model_json_schema() for request in requests])
    assert set(map(json.loads, re.findall(r'"pattern": ("[^"]*")', schemas))) == set(PATTERNS_IN_WORDS)


def test_an_unknown_pack_is_refused_with_the_ids_of_the_packs(quick_msdgr, rest):
    listed = set()
    for modality in ("face", "iris"):
        done = quick_msdgr("galleries", "create", rest.gallery, f"--{modality}-pack", modality, status=2)
        listed |= set(done.stderr.partition("packs: ")[2].partition(". ")[0].split(", "))
    assert listed == set(embedded_ids())


def test_deleting_a_gallery_with_subjects_names_the_flag(quick_msdgr, rest):
    rest.enroll("ann", face(5))
    assert "--erase-subjects" in quick_msdgr("galleries", "delete", rest.gallery, status=2).stderr
    assert rest.names() == ["ann"]


def test_skipped_frames_get_a_warning(quick_msdgr, rest, tmp_path):
    rest.enroll("ann", face(5))
    (tmp_path / "good").write_bytes(face(5, 2))
    (tmp_path / "bad").write_bytes(b"not an image")
    for command in (["verify", "ann"], ["identify"]):
        assert "Only 1 of the 2 images" in quick_msdgr(*command, "good", "bad").stderr
        assert quick_msdgr(*command, "good").stderr == ""


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("identify top_k.png --top-k 0", "msdgr: --top-k: Input should"),
        ("identify top_k.png --fpir 7 --max-faces 99", "; --max-faces: Input should"),
        ("identify top_k.png --give-up", "msdgr: --give-up needs --look"),
        ("enroll ann top_k.png --allow all", "msdgr: --allow: Input should"),
        ("enroll ann top_k.png --mode create", "Use --mode add or replace"),
        ("enroll bob two.png", "set --face to largest"),
        ("subjects update ann --valid-from 2031-01-02 --valid-until 2031-01-01", "after --valid-until"),
        ("subjects show bob", "Check the SUBJECT_ID"),
        ("events --after 999999999999999999", "msdgr: --after: No event"),
    ],
)
def test_an_error_names_the_flag_and_not_the_field(quick_msdgr, rest, tmp_path, command, complaint):
    rest.enroll("ann", face(5))
    (tmp_path / "top_k.png").write_bytes(face(5, 2))
    side_by_side(orl(1, 3), orl(9, 3)).save(tmp_path / "two.png")
    assert complaint in quick_msdgr(*command.split(), status=2).stderr


def test_a_closed_pipe_is_no_error_and_changes_no_exit_code(variables, rest, tmp_path):
    def run(*arguments):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer) as pipe:
            done = subprocess.run(
                [MSDGR, *arguments],
                stdout=pipe,
                stderr=subprocess.PIPE,
                env=variables,
                cwd=tmp_path,
                timeout=120,
            )
        assert done.stderr == b""
        return done.returncode

    rest.enroll("ann", face(5))
    (tmp_path / "stranger").write_bytes(face(9))
    assert run("identify", "stranger") == 1
    assert run("events", "--gallery", rest.gallery, "--after", "0", "--position", "position") == 0
    assert (tmp_path / "position").read_text() == "0\n"


def test_the_proto_is_printed(quick_msdgr):
    assert quick_msdgr("proto").stdout == (ROOT / "proto/msdgr/v1/matcher.proto").read_text()
