"""A list that cannot be trusted may take access away, and never gives any."""

from datetime import date, timedelta
from random import Random

import pytest

from msdgr_client import Client
from msdgr_service.tools.staff_import import syncing
from tests.service.clients import outcome
from tests.service.tools.staff_import.staff import ANY_NUMBER, listing
from tests.support import face

ROWS = [
    {"subject_id": "ann", "name": "Ann Lee", "groups": "ward", "valid_until": "", "suspended": ""},
    {
        "subject_id": "bob",
        "name": "Bob Ray",
        "groups": "ward 12",
        "valid_until": "2020-01-31",
        "suspended": "",
    },
    {"subject_id": "cy", "name": "Cy Dunn", "groups": "lab", "valid_until": "2999-01-31", "suspended": "yes"},
    {"subject_id": "di", "name": "Di Moss", "groups": "ward 1", "valid_until": "", "suspended": "no"},
]
GAIN = {"groups": "vault", "valid_until": "2999-12-31", "suspended": "no"}


def as_text(rows, columns):
    return "".join(
        ",".join(cells) + "\n" for cells in [columns, *([row[name] for name in columns] for row in rows)]
    )


def slip_photos(rows, columns, rng):
    photos, by = [row["image"] for row in rows], rng.randrange(1, len(rows))
    for row, photo in zip(rows, photos[by:] + photos[:by], strict=True):
        row["image"] = photo


def wrong_photo(rows, columns, rng):
    rng.choice(rows).update(GAIN, image="stranger.png")


def empty_columns(rows, columns, rng):
    for name in rng.sample(["suspended", "valid_until"], rng.randint(1, 2)):
        for row in rows:
            row[name] = ""


def cut_last_cell(rows, columns, rng):
    last = rng.choice(list(GAIN))
    columns.sort(key=last.__eq__)
    rows.sort(key=lambda row: len(row[last]))
    return as_text(rows, columns)[: -1 - rng.choice([1, len(rows[-1][last])])]


def unknown_word(rows, columns, rng):
    rng.choice(rows).update(GAIN | {rng.choice(["suspended", "valid_until"]): "Leaver"})


def other_header(rows, columns, rng):
    old, new = rng.choice(
        [("suspended", "Status"), ("valid_until", "Leaving Date"), ("valid_until", "Valid\nuntil")]
    )
    rows.append({"subject_id": "new", "image": "stranger.png", "name": "", "groups": "ward"} | {
        "valid_until": "2020-01-31" * (old == "valid_until"), "suspended": "yes" * (old == "suspended")
    })  # fmt: skip
    return as_text(rows, columns).replace(old, f'"{new}"')


def reused_id(rows, columns, rng):
    image = rng.choice(["", "missing.png", "stranger.png", "ed.png"])
    rows.append({"subject_id": "ed", "image": image, "name": "Flo Quinn"} | GAIN)


DAMAGES = [slip_photos, wrong_photo, empty_columns, cut_last_cell, unknown_word, other_header, reused_id]


def access(site):
    """Return each face that may pass now, with each door that it opens on some later days."""
    states = site.rest.call("ListSyncStates")["subjects"]
    active = {name for name, status in site.field("status").items() if status == "active"}
    return {
        (each["subject_id"], image, door, day)
        for each in states
        if each["subject_id"] in active
        for image in each["images"]
        for door in [None, *each["groups"]]
        for day in ("2500-01-01", "2999-06-30", "3000-01-01")
        if day <= (each["valid_until"] or "9999")
    }


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGES)
def test_nobody_gains_access_through_a_damaged_list(site, damage):
    (site.folder / "stranger.png").write_bytes(face(3))
    whole, header = [row | {"image": f"{row['subject_id']}.png"} for row in ROWS], ["image", *ROWS[0]]
    leaver = {**whole[0], "subject_id": "ed", "image": "ed.png", "name": "Ed Hart"}
    site.sync(as_text([*whole, leaver], header))
    for seed in range(4):
        site.sync(as_text(whole, header), "--trust-list", *ANY_NUMBER)
        before, rng = access(site), Random(seed)
        assert {each[0] for each in before} == {"ann", "di"}
        rows, columns = [dict(row) for row in rng.sample(whole, len(whole))], rng.sample(header, len(header))
        text = damage(rows, columns, rng) or as_text(rows, columns)
        site.run(text, "--sync", *ANY_NUMBER, status=None)
        assert access(site) <= before, text


