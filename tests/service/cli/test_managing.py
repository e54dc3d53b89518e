"""The commands that manage subjects, people, templates, galleries, keys and the audit trail."""

import inspect
import json
from collections import defaultdict

import pytest

from msdgr_client import Client
from msdgr_service.cli.common import printing
from tests.service.clients import outcome
from tests.support import eye, face

NAME = "Отдел 7/Zoë"


@pytest.fixture
def fields_sent(monkeypatch, api_fields):
    """Record the fields that the commands pass to each of the client's methods. The calls are still made."""
    sent = defaultdict(set)

    def recording(name, method):
        def record(*arguments, **fields):
            given = inspect.signature(method).bind(*arguments, **fields).arguments
            sent[name] |= {"image" if each == "images" else each for each in given}
            for row in arguments[1] if name == "import_subjects" else ():  # Each row is one `import_subject`.
                sent["import_subject"] |= {
                    "gallery",
                    *("image" if each == "images" else each for each in row),
                }
            return method(*arguments, **fields)

        return record

    for name in api_fields:
        monkeypatch.setattr(Client, name, recording(name, getattr(Client, name)))
    return sent


def test_the_commands_make_every_call_of_the_api_with_all_of_its_fields(
    quick_msdgr, rest, tmp_path, fields_sent, api_fields
):
    def answer(*arguments):
        return json.loads(quick_msdgr(*arguments, "--json").stdout)

    gallery, name, url = rest.gallery, f"{NAME} {rest.gallery}", rest.service.rest.base_url
    for file, data in {"a": face(5), "b": face(5, 2), "eye-a": eye(0, 0), "eye-b": eye(0, 1)}.items():
        (tmp_path / file).write_bytes(data)

    created = answer("galleries", "create", gallery, "--keep-images", "--fmr", 1e-5, "--face-pack", "face-2")
    assert (created["keep_images"], created["fmr"]) == (True, 1e-5)
    changed = answer("galleries", "update", gallery, "--fmr", 0, "--fpir", 0.001)
    assert (changed["keep_images"], changed["fmr"], changed["fpir"]) == (True, None, 0.001)
    assert answer("galleries", "show", gallery) == changed == rest.call("GetGallery")
    assert changed in answer("galleries", "list")["galleries"]

    assert "nothing was stored" in quick_msdgr("enroll", name, "a", "--dry-run").stdout
    assert rest.names() == []
    [template] = answer("enroll", name, "a", "--valid-until", "2999-01-02")["templates"]
    assert answer("subjects", "show", name)["valid_until"] == "2999-01-02"
    decision = answer("verify", name, "b")
    assert answer("identify", "b")["subject_id"] == name
    assert len(answer("detect", "b")["faces"]) == 1
    eyes = ["--iris-image", "eye-b", "--reference-iris-image", "eye-a"]
    assert answer("verify", "--reference", "a", "b", *eyes)["iris"]["score"] > 4

    quick_msdgr("subjects", "update", name, "--suspend", "--valid-until", "", "--metadata", '{"badge": 7}')
    [subject] = answer("subjects", "list")["subjects"]
    assert (subject["suspended"], subject["valid_until"], subject["metadata"]) == (True, None, {"badge": 7})
    assert quick_msdgr("subjects", "list").stdout == f"{name}\t1\tsuspended\n"
    quick_msdgr("subjects", "update", name, "--reinstate")
    assert answer("people", "report", name)["subjects"] == [
        subject
        | {"suspended": False, "status": "active", "version": answer("subjects", "show", name)["version"]}
    ]
    assert answer("people", "suspend", name) == {"galleries": [gallery]}
    assert answer("subjects", "groups") == {"groups": []}

    [entry] = answer("audit", "list", "--subject-id", name, "--action", "verify", "--since", "2020-01-01")[
        "entries"
    ]
    assert entry == answer("audit", "show", decision["decision_id"])
    assert answer("audit", "list", "--subject-id", name, "--until", "2020-01-01T00:00Z") == {"entries": []}
    assert (
        f"\tverify\t{gallery}\t{name}\tmatched\t" in quick_msdgr("audit", "list", "--gallery", gallery).stdout
    )

    quick_msdgr("galleries", "update", gallery, "--snapshot-hours", 1)
    seen = json.loads(quick_msdgr("identify", "b", "--camera", "lobby", "--json", status=1).stdout)[
        "decision_id"
    ]
    [entry] = answer("audit", "list", "--gallery", gallery, "--camera", "lobby", "--reason", "suspended")[
        "entries"
    ]
    assert entry["entry_id"] == seen
    assert (
        answer("audit", "count", "--gallery", gallery, "--camera", "lobby", "--since", "2020-01-01")["total"]
        == 1
    )
    quick_msdgr("audit", "save-snapshot", seen, "snapshot")
    assert (tmp_path / "snapshot").read_bytes().startswith(b"\xff\xd8")
    assert answer("audit", "list", "--closest", name) == {"entries": []}
    assert answer("audit", "enroll-snapshot", seen, name, "--allow", "low_quality")["added"] == 1
    assert len(answer("people", "report", name, "--pictures")["pictures"]) == 3
    assert answer("audit", "mark-wrong", seen) == {"templates_removed": 1}
    assert answer("subjects", "attention", "same_face") == {"concerns": []}
    quick_msdgr("cameras", "door-failed", decision["decision_id"], "--cause", "too_late")
    quick_msdgr("cameras", "heartbeat", "lobby")
    assert f"lobby\t{gallery}\t" in quick_msdgr("cameras", "list").stdout
    quick_msdgr("cameras", "accept", "lobby", "--light", "night", "--threshold", 0.97)
    assert "night threshold 0.97 (accepted)" in quick_msdgr("cameras", "list").stdout
    quick_msdgr("cameras", "reset", "lobby")
    quick_msdgr("cameras", "forget", "lobby")
    assert gallery not in quick_msdgr("cameras", "list").stdout

    template_id = template["template_id"]
    assert (
        answer("templates", "list")["templates"] == [answer("templates", "show", template_id)] == [template]
    )
    quick_msdgr("templates", "save-image", template_id, "saved")
    quick_msdgr("templates", "save-image", template_id, "b", status=2)
    assert [(tmp_path / file).read_bytes() for file in ("saved", "b")] == [face(5), face(5, 2)]
    quick_msdgr("templates", "delete", template_id)
    assert rest.subject(name)["templates"] == []

    issued = answer("keys", "create", "door", "--url", url, "--gallery", gallery)
    own = json.loads(quick_msdgr("keys", "own", "--json", MSDGR_API_KEY=issued["key"]).stdout)
    assert (own["scopes"], own["galleries"]) == (["match"], [gallery])
    assert own in answer("keys", "list", "--url", url)["keys"]
    quick_msdgr("keys", "revoke", own["key_id"], "--url", url)
    quick_msdgr("keys", "own", MSDGR_API_KEY=issued["key"], status=3)

    quick_msdgr("galleries", "delete", gallery, status=2)
    quick_msdgr("subjects", "delete", name)
    quick_msdgr("subjects", "delete", name, status=2)
    rest.enroll(name, face(5))
    assert answer("people", "erase", name) == {"galleries": [gallery]}
    assert answer("people", "blocked", name)["blocked"]
    quick_msdgr("people", "unblock", name)
    rest.enroll(name, face(5))
    quick_msdgr("galleries", "delete", gallery, "--erase-subjects")
    assert outcome(rest.call, "GetGallery") == "not_found"

    for rows in ("x,a,ward,2020-01-01,2999-01-01,2999-01-02,no", "y,b,,,,,"):
        header = "subject_id,image,groups,valid_from,valid_until,erase_on,suspended"
        (tmp_path / "staff.csv").write_text(f"{header}\n{rows}\n")
        quick_msdgr("import", "staff.csv", "--sync", "--missing", "erase", "--max-missing", 100)
    assert rest.names() == ["y"]

    assert fields_sent.keys() == api_fields.keys()
    assert {call: unused for call, each in api_fields.items() if (unused := each - fields_sent[call])} == {}


