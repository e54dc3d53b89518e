"""Combines the Prometheus metrics of several processes into those of one server."""

import operator
from collections.abc import Callable, Iterable

from prometheus_client import Metric
from prometheus_client.samples import Sample

# All other samples are added up.
LARGEST = ("msdgr_redis_away", "msdgr_clock_doubted", "msdgr_camera_last_seen_timestamp_seconds")
SMALLEST_SUFFIXES = ("_created", "_start_time_seconds")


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
