"""The console changes only what the user asked for, also while a colleague works on the same records."""

from playwright.sync_api import expect

from tests.service.clients import Rest
from tests.service.server.api.console.screen import PHONE
from tests.support import face

CARD = 12345678901234567891


def test_unsaved_changes_are_not_lost_without_a_question(screen, rest):
    rest.enroll("five", face(5), groups=["board"], metadata={"card": CARD, "cards": [CARD], "desk": "1"})
    screen.open("people")
    screen.page.get_by_role("link", name="five").click()
    screen.field("board").uncheck()
    screen.field("New group").fill("Board, lab")
    for leave in (screen.page.get_by_role("link", name="Add a photo").click, screen.page.go_back):
        leave()
        screen.confirm("Stay here")
    expect(screen.field("Note").first).to_have_value(str(CARD))
    screen.field("Note").last.fill("2")
    screen.press("Save changes")
    expect(screen.toast).to_have_text("The changes are saved.")
    stored = rest.subject("five")
    assert stored["groups"] == ["board", "lab"]
    assert stored["metadata"] == {"card": CARD, "cards": [CARD], "desk": "2"}
    expect(screen.page.locator("form[aria-busy]")).to_have_count(0)
    screen.field("lab").uncheck()
    screen.page.get_by_role("link", name="Add a photo").click()
    screen.confirm("Discard it")
    expect(screen.title).to_have_text("Add a photo of five")


def test_saving_a_person_never_undoes_a_colleague_s_change(screen, rest):
    rest.enroll("five", face(5), groups=["lab", "vault"], metadata={"desk": "1"})
    screen.open("person", gallery=rest.gallery, name="five")
    rest.update("five", valid_until="2099-01-01")
    screen.field("Note").fill("2")
    screen.press("Save changes")  # The colleague has changed another field, so there is nothing to check.
    expect(screen.field("Last valid day")).to_have_value("2099-01-01")
    rest.update("five", groups=["lab"], metadata={"desk": "2", "car": "red"})
    screen.field("New group").fill("board")
    screen.field("Note").fill("3")
    screen.press("Save changes")
    expect(screen.alert).to_contain_text("Nothing was saved, because somebody else")
    assert rest.subject("five")["groups"] == ["lab"]
    screen.press("Save changes")
    expect(screen.alert).to_have_count(0)
    expect(screen.page.locator("form[aria-busy]")).to_have_count(0)
    stored = [rest.subject("five")[name] for name in ("groups", "metadata", "valid_until")]
    assert stored == [["lab", "board"], {"desk": "3", "car": "red"}, "2099-01-01"]


def test_saving_a_gallery_never_undoes_a_colleague_s_change(screen, rest):
    rest.call("CreateGallery")
    screen.open("galleries")
    screen.press(f"Settings of {rest.gallery}")
    screen.field("Hours to keep snapshots").fill("5")
    rest.call("UpdateGallery", snapshot_hours=48)
    screen.confirm("Save")
    expect(screen.alert).to_contain_text("Nothing was saved, because somebody else")
    expect(screen.field("Hours to keep snapshots")).to_have_value("48")
    rest.call("UpdateGallery", keep_images=True)
    rest.enroll("five", face(5))
    screen.field("Liveness").select_option("observe")
    screen.confirm("Save")
    expect(screen.rows("Galleries")).to_contain_text("Photos keptLiveness recordedSnapshots for 48 hours")
    assert rest.subject("five")["templates"][0]["image_kept"]


def test_lower_snapshot_hours_are_confirmed(screen, rest):
    rest.call("CreateGallery", snapshot_hours=48)
    screen.open("galleries")
    screen.press(f"Settings of {rest.gallery}")
    for hours, question in [
        ("2", "Destroy the snapshots that are older than 2 hours?"),
        ("0", "all snapshots?"),
    ]:
        screen.field("Hours to keep snapshots").fill(hours)
        screen.confirm("Save")
        expect(screen.dialog).to_contain_text(question)
        screen.confirm("Cancel")
        expect(screen.alert).to_have_text("Nothing was changed.")
    assert rest.call("GetGallery")["snapshot_hours"] == 48
    screen.confirm("Save")
    screen.confirm("Destroy the snapshots")
    expect(screen.toast).to_contain_text("are saved.")
    assert rest.call("GetGallery")["snapshot_hours"] == 0