def test_a_list_goes_through_all_pages_or_stops_at_its_limit(quick_msdgr, rest, monkeypatch):
    monkeypatch.setattr(printing, "PAGE_SIZE", 2)
    names = [str(person) for person in (3, 5, 9, 20, 39)]
    for name in names:
        rest.enroll(name, face(int(name)))
    for flags, count in (([], 5), (["--limit", 3], 3)):
        lines = quick_msdgr("subjects", "list", *flags).stdout.splitlines()
        assert [line.split("\t")[0] for line in lines] == names[:count]


def test_a_variable_for_another_command_does_not_change_a_gallery_or_a_subject(quick_msdgr, rest):
    rest.enroll("ann", face(5), metadata={"badge": 7})
    quick_msdgr("galleries", "update", rest.gallery, "--keep-images", MSDGR_FMR="0.5")
    quick_msdgr("subjects", "update", "ann", "--unlock", MSDGR_METADATA="{}")
    assert (rest.call("GetGallery")["fmr"], rest.subject("ann")["metadata"]) == (None, {"badge": 7})


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["subjects", "update", "ann", "--erase-on", "31/01/2030"], "must be a day"),
        (["subjects", "update", "ann", "--metadata", "[1]"], "JSON object"),
        (["subjects", "update", "ann", "--valid-until", "2030-01-31T16:00"], "with a zone"),
        (["audit", "list", "--since", "yesterday"], "must look like"),
        (["subjects", "delete", ""], "must not be empty"),
    ],
)
def test_a_wrong_value_is_explained(quick_msdgr, arguments, complaint):
    assert complaint in quick_msdgr(*arguments, status=2).stderr
