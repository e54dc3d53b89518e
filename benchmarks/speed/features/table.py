"""Runs each feature at both sizes, and writes the table. This needs Linux, and Chromium for the console."""

import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.speed.bench import Bench
from benchmarks.speed.calls import median
from benchmarks.speed.features import interfaces
from benchmarks.speed.features.interfaces import Timed, Use
from benchmarks.speed.features.site import Site, running_site
from benchmarks.speed.features.uses import CALLS, JOBS
from examples.local_service import MSDGR

SCALES = (1, 10)
REPEATS = {"REST": 5, "gRPC": 5, "Client": 5, "Command": 1, "Console": 3}
HEADER = ["Milliseconds, small / large", *REPEATS, "Peak memory, MB"]


def _clock(site: Site) -> float:
    """Return the time. With --cpu, that is the CPU time of this process, the commands and the server."""
    if not site.bench.cpu:
        return time.perf_counter()
    threads = Path(f"/proc/{site.service.process.pid}/task").glob("*/schedstat")
    server = sum(int(each.read_text().split()[0]) for each in threads) / 1e9
    return time.thread_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + server


def _milliseconds(site: Site, timed: Timed, before: Timed = lambda: None) -> float:
    before()
    start = _clock(site)
    timed()
    return 1000 * (_clock(site) - start)


def _peak_megabytes(pid: int) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()) or [0]
    return int(kibibytes) * 1024 / 1e6


def _call(site: Site, use: Use | None, ways: dict[str, Callable]) -> dict[str, float]:
    """Return the median time through each interface, and the server's peak memory."""
    if use is None:
        return {}
    Path(f"/proc/{site.service.process.pid}/clear_refs").write_text("5")  # This resets the peak.
    cells = {}
    for name, way in ways.items():
        if name != "Console" or use.page:
            with way(site, use) as timed:
                cells[name] = median([_milliseconds(site, timed, use.before) for _ in range(REPEATS[name])])
    return cells | {HEADER[-1]: _peak_megabytes(site.service.process.pid)}


def _job(site: Site, arguments: str) -> dict[str, float]:
    """Return the command's time and its own peak memory."""
    log, peaks = site.folder / "job.log", [0.0]

    def run() -> None:
        options = {"cwd": site.folder, "env": interfaces.environment_of(site), "stderr": subprocess.STDOUT}
        with (
            log.open("wb") as out,
            subprocess.Popen([MSDGR, *arguments.split()], stdout=out, **options) as job,
        ):
            while job.poll() is None:  # The system's own count would start at this process's memory.
                peaks.append(_peak_megabytes(job.pid))
                time.sleep(0.02)
        if job.returncode not in (0, 1):  # The code 1 only means that some photos were refused.
            raise RuntimeError(f"msdgr {arguments} failed:\n{log.read_text()}")

    return {"Command": _milliseconds(site, run), HEADER[-1]: max(peaks)}


def _row(name: str, sizes: list[dict[str, float]]) -> list[str]:
    cells = (" / ".join(f"{each[column]:,.0f}" for each in sizes if column in each) for column in HEADER[1:])
    print(*(row := [name, *cells]), sep=" | ", flush=True)
    return row


def features(bench: Bench) -> None:
    ways = {
        "REST": interfaces.rest,
        "gRPC": interfaces.rpc,
        "Client": interfaces.client,
        "Command": interfaces.command,
    }
    wanted = re.compile(bench.only).search
    with ExitStack() as stack:
        if (chromium := shutil.which("chromium")) and not bench.cpu:
            browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
            ways["Console"] = partial(interfaces.console, browser)
        folders = [stack.enter_context(tempfile.TemporaryDirectory(dir=bench.work)) for _ in SCALES]
        sites = [
            stack.enter_context(running_site(bench, Path(folder).resolve(), scale))
            for folder, scale in zip(folders, SCALES, strict=True)
        ]
        os.sync()
        rows = [
            _row(name, [_call(site, use(site), ways) for site in sites])
            for name, use in CALLS.items()
            if wanted(name)
        ]
        rows += [
            _row(name, [_job(site, job(site)) for site in sites])
            for name, job in JOBS.items()
            if wanted(name)
        ]
    if not (bench.cpu or bench.only):
        bench.table("features", HEADER, rows)
