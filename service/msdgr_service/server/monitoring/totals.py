"""Combines the Prometheus metrics of several processes into those of one server."""

import operator
import os
import pickle
import threading
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.samples import Sample

from msdgr_service.server.monitoring.metrics import Metrics

# All other samples are added up.
LARGEST = (
    "msdgr_damaged_subjects",
    "msdgr_redis_away",
    "msdgr_clock_doubted",
    "msdgr_camera_last_seen_timestamp_seconds",
)
SMALLEST_SUFFIXES = ("_created", "_start_time_seconds")


class SharedMetrics:
    """Each process keeps its metrics in a file of their private folder, and /metrics adds up all files."""

    def __init__(self, folder: Path, number: int) -> None:
        self._file, self._lock = folder / f"{number}.metrics", threading.Lock()
        self._registry = CollectorRegistry()
        # A replacement goes on from the counts of the process before it, so that no counter falls.
        self._earlier = without_gauges(_read(self._file)) if self._file.exists() else []

    def join(self, metrics: Metrics) -> None:
        """Publish these metrics from now on, and make them show the whole server's numbers."""
        self._registry, metrics.collect = metrics.registry, self._of_all

    def publish(self) -> None:
        with self._lock:
            partial = self._file.with_suffix(".partial")
            partial.write_bytes(pickle.dumps(combined(chain(self._earlier, self._registry.collect()))))
            partial.replace(self._file)

    def _of_all(self) -> list[Metric]:
        self.publish()
        of_supervisor = ProcessCollector(pid=os.getppid, registry=None).collect()
        return combined(chain(of_supervisor, *map(_read, sorted(self._file.parent.glob("*.metrics")))))


def _read(file: Path) -> list[Metric]:
    return list(pickle.loads(file.read_bytes()))


def combined(metrics: Iterable[Metric]) -> list[Metric]:
    """Return one metric for each name, with one sample for each set of labels."""
    totals: dict[str, Metric] = {}
    samples: dict[tuple[str, str, frozenset[tuple[str, str]]], Sample] = {}
    for metric in metrics:
        totals.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
        for sample in metric.samples:
            series = metric.name, sample.name, frozenset(sample.labels.items())
            if earlier := samples.get(series):
                sample = sample._replace(value=_rule_for(sample.name)(earlier.value, sample.value))
            samples[series] = sample
    for (name, _, _), sample in samples.items():
        totals[name].samples.append(sample)
    return list(totals.values())


def without_gauges(metrics: Iterable[Metric]) -> list[Metric]:
    """Return the metrics that still count after their process has ended."""
    return [metric for metric in metrics if metric.type != "gauge"]


def _rule_for(name: str) -> Callable[[float, float], float]:
    if name in LARGEST:
        return max
    return min if name.endswith(SMALLEST_SUFFIXES) else operator.add
