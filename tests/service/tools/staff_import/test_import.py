import csv
import json

import pytest
from PIL import Image

from examples.orl import encoded
from msdgr import SetupError
from msdgr_client import BadInput, Client
from msdgr_service.tools.staff_import.sheets import read_source
from tests.service.clients import outcome
from tests.service.tools.staff_import.staff import listing
from tests.support import face

CLEAN = "subject_id,image,team\n007,photos/a.png,Café\n0012,photos/b c.png,\n"


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def imported(msdgr, *arguments):
    done = msdgr("import", *arguments, "--json")
    return done.returncode, *json.loads(done.stdout).values()


def report(folder):
    with (folder / "msdgr-refused.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_folders_and_files_are_enrolled_once_and_system_files_are_ignored(msdgr, rest, tmp_path):
    ignored = ["Thumbs.db", ".DS_Store", "Zoë/._1.png", "Zoë/desktop.ini", "__MACOSX/Zoë/1.png"]
    photos = {"Zoë/1.png": face(5), "Zoë/2024/2.PNG": face(5, 2), "J. R. Roe.png": face(39)}
    write_files(tmp_path / "staff", photos | dict.fromkeys(ignored, b"not a photo"))
    assert imported(msdgr, "staff", "--dry-run") == (0, 3, 0, 0)
    assert outcome(rest.subjects) == "not_found"
    assert imported(msdgr, "staff") == (0, 3, 0, 0)
    assert imported(msdgr, "staff") == (0, 0, 3, 0)
    counts = {each["subject_id"]: len(each["templates"]) for each in rest.subjects()["subjects"]}
    assert counts == {"Zoë": 2, "J. R. Roe": 1}


def test_each_refusal_is_reported_and_the_other_images_are_enrolled(msdgr, rest, tmp_path):
    blank = encoded(Image.new("RGB", (200, 200), "grey"))
    write_files(
        tmp_path / "staff", {"a/1.png": blank, "a/2.png": face(5), "=cmd|x/1.jpg": b"", "z.png": face(5, 2)}
    )
    assert imported(msdgr, "staff", "--jobs", "1") == (1, 1, 0, 3)
    rows = report(tmp_path)
    assert {row["subject_id"]: row["code"] for row in rows} == {
        "a": "no_face",
        "'=cmd|x": "bad_image",
        "z": "duplicate",
    }
    assert all(row["reason"] for row in rows)
    assert rest.names() == ["a"]


def test_a_sheet_s_kept_columns_become_metadata(msdgr, rest, tmp_path):
    sheet = CLEAN + "9,photos/gone.png,\n1.2E+15,photos/a.png,\n"
    write_files(
        tmp_path / "hr", {"photos/a.png": face(5), "photos/b c.png": face(39), "staff.csv": sheet.encode()}
    )
    assert imported(msdgr, "hr/staff.csv", "--keep-column", "Team") == (1, 2, 0, 2)
    found = {each["subject_id"]: each["metadata"] for each in rest.subjects()["subjects"]}
    assert found == {"007": {"team": "Café"}, "0012": {}}
    assert [(row["line"], row["code"]) for row in report(tmp_path)] == [
        ("4", "bad_image"),
        ("5", "invalid_request"),
    ]


def test_a_wrong_key_stops_it_at_once(msdgr, tmp_path):
    write_files(tmp_path / "staff", {"a.png": face(5)})
    assert msdgr("import", "staff", MSDGR_API_KEY="wrong").returncode == 3


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("subject_id,image,team", " Subject ID , IMAGE , Team"),
        "Staff; by team,,\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\n", ",,\n").replace("/", "\\"),
        '"team","image","subject_id"\n"Café","photos/a.png","007"\n"","photos/b c.png","0012"',
    ],
)
def test_a_sheet_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "staff.csv").write_bytes(text.encode())
    items = read_source(tmp_path / "staff.csv", "utf-8-sig", ["team=team"])
    assert [(item.subject_id, item.image, item.metadata, item.problem) for item in items] == [
        ("007", tmp_path / "photos/a.png", {"team": "Café"}, None),
        ("0012", tmp_path / "photos/b c.png", {}, None),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (b"name,photo\na,a.png\n", "no header"),
        (b"subject_id,image,Image\na,a.png,b.png\n", "more than one column"),
        (b'subject_id,image\na,"a.png\nb,b.png\n', "line 2"),
        (b"subject_id,image\n", "no rows"),
    ],
)
def test_a_sheet_that_cannot_be_read_says_why(tmp_path, data, cause):
    (tmp_path / "staff.csv").write_bytes(data)
    with pytest.raises(SetupError, match=cause):
        read_source(tmp_path / "staff.csv", "utf-8-sig")


