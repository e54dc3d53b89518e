"""Lists as staff systems and spreadsheets save them."""

import unicodedata
from datetime import date, datetime

import pytest
from openpyxl import Workbook

from msdgr import SetupError
from msdgr_service.tools.staff_import.columns import Choices
from msdgr_service.tools.staff_import.sheets import read_list
from tests.service.clients import outcome
from tests.service.tools.staff_import.staff import listing


def read(folder, text, **choices):
    (folder / "staff.csv").write_text(text, "utf-8")
    return read_list(folder / "staff.csv", "utf-8-sig", Choices.of(choices.pop("columns", ()), **choices))


def test_a_workbook_is_read_like_a_csv_file(site):
    book = Workbook()
    book.active.append(["These are notes."])
    sheet = book.create_sheet("Staff")
    for row in (
        ["Staff list"],
        ["Subject ID", "Image", "Valid\nuntil", "Suspended", "Groups"],
        [71, "ann.png", date(2020, 1, 31), False, "ward"],
        [],
        [1002.0, "bob.png", datetime(2999, 1, 31, 16), True],
        ["cy", "cy.png", "=TODAY()"],
        [1234567890123456789, "di.png"],
    ):
        sheet.append(row)
    sheet["A3"].number_format = "0000"
    sheet.merge_cells("E3:E5")
    sheet["A4"], sheet["B4"] = "ed", "ed.png"
    book.save(site.folder / "staff.xlsx")
    site.msdgr("import", "staff.xlsx", "--sync", status=1)
    assert site.field("status") == {"0071": "expired", "ed": "active", "1002": "suspended"}
    assert site.field("groups")["1002"] == ["ward"]
    assert site.field("valid_until_time")["1002"].startswith("2999-01-31T16:00:00")
    assert [(row["line"], row["reason"][:23]) for row in site.refused()] == [
        ("6", "valid_until: '#FORMULA'"),
        ("7", "A spreadsheet has round"),
    ]
    book.copy_worksheet(sheet)
    book.save(site.folder / "staff.xlsx")
    assert "several sheets" in site.msdgr("import", "staff.xlsx", status=2).stderr
    for name, cause in (("staff.xlsx", "cannot be read as an .xlsx"), ("staff.xls", "Save it as .xlsx")):
        assert cause in site.run("not a workbook", file=name, status=2).stderr


@pytest.mark.parametrize("header", ['subject_id,"Valid\nuntil"', 'A "title\n"Subject\r\nID","Valid \nuntil"'])
def test_a_header_may_have_line_breaks(tmp_path, header):
    [item], notes = read(tmp_path, f"{header}\nann,2020-01-31\n")
    assert (item.subject_id, item.status, notes) == ("ann", {"valid_until": "2020-01-31"}, [])


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["1001.0", '"1002,00"', '"=""0071"""', '="0072"'], ["1001", "1002", "0071", "0072"]),
        (["1.0", "1.5"], ["1.0", "1.5"]),
    ],
)
def test_an_id_loses_what_a_spreadsheet_has_added(tmp_path, cells, ids):
    items, _ = read(tmp_path, "\n".join(["subject_id", *cells, ""]))
    assert [item.subject_id for item in items] == ids


def test_a_photo_is_found_in_another_case_or_unicode_form(tmp_path):
    (tmp_path / "Photos").mkdir()
    files = [tmp_path / "Photos" / name for name in ("1001.JPG", unicodedata.normalize("NFD", "café.jpg"))]
    for file in files:
        file.touch()
    items, _ = read(tmp_path, "subject_id,image\na,photos\\1001.jpg\nb,PHOTOS/Café.jpg\nc,photos/1002.jpg\n")
    assert [item.image for item in items] == [*files, tmp_path / "photos/1002.jpg"]


