"""`msdgr import --sync`, night after night."""

import itertools

import pytest

from msdgr_client import Client, Unavailable
from msdgr_service.tools.staff_import import guards
from tests.service.clients import outcome
from tests.service.servers import eventually
from tests.service.tools.staff_import.staff import ANY_NUMBER, FACES, listing
from tests.support import face


def actions(site):
    return [entry["action"] for entry in site.rest.call("ListAudit", limit=1000)["entries"]]


def template_ids(site, name):
    return {each["template_id"] for each in site.rest.subject(name)["templates"]}


def test_people_join_move_leave_and_return_whatever_the_file_is_called(site):
    site.rest.enroll("ed", face(20))
    first = listing("ann,ward,A", "bob,ward,B", columns="groups,name")
    assert site.sync(first) == {"joined": ["ann", "bob"], "unmanaged": 1}
    second = listing("ann,ward; Intensive care,", "cy,,C", columns="groups,name")
    expected = {"joined": ["cy"], "changed": {"ann": ["groups", "metadata"]}, "left": ["bob"], "unmanaged": 1}
    before = site.rest.subjects()
    assert site.sync(second, "--dry-run", *ANY_NUMBER) == expected
    assert site.rest.subjects() == before
    lines = site.run(second, "--sync", *ANY_NUMBER, file="tuesday.csv").stdout.splitlines()
    assert lines[1:4] == ["joined\tcy", "changed\tann\tgroups, metadata", "left\tbob\tsuspended"]
    assert (site.field("groups")["ann"], site.field("metadata")["ann"]) == (["ward", "Intensive care"], {})
    assert [site.reason(name) for name in ("ann", "bob", "ed")] == ["matched", "suspended", "matched"]
    assert site.sync(second) == {"unchanged": 2, "unmanaged": 1}
    assert site.sync(second + "bob,,ward,B\n")["returned"] == ["bob"]
    assert site.reason("bob") == "matched"


def test_an_unchanged_night_sends_no_image_and_writes_one_audit_entry(site, monkeypatch):
    columns = "groups,valid_from,valid_until,erase_on,suspended,team"
    rows = ("ann,b;a,2020-01-31 08:00,2999-01-31T16:00+02:00,2999-12-31,no,A", "ann,c,,,,,B", "bob,,,,,yes,")
    site.sync(listing(*rows, "cy,,,,,,", columns=columns))
    text = listing(*rows, columns=columns)
    site.sync(text, *ANY_NUMBER)
    site.rest.update("ann", suspended=True)
    before = actions(site)
    monkeypatch.delattr(Client, "import_subjects")
    assert site.sync(text) == {"unchanged": 2}
    assert actions(site) == ["record_sync", *before]


@pytest.mark.parametrize("admin_first", [True, False])
def test_an_admin_s_suspension_is_never_lifted(site, admin_first):
    everybody = listing("ann,no", "bob,no", "cy,no", columns="suspended")
    site.sync(everybody)
    steps = [
        lambda: [site.rest.update(name, suspended=True) for name in ("bob", "cy")],
        lambda: site.sync(listing("ann,yes", "cy,yes", columns="suspended"), *ANY_NUMBER),
    ]
    for step in steps if admin_first else reversed(steps):
        step()
    assert site.suspended() == {"ann", "bob", "cy"}
    assert site.sync(everybody)["still_suspended"] == ["bob"]
    site.run(everybody)
    assert site.suspended() == {"bob", "cy"}


def test_a_leaver_is_not_let_in_for_long_by_an_admin_nor_at_all_by_an_old_list(site):
    site.sync(listing("ann", "bob"))
    site.sync(listing("ann"), *ANY_NUMBER)
    site.run(listing("ann,no", "bob,no", columns="suspended"))
    assert site.suspended() == {"bob"}
    site.rest.update("bob", suspended=False)
    assert site.sync(listing("ann"), *ANY_NUMBER)["left"] == ["bob"]
    assert site.suspended() == {"bob"}


