"""Publishes events to an MQTT broker. It uses MQTT 5, because only that tells a publisher of a refusal."""

import logging
import queue
import ssl
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import httpx
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from msdgr.errors import SetupError
from msdgr_client import Event
from msdgr_service.tools.forward.delivering import NotDelivered
from msdgr_service.tools.forward.topics import Message, Topics

log = logging.getLogger(__name__)

TIMEOUT_SECONDS, RECONNECT_SECONDS = 15, 5
DISCOVERY_SECONDS = 1  # Home Assistant needs a moment to subscribe to a new camera's topic.
PORTS = {"mqtt": 1883, "mqtts": 8883}
WRONG_SETTINGS = (
    "Bad user name or password",
    "Not authorized",
    "Unsupported protocol version",
    "Client identifier not valid",
)


class Broker:
    """A connection that is kept open between events, so that the availability topic is true."""

    def __init__(
        self, url: httpx.URL, password: str | None, client_id: str, topics: Topics, tls: ssl.SSLContext
    ) -> None:
        if url.path != "/" or url.query:
            raise SetupError("The broker's URL must have no path. Give the topic with --topic.")
        if password and not url.username:
            raise SetupError("A password needs a user name. Put it into the URL, as in mqtts://NAME@HOST.")
        self._url, self._password, self._tls = url, password or url.password or None, tls
        self._client_id, self._topics = client_id, topics
        self._name = f"the broker at {url.netloc.decode()}"
        self._client: Client | None = None
        self._answers: queue.Queue[ReasonCode | None] = queue.Queue()  # None means that the connection ended.
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._cameras: set[tuple[str, str]] = set()  # each is a gallery and a name
        self._refused_topics: set[str] = set()

    def start(self, cameras: Iterable[tuple[str, str]]) -> None:
        """Connect, and announce the cameras. A wrong setting is raised, and an absent broker is awaited."""
        self._cameras.update(cameras)
        try:
            with self._connection():
                pass
        except NotDelivered as error:
            log.warning("trying again: %s", error)
        threading.Thread(target=self._stay_connected, daemon=True).start()

    def deliver(self, event: Event) -> None:
        """Publish the event under its gallery and its camera, and wait until the broker has it."""
        payload = event.model_dump_json()
        with self._connection():
            self._check(self._publish(Message(self._topics.of_gallery(event.gallery), payload)))
            if event.camera is None:
                return
            if self._topics.discovery and (camera := (event.gallery, event.camera)) not in self._cameras:
                self._publish_if_allowed(*self._topics.announcements(*camera))
                self._cameras.add(camera)
                time.sleep(DISCOVERY_SECONDS)
            self._publish_if_allowed(Message(self._topics.of_camera(event.gallery, event.camera), payload))

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._disconnect()

    def _stay_connected(self) -> None:
        while not self._closed.wait(RECONNECT_SECONDS):
            with suppress(NotDelivered, SetupError), self._connection():  # The next event reports a failure.
                pass

    @contextmanager
    def _connection(self) -> Iterator[None]:
        """Have the connection for this thread alone. After any failure, it is opened anew."""
        with self._lock:
            try:
                if not (self._closed.is_set() or (self._client and self._client.is_connected())):
                    self._connect()
                yield
            except BaseException as error:
                self._disconnect()
                if isinstance(error, OSError):
                    raise NotDelivered(f"{self._name} does not answer: {error}") from None
                raise

    def _connect(self) -> None:
        self._disconnect()
        # A client that reconnected by itself would send its unacknowledged messages a second time.
        client = Client(
            CallbackAPIVersion.VERSION2, self._client_id, protocol=MQTTv5, reconnect_on_failure=False
        )
        answers = self._answers = queue.Queue()
        client.on_connect = lambda _client, _data, _flags, code, _properties: answers.put(code)
        client.on_publish = lambda _client, _data, _message, code, _properties: answers.put(code)
        client.on_disconnect = lambda *_: answers.put(None)
        will = self._topics.availability("offline")
        client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        if self._url.username:
            client.username_pw_set(self._url.username, self._password)
        if self._url.scheme == "mqtts":
            client.tls_set_context(self._tls)
        client.connect(self._url.host, self._url.port or PORTS[self._url.scheme])
        client.loop_start()
        self._client = client
        self._check(self._answer())
        for camera in self._cameras:  # A broker that has restarted may have lost its retained messages.
            self._publish_if_allowed(*self._topics.announcements(*camera))
        self._publish_if_allowed(self._topics.availability("online"))

    def _disconnect(self) -> None:
        if self._client:
            self._client.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))
            self._client.loop_stop()
        self._client = None

    def _publish(self, message: Message) -> ReasonCode:
        assert self._client
        self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)
        return self._answer()

    def _publish_if_allowed(self, *messages: Message) -> None:
        """Publish to topics that the broker's rules may forbid. That must not stop the events."""
        for message in messages:
            if str(code := self._publish(message)) != "Not authorized":
                self._check(code)
            elif message.topic not in self._refused_topics:
                self._refused_topics.add(message.topic)
                log.warning("%s does not let this user write to %s", self._name, message.topic)

    def _answer(self) -> ReasonCode:
        try:
            code = self._answers.get(timeout=TIMEOUT_SECONDS)
        except queue.Empty:
            raise TimeoutError("timed out") from None
        if code is None:
            raise ConnectionError("the connection has ended")
        return code

    def _check(self, code: ReasonCode) -> None:
        if str(code) in WRONG_SETTINGS:
            raise SetupError(
                f"Forwarding has stopped, because {self._name} answered: {code}. Check the user name, "
                "MSDGR_MQTT_PASSWORD, --client-id, that the user may write to the topic, and that the broker "
                "has MQTT 5."
            )
        if code.is_failure:
            raise NotDelivered(f"{self._name} answered: {code}")