def test_slipped_photos_enrol_nobody_but_a_leaver_still_goes(site):
    site.sync(listing("ann", "bob", "cy"))
    before, slipped = site.field("templates"), "subject_id,image\nann,bob.png\nbob,cy.png\ndi,ed.png\n"
    facts = site.sync(slipped, "--missing", "erase", *ANY_NUMBER, status=1)
    assert ("ann has that of bob" in facts["doubt"], facts["left"]) == (True, ["cy"])
    assert (site.field("templates"), site.suspended()) == (before, {"cy"})
    site.sync(slipped.replace("di,ed.png\n", ""), "--trust-list", status=1)
    assert site.codes() == {"ann": "duplicate", "bob": "duplicate"}
    assert site.rest.identify(face(5, 2))["subject_id"] == "ann"


def test_another_face_needs_an_admin_s_confirmation(site):
    site.sync(listing("ann,ward", columns="groups"))
    (site.folder / "ann.png").write_bytes(face(20))
    text, nightly = (
        listing("ann,ward;vault", columns="groups"),
        site.rest.holder("read", "enroll", "edit", "delete"),
    )
    for flags, code in (((), "subject_mismatch"), (("--confirm", "ann"), "forbidden")):
        site.sync(text, *flags, status=1, MSDGR_API_KEY=nightly.key)
        assert (site.codes(), site.reason("ann"), site.field("groups")) == (
            {"ann": code},
            "matched",
            {"ann": ["ward"]},
        )
    assert site.sync(text, "--confirm", "ann")["other_face"] == ["ann"]
    assert (site.reason("ann"), site.field("groups")) == ("no_match", {"ann": ["ward", "vault"]})


def test_emptied_cells_admit_nobody_until_the_list_is_trusted(site):
    site.sync(listing("ann,yes", "bob,yes", "cy,yes", "di,", columns="suspended"))
    site.run(listing("ann,", "bob,", columns="suspended"))
    emptied = listing("ann,", "bob,", "cy,yes", "di,yes", columns="suspended")
    assert "2 of 3 people: ann, bob" in site.sync(emptied, status=1)["doubt"]
    assert site.suspended() == {"ann", "bob", "cy", "di"}
    site.sync(emptied, "--trust-list")
    site.sync(emptied.replace("cy.png,yes", "cy.png,"))  # One person's cell is an everyday change.
    assert site.suspended() == {"di"}


def test_past_dates_that_are_emptied_among_many_future_ones_admit_nobody(site):
    others = [f"{number},2999-01-31" for number in range(10, 17)]
    for number in range(10, 17):
        (site.folder / f"{number}.png").write_bytes(face(number))
    text = listing("ann,2020-01-31", "bob,2020-01-31", *others, columns="valid_until")
    site.sync(text, "--allow", "duplicate")
    assert "2 of 2 people: ann, bob" in site.sync(text.replace("2020-01-31", ""), status=1)["doubt"]
    assert site.reason("ann") == "expired"


def test_an_emptied_erase_on_brings_back_nobody_and_cancels_no_erasure(site):
    site.sync(listing("ann,2020-01-31", "bob,2999-01-31", columns="erase_on"))
    site.sync(listing("ann,", "bob,", columns="erase_on"), status=1)
    assert site.field("erase_on") == {"bob": "2999-01-31"}


@pytest.mark.parametrize("old_photo", ["added by hand", "still listed"])
def test_a_confirmation_also_holds_beside_a_photo_that_stays(site, old_photo):
    site.sync(listing("ann"))
    text = "subject_id,image\nann,ed.png\n"
    if old_photo == "added by hand":
        site.rest.enroll("ann", face(5, 3))
    else:
        text += "ann,ann.png\n"
    assert "--confirm" in site.run(text, "--sync", status=1).stderr
    assert site.sync(text, "--confirm", "ann")["other_face"] == ["ann"]
    assert site.sync(text) == {"unchanged": 1}


@pytest.mark.parametrize("flags", [(), ("--sync",)])
def test_a_file_that_is_cut_in_its_last_cell_erases_nobody_and_admits_no_newcomer(site, flags):
    text = listing("ann,", "bob,31.12.2099", columns="erase_on")
    site.run(text.rstrip(), *flags)  # A whole date needs no line break after it.
    site.run(text[: -len("99\n")], *flags, status=1)
    assert (site.codes(), site.field("erase_on")["bob"]) == ({"bob": "doubted"}, "2099-12-31")
    site.run(listing("ann,", "bob,", "cy,", columns="valid_until").rstrip(), *flags, status=1)
    assert (site.codes(), "cy" in site.rest.names()) == ({"cy": "doubted"}, False)


@pytest.mark.parametrize("flags", [(), ("--sync",)])
def test_an_unknown_word_suspends_until_it_is_corrected_or_explained(site, flags):
    site.run(listing("ann", "bob"), *flags)
    text = listing("ann,Terminated", "bob,On leave", columns="suspended")
    site.run(text, *flags, *ANY_NUMBER[: 2 * len(flags)], status=1)
    assert site.suspended() == {"ann", "bob"}
    site.run(text, *flags, "--suspended-word", "terminated", "--active-word", "on  LEAVE")
    assert site.suspended() == {"ann"}
    for cell, status, suspended in (("Leaver", 1, {"ann", "bob"}), ("2999-01-31", 0, {"ann"})):
        site.run(listing(f"ann,{cell}", f"bob,{cell}", columns="valid_until"), *flags, status=status)
        assert site.suspended() == suspended


