"""The flags for groups, times and searches."""

import json

from tests.support import face


def test_a_visitor_is_enrolled_found_and_changed(quick_msdgr, rest, tmp_path):
    def listed(*flags):
        return quick_msdgr("subjects", "list", *flags).stdout

    (tmp_path / "photo").write_bytes(face(1))
    times = ["--valid-from", "2020-01-31", "--valid-until", "2020-01-31T16:00+01:00"]
    quick_msdgr("enroll", "Zoë", "photo", "--group", "Ward 3", "--group", "visitors", *times)
    assert rest.subject("Zoë")["valid_until_time"] == "2020-01-31T16:00:00+01:00"
    assert listed("--search", "zoe", "--group", "Ward 3", "--status", "expired") == "Zoë\t1\texpired\n"
    assert quick_msdgr("subjects", "groups").stdout == "Ward 3\t1\nvisitors\t1\n"
    quick_msdgr("subjects", "update", "Zoë", "--group", "", "--valid-until", "")
    assert (listed("--group", "visitors"), listed("--status", "active")) == ("", "Zoë\t1\t-\n")


def test_a_change_is_refused_if_its_version_is_old(quick_msdgr, rest):
    rest.enroll("ann", face(1), valid_until="2001-01-01")
    for kind, name, change in [("subjects", "ann", "--suspend"), ("galleries", rest.gallery, "--learn")]:
        version = json.loads(quick_msdgr(kind, "show", name).stdout)["version"]
        quick_msdgr(kind, "update", name, change, "--if-version", version)
        again = quick_msdgr(kind, "update", name, change, "--if-version", version, status=2)
        assert "has changed since that version" in again.output
    assert quick_msdgr("subjects", "list", "--has-status", "suspended").stdout == "ann\t1\tsuspended\n"


def test_a_key_with_groups_and_an_end_is_made_without_a_server(quick_msdgr, tmp_path):
    folder = ["--data-dir", tmp_path / "data"]
    for year in (2020, 2999):
        flags = ["--group", "lab", "--liveness", "observe", "--expires-at", f"{year}-01-01T01:00+01:00"]
        key = json.loads(quick_msdgr("keys", "create", "door", *flags, *folder, "--json").stdout)
        assert (key["groups"], key["liveness"]) == (["lab"], "observe")
    old, new = quick_msdgr("keys", "list", *folder).stdout.splitlines()
    assert "(expired" in old
    assert "for the groups lab, liveness observe until 2999-01-01T00:00:00+00:00" in new
