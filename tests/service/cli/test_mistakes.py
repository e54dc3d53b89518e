"""A mistake gets a message that says how to correct it, and leaves nothing behind."""

import inspect
import json
import re

from msdgr.packs.pack import embedded_ids
from msdgr_service.schemas.fields import PATTERNS_IN_WORDS
from msdgr_service.schemas.requests import EventsRequest
from msdgr_service.server.api.calls import CALLS
from msdgr_service.server.audit import record
from msdgr_service.server.decisions.looks import audited_action
from tests.support import face


def test_restoring_a_file_that_is_no_export_creates_no_database(msdgr, tmp_path):
    (tmp_path / "notes.txt").write_text("This is not an export.")
    done = msdgr("restore", "notes.txt", "--data-dir", "new", MSDGR_EXPORT_PASSPHRASE="a long passphrase")
    assert (done.returncode, "export" in done.stderr, (tmp_path / "new").exists()) == (1, True, False)


def test_an_unknown_action_is_refused_with_a_list_of_all_that_are_audited(quick_msdgr):
    message = quick_msdgr("audit", "list", "--action", "nonsense", status=2).stderr
    written = set(re.findall(r'_(?:write|decision)\(\s*"(\w+)"', inspect.getsource(record)))
    written |= set(re.findall(r'"(\w+)"', inspect.getsource(audited_action)))
    assert {"identify", "look", "rotate_key"} <= written <= set(re.findall(r"\w+", message))
    quick_msdgr("audit", "list", "--action", "rotate_key")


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
