import asyncio
import socket
import threading
from contextlib import contextmanager
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from msdgr_client import AsyncClient, BadInput, Client, Conflict, Denied, NotFound, Throttled, Unavailable
from tests.support import face

NAME = "Отдел 7/Zoë"


@pytest.fixture
def url(service):
    return str(service.rest.base_url)


@pytest.fixture
def client(url, service):
    with Client(url, service.key) as client:
        yield client


@contextmanager
def losing_the_first_answer(service):
    """A proxy. The service does each call, but the first one's answer never arrives."""
    statuses = []

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            reply = service.rest.request(self.command, self.path, content=body, headers=dict(self.headers))
            statuses.append(reply.status_code)
            if len(statuses) > 1:
                self.send_response_only(reply.status_code)
                self.send_header("content-type", reply.headers.get("content-type", ""))
                self.end_headers()
                self.wfile.write(reply.content)

        do_POST = do_DELETE = forward

    with HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        with Client(f"http://127.0.0.1:{proxy.server_port}", service.key) as client:
            yield client, statuses
        proxy.shutdown()


def test_a_subject_s_whole_life(client, rest, tmp_path):
    where = {"gallery": rest.gallery}
    (tmp_path / "a.png").write_bytes(face(5))
    made = client.enroll(
        NAME, tmp_path / "a.png", metadata={"badge": 7}, valid_until=date(2999, 1, 2), **where
    )
    assert client.verify(face(5, 2), NAME, **where).score == rest.verify(face(5, 2), NAME)["score"]
    best = client.identify(face(5, 2), **where).candidates[0]
    assert (best.match, best.template_id) == (True, made.templates[0].template_id)
    assert len(best.explanation.node_pairs) == 112
    assert client.get_subject(NAME, **where).valid_until == date(2999, 1, 2)
    client.update_subject(NAME, suspended=True, valid_until="", **where)
    [subject] = client.list_subjects(**where).subjects
    assert (subject.metadata, subject.suspended, subject.valid_until) == ({"badge": 7}, True, None)
    client.delete_subject(NAME, **where)
    assert rest.names() == []


def test_the_async_client_and_a_door_s_key(url, rest):
    rest.enroll(NAME, face(5))

    async def ask():
        async with AsyncClient(url, rest.holder("match").key) as client:
            return await asyncio.gather(*(client.identify(face(n, 2), gallery=rest.gallery) for n in (5, 39)))

    answers = asyncio.run(ask())
    assert [(each.match, each.subject_id, each.threshold) for each in answers] == [
        (True, NAME, None),
        (False, None, None),
    ]


def test_each_refusal_has_its_type(client, url, rest):
    where = {"gallery": rest.gallery}
    client.enroll("a", face(5), **where)
    slow = Client(url, rest.holder("read", rate_limit=1).key, retries=0)
    for call, kind, code in [
        (lambda: client.identify(b"", **where), BadInput, "bad_image"),
        (lambda: client.delete_subject("..", **where), BadInput, "invalid_request"),
        (lambda: client.get_subject("b", **where), NotFound, "not_found"),
        (lambda: client.enroll("b", face(5), **where), Conflict, "duplicate"),
        (lambda: Client(url, "wrong").list_subjects(), Denied, "unauthenticated"),
        (lambda: [slow.list_subjects(**where) for _ in range(3)], Throttled, "rate_limited"),
    ]:
        with pytest.raises(kind) as caught:
            call()
        assert caught.value.code == code
    assert caught.value.retry_after > 0


def test_a_lost_answer_is_retried_without_harm(rest):
    with losing_the_first_answer(rest.service) as (client, statuses):
        made = client.enroll("a", face(5), mode="create", gallery=rest.gallery)
    assert statuses == [201, 201]
    assert [each["template_id"] for each in rest.subject("a")["templates"]] == [made.templates[0].template_id]
    with losing_the_first_answer(rest.service) as (client, statuses):
        client.delete_subject("a", gallery=rest.gallery)
    assert statuses == [204, 404]


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unavailable, match="Timeout"):
        Client(f"http://127.0.0.1:{silent.getsockname()[1]}", "key", timeout=0.1, retries=1).identify(face(5))
