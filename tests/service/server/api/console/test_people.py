"""The list of people, a person's page, and galleries."""

import re

from playwright.sync_api import expect

from tests.service.clients import Rest, outcome
from tests.service.server.api.console.screen import MARKUP, PHONE
from tests.support import face


def test_the_search_forgives_and_survives_reload_and_back(screen, rest):
    rest.enroll(MARKUP, face(5), metadata={"<b>note</b>": "<script>alert(1)</script>"})
    rest.enroll("Roger Smith", face(39))
    screen.open("people")
    names = screen.rows("People").get_by_role("link")
    held = []
    screen.page.route("**/subjects?q=*", lambda route: held.append(route), times=1)
    with screen.page.expect_request("**/subjects?q=*"):
        screen.field("Search").fill("  roGER   sm ")
    expect(screen.page.locator(".rows[inert]")).to_have_count(1)  # The old rows take no click meanwhile.
    held[0].continue_()
    expect(names).to_have_text(["Roger Smith"])
    screen.page.reload()
    expect(names).to_have_text(["Roger Smith"])
    names.click()
    expect(screen.title).to_have_text("Roger Smith")
    screen.page.go_back()
    expect(screen.field("Search")).to_have_value("roGER   sm")
    screen.page.go_back()
    expect(names).to_have_text([MARKUP, "Roger Smith"])
    expect(screen.rows("People").first).to_contain_text("<script>alert(1)</script>")
    names.first.click()
    expect(screen.title).to_have_text(MARKUP)


def test_the_list_finds_a_group_and_a_suspension_behind_an_expiry(screen, rest):
    rest.enroll("five", face(5), groups=["Night shift"], valid_until="2001-01-01")
    rest.update("five", suspended=True)
    rest.enroll("other", face(39))
    screen.open("people", q="night", status="suspended")
    expect(screen.rows("People").locator("a, .badge")).to_have_text(["five", "Expired", "Suspended"])


def test_erasing_a_found_person_is_confirmed_and_removes_their_row(screen, rest):
    rest.enroll("five", face(5))
    rest.enroll("stays", face(39))
    screen.open("people", q="five")
    screen.press("Erase five")
    expect(screen.button("Cancel")).to_be_focused()
    screen.page.keyboard.press("Enter")
    expect(screen.button("Erase five")).to_be_focused()
    screen.press("Erase five")
    screen.confirm("Erase")
    expect(screen.toast).to_have_text(f"five was erased from {rest.gallery}.")
    expect(screen.rows("People")).to_have_count(0)
    expect(screen.alert).to_have_count(0)
    expect(screen.title).to_be_focused()
    assert rest.names() == ["stays"]


def test_a_double_click_suspends_once_and_the_list_stays_where_it_is(screen, rest):
    for number in range(53):
        rest.enroll(f"person {number}", face(5), force=True)
    screen.open("people")
    screen.press("Show more")
    screen.button("Suspend person 51").dblclick(delay=150)
    expect(screen.button("Reinstate person 51")).to_be_focused()
    expect(screen.dialog).to_have_count(0)
    expect(screen.rows("People")).to_have_count(53)
    changes = rest.call("ListAudit", action="update_subject")["entries"]
    assert [(each["subject"]["subject_id"], each["details"]["suspended"]) for each in changes] == [
        ("person 51", True)
    ]


def test_the_erase_dialog_says_where_the_person_is(screen, service):
    north, south, west = (Rest(service, name) for name in ("north", "south", "west"))
    for gallery in (north, south, west):
        gallery.enroll("five", face(5))
    screen.open("people", gallery="north")
    screen.press("Suspend five")
    expect(screen.toast).to_contain_text("They still match in south and west.")
    screen.press("Erase five")
    expect(screen.dialog).to_contain_text("five is in the galleries north, south and west.")
    expect(screen.dialog).to_contain_text("They will still match in south and west.")
    screen.field("Only from north").check()
    screen.confirm("Erase")
    expect(screen.toast).to_have_text("five was erased from north.")
    assert (north.names(), south.names()) == ([], ["five"])
    screen.field("Gallery").select_option("south")
    screen.page.get_by_role("link", name="five").click()
    screen.press("Suspend everywhere")
    expect(screen.toast).to_have_text("five is suspended in south and west.")
    screen.press("Erase five")
    screen.confirm("Erase")
    expect(screen.toast).to_have_text("five was erased from south and west.")
    assert not west.identify(face(5, 2))["candidates"]


