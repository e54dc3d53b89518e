"""Following events with the Python clients, and forwarding them with `msdgr events`."""

import asyncio
import base64
import json
import os
import queue
import re
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

import jinja2.sandbox
import pytest
import trustme
from paho.mqtt.client import CallbackAPIVersion
from paho.mqtt.client import Client as MqttClient
from standardwebhooks import Webhook

from msdgr_client import AsyncClient, Client, Denied, Unavailable
from msdgr_client import events as client_events
from msdgr_service.tools.forward import delivering, mqtt
from msdgr_service.tools.forward import webhook as webhooks
from tests.service.servers import eventually, free_port
from tests.service.tools.watch.streams import reply, trickle, web_server
from tests.support import face, lacking

SECRET, NEXT_SECRET = (f"whsec_{base64.b64encode(bytes([byte]) * 32).decode()}" for byte in (1, 2))


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(delivering, "FIRST_WAIT", 0.01)
    monkeypatch.setattr(mqtt, "RECONNECT_SECONDS", 0.05)
    monkeypatch.setattr(mqtt, "DISCOVERY_SECONDS", 0)
    monkeypatch.setattr(client_events, "RECONNECT_SECONDS", 0.01)


@pytest.fixture
def decide(rest):
    """A function that makes decisions for Ann, and returns their ids."""
    rest.enroll("ann", face(1))
    return lambda count: [rest.verify(face(1), "ann", explain=False)["decision_id"] for _ in range(count)]


@pytest.fixture
def forward(quick_msdgr, rest):
    def run(*arguments, **options):
        return quick_msdgr(
            "events", "--gallery", rest.gallery, "--position", "position", *arguments, **options
        )

    return run


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.fixture
def relay(service):
    """The URL of a relay to the service, and a function that cuts all its connections."""
    connections = []

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", service.rest.base_url.port)) as upstream:
                connections.extend([self.request, upstream])
                threading.Thread(target=copy, args=[upstream, self.request], daemon=True).start()
                copy(self.request, upstream)

    def cut():
        for connection in connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)) as url:
        yield url, cut
        cut()