def test_too_many_leavers_or_an_empty_file_change_nothing(site):
    site.sync(listing("ann", "bob", "cy", "di"))
    before, short = site.rest.subjects(), listing("ann,X", "bob,", "cy,", "ed,", columns="team")
    for flags in ((), ("--max-missing", 24.9), ("--missing", "erase"), ("--dry-run",)):
        assert "1 of the 4 people" in site.run(short, "--sync", *flags, status=2).stderr
    for text in ("", listing(), "subject_i"):
        site.run(text, "--sync", *ANY_NUMBER, status=2)
    assert site.rest.subjects() == before
    assert site.sync(short, "--max-missing", 25, "--missing", "erase")["leavers_erased"]
    assert sorted(site.rest.names()) == ["ann", "bob", "cy", "ed"]


def test_a_row_that_is_cut_off_clears_no_date_and_an_unreadable_id_gets_nobody_erased(site):
    text = listing("ann,A,", "bob,B,2020-01-31", columns="team,valid_until")
    site.sync(text)
    site.sync(text.removesuffix(",2020-01-31\n"), status=1)
    assert site.reason("bob") == "expired"
    site.sync(text.replace("ann,", "1.2E+15,"), "--missing", "erase", *ANY_NUMBER, status=1)
    assert site.suspended() == {"ann"}


def test_a_changed_photo_replaces_only_the_list_s_own(site):
    text = listing("ann", "bob")
    site.sync(text)
    old = template_ids(site, "ann")
    site.rest.enroll("ann", face(5, 3))
    (site.folder / "extra.png").write_bytes(face(5, 5))
    site.run("subject_id,image\nann,extra.png\n")
    by_hand = template_ids(site, "ann") - old
    (site.folder / "ann.png").write_bytes(face(5, 4))
    assert site.sync(text) == {"changed": {"ann": ["image"]}, "unchanged": 1}
    now = template_ids(site, "ann")
    assert (len(now), now & old, by_hand < now) == (3, set(), True)


def test_a_photo_that_is_missing_or_refused_keeps_the_old_one_and_the_row_still_counts(site):
    site.sync(listing("ann,ward", "bob,ward", "cy,ward", "di,ward", columns="groups"))
    before = site.field("templates")
    (site.folder / "ann.png").unlink()
    (site.folder / "bob.png").write_bytes(b"not a photo")
    (site.folder / "cy.png").write_bytes(face(1, 2))
    assert "left" not in site.sync(listing("ann,", "bob,", "cy,", "di,", columns="groups"), status=1)
    assert site.codes() == {"ann": "bad_image", "bob": "bad_image", "cy": "duplicate"}
    assert site.field("templates") == before
    assert not any(site.field("groups").values())
    assert site.sync("subject_id\nann\nbob\ncy\ndi\n") == {"unchanged": 4}
    assert site.refused() == []


def test_a_folder_is_a_list_too(site):
    for photo in (1, 2):
        (site.folder / "staff/ann").mkdir(parents=True, exist_ok=True)
        (site.folder / f"staff/ann/{photo}.png").write_bytes(face(5, photo))
    (site.folder / "bob.png").rename(site.folder / "staff/bob.png")
    site.msdgr("import", "staff", "--sync")
    for name in ("ann/2.png", "bob.png"):
        (site.folder / "staff" / name).unlink()
    site.msdgr("import", "staff", "--sync", *ANY_NUMBER)
    assert (len(template_ids(site, "ann")), site.suspended()) == (1, {"bob"})


def test_a_row_that_is_unclear_is_no_leaver_and_only_loses_access(site):
    columns = "groups,valid_until,suspended"
    site.sync(listing("ann,a;b,2999-01-01,", "bob,,,", "cy,,,yes", "di,a,,", columns=columns))
    rows = ("ann,b;c,soon,", "bob,,03/04/2020,", "cy,,soon,no", "di,a,,no", "di,a,,yes", "ed,,03/04/2999,")
    assert site.sync(listing(*rows, columns=columns), status=1).keys() == {"changed", "refused"}
    assert [row["line"] for row in site.refused()] == list("234567")
    assert (site.field("groups")["ann"], site.field("valid_until")["ann"]) == (["b"], "2999-01-01")
    assert [site.reason(name) for name in ("ann", "bob")] == ["suspended", "expired"]
    assert (site.suspended(), "ed" in site.rest.names()) == ({"ann", "cy", "di"}, False)


