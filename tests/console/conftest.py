import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from examples.orl import encoded
from tests.support import astronaut, lacking

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    """Its camera shows the astronaut."""
    program = shutil.which("chromium") or lacking("needs Chromium")
    film = tmp_path_factory.mktemp("camera") / "film.mjpeg"
    film.write_bytes(encoded(astronaut(), "JPEG") * 3)
    camera = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=camera)


@pytest.fixture
def new_page(browser, service):
    """Opens the console. A script error, a breach of the policy or a request elsewhere fails the test."""
    url, faults, contexts = str(service.rest.base_url), [], []

    def make(key=service.key, **device):
        contexts.append(browser.new_context(permissions=["camera"], **device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        return page

    yield make
    for context in contexts:
        context.close()
    assert not faults
