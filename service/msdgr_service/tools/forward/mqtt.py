"""Publishes events to an MQTT broker. It uses MQTT 5, because only that tells a publisher of a refusal."""

import queue
import ssl

import httpx
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from msdgr.errors import SetupError
from msdgr_client import Event
from msdgr_service.tools.forward.delivering import NotDelivered

TIMEOUT_SECONDS = 15
PORTS = {"mqtt": 1883, "mqtts": 8883}
WRONG_SETTINGS = ("Bad user name or password", "Not authorized", "Unsupported protocol version")


class Broker:
    def __init__(self, url: httpx.URL, password: str | None, topic: str, tls: ssl.SSLContext) -> None:
        if not topic or {"+", "#"} & set(topic) or not topic.isprintable():
            raise SetupError("--topic must be a name such as msdgr/events, without + or #.")
        if url.path != "/" or url.query:
            raise SetupError("The broker's URL must have no path. Give the topic with --topic.")
        if password and not url.username:
            raise SetupError("A password needs a user name. Put it into the URL, as in mqtts://NAME@HOST.")
        self._url, self._password, self._tls = url, password or url.password or None, tls
        self._topic, self._name = topic.removesuffix("/"), f"the broker at {url.netloc.decode()}"
        self._client: Client | None = None
        self._answers: queue.Queue[ReasonCode | None] = queue.Queue()  # None means that the connection ended.

    def deliver(self, event: Event) -> None:
        """Publish the event under TOPIC/GALLERY, and wait until the broker has acknowledged it."""
        try:
            client = self._client if self._client and self._client.is_connected() else self._connect()
            client.publish(f"{self._topic}/{event.gallery}", event.model_dump_json(), qos=1)
            self._await_answer()
        except OSError as error:
            self.close()
            raise NotDelivered(f"{self._name} does not answer: {error}") from None

    def _connect(self) -> Client:
        self.close()
        # A client that reconnected by itself would send its unacknowledged messages a second time.
        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
        answers = self._answers = queue.Queue()
        client.on_connect = lambda _client, _data, _flags, code, _properties: answers.put(code)
        client.on_publish = lambda _client, _data, _message, code, _properties: answers.put(code)
        client.on_disconnect = lambda *_: answers.put(None)
        if self._url.username:
            client.username_pw_set(self._url.username, self._password)
        if self._url.scheme == "mqtts":
            client.tls_set_context(self._tls)
        client.connect(self._url.host, self._url.port or PORTS[self._url.scheme])
        client.loop_start()
        self._client = client
        self._await_answer()
        return client

    def _await_answer(self) -> None:
        try:
            code = self._answers.get(timeout=TIMEOUT_SECONDS)
        except queue.Empty:
            raise TimeoutError("timed out") from None
        if code is None:
            raise ConnectionError("the connection has ended")
        if str(code) in WRONG_SETTINGS:
            raise SetupError(
                f"Forwarding has stopped, because {self._name} answered: {code}. Check the user name, "
                "MSDGR_MQTT_PASSWORD, that the user may write to the topic, and that the broker has MQTT 5."
            )
        if code.is_failure:
            self.close()
            raise NotDelivered(f"{self._name} answered: {code}")

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
        self._client = None