def test_two_people_with_one_id_do_not_get_each_other_s_groups(site):
    site.sync(listing("ann,ward", columns="groups"))
    site.sync(listing("ann,ward", columns="groups") + "ann,bob.png,pharmacy\n", status=1)
    assert (site.field("groups")["ann"], len(template_ids(site, "ann"))) == ([], 1)


def test_a_suspension_holds_even_if_the_rest_of_its_row_is_refused(site):
    site.sync(listing("ann", "bob"))
    rows = (f"ann,yes,,{'x' * 20_000}", "bob,yes,2999-01-01,")
    key = site.rest.holder("read", "enroll", "edit").key
    site.sync(listing(*rows, columns="suspended,erase_on,name"), status=1, MSDGR_API_KEY=key)
    assert (site.codes(), site.suspended()) == ({"ann": "too_large", "bob": "forbidden"}, {"ann", "bob"})


def test_the_first_sync_takes_over_who_was_enrolled_with_the_list_s_photos(site):
    for name, person in {"ann": 5, "di": 1}.items():  # as the import of an earlier release did
        site.rest.enroll(name, face(person), metadata={"suspended": "true", "badge": "7"})
    site.rest.enroll("bob", face(39, 3))
    site.rest.enroll("cy", face(20))  # a visitor who was given the id of a row
    text = listing("ann,true,ward", "bob,,ward", "cy,,ward", columns="suspended,groups")
    assert site.sync(text, status=1)["unmanaged"] == 1
    assert (site.codes(), site.suspended()) == ({"bob": "exists", "cy": "exists"}, {"ann"})
    assert site.field("metadata")["ann"] == {"badge": "7"}
    site.sync(text, "--adopt", "listed", status=1)
    assert site.codes() == {"cy": "subject_mismatch"}
    assert site.field("groups") == {"ann": ["ward"], "di": [], "bob": ["ward"], "cy": []}
    site.run(text, "--sync", "--adopt", "all", status=2)
    assert site.sync(text, "--adopt", "all", *ANY_NUMBER, status=1)["left"] == ["di"]
    site.sync(listing("ann"), *ANY_NUMBER)
    assert site.suspended() == {"ann", "bob", "di"}


def test_a_list_without_photos_takes_over_whom_a_plain_import_enrolled(site):
    site.run(listing("ann", "bob"))
    assert site.sync("subject_id,name\nann,A\nbob,\ncy,C\n", status=1)["changed"] == {
        "ann": ["managed_by", "metadata"],
        "bob": ["managed_by"],
    }
    assert "needs an image" in site.refused()[0]["reason"]


def test_two_lists_share_a_gallery_and_a_person_can_move_between_them(site):
    site.sync(listing("ann"))
    assert "--list" in site.run(listing("bob", "cy"), "--sync", status=2).stderr
    site.sync(listing("bob", "cy"), "--list", "agency")
    assert site.sync(listing("ann", "cy"), status=1) == {"unchanged": 1, "refused": 1}
    site.sync(listing("bob"), "--list", "agency", *ANY_NUMBER)
    assert site.sync(listing("ann", "cy"))["returned"] == ["cy"]
    assert site.sync(listing("bob"), "--list", "agency") == {"unchanged": 1}
    assert site.suspended() == set()


def test_an_erasure_date_that_has_passed_enrols_nobody_and_erases_who_is_there(site):
    site.sync(listing("ann"))
    text = listing("ann,2020-01-31", "bob,2020-01-31", columns="erase_on")
    assert site.sync(text) == {"changed": {"ann": ["erase_on"]}, "erasure_due": ["bob"]}
    site.run(text)
    assert outcome(site.rest.subject, "bob") == "not_found"
    assert site.rest.identify(face(5))["match"] is False


