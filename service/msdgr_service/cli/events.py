"""`msdgr events`. It follows a running service."""

import hashlib
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import httpx
import typer

from msdgr.errors import SetupError
from msdgr_client import Client, Event, Throttled, Unavailable
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import AsJson, Url, flag
from msdgr_service.cli.common.outcomes import calling
from msdgr_service.cli.common.output import pipe_closed
from msdgr_service.tools.forward.delivering import Position, delivered
from msdgr_service.tools.forward.mqtt import Broker
from msdgr_service.tools.forward.topics import Topics, checked_topic
from msdgr_service.tools.forward.webhook import Webhook


def events(
    context: typer.Context,
    after: Annotated[
        int | None,
        flag("after", "Start after the event with this id. 0 starts at the oldest one kept.", min=0),
    ] = None,
    gallery: Annotated[str | None, flag("gallery", "Only this gallery's events.")] = None,
    camera: Annotated[str | None, flag("camera", "Only this camera's events.")] = None,
    limit: Annotated[int | None, flag("limit", "Stop after this many events.", min=1)] = None,
    position: Annotated[
        Path | None,
        flag("position", "A file that keeps the position. If it exists, it overrides --after."),
    ] = None,
    webhook: Annotated[
        str | None,
        flag(
            "webhook",
            "Post the events to this URL, signed with MSDGR_WEBHOOK_SECRET.",
            envvar="MSDGR_WEBHOOK",
        ),
    ] = None,
    mqtt: Annotated[
        str | None,
        flag(
            "mqtt",
            "Publish the events to mqtt[s]://[USER@]HOST[:PORT], with MSDGR_MQTT_PASSWORD.",
            envvar="MSDGR_MQTT",
        ),
    ] = None,
    topic_prefix: Annotated[
        str,
        flag("topic-prefix", "The start of every MQTT topic. Give each forwarder its own."),
    ] = "msdgr",
    topic: Annotated[
        str | None, flag("topic", "With --mqtt, an event's topic is TOPIC/GALLERY. Default: PREFIX/events.")
    ] = None,
    client_id: Annotated[
        str | None, flag("client-id", "The MQTT client id. Default: one for each --position file.")
    ] = None,
    home_assistant: Annotated[
        bool, flag("home-assistant", "With --mqtt, announce each camera to Home Assistant.")
    ] = False,
    discovery_prefix: Annotated[
        str, flag("discovery-prefix", "The topic under which Home Assistant looks for devices.")
    ] = "homeassistant",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Print each decision as it happens, or forward it to a webhook or to MQTT.

    A line has the time, the gallery, the camera or else the key, the subject, the reason and the id.
    """
    with calling(url, as_json) as client, ExitStack() as stack:
        if webhook and mqtt:
            raise SetupError("Give --webhook or --mqtt. For both, run the command twice, with two positions.")
        if (webhook or mqtt) and position is None:
            raise SetupError("Forwarding needs --position FILE, so that a restart loses no event.")
        if position and not position.parent.is_dir():
            raise SetupError(f"--position: There is no folder {position.parent}.")
        start = Position(None if after is None else str(after), position)
        start.load()
        deliver: Callable[[Event], None] = partial(_print, as_json=as_json)
        if webhook:
            address = _address(context, "webhook", webhook, "https", "http")
            deliver = Webhook(address, os.environ.get("MSDGR_WEBHOOK_SECRET", ""), _tls()).deliver
        if mqtt and position:
            address = _address(context, "mqtt", mqtt, "mqtts", "mqtt")
            prefix = checked_topic("--topic-prefix", topic_prefix)
            topics = Topics(
                prefix,
                f"{prefix}/events" if topic is None else checked_topic("--topic", topic),
                checked_topic("--discovery-prefix", discovery_prefix) if home_assistant else None,
            )
            password = os.environ.get("MSDGR_MQTT_PASSWORD")
            broker = Broker(address, password, client_id or _client_id(position), topics, _tls())
            stack.enter_context(closing(broker))
            broker.start(_known_cameras(client, gallery, camera) if home_assistant else [])
            deliver = broker.deliver
        watch = partial(client.watch_events, gallery=gallery, camera=camera)
        for _ in islice(delivered(watch, start, deliver), limit):
            pass


def _client_id(position: Path) -> str:
    """Return an id that outlasts a restart. Two forwarders with one id would push each other out."""
    place = os.fsencode(f"{socket.gethostname()}:{position.resolve()}")
    return f"msdgr-{hashlib.sha256(place).hexdigest()[:12]}"


def _known_cameras(client: Client, gallery: str | None, camera: str | None) -> list[tuple[str, str]]:
    with suppress(Throttled, Unavailable):  # Each camera is then announced with its first event.
        return [
            (each.gallery, each.camera)
            for each in client.list_cameras().cameras
            if gallery in (None, each.gallery) and camera in (None, each.camera)
        ]
    return []


def _print(event: Event, as_json: bool) -> None:
    if as_json:
        print(event.model_dump_json(), flush=True)
    else:
        time, door = event.at.isoformat(timespec="seconds"), event.camera or event.key_name
        cells = time, event.gallery, door, event.subject_id or "-", event.reason, event.event_id
        print(*cells, sep="\t", flush=True)
    if pipe_closed.is_set():
        raise typer.Exit  # Nobody has read this event, so the position stays before it.


def _address(context: typer.Context, name: str, text: str, *schemes: str) -> httpx.URL:
    """Parse a destination's URL. No error repeats it, because it may contain a secret."""
    try:
        address = httpx.URL(text.strip())
    except (httpx.InvalidURL, ValueError):
        address = httpx.URL()
    if address.scheme not in schemes or not address.host or not 0 <= (address.port or 0) < 2**16:
        raise SetupError(f"--{name} must be a URL such as {schemes[0]}://HOST or {schemes[1]}://HOST:PORT.")
    source = context.get_parameter_source(name)
    if address.password and source and source.name == "COMMANDLINE":
        raise SetupError(
            "Other users of this machine can read a command line. "
            f"Put a URL with a password into the variable MSDGR_{name.upper()}."
        )
    return address


def _tls() -> ssl.SSLContext:
    return ssl.create_default_context(cafile=os.environ.get("MSDGR_FORWARD_CA"))