@contextmanager
def webhook(answer):
    """Run a receiver that gives `answer()` as its status. Yield its URL, and the requests that it got."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            if status := answer():  # Otherwise the connection is closed without an answer.
                self.send_response(status)
                self.end_headers()

        def log_message(self, *_):
            pass

    with serving(HTTPServer(("127.0.0.1", 0), Handler)) as url:
        yield url, received


def test_the_client_resumes_after_a_lost_connection_and_stops_when_its_key_is_revoked(rest, decide, relay):
    (url, cut), desk = relay, rest.holder("audit", galleries=[rest.gallery])
    decide(1)
    with Client(url, desk.key) as client, client.watch_events() as events:
        for _ in range(2):  # The first time, the stream has not yet had an event.
            cut()
            assert decide(2) == [event.decision_id for event in islice(events, 2)]
        rest.call("RevokeKey", key_id=desk.key_id)
        cut()
        with pytest.raises(Denied):
            next(events)
    with Client(f"http://127.0.0.1:{free_port()}", desk.key, retries=0) as client, pytest.raises(Unavailable):
        next(client.watch_events())


def test_the_async_client_resumes_after_a_lost_connection_and_after_a_timeout(rest, decide, relay):
    url, cut = relay

    async def follow():
        async with (
            AsyncClient(url, rest.service.key) as client,
            client.watch_events(gallery=rest.gallery) as events,
        ):
            cut()
            assert decide(2) == [(await anext(events)).decision_id for _ in range(2)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(events), 0.05)
            assert decide(1) == [(await anext(events)).decision_id]

    asyncio.run(follow())


def test_printed_events_go_on_from_the_saved_position(forward, decide, rest):
    made = decide(3)
    first = forward("--after", 0, "--limit", 1).stdout.rstrip().split("\t")
    assert first[1:5] == [rest.gallery, "environment", "ann", "matched"]
    others = forward("--after", 0, "--limit", 2, "--json").stdout.splitlines()
    assert [json.loads(line)["decision_id"] for line in others] == made[1:]


def test_a_webhook_gets_each_event_signed_in_order_through_failures_and_restarts(forward, decide, caplog):
    made, statuses = decide(3), [204, 500, None, 302, 200, 410, 200]
    with webhook(lambda: statuses.pop(0)) as (url, received):
        settings = {"MSDGR_WEBHOOK": f"{url}/hidden-token", "MSDGR_WEBHOOK_SECRET": f"{SECRET} {NEXT_SECRET}"}
        stopped = forward("--after", 0, status=2, **settings).stderr
        forward("--limit", 1, **settings)
    assert [headers["webhook-id"] for _, headers in received] == [made[at] for at in (0, 1, 1, 1, 1, 2, 2)]
    for body, headers in received:
        message = Webhook(SECRET).verify(body, headers)
        assert message == Webhook(NEXT_SECRET).verify(body, headers)
        assert (message["data"]["decision_id"], message["data"]["subject_id"]) == (
            headers["webhook-id"],
            "ann",
        )
    assert "410" in stopped
    assert "answered 500" in caplog.text
    assert not any(secret in stopped + caplog.text for secret in ("hidden-token", SECRET[6:]))


@pytest.mark.parametrize(("status", "events"), [(503, 1), (200, 2)], ids=["fails", "is slow"])
def test_a_person_who_is_erased_while_the_webhook_holds_events_up_is_not_named_again(
    forward, decide, rest, monkeypatch, status, events
):
    monkeypatch.setattr(delivering, "FRESH_SECONDS", -1)  # Every delivery counts as slow.
    decide(events)
    answers = [lambda: rest.delete("ann") or status, lambda: 200]
    with webhook(lambda: answers.pop(0)()) as (url, received):
        forward("--after", 0, "--limit", events, "--webhook", url, MSDGR_WEBHOOK_SECRET=SECRET)
    assert [json.loads(body)["data"]["subject_id"] for body, _ in received] == ["ann", None]


def test_a_webhook_that_trickles_its_headers_gets_the_event_again(forward, decide, monkeypatch, caplog):
    def answer(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        (reply if "TimeoutError" in caplog.text else trickle)(request)

    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 1)
    decide(1)
    with web_server(answer) as address:
        forward("--after", 0, "--limit", 1, "--webhook", f"http://{address}", MSDGR_WEBHOOK_SECRET=SECRET)
    assert "does not answer: TimeoutError" in caplog.text


@contextmanager
def mosquitto(folder, port, authority, topics="msdgr/#"):
    """Run a broker with TLS, at which the user `doors` may use only the given topics."""
    path = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    program = shutil.which("mosquitto", path=path) or lacking("needs mosquitto")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "broker.pem")
    (folder / "passwords").unlink(missing_ok=True)
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", "passwords", "doors", "open sesame"], cwd=folder, check=True
    )
    (folder / "rights").write_text(f"user doors\ntopic {topics}\n")
    (folder / "settings").write_text(
        f"user root\nlistener {port} 127.0.0.1\ncertfile broker.pem\nkeyfile broker.pem\n"
        "password_file passwords\nacl_file rights\npersistence true\n"
    )
    with (
        (folder / "broker.log").open("w") as log,
        subprocess.Popen([program, "-c", "settings"], cwd=folder, stderr=log) as process,
    ):
        try:
            eventually(lambda: is_listening(port))
            yield
        finally:
            process.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def subscription(port, authority, topics="msdgr/events/#"):
    """Yield a queue of messages. The broker keeps the subscription, and its messages, between two blocks."""
    messages, subscribed = queue.Queue(), threading.Event()
    client = MqttClient(CallbackAPIVersion.VERSION2, "desk", clean_session=False)
    client.on_message = lambda _client, _data, message: messages.put(message)
    client.on_subscribe = lambda *_: subscribed.set()
    client.username_pw_set("doors", "open sesame")
    client.tls_set_context(ssl.create_default_context(cadata=authority.cert_pem.bytes().decode()))
    client.connect("127.0.0.1", port)
    client.subscribe(topics, qos=1)
    client.loop_start()
    try:
        assert subscribed.wait(60)
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()


def test_mqtt_gets_each_event_although_the_broker_restarts(forward, decide, rest, broker, tmp_path, caplog):
    (port, authority, settings), made, flags = broker, decide(1), ["--after", 0]
    forwarder = threading.Thread(target=forward, args=[*flags, "--limit", 3], kwargs=settings, daemon=True)
    with mosquitto(tmp_path, port, authority), subscription(port, authority) as messages:
        for wrong, password in (([], "wrong"), (["--topic", "other"], "open sesame")):
            refusal = forward(*flags, *wrong, status=2, **settings | {"MSDGR_MQTT_PASSWORD": password})
            assert "Not authorized" in refusal.stderr
        forwarder.start()
        received = [messages.get(timeout=60)]
        eventually(lambda: (tmp_path / "position").read_text() != "0\n")
    made += decide(2)
    eventually(lambda: "does not answer" in caplog.text)
    with ExitStack() as stack:
        stack.enter_context(mosquitto(tmp_path, port, authority))
        messages = stack.enter_context(subscription(port, authority))
        forwarder.join(60)
        while json.loads(received[-1].payload)["decision_id"] != made[-1]:
            received.append(messages.get(timeout=60))
    # The subscriber may get a message again if the broker stopped before its acknowledgement.
    assert list(dict.fromkeys(json.loads(each.payload)["decision_id"] for each in received)) == made
    assert {each.topic for each in received} == {f"msdgr/events/{rest.gallery}"}
    assert "sesame" not in caplog.text


@pytest.fixture
def broker(tmp_path):
    """The port and the certificate authority for a broker, and the variables of a forwarder to it."""
    port, authority = free_port(), trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    settings = {"MSDGR_FORWARD_CA": "ca.pem", "MSDGR_MQTT_PASSWORD": "open sesame"}
    return port, authority, settings | {"MSDGR_MQTT": f"mqtts://doors@127.0.0.1:{port}"}


def test_home_assistant_learns_of_each_camera_before_its_first_event(forward, rest, broker, tmp_path):
    port, authority, settings = broker
    rest.enroll("ann", face(1))
    rest.call("SendHeartbeat", camera="quiet")
    rest.verify(face(1), "ann", camera="Tür 1/+#")
    rest.call("ForgetCamera", camera="Tür 1/+#")  # So only its event tells the forwarder of it.
    with mosquitto(tmp_path, port, authority, "#"), subscription(port, authority, "#") as messages:
        forward("--after", 0, "--limit", 1, "--home-assistant", "--client-id", "lobby-doors", **settings)
        *quiet, online, of_gallery, event, sensor, of_camera, offline = (
            messages.get(timeout=60) for _ in range(8)
        )
    assert " as lobby-doors " in (tmp_path / "broker.log").read_text()
    assert [json.loads(each.payload)["device"]["name"] for each in quiet] == ["quiet"] * 2
    assert [(each.topic, each.payload) for each in (online, offline)] == [
        ("msdgr/available", b"online"),
        ("msdgr/available", b"offline"),
    ]
    assert of_camera.topic == f"msdgr/cameras/{rest.gallery}/Tür 1%2F%2B%23"
    assert of_camera.payload == of_gallery.payload

    def shown(announcement, kind):
        assert re.fullmatch(rf"homeassistant/{kind}/[\w-]+/config", announcement.topic, re.ASCII)
        entity = json.loads(announcement.payload)
        assert (entity["state_topic"], entity["availability_topic"]) == (of_camera.topic, online.topic)
        template = jinja2.sandbox.ImmutableSandboxedEnvironment().from_string(entity["value_template"])
        return template.render(value_json=json.loads(of_camera.payload))

    assert json.loads(shown(event, "event"))["event_type"] == "matched"
    assert "matched" in json.loads(event.payload)["event_types"]
    assert shown(sensor, "sensor") == "ann"


def test_a_quiet_forwarder_says_that_it_is_online_whenever_the_broker_starts(
    forward, decide, broker, tmp_path
):
    port, authority, settings = broker
    arguments = ["--after", 0, "--limit", 1, "--topic-prefix", "site"]
    forwarder = threading.Thread(target=forward, args=arguments, kwargs=settings, daemon=True)
    forwarder.start()
    for is_last in (False, True):
        (tmp_path / "mosquitto.db").unlink(missing_ok=True)
        with mosquitto(tmp_path, port, authority, "#"), subscription(port, authority, "site/#") as messages:
            assert messages.get(timeout=60).payload == b"online"
            if is_last:
                decide(1)
                forwarder.join(60)
                assert messages.get(timeout=60).topic.startswith("site/events/")


def test_a_broker_that_allows_only_the_gallery_s_topic_still_gets_the_events(
    forward, rest, broker, tmp_path, caplog
):
    port, authority, settings = broker
    rest.enroll("ann", face(1))
    made = [rest.verify(face(1), "ann", camera="lobby")["decision_id"] for _ in range(2)]
    with mosquitto(tmp_path, port, authority, "msdgr/events/#"), subscription(port, authority) as messages:
        forward("--after", 0, "--limit", 2, **settings)
        assert [json.loads(messages.get(timeout=60).payload)["decision_id"] for _ in made] == made
    assert caplog.text.count("does not let this user write to msdgr/cameras/") == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--webhook http://127.0.0.1:1", "needs --position"),
        ("--position p --webhook http://127.0.0.1:1", "MSDGR_WEBHOOK_SECRET"),
        ("--position p --webhook 127.0.0.1/sesame", "must be a URL"),
        ("--position p --mqtt mqtt://doors:sesame@127.0.0.1:1", "MSDGR_MQTT"),
        ("--position p --mqtt mqtt://127.0.0.1:1 --topic a/#", "--topic"),
        ("--position p --mqtt mqtt://127.0.0.1:1 --webhook http://127.0.0.1:1", "twice"),
        ("--position absent/p", "no folder"),
        ("--position notes.txt", "only an event's id"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(quick_msdgr, tmp_path, arguments, complaint):
    (tmp_path / "notes.txt").write_text("keep this")
    error = quick_msdgr("events", *arguments.split(), status=2).stderr
    assert complaint in error
    assert "sesame" not in error
    assert [file.read_text() for file in tmp_path.iterdir()] == ["keep this"]