def test_a_tap_on_a_toast_presses_nothing_under_it(screen, rest):
    for number in range(8):
        rest.enroll(f"person {number}", face(5), force=True)
    screen.page.set_viewport_size(PHONE)
    screen.open("people")
    screen.press("Suspend person 0")
    expect(screen.button("Reinstate person 0")).to_be_visible()
    toast, under = screen.page.locator(".toast").bounding_box(), screen.button("Suspend person 2")
    y = toast["y"] + toast["height"] / 2
    screen.page.set_viewport_size(
        {**PHONE, "height": round(PHONE["height"] - y + under.bounding_box()["y"] + 20)}
    )
    toast, under = screen.page.locator(".toast").bounding_box(), under.bounding_box()
    x, y = under["x"] + 20, under["y"] + 20
    assert 0 < x - toast["x"] < toast["width"]
    assert 0 < y - toast["y"] < toast["height"]
    screen.page.mouse.click(x, y)
    expect(screen.toast).to_be_empty()
    assert not rest.subject("person 2")["suspended"]


def test_reinstating_says_where_the_person_is_still_refused(screen, service):
    north, south, west = (Rest(service, name) for name in ("north", "south", "west"))
    for gallery in (north, south, west):
        gallery.enroll("five", face(5), valid_until="2001-01-01" if gallery is west else None)
    screen.open("person", gallery="north", name="five")
    screen.press("Suspend everywhere")
    screen.press("Reinstate five")
    screen.confirm("Reinstate")
    expect(screen.toast).to_have_text(
        "five is reinstated in north. They are still refused in south: suspended. "
        "They are still refused in west: expired."
    )
    screen.go("People")
    screen.button("Reinstate five").first.click()
    screen.field("In all of them").check()
    screen.confirm("Reinstate")
    expect(screen.button("Suspend five")).to_have_count(3)
    assert not any(gallery.subject("five")["suspended"] for gallery in (north, south, west))


def test_the_rows_of_people_whom_a_colleague_has_erased_go(screen, service):
    galleries = [Rest(service, name) for name in ("north", "south")]
    for gallery in galleries:
        gallery.enroll("five", face(5))
        gallery.enroll("other", face(39))
    screen.open("people")
    for name in ("five", "other"):
        for gallery in galleries:
            gallery.delete(name)
    screen.button("Erase five").first.click()
    screen.confirm("Erase")
    expect(screen.toast).to_have_text("five was erased already.")
    expect(screen.rows("People").get_by_role("link")).to_have_text(["other", "other"])
    screen.button("Suspend other").first.click()
    expect(screen.toast).to_contain_text("other is no longer in the gallery north.")
    expect(screen.rows("People")).to_have_count(0)


def test_changes_do_not_pass_to_a_newcomer_with_the_name_and_none_are_typed_while_saving(screen, rest):
    rest.enroll("ann", face(1))
    screen.open("person", gallery=rest.gallery, name="ann")
    screen.field("New group").fill("vault")
    rest.delete("ann")
    rest.enroll("ann", face(5), metadata={"address": "1 High Street\nLeeds"})
    with screen.holding("**/subjects/ann") as release:
        screen.press("Save changes")
    assert screen.field("New group").evaluate("field => (field.focus(), field !== document.activeElement)")
    release()
    expect(screen.alert).to_contain_text("It may now be somebody else's")
    expect(screen.field("Note")).to_have_value("1 High Street Leeds")
    screen.press("Save changes")
    expect(screen.toast).to_have_text("There was nothing to save.")


def test_a_key_that_is_revoked_under_an_open_dialog_leaves_only_the_sign_in_page(screen, rest):
    rest.call("CreateGallery")
    admin = rest.holder("admin")
    screen.open("galleries", key=admin.key)
    screen.press(f"Settings of {rest.gallery}")
    screen.field("Hours to keep snapshots").fill("1")
    rest.call("RevokeKey", key_id=admin.key_id)
    screen.confirm("Save")
    expect(screen.alert).to_contain_text("Your key has been revoked")
    expect(screen.page.locator("dialog")).to_have_count(0)
    assert screen.toast.inner_text() == ""