@pytest.mark.parametrize("calls", [0, 2])
def test_an_interrupted_run_is_finished_by_the_next(site, monkeypatch, calls):
    site.sync(listing("ann", "bob"))
    (site.folder / "ann.png").write_bytes(face(5, 3))
    text = listing("ann,no", "cy,yes", "di,no", columns="suspended")
    real, made = Client.import_subjects, itertools.count()

    def losing_the_connection(*arguments, **fields):
        if next(made) >= calls:
            raise Unavailable("unavailable", "The connection was lost.")
        return real(*arguments, **fields)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "import_subjects", losing_the_connection)
        site.run(text, "--sync", "--jobs", 1, *ANY_NUMBER, status=3)
    assert "bob" in site.suspended()
    site.sync(text)
    assert site.suspended() == {"bob", "cy"}
    assert {name: len(own) for name, own in site.field("templates").items()} == dict.fromkeys(
        ("ann", "bob", "cy", "di"), 1
    )
    assert site.sync(text) == {"unchanged": 3}


def test_keep_images_also_stores_the_photos_of_people_who_are_there(site):
    assert "keeps no images" in site.run(listing("ann"), "--sync").stderr
    assert "keeps no images" not in site.run(listing("ann", "bob"), "--sync", "--no-keep-images").stderr
    site.sync(listing("ann", "bob", "cy"), "--keep-images")
    assert [each["image_kept"] for own in site.field("templates").values() for each in own] == [True] * 3
    assert site.sync(listing("ann", "bob", "cy"), "--keep-images") == {"unchanged": 3}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--missing", "erase"], "need --sync"),
        (["--sync", "--max-missing", "nan"], "percentage"),
        (["--sync", "--list", "a/b"], "--list must be"),
        (["--sync", "--missing", "erase", "--erase-after", "30"], "either"),
        (["--confirm", "anne"], "no row"),
        (["--active-word", "A", "--suspended-word", "a"], "both"),
        (["--keep-column", "team", "--ignore-column", "Team"], "both"),
        (["--column", "groups"], "FIELD=HEADER"),
        (["--column", "valid_until=Austritt"], "austritt"),
        (["--column", "image=team"], "more than one column"),
    ],
)
def test_a_mistake_in_the_flags_is_named(site, flags, cause):
    assert cause in site.run(listing("ann,A", columns="team"), *flags, status=2).stderr


@pytest.mark.parametrize("way", ["missing", "erase_on", "delete"])
def test_an_admin_s_suspension_outlasts_the_subject_s_erasure(site, way):
    everybody = listing("ann,", "bob,", columns="erase_on")
    site.sync(everybody)
    site.rest.update("bob", suspended=True)
    if way == "missing":
        site.sync(listing("cy"), "--missing", "erase", *ANY_NUMBER)
    elif way == "erase_on":
        site.sync(listing("ann,2020-01-31", "bob,2020-01-31", columns="erase_on"))
    else:
        for name in ("ann", "bob"):
            site.rest.delete(name)
    eventually(lambda: not {"ann", "bob"} & set(site.rest.names()))
    for expected in (["bob"], None):
        assert site.sync(everybody, *ANY_NUMBER).get("still_suspended") == expected
        assert [site.reason(name) for name in ("ann", "bob")] == ["matched", "suspended"]
    site.rest.update("bob", suspended=False)
    site.rest.delete("bob")
    site.sync(everybody)
    assert site.reason("bob") == "matched"


def test_leavers_are_suspended_if_the_key_may_not_erase_them(site):
    site.sync(listing("ann", "bob"))
    key = site.rest.holder("read", "enroll", "edit").key
    flags = ("--sync", "--missing", "erase", *ANY_NUMBER)
    assert "only suspended" in site.run(listing("ann"), *flags, status=3, MSDGR_API_KEY=key).stderr
    assert site.suspended() == {"bob"}