def test_the_status_columns_take_effect_and_are_no_metadata(site):
    rows = (
        "ann,,31.01.2020,,,",
        "bob,,,,WAHR,",
        "cy,1/31/2999,,,,",
        'di,43861,2999-01-31 16:00,2999-02-01,0,"a, b"',
    )
    site.run(listing(*rows, columns="Valid From,valid-until,erase_on,Suspended,groups"))
    reasons = [site.reason(name) for name in ("ann", "bob", "cy", "di")]
    assert reasons == ["expired", "suspended", "not_yet_valid", "matched"]
    assert not any(site.field("metadata").values())
    found = site.rest.subject("di")
    assert [found[name] for name in ("valid_from", "valid_until_time", "erase_on", "groups")] == [
        "2020-01-31", "2999-01-31T16:00:00Z", "2999-02-01", ["a", "b"]
    ]  # fmt: skip


def test_a_list_s_own_headers_and_order_of_dates(site):
    text = "Personalnummer;Foto;Austritt;Abteilung;Gehalt\n007;ann.png;03/04/2999;Küche;1\n"
    columns = ("subject_id=Personalnummer", "image=FOTO", "valid_until=Austritt", "team=Abteilung")
    flags = [*(f"--column={each}" for each in columns), "--ignore-column", "gehalt", "--keep-images"]
    assert "2999-03-04 or 2999-04-03. Give --date-order" in site.run(text, *flags, status=1).stderr
    assert outcome(site.rest.subjects) == "not_found"
    site.run(text, *flags, "--date-order", "dmy")
    found = site.rest.subject("007")
    assert (found["valid_until"], found["metadata"]) == ("2999-04-03", {"team": "Küche"})
    assert found["templates"][0]["image_kept"]


def test_what_the_list_does_not_have_stays(site):
    site.rest.enroll(
        "ann", face(5), metadata={"badge": 7, "team": "A", "room": "1"}, valid_until="2999-01-31"
    )
    site.run(listing("ann,B,,", columns="team,room,valid_until"), "--keep-column=team", "--keep-column=room")
    found = site.rest.subject("ann")
    assert (found["metadata"], found["valid_until"]) == ({"badge": 7, "team": "B"}, "2999-01-31")


def test_a_row_without_a_usable_photo_still_bars_somebody_who_is_enrolled(site):
    site.run(listing("ann", "bob", "cy"))
    rows = "ann,,yes,\nbob,gone.png,,2020-01-31\ncy,cy.png,yes,soon\ndi,,yes,\n"
    site.run("subject_id,image,suspended,valid_until\n" + rows, status=1)
    assert [site.reason(name) for name in ("ann", "bob", "cy")] == ["suspended", "expired", "suspended"]
    assert site.codes() == {"bob": "bad_image", "cy": "invalid_request", "di": "not_found"}


def test_a_key_that_may_only_enrol_can_import_twice_but_changes_nobody(site):
    key = site.rest.holder("enroll", galleries=[site.rest.gallery]).key
    text, only_key = (
        listing("ann,yes,A", columns="suspended,team"),
        {"MSDGR_GALLERY": None, "MSDGR_API_KEY": key},
    )
    for _ in range(2):
        site.run(text, **only_key)
    site.run(text.replace("yes", "no"), status=3, **only_key)
    assert site.suspended() == {"ann"}


@pytest.mark.parametrize("flags", [(), ("--sync",)])
def test_an_erased_person_comes_back_only_when_the_block_is_lifted(site, flags):
    name = f"Ann, {site.rest.gallery}"  # A block holds in every gallery of the shared server.
    text = f'subject_id,image\n"{name}",ann.png\n'
    site.run(text, *flags)
    site.rest.call("ErasePerson", subject_id=name)
    site.run(text, *flags, status=1)
    assert (site.codes(), site.rest.names()) == ({name: "blocked"}, [])
    assert outcome(site.rest.call, "ImportSubject", subject_id=name, images=[face(5)]) == "blocked"
    site.msdgr("people", "unblock", name)
    site.run(text, *flags)
    assert site.rest.names() == [name]


def test_people_share_calls_and_a_call_that_is_too_large_is_split(site, monkeypatch):
    real, sizes = Client.import_subjects, []

    def behind_a_proxy(client, rows, **fields):
        sizes.append(len(rows))
        if len(rows) > 2:
            raise BadInput("too_large", "The body is too large.")
        return real(client, rows, **fields)

    monkeypatch.setattr(Client, "import_subjects", behind_a_proxy)
    (site.folder / "di.png").write_bytes(b"no image")
    site.run(listing("ann", "bob", "cy", "di", "ed"), "--jobs", 2, status=1)
    assert (sorted(site.rest.names()), site.codes()) == (["ann", "bob", "cy", "ed"], {"di": "bad_image"})
    assert sorted(sizes) == [1, 1, 1, 2, 3]
