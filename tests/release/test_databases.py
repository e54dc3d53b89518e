"""A database or an export of each release opens whole, and the same people match."""

import shutil
import subprocess
from contextlib import ExitStack
from functools import partial

import psycopg
import pytest

from examples.local_service import MSDGR, environment, local_service
from tests.release.comparing import expected_decision, expected_read, released_fields
from tests.release.filling import STAFF, events, match, sync
from tests.release.stored import ADMIN_KEY, MASTER_KEY, PASSPHRASE, image, read_json, send
from tests.service.servers import running_postgres

NEXT_MASTER_KEY = "dGhlIHJlbGVhc2UgdGVzdHMnIHNlY29uZCBrZXkgISE="
USERS_PACK = {"0.1.0": "packs/site-face", "0.2.0": "packs/added"}
OFFICE_PACK = {"0.1.0": "face-2", "0.2.0": "face-3"}
slow = partial(pytest.param, marks=pytest.mark.slow)


def run(*arguments, **variables):
    subprocess.run([MSDGR, *arguments], env=environment(**variables), check=True, timeout=120)


def open_sqlite(stored, data, stack):
    shutil.copytree(stored / "data", data)
    return "sqlite", {}


def open_postgresql(stored, data, stack):
    """Load the dump, and change its master key, since that rewraps every key that the release stored."""
    url = stack.enter_context(running_postgres()).new_database()
    with psycopg.connect(url) as connection:
        connection.execute((stored / "postgresql.sql").read_bytes())
    keys = {"MSDGR_MASTER_KEY": MASTER_KEY, "MSDGR_NEXT_MASTER_KEY": NEXT_MASTER_KEY}
    run("rotate-key", "--data-dir", data, MSDGR_DATABASE_URL=url, **keys)
    return "postgresql", {"MSDGR_DATABASE_URL": url, "MSDGR_MASTER_KEY": NEXT_MASTER_KEY}


def open_export(stored, data, stack):
    for name in ("erasures.msdgr", "export.msdgr"):
        run("restore", stored / name, "--data-dir", data, MSDGR_EXPORT_PASSPHRASE=PASSPHRASE)
    return "sqlite", {}


def check(rest, recorded, expected):
    for each in recorded:
        answer = released_fields(send(rest, each["request"]), each["answer"])
        assert answer == expected(each["answer"]), each["request"]


def calibration_of(rest, probe):
    decision_id = send(rest, match("office", probe))["body"]["decision_id"]
    return rest.get(f"/decisions/{decision_id}").json()["details"]["calibration"]


@pytest.mark.parametrize(
    ("version", "open_stored", "calibration"),
    [
        slow("0.1.0", open_sqlite, "packs/site-iris"),
        slow("0.1.0", open_postgresql, "packs/site-iris"),
        slow("0.1.0", open_export, "packs/site-iris"),
        ("0.2.0", open_sqlite, "packs/site-face-3"),
        slow("0.2.0", open_postgresql, "face-3"),
        slow("0.2.0", open_export, "packs/small-face-3"),
    ],
)
def test_what_a_release_stored_is_whole_and_can_be_used(
    version, open_stored, calibration, unpacked, tmp_path, monkeypatch
):
    """`calibration` must be in use: the site's own if it has one, and today's embedded one if not."""
    monkeypatch.chdir(stored := unpacked[version])
    with ExitStack() as stack:
        source, variables = open_stored(stored, tmp_path / "data", stack)
        settings = {
            "MSDGR_API_KEY": ADMIN_KEY,
            "MSDGR_AUDIT_DAYS": "36500",
            "MSDGR_EXTRA_PACK": USERS_PACK[version],
        }
        rest = stack.enter_context(local_service(tmp_path, **variables, **settings)).rest
        recorded = read_json(stored / f"{source}-answers.json")
        check(rest, recorded["reads"], expected_read)
        if version != "0.1.0":
            first = recorded["events"]
            assert released_fields(events(rest, len(first)), first) == first
            summary = sync(rest, tmp_path, STAFF)
            assert summary["unchanged"] == len(STAFF), summary
        check(rest, recorded["decisions"], expected_decision)

        # Publishing makes a new version, unless that calibration is in use already.
        probe = "eye 0 1" if "iris" in calibration else "face 5 2"
        before = calibration_of(rest, probe)
        run("publish", calibration, "--data-dir", tmp_path / "data", **variables)
        assert calibration_of(rest, probe) == before

        # The gallery takes new people, with the pack that filled it, and lets old ones be erased.
        form = {"gallery": "office", "subject_id": "new"}
        added = rest.post("/enroll", data=form, files={"image": image("face 39 1")}).raise_for_status()
        assert added.json()["templates"][0]["pack_id"] == OFFICE_PACK[version]
        rest.delete("/galleries/office/subjects/two photos").raise_for_status()
        found = [send(rest, match("office", name))["body"] for name in ("face 39 2", "face 8 3")]
        assert [each["subject_id"] for each in found] == ["new", None]
