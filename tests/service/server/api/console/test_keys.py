"""Signing in, the Keys page, and the console that each role gets."""

import pytest
from playwright.sync_api import expect

from msdgr_service.domain.keys import Scope
from tests.support import face

PAGES = {
    "Door": ["Match"],
    "Enrolment desk": ["People", "Enrol"],
    "Security desk": ["Live", "People", "Enrol", "Match", "Audit"],
    "Privacy officer": ["Live", "People", "Audit", "Privacy"],
}


def test_a_wrong_key_is_told_so(screen):
    screen.field("API key").fill("wrong")
    screen.press("Sign in")
    expect(screen.alert).to_have_text("This key is unknown, revoked or expired.")


@pytest.mark.parametrize("role", PAGES)
def test_a_role_s_key_is_made_copied_and_gets_a_console_that_works(screen, rest, role):
    rest.call("CreateGallery", keep_images=True)
    rest.enroll("five", face(5))
    screen.open("keys")
    screen.press("New key")
    screen.field("Name").fill(role)
    screen.field(role).check()
    if role != "Privacy officer":
        screen.field(rest.gallery).check()
    screen.confirm("Create the key")
    expect(screen.button("Copy")).to_be_visible()
    screen.page.keyboard.press("Escape")  # A slip must not lose the secret.
    screen.press("Copy")
    expect(screen.text("Copied.")).to_be_visible()
    screen.confirm("Done")
    expect(screen.rows("Keys").first).to_contain_text(role + role)
    expect(screen.button("New key")).to_be_focused()
    screen.press("Sign out")
    screen.sign_in(screen.page.evaluate("navigator.clipboard.readText()"))
    expect(screen.page.get_by_role("navigation").get_by_role("link")).to_have_text(PAGES[role])
    for title in PAGES[role]:
        screen.go(title)
        if title == "Match":
            screen.match(face(5, 2), "Refused: not live" if role == "Door" else "Match: five")
        elif title == "Enrol":
            screen.enrol("new", face(39))
            expect(screen.text("Enrolled new")).to_be_visible()
        elif title == "People":
            screen.page.get_by_role("link", name="five").click()
            expect(screen.title).to_have_text("five")
            expect(screen.page.get_by_role("img", name="Photo of five")).to_have_count(2 * ("desk" in role))
        expect(screen.alert).to_have_count(0)
    assert "forbidden" not in {each["outcome"] for each in rest.service.rest.get("/audit").json()["entries"]}


def test_every_scope_is_explained_and_a_door_s_groups_are_picked(screen, rest):
    rest.enroll("five", face(5), groups=["Night shift"])
    screen.open("keys")
    screen.press("New key")
    screen.field("Name").fill("gate")
    screen.field("Custom").check()
    ticks = screen.page.locator("[name=scopes]")
    assert set(ticks.evaluate_all("ticks => ticks.map(tick => tick.value)")) == set(Scope)
    screen.field("Match").uncheck()
    screen.confirm("Create the key")
    expect(screen.alert).to_have_text("Permissions: Tick at least one.")
    screen.field("Match").check()
    expect(screen.field("Door")).to_be_checked()
    screen.field("Night shift").check()
    screen.confirm("Create the key")
    screen.confirm("Done")
    screen.press("Revoke gate")
    screen.confirm("Revoke")
    expect(screen.toast).to_have_text("The key gate is revoked.")
    (key,) = (each for each in rest.call("ListKeys")["keys"] if each["name"] == "gate")
    assert (key["scopes"], key["groups"], bool(key["revoked_at"])) == (["match"], ["Night shift"], True)
    assert (key["liveness"], key["liveness_faces_only"]) == ("require", True)


def test_two_keys_with_one_name_are_told_apart(screen, rest):
    old, new = (rest.call("CreateKey", name="twin", scopes=["match"])["key_id"] for _ in range(2))
    screen.open("keys")
    screen.press(f"Revoke twin ({old[:6]})")
    expect(screen.dialog).to_contain_text(f"Revoke twin ({old[:6]})?Door · all galleries")
    screen.confirm("Revoke")
    expect(screen.toast).to_have_text(f"The key twin ({old[:6]}) is revoked.")
    revoked = {each["key_id"]: bool(each["revoked_at"]) for each in rest.call("ListKeys")["keys"]}
    assert (revoked[old], revoked[new]) == (True, False)


def test_revoking_the_only_admin_key_comes_with_a_clear_warning(screen, rest):
    rest.call("CreateKey", name="limited", scopes=["admin"], galleries=["other"])
    screen.open("keys", rest.call("CreateKey", name="boss", scopes=["admin"])["key"])
    screen.press("Revoke boss")
    expect(screen.dialog).to_contain_text("This is the only administrator's key.")
    screen.confirm("Revoke")
    expect(screen.alert).to_contain_text("Fill this in.")
    screen.confirm("Cancel")
    rest.call("CreateKey", name="deputy", scopes=["admin"])
    screen.press("Revoke boss")
    expect(screen.dialog).to_contain_text("you will be signed out")
    expect(screen.dialog).not_to_contain_text("only administrator")
    screen.confirm("Revoke")
    expect(screen.alert).to_contain_text("Your key has been revoked")
    expect(screen.field("API key")).to_be_focused()