def test_a_person_s_page_changes_and_clears_their_details(screen, rest):
    notes = {"badge": 7, "address": "two\nlines", "old": "x"}
    rest.enroll("five", face(5), valid_until="2001-01-01", groups=["staff"], metadata=notes)
    screen.open("person", gallery=rest.gallery, name="five")
    expect(screen.page.locator(".profile .badge")).to_have_text(["Expired"])
    screen.press("Clear last valid day")
    screen.field("staff").uncheck()
    screen.press("Remove note old")
    screen.press("Save changes")
    expect(screen.page.locator(".profile .badge")).to_have_text(["Active"])
    expect(screen.button("Save changes")).to_be_focused()
    stored = rest.subject("five")
    assert (stored["valid_until"], stored["groups"]) == (None, [])
    assert stored["metadata"] == {"badge": 7, "address": "two\nlines"}
    screen.field("First valid day").fill("2099-01-02")
    screen.field("Time on the first valid day").fill("08:30")
    screen.press("Save changes")
    expect(screen.page.locator(".profile .badge")).to_have_text(["Not valid yet", "From 2 Jan 2099, 08:30"])
    expect(screen.field("Time on the first valid day")).to_have_value("08:30")
    screen.field("Erasure date").fill("2001-01-01")
    screen.press("Save changes")
    expect(screen.dialog).to_contain_text("they are erased at once")
    screen.confirm("Cancel")
    assert rest.subject("five")["erase_on"] is None
    screen.field("Erasure date").fill("2099-03-04")
    screen.press("Save changes")
    screen.confirm("Set the date")
    expect(screen.text("To be erased on 4 Mar 2099")).to_be_visible()


def test_a_person_s_page_has_their_photos_lockout_and_attempts(screen, rest):
    rest.call("CreateGallery", keep_images=True)
    rest.enroll("five", face(5))
    door = rest.holder("match")
    for _ in range(10):
        door.verify(face(39), "five", camera="gate")
    screen.open("person", gallery=rest.gallery, name="five")
    expect(screen.page.get_by_role("img", name="Photo of five")).to_have_count(2)
    expect(screen.page.locator(".attempt").first).to_contain_text("gateNo match")
    screen.press("Sign out")
    screen.open("match", door.key, gallery=rest.gallery, mode="verify", name="five")
    screen.choose(face(5, 2))
    screen.press("Match")
    expect(screen.alert).to_contain_text(re.compile(r"is locked .* Try again in \d+ minutes"))
    screen.press("Sign out")
    screen.open("person", gallery=rest.gallery, name="five")
    screen.press("Unlock")
    expect(screen.page.locator(".profile .badge")).to_have_text(["Active"])
    assert door.verify(face(5, 2), "five")["match"]
    screen.page.get_by_role("link", name="Add a photo").click()
    screen.choose(face(5, 2))
    screen.press("Enrol")
    screen.press("Remove photo 2")
    screen.confirm("Remove")
    expect(screen.text("quality, ")).to_have_count(1)
    assert len(rest.subject("five")["templates"]) == 1


def test_on_a_phone_each_name_is_beside_its_buttons(screen, rest):
    names = ["five", "a" * 200]
    for name, person in zip(names, (5, 39), strict=True):
        rest.enroll(name, face(person))
    screen.page.set_viewport_size(PHONE)
    screen.open("people")
    for name in names:
        words = screen.page.get_by_role("link", name=name).bounding_box()
        for label in ("Suspend", "Erase"):
            button = screen.button(f"{label} {name}").bounding_box()
            assert words["x"] + words["width"] <= button["x"] <= PHONE["width"] - button["width"]
            assert words["y"] < button["y"] + button["height"]
            assert button["y"] < words["y"] + words["height"]


def test_a_gallery_is_created_changed_and_erased(screen, service):
    office = Rest(service, "office")
    screen.open("galleries")
    screen.press("New gallery")
    screen.field("Name").fill("office ")
    screen.field("Keep them, encrypted").check()
    screen.confirm("Create the gallery")
    expect(screen.rows("Galleries")).to_contain_text("Photos kept")
    office.enroll("five", face(5))
    screen.press("Settings of office")
    screen.field("Do not keep them").check()
    screen.field("Liveness").select_option("require")
    screen.confirm("Save")
    screen.confirm("Destroy the photos")
    expect(screen.rows("Galleries")).to_contain_text("Photos not keptLiveness required")
    screen.press("Erase office")
    expect(screen.dialog).to_contain_text("its 1 person")
    screen.field("To confirm, type office").fill("offic")
    screen.confirm("Erase")
    expect(screen.alert).to_contain_text("The text differs.")
    screen.field("To confirm, type office").fill("office")
    screen.confirm("Erase")
    expect(screen.rows("Galleries")).to_have_count(0)
    assert outcome(office.subjects) == "not_found"


def test_a_change_that_a_staff_list_may_undo_comes_with_a_warning(screen, rest):
    rest.call("ImportSubject", subject_id="listed", images=[face(5)], groups=["lab"], list_name="payroll")
    screen.open("person", gallery=rest.gallery, name="listed")
    screen.field("lab").uncheck()
    screen.press("Save changes")
    expect(screen.toast).to_contain_text("The next sync may undo them. Change the staff list payroll too.")
    expect(screen.text("The staff list payroll may undo what was changed here.")).to_be_visible()
