"""One browser, one page and one server for all of the console's tests."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from examples.local_service import local_service
from examples.orl import encoded
from tests.service.server.api.console.screen import DESKTOP, Screen
from tests.support import astronaut, lacking

expect.set_options(timeout=30_000)

# Keeps every stream that the page opens, so that a test can see whether the camera is still on.
WATCH_CAMERAS = """{
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    window.streams = [];
    navigator.mediaDevices.getUserMedia = async (wishes) => {
        streams.push(await open(wishes));
        return streams.at(-1);
    };
}"""


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """The console shows all galleries and keys, so it cannot share a server with other tests."""
    with local_service(tmp_path_factory.mktemp("console")) as running:
        yield running


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    """Its camera shows the astronaut."""
    program = shutil.which("chromium") or lacking("needs Chromium")
    film = tmp_path_factory.mktemp("camera") / "film.mjpeg"
    film.write_bytes(encoded(astronaut(), "JPEG") * 3)
    camera = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*camera, "--disable-gpu"])


@pytest.fixture(scope="package")
def shared_screen(browser, service):
    url = str(service.rest.base_url)
    permissions = ["camera", "clipboard-read", "clipboard-write"]
    context = browser.new_context(permissions=permissions, viewport=DESKTOP, locale="en-GB")
    context.add_init_script(WATCH_CAMERAS)
    page = context.new_page()
    screen = Screen(page, service.key)
    page.on("pageerror", screen.faults.append)
    page.on("dialog", screen.faults.append)
    page.on("console", lambda line: "Content Security" in line.text and screen.faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(url) or screen.faults.append(request.url))
    page.goto(url)
    yield screen
    context.close()


@pytest.fixture
def tidy_server(service):
    """Erases the galleries and revokes the keys that a test has made."""
    yield
    for each in service.rest.get("/galleries").json()["galleries"]:
        service.rest.delete(f"/galleries/{each['gallery']}", params={"erase_subjects": True})
    for each in service.rest.get("/keys").json()["keys"]:
        if not each["revoked_at"]:
            service.rest.delete(f"/keys/{each['key_id']}")


@pytest.fixture
def screen(tidy_server, shared_screen):
    """The console, signed out, on a server without galleries.

    A script error, a breach of the policy, a browser's own dialog or a request elsewhere fails the test.
    """
    yield shared_screen
    shared_screen.reset()
    faults, shared_screen.faults[:] = list(shared_screen.faults), []
    assert not faults
