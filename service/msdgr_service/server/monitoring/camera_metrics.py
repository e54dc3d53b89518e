"""The metric that says when each camera was last seen."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from msdgr_service.store.audit.last_seen import LastSeenTimes


class CameraCollector(Collector):
    """Every server reports every camera, whichever server the camera calls."""

    def __init__(self, last_seen: LastSeenTimes) -> None:
        self._last_seen = last_seen

    def collect(self) -> Iterator[GaugeMetricFamily]:
        metric = GaugeMetricFamily(
            "msdgr_camera_last_seen_timestamp_seconds",
            "When the camera last sent an image or a heartbeat",
            labels=["gallery", "camera", "heartbeats"],
        )
        for camera in self._last_seen.cameras():
            heartbeats = "true" if camera.heartbeats else "false"
            metric.add_metric([camera.gallery, camera.name, heartbeats], camera.time / 10**6)
        yield metric
