"""What the console says about liveness."""

from playwright.sync_api import expect

from examples.orl import encoded
from tests.support import astronaut


def test_a_refusal_gives_its_true_cause(screen, rest):
    rest.enroll("ann", tight := encoded(astronaut().crop((170, 65, 280, 185))))
    rest.holder("match", liveness=None).identify(tight, camera="lobby")
    screen.open("keys")
    for page in ("Live", "Audit"):
        screen.go(page)
        expect(screen.page.locator("main")).to_contain_text("oo little shows around the face")
        expect(screen.page.locator("main")).not_to_contain_text("photo or a screen")