def test_only_the_name_and_the_columns_that_are_asked_for_are_stored(tmp_path):
    text = "subject_id,Name,Date of birth,NI number,Department,Marital status,Group\n"
    text += "ann,Ann,1990-01-31,QQ1,A,single,x\n"
    [item], notes = read(tmp_path, text, kept=["DEPARTMENT"], ignored=["NI number"])
    assert item.metadata == {"name": "Ann", "department": "A"}
    assert '--column "groups=group"' in notes[0]
    assert "not stored: 'date of birth', 'marital status', 'group'." in notes[1]


@pytest.mark.parametrize(
    ("header", "cell", "meant"),
    [
        ("Status", "A", "suspended"),
        ("is_active", "1", "suspended"),
        ("Category", "Leaver", "suspended"),
        ("Leaving Date", "", "valid_until"),
        ("EndDate", "", "valid_until"),
        ("Last working day", "", "valid_until"),
        ("Austrittsdatum", "", "valid_until"),
    ],
)
def test_a_column_that_may_say_who_has_left_must_be_decided(tmp_path, header, cell, meant):
    text = f"subject_id,{header}\nann,{cell}\n"
    with pytest.raises(SetupError, match=f'--column "{meant}={header.lower()}"'):
        read(tmp_path, text)
    for choice in ("kept", "ignored"):
        assert read(tmp_path, text, **{choice: [header]})[1] == []


def test_a_column_named_active_is_not_read_the_wrong_way_round(site):
    text, flags = listing("ann,yes", "bob,no", columns="Active"), ("--column", "suspended=Active")
    assert "yes would mean suspended" in site.run(text, *flags, status=2).stderr
    site.run(text, *flags, "--active-word", "yes", "--suspended-word", "no")
    assert site.suspended() == {"bob"}


def test_a_group_takes_the_case_that_the_doors_and_the_other_rows_use(site):
    site.rest.holder("match", groups=["Pharmacy"], galleries=[site.rest.gallery])
    site.sync(listing("ann,WARDS;pharmacy", "bob,wards", "cy,wards", columns="groups"))
    assert site.field("groups") == {"ann": ["wards", "Pharmacy"], "bob": ["wards"], "cy": ["wards"]}
    assert site.sync(listing("ann,Wards;PHARMACY", "bob,Wards", "cy,WARDS", columns="groups")) == {
        "unchanged": 3
    }


def test_a_key_for_a_group_without_members_comes_with_a_warning(site):
    site.rest.enroll("ann", (site.folder / "ann.png").read_bytes(), groups=["pharmacy", "wards"])
    key = {"name": "door", "scopes": ["match"], "galleries": [site.rest.gallery]}
    [warning] = site.rest.call("CreateKey", groups=["farmacy", "wards"], **key)["warnings"]
    assert "group farmacy yet. Did you mean pharmacy?" in warning


@pytest.mark.parametrize("command", [("enroll", "ann", "ann.png"), ("import", "staff.csv", "--keep-images")])
def test_a_new_gallery_is_announced_and_a_refused_photo_makes_none(site, command):
    (site.folder / "staff.csv").write_text(listing("ann"))
    photo = (site.folder / "ann.png").read_bytes()
    (site.folder / "ann.png").write_bytes(b"not a photo")
    assert site.msdgr(*command, status=None).exit_code
    assert outcome(site.rest.subjects) == "not_found"
    (site.folder / "ann.png").write_bytes(photo)
    notes = [site.msdgr(*command).stderr for _ in range(2)]
    assert [f"The gallery {site.rest.gallery} did not exist" in each for each in notes] == [True, False]


@pytest.mark.parametrize("how", [(), ("--sync",)])
def test_where_yes_means_active_nothing_else_admits_anybody(site, how):
    text = listing("ann,yes", "bob,no", "cy,", columns="Active")
    flags = (*how, "--column", "suspended=Active", "--suspended-word", "leaver")
    site.run(text, *flags, status=2)
    site.run(text, *flags, "--active-word", "yes", "--suspended-word", "no")
    assert site.suspended() == {"bob", "cy"}
    site.run(text.replace(",no", ",FALSE"), *flags, "--active-word", "yes", status=1)
    assert site.suspended() == {"bob", "cy"}
