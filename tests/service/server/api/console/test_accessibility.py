"""axe-core on every page at two widths, the keyboard, and the content security policy."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.service.server.api.console.screen import DESKTOP, PHONE
from tests.support import face

VIOLATIONS = """async () => {
    const {violations} = await axe.run({resultTypes: ["violations"]});
    return violations.map(({id, nodes}) => [id, nodes.map((node) => node.html + node.failureSummary)]);
}"""


@pytest.mark.parametrize(("size", "colours"), [(DESKTOP, "light"), (PHONE, "dark")], ids=["desktop", "phone"])
def test_every_page_passes_axe_and_fits_the_width(screen, rest, size, colours):
    page = screen.page

    def check():
        assert page.evaluate(VIOLATIONS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]

    rest.call("CreateGallery", keep_images=True, snapshot_hours=1)
    rest.enroll("five", face(5), groups=["staff"], metadata={"note": "x" * 200})
    rest.enroll("a" * 200, face(39), valid_until="2001-01-01")
    for person in (5, 20, 39):
        rest.identify(face(person, 2), camera="gate")
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=colours)
    page.evaluate(AXE_SCRIPT)
    check()
    screen.open("audit", gallery=rest.gallery)
    check()
    page.get_by_role("button", name="Add to a person").first.click()
    check()
    screen.confirm("Cancel")
    screen.go("Live")
    expect(screen.rows("Attempts").first).to_be_visible()
    check()
    screen.go("People")
    check()
    page.get_by_role("link", name="five").click()
    expect(screen.title).to_have_text("five")
    check()
    screen.go("People")
    page.get_by_role("link", name="Needs attention").click()
    expect(screen.title).to_have_text("Needs attention")
    check()
    screen.go("Enrol")
    screen.text("Groups, dates and notes").click()
    screen.enrol(" ", face(6))
    expect(screen.text("quality, ")).to_be_visible()
    check()
    screen.field("Name or id").clear()  # Otherwise the console asks before it leaves the form.
    screen.go("Match")
    screen.match(face(5, 2), "Match: five")
    expect(screen.rows("Regions").first).to_be_visible()
    check()
    for title in ("Privacy", "Galleries", "Keys"):
        screen.go(title)
        check()
    screen.press("New key")
    screen.field("Custom").check()
    check()


def test_a_match_and_the_brush_work_by_keyboard(screen, rest):
    rest.enroll("five", face(5))
    screen.open("match")
    keyboard = screen.page.keyboard

    def tab_to(target):
        for _ in range(20):
            keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        pytest.fail("Tab never reaches it")

    # The browser needs a moment to hand its file chooser over, so this is asked for before the tabbing.
    with screen.page.expect_file_chooser() as chooser:
        tab_to(screen.button("Choose a photo"))
        keyboard.press("Enter")
    chooser.value.set_files({"name": "photo", "mimeType": "image/png", "buffer": face(5, 2)})
    tab_to(screen.button("Match"))
    keyboard.press("Enter")
    expect(screen.verdict).to_have_text("Match: five")
    expect(screen.button("Match")).to_be_focused()
    words = screen.page.locator(".verdict p").text_content()
    tab_to(screen.page.get_by_role("application"))
    keyboard.press("ArrowUp")
    keyboard.press("Space")
    expect(screen.page.locator(".verdict p")).not_to_have_text(words)
    expect(screen.page.get_by_role("application")).to_be_focused()


def test_the_policy_allows_nothing_inline_or_from_elsewhere(service):
    policy = service.rest.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert not any(word in policy for word in ("unsafe", "*", "http", "data:", "blob:"))
