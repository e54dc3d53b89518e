"""What the client does when a call fails. A proxy in front of the real service causes the failures."""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from msdgr_client import AsyncClient, Client, NotFound, Unavailable
from tests.service.servers import free_port
from tests.support import face

LOST = None  # The service carries out the call, but its answer never arrives.


def problem(status, code):
    return status, "application/problem+json", json.dumps({"code": code, "detail": "Try again."}).encode()


@contextmanager
def failing_once(service, failure, port=0):
    """Run a proxy that answers the first call with `failure`. Yield its URL and the service's statuses."""
    statuses, failures = [], [failure]

    class Handler(BaseHTTPRequestHandler):
        def handle_call(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            answer = failures.pop() if failures and failure is not LOST else self.forward(body)
            if failures:
                failures.pop()
                return
            self.send_response_only(answer[0])
            self.send_header("content-type", answer[1])
            self.end_headers()
            self.wfile.write(answer[2])

        def forward(self, body):
            reply = service.rest.request(self.command, self.path, content=body, headers=dict(self.headers))
            statuses.append(reply.status_code)
            return reply.status_code, reply.headers.get("content-type", ""), reply.content

        do_POST = do_DELETE = handle_call

    with HTTPServer(("127.0.0.1", port), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}", statuses
        finally:
            proxy.shutdown()


@pytest.fixture(params=["blocking", "asyncio"])
def call(request, service):
    """Make one call with one of the two clients."""

    def blocking(url, name, *arguments, **fields):
        with Client(url, service.key, longest_wait=0) as client:
            return getattr(client, name)(*arguments, **fields)

    async def awaited(url, name, *arguments, **fields):
        async with AsyncClient(url, service.key, longest_wait=0) as client:
            return await getattr(client, name)(*arguments, **fields)

    return blocking if request.param == "blocking" else lambda *a, **k: asyncio.run(awaited(*a, **k))


def test_a_call_whose_answer_was_lost_is_repeated_without_harm(call, rest):
    with failing_once(rest.service, LOST) as (url, statuses):
        made = call(url, "enroll", "a", face(5), mode="create", gallery=rest.gallery)
    assert statuses == [201, 201]
    assert [each["template_id"] for each in rest.subject("a")["templates"]] == [made.templates[0].template_id]
    with failing_once(rest.service, LOST) as (url, statuses):
        call(url, "delete_subject", "a", gallery=rest.gallery)
    assert statuses == [204, 404]


@pytest.mark.parametrize("name", ["delete_subject", "delete_template", "delete_gallery"])
@pytest.mark.parametrize(
    "failure",
    [problem(429, "rate_limited"), problem(503, "overloaded"), (429, "text/html", b"Slow down")],
    ids=["rate limit", "overload", "a proxy's rate limit"],
)
def test_a_delete_that_was_refused_and_then_finds_nothing_is_not_a_success(call, service, name, failure):
    with failing_once(service, failure) as (url, statuses), pytest.raises(NotFound):
        call(url, name, "misspelt")
    assert statuses == [404]


def test_a_delete_that_could_not_connect_and_then_finds_nothing_is_not_a_success(service, monkeypatch):
    port = free_port()
    proxy = failing_once(service, problem(503, "overloaded"), port)
    waits = iter([proxy.__enter__, list])  # The proxy starts during the client's first wait.
    monkeypatch.setattr("time.sleep", lambda _: next(waits)())
    with Client(f"http://127.0.0.1:{port}", service.key) as client, pytest.raises(NotFound):
        client.delete_subject("misspelt")
    proxy.__exit__(None, None, None)


def test_an_unknown_key_is_never_reported_as_revoked(call, service):
    """A revoked key stays listed, so `not_found` cannot mean that an earlier attempt worked."""
    with failing_once(service, LOST) as (url, _), pytest.raises(NotFound):
        call(url, "revoke_key", "misspelt")


def test_another_web_server_s_200_is_not_a_delete(call, service):
    with failing_once(service, (200, "text/html", b"Welcome")) as (url, _), pytest.raises(Unavailable):
        call(url, "delete_subject", "a")


def test_a_key_whose_answer_was_lost_is_not_made_twice(call, service):
    with failing_once(service, LOST) as (url, statuses), pytest.raises(Unavailable):
        call(url, "create_key", "door", ["match"])
    assert statuses == [201]


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unavailable, match="Timeout"):
        Client(f"http://127.0.0.1:{silent.getsockname()[1]}", "key", timeout=0.1, retries=1).identify(face(5))
