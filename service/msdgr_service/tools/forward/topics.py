"""What is published to MQTT, and under which topics. That includes Home Assistant's discovery."""

import hashlib
import json
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from msdgr.errors import SetupError
from msdgr_service.domain.events import EventReason


class Message(NamedTuple):
    topic: str
    payload: str
    retain: bool = False


def checked_topic(flag: str, topic: str) -> str:
    if not topic.strip("/") or {"+", "#"} & set(topic) or not topic.isprintable():
        raise SetupError(f"{flag} must be a name such as site/doors, without + or #.")
    return topic.removesuffix("/")


@dataclass(frozen=True)
class Topics:
    prefix: str
    events: str
    discovery: str | None  # Home Assistant's prefix, or None if it is not used

    def availability(self, state: str) -> Message:
        return Message(f"{self.prefix}/available", state, retain=True)

    def of_gallery(self, gallery: str) -> str:
        return f"{self.events}/{gallery}"

    def of_camera(self, gallery: str, camera: str) -> str:
        """Return a camera's topic. Its name is one level, whatever characters it has."""
        level = "".join(
            quote(each, "") if each in "/+#%" or not each.isprintable() else each for each in camera
        )
        return f"{self.prefix}/cameras/{gallery}/{level}"

    def announcements(self, gallery: str, camera: str) -> list[Message]:
        """Return the messages that make a camera a device in Home Assistant, with two entities."""
        if self.discovery is None:
            return []
        topic = self.of_camera(gallery, camera)
        device = "msdgr_" + hashlib.sha256(topic.encode()).hexdigest()[:16]
        shared = {
            "state_topic": topic,
            "availability_topic": self.availability("").topic,
            "qos": 1,
            "device": {"identifiers": [device], "name": camera, "manufacturer": "msdgr", "model": gallery},
            "origin": {"name": "msdgr"},
        }
        entities: dict[str, dict[str, object]] = {
            "event": {
                "name": "Decision",
                "event_types": list(EventReason),
                "value_template": "{{ dict(value_json, event_type=value_json.reason) | tojson }}",
            },
            "sensor": {
                "name": "Last person",
                "value_template": "{{ value_json.subject_id if value_json.match else None }}",
            },
        }
        return [
            Message(
                f"{self.discovery}/{kind}/{device}/config",
                json.dumps(shared | entity | {"unique_id": f"{device}_{kind}"}),
                retain=True,
            )
            for kind, entity in entities.items()
        ]
