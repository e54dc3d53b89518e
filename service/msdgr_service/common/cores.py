"""Counts the cores that this process may use, on Linux."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def usable_cores(root: Path = Path("/")) -> int:
    """Return how many cores the process may run on, or its CPU limit, rounded up, if that is lower."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min([allowed, *map(math.ceil, _cpu_limits(root))])


def _cpu_limits(root: Path) -> Iterator[float]:
    """Yield the limits, in cores, of the process's control group and of the groups that contain it."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:  # version 2 of control groups
                mount, files = "sys/fs/cgroup", ["cpu.max"]
            elif "cpu" in controllers.split(","):
                mount, files = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            group = PurePosixPath(path.lstrip("/"))
            for folder in (group, *group.parents):
                # A group without a limit has no such file, or has the quota "max" or -1.
                with suppress(OSError, ValueError):
                    text = " ".join((root / mount / folder / file).read_text() for file in files)
                    quota, period = map(int, text.split())
                    if quota > 0:
                        yield quota / period
