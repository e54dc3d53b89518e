"""The API's pages work behind a proxy and without internet, and other origins can be allowed."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fastapi import FastAPI
from playwright.sync_api import expect

from examples.local_service import local_service
from msdgr.errors import SetupError
from msdgr_service.server.api.rest.cors import allow_origins

CALL = """async ([url, key]) => {
    const headers = {
        Authorization: `Bearer ${key}`, "Content-Type": "application/json", "X-Request-ID": "mine",
    };
    const reply = await fetch(url, {method: "PATCH", headers, body: "{}"}).catch(() => null);
    return reply && [(await reply.json()).code, reply.headers.get("X-Request-ID")];
}"""


@pytest.fixture
def proxy(service):
    """The origin of a proxy that serves the service under /faces/, and an empty page at every other path."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = service.rest.get(self.path.removeprefix("/faces")) if self.path[:7] == "/faces/" else None
            self.send_response(reply.status_code if reply else 200)
            for name, value in reply.headers.items() if reply else [("Content-Type", "text/html")]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.content if reply else b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_reference_works_behind_a_prefix_without_internet(browser, proxy):
    with closing(browser.new_context()) as context:
        page, elsewhere = context.new_page(), []

        def block(route):
            elsewhere.append(route.request.url)
            route.abort()

        context.route(lambda url: not url.startswith(f"{proxy}/faces/"), block)
        page.goto(f"{proxy}/faces/docs")
        page.get_by_text("/healthz").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text("alive")
        page.goto(f"{proxy}/faces/redoc")
        expect(page.get_by_text("Return 200 while the process is running.")).to_be_visible()
        assert elsewhere == []


def test_only_a_named_origin_can_call_the_api(browser, proxy, service, tmp_path):
    origins = f"https://desk.example.com {proxy}/"
    with local_service(tmp_path, MSDGR_CORS_ORIGIN=origins) as allowing, closing(browser.new_page()) as page:

        def call(server, key):
            return page.evaluate(CALL, [str(server.rest.base_url.join("/galleries/none")), key])

        page.goto(proxy)
        assert call(allowing, allowing.key) == ["not_found", "mine"]
        assert call(allowing, "wrong") == ["unauthenticated", "mine"]
        assert call(service, service.key) is None
        page.goto(str(service.rest.base_url.join("/healthz")))
        assert call(allowing, allowing.key) is None


@pytest.mark.parametrize(
    "origin", ["desk.example.com", "https://desk.example.com/app", "https://*.example.com"]
)
def test_an_origin_that_no_browser_sends_is_refused(origin):
    with pytest.raises(SetupError, match="CORS origin"):
        allow_origins(FastAPI(), [origin])