def test_another_list_s_person_with_a_leaver_s_id_neither_reinstates_nor_replaces_them(site):
    site.sync(listing("ann", "bob"), "--list", "agency")
    site.sync(listing("ann"), "--list", "agency", *ANY_NUMBER)
    for photo, code in (("", "exists"), ("cy.png", "subject_mismatch")):
        site.sync(f"subject_id,image\nbob,{photo}\n", status=1)
        assert (site.codes(), site.reason("bob")) == ({"bob": code}, "suspended")
    (site.folder / "bob.png").write_bytes(face(39, 3))
    assert site.sync(listing("bob"))["returned"] == ["bob"]


def test_the_first_sync_bars_an_imported_person_whose_photo_is_gone(site):
    site.run(listing("ann"))
    (site.folder / "ann.png").unlink()
    site.sync(listing("ann,2020-01-31", columns="valid_until"), status=1)
    assert site.reason("ann") == "expired"


def test_the_first_sync_names_who_may_have_left_before_it_and_spares_visitors(site):
    for name in ("ann", "bob"):  # as the import of an earlier release did
        site.rest.enroll(name, face(FACES[name]))
    site.rest.enroll("ed", face(20), valid_until="2999-01-31")
    assert "will ever suspend them: bob." in site.run(listing("ann"), "--sync").stderr
    assert site.sync(listing("ann"), "--adopt", "all", *ANY_NUMBER)["left"] == ["bob"]
    assert site.reason("ed") == "matched"


def test_a_refused_photo_is_tried_again_by_the_next_sync(site):
    site.rest.enroll("visitor", face(39, 2))
    site.sync(listing("ann", "bob"), status=1)
    assert site.codes() == {"bob": "duplicate"}
    site.rest.delete("visitor")
    assert site.sync(listing("ann", "bob"))["joined"] == ["bob"]


def test_a_report_that_cannot_be_written_does_not_hide_what_was_done(site):
    (site.folder / "msdgr-refused.csv").symlink_to(site.folder / "gone/report.csv")
    done = site.run(listing("ann", "nobody"), "--sync", status=1)
    assert ("joined\tann" in done.stdout, "cannot be written" in done.stderr) == (True, True)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("suspended", "Inactive"),
        ("valid_until", "2020-01-31"),
        ("valid_from", "2999-01-31"),
        ("erase_on", "2020-01-31"),
        ("groups", ""),
        ("groups", "Wards"),
    ],
)
def test_a_column_that_would_lock_out_too_many_changes_nothing(site, monkeypatch, column, cell):
    site.sync(listing("ann,ward", "bob,ward", columns="groups"))
    monkeypatch.setattr(guards, "ALWAYS_BARRED", 1)
    before, text = site.rest.subjects(), listing(f"ann,{cell}", f"bob,{cell}", columns=column)
    assert "2 of the 2 people" in site.run(text, "--sync", status=2).stderr
    assert site.rest.subjects() == before
    assert site.sync(text, *ANY_NUMBER)["changed"] == {"ann": [column], "bob": [column]}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("12,ann.png,A\n13,bob.png,B\n7,cy.png,C\n14,di.png,D\n", "007 is now 7"),
        ("12.0,,A\n13.0,,B\n7.0,,C\n14.0,,D\n", "007 is now 7"),
        ("12,ann.png,A\n13,bob.png,B\n007,cy", "ends in the middle of a row"),
    ],
)
def test_an_export_that_is_clearly_damaged_changes_nothing_even_if_few_are_missing(site, rows, cause):
    header = "subject_id,image,team\n"
    site.sync(header + "12,ann.png,A\n13,bob.png,B\n007,cy.png,C\n14,di.png,D\n")
    before = site.rest.subjects()
    assert cause in site.run(header + rows, "--sync", "--max-missing", 50, status=2).stderr
    assert site.rest.subjects() == before


def test_a_database_s_word_for_no_date_neither_bars_nor_erases(site):
    site.sync(listing("ann", "bob", "cy"))
    rows = ("ann,1900-01-01,", "bob,,0001-01-01 00:00:00", "cy,00000000,00000000")
    site.sync(listing(*rows, columns="valid_until,erase_on"), status=1)
    assert (set(site.codes()), set(site.field("status").values())) == ({"ann", "bob"}, {"active"})
