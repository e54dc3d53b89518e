"""The server's Prometheus metrics, and the line that each call writes to the log."""

import logging
from collections.abc import Callable, Iterable, Mapping
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector

from msdgr.errors import Code
from msdgr_service.domain.keys import Key

log = logging.getLogger(__name__)

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
# Prometheus sees an increase only between two samples. So the counters that alerts watch start at 0.
WATCHED_OUTCOMES = (
    Code.LOCKED, Code.UNAUTHENTICATED, Code.FORBIDDEN, Code.RATE_LIMITED,
    Code.UNAVAILABLE, Code.OVERLOADED, Code.INTERNAL,
)  # fmt: skip


class Metrics:
    def __init__(self, calls: Iterable[str]) -> None:
        registry = self.registry = CollectorRegistry()
        # What /metrics shows. In a server with several processes, `SharedMetrics` replaces this.
        self.collect: Callable[[], Iterable[Metric]] = registry.collect
        ProcessCollector(registry=registry)
        self._calls = Counter("msdgr_calls", "Calls by outcome", ["call", "outcome"], registry=registry)
        self._seconds = Histogram(
            "msdgr_call_seconds", "The total time of a call", ["call"], registry=registry, buckets=BUCKETS
        )
        self._stages = Histogram(
            "msdgr_stage_seconds",
            "The time of each stage of a call",
            ["call", "stage"],
            registry=registry,
            buckets=BUCKETS,
        )
        for name, outcome in product(calls, WATCHED_OUTCOMES):
            self._calls.labels(name, outcome)

    def add_gauge(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(f"msdgr_{name}", meaning, registry=self.registry).set_function(value)

    def count(self, name: str, outcome: str) -> None:
        self._calls.labels(name, outcome).inc()

    def record(
        self, name: str, outcome: str, key: Key | None, seconds: float, stages: Mapping[str, float]
    ) -> None:
        """Count, time and log a call that has ended."""
        self.count(name, outcome)
        self._seconds.labels(name).observe(seconds)
        for stage, spent in stages.items():
            self._stages.labels(name, stage).observe(spent)
        facts = {
            "call": name,
            "outcome": outcome,
            "key_id": key and key.key_id,
            "ms": round(1000 * seconds, 1),
        }
        level = logging.DEBUG if name == "metrics" else logging.INFO
        log.log(level, "%s: %s", name, outcome, extra={"facts": facts})
