"""What a user does in the console, and what they see."""

from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 720}
MARKUP = "<img src=x onerror=alert(1)>/Zoë"


class Screen:
    def __init__(self, page, admin_key):
        self.page, self.admin_key, self.faults = page, admin_key, []
        self.title = page.get_by_role("heading", level=1)
        self.dialog = page.get_by_role("dialog").last
        self.alert = page.get_by_role("alert")
        self.toast = page.locator(".toasts")
        self.verdict = page.locator(".verdict h2")

    def sign_in(self, key=None):
        self.field("API key").fill(key or self.admin_key)
        self.page.keyboard.press("Enter")
        expect(self.title).to_be_focused()

    def open(self, name, /, key=None, **params):
        """Sign in at the address of a page, as somebody who follows a link to it."""
        self.page.evaluate("address => history.pushState(null, '', address)", f"#{name}?{urlencode(params)}")
        self.sign_in(key)

    def reset(self):
        self.page.context.set_offline(False)
        self.page.unroute_all()
        self.page.set_viewport_size(DESKTOP)
        # A failed test may leave a dialog open, and a user could not reach the button then.
        self.page.evaluate("document.querySelector('header:not([hidden]) .account button')?.click()")
        self.page.evaluate("history.replaceState(null, '', '#')")
        expect(self.field("API key")).to_be_visible()

    @contextmanager
    def holding(self, pattern):
        """Hold back the request that the block causes. Yield a function that lets it finish."""
        held = []

        def release():
            with self.page.expect_request_finished(lambda request: request == held[0].request):
                held[0].continue_()

        self.page.route(pattern, lambda route: held.append(route), times=1)
        with self.page.expect_request(pattern):
            yield release

    def go(self, title):
        self.page.get_by_role("navigation").get_by_role("link", name=title).click()
        expect(self.page).to_have_title(f"{title} · msdgr")
        expect(self.title).to_be_focused()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def confirm(self, name):
        self.dialog.get_by_role("button", name=name, exact=True).click()

    def text(self, words):
        return self.page.get_by_text(words)

    def rows(self, name):
        return self.page.get_by_role("list", name=name, exact=True).get_by_role("listitem")

    def choose(self, *files, label="Photo"):
        named = [{"name": "photo", "mimeType": "image/png", "buffer": data} for data in files]
        self.field(label).set_input_files(named)

    def match(self, photo, verdict):
        self.choose(photo)
        self.press("Match")
        expect(self.verdict).to_have_text(verdict)

    def enrol(self, name, photo):
        self.field("Name or id").fill(name)
        self.choose(photo)
        self.press("Enrol")