def test_somebody_who_is_erased_during_a_sync_is_not_created_again(site, monkeypatch):
    site.sync(listing("ann,ward", columns="groups"))
    (site.folder / "ann.png").write_bytes(face(5, 3))
    run = syncing.Sync.run
    monkeypatch.setattr(syncing.Sync, "run", lambda sync: (site.rest.delete("ann"), run(sync)))
    site.sync(listing("ann,ward", columns="groups"), status=1)
    assert (site.codes(), site.rest.names()) == ({"ann": "not_found"}, [])


@pytest.mark.parametrize("how", ["missing", "expired"])
def test_a_leaver_s_id_in_a_row_without_a_photo_or_a_name_needs_a_confirmation(site, how):
    columns = "groups,valid_until"
    site.sync(listing("ann,ward,", "bob,ward,2020-01-31", columns=columns))
    if how == "missing":
        site.sync(listing("ann,ward,", columns=columns), *ANY_NUMBER)
    text = listing("ann,ward,", columns=columns) + "bob,,vault,2999-01-31\n"
    site.sync(text, status=1)
    assert (site.codes(), site.reason("bob")) == ({"bob": "doubted"}, "expired")
    site.sync(text, "--confirm", "bob")
    assert (site.reason("bob"), site.field("groups")["bob"]) == ("matched", ["vault"])


def test_a_name_may_change_but_not_to_another_person_s_nor_together_with_a_gain(site):
    site.sync(listing("ann,Ann Lee,ward", columns="name,groups"))
    for row in ("ann,Flo Quinn,ward", "ann,Ann Park,ward;vault"):
        site.sync(listing(row, columns="name,groups"), status=1)
        assert (site.field("groups")["ann"], site.field("metadata")["ann"]) == (["ward"], {"name": "Ann Lee"})
    site.sync(listing("ann,Ann Park,ward", columns="name,groups"))
    site.sync(listing('ann,"PARK, Ánn",vault', columns="name,groups"))
    assert site.field("groups")["ann"] == ["vault"]


def test_the_admin_and_the_summary_are_told_when_a_list_undoes_a_change(site):
    text = listing("ann,ward;lab,", columns="groups,valid_until")
    site.sync(text)
    done = site.msdgr("subjects", "update", "ann", "--group", "ward", "--valid-until", "2020-01-31")
    assert "groups or valid_until, its next sync undoes" in done.stderr
    assert (
        "ann\tthe list has undone an admin's change of groups, valid_until" in site.run(text, "--sync").stdout
    )
    assert "overridden" not in site.sync(text.replace(";lab", ""))


def test_leavers_are_erased_after_some_days(site, monkeypatch):
    site.sync(listing("ann", "bob"))
    flags = ("--erase-after", 30)
    assert site.sync(listing("ann"), *flags, *ANY_NUMBER) == {"left": ["bob"], "unchanged": 1}
    assert site.sync(listing("ann"), *flags) == {"unchanged": 1}
    list_states = Client.list_sync_states

    def a_month_later(client, **fields):
        page = list_states(client, **fields)
        long_ago = {"left_on": date.today() - timedelta(40)}
        return page.model_copy(
            update={"subjects": [each.model_copy(update=long_ago) for each in page.subjects]}
        )

    monkeypatch.setattr(Client, "list_sync_states", a_month_later)
    assert site.sync(listing("ann"), *flags, "--dry-run")["erased"] == ["bob"]
    assert "erased" not in site.sync(listing("ann"), *flags)  # The server counts the days itself.
    assert outcome(site.rest.subject, "bob") is None


def test_a_list_bars_its_subject_whose_id_has_been_blocked(site, monkeypatch):
    site.sync(listing("ann", "bob"))
    check = Client.check_import
    blocking = lambda *given, **fields: check(*given, **fields).model_copy(update={"blocked": ["bob"]})  # noqa: E731
    monkeypatch.setattr(Client, "check_import", blocking)
    assert site.sync(listing("ann", "bob"), status=1)["left"] == ["bob"]
    assert (site.codes(), site.reason("bob")) == ({"bob": "blocked"}, "suspended")


def test_the_people_after_a_cut_are_suspended_but_not_erased(site):
    text = listing("ann,Ann Lee", "bob,Bob Ray", columns="name")
    site.sync(text)
    done = site.run(text[: text.index("ee\n")], "--sync", "--missing", "erase", *ANY_NUMBER)
    assert ("no line break" in done.stdout, site.suspended()) == (True, {"bob"})
