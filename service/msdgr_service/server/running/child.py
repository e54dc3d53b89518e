"""One of the processes of `msdgr serve --processes`, and what it shares with the others.

They share no lock, so a process that freezes holds up no other.
"""

import asyncio
import logging
import mmap
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from msdgr.errors import MsdgrError, SetupError
from msdgr_service.common.settings import Settings
from msdgr_service.server.access.counts import FileCounts
from msdgr_service.server.monitoring.totals import SharedMetrics

log = logging.getLogger(__name__)

REPORT_SECONDS = 1
RETRY_SECONDS = 5  # the pause before a replacement that could not start is tried again


@dataclass(frozen=True)
class Shared:
    settings: Settings
    folder: Path  # for the counts of rate limits, the metrics, and the reason why a start failed
    ready: mmap.mmap  # a byte for each child, and a last one for the whole server; 1 means ready

    @property
    def has_started(self) -> bool:
        return bool(self.ready[-1])

    def start_error(self) -> str:
        with suppress(FileNotFoundError):
            return (self.folder / "error").read_text("utf-8")
        return "A process ended while it started. Check the log and the free memory, or lower --processes."


class Child:
    def __init__(self, shared: Shared, number: int) -> None:
        """The child with the number 0 announces the start."""
        self._shared, self.number = shared, number
        self._loop: asyncio.AbstractEventLoop | None = None

    def run(self, supervisor: int, heartbeat: Callable[[], None]) -> None:
        """Serve until a signal comes. Call this in a process that the supervisor has just forked."""
        os.setpgid(0, 0)  # The child then hears of Ctrl-C only once, from the supervisor.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        # These two would write keys and images to a core file. gunicorn sends SIGKILL after SIGABRT.
        signal.signal(signal.SIGABRT, signal.SIG_IGN)
        signal.signal(signal.SIGQUIT, lambda *_: os._exit(1))
        metrics = SharedMetrics(self._shared.folder, self.number)
        threading.Thread(target=self._report, args=(supervisor, heartbeat, metrics), daemon=True).start()
        try:
            self._serve(metrics)
        except Exception as error:
            is_expected = isinstance(error, (MsdgrError, SetupError, OSError))
            if is_expected and not self._shared.has_started:
                # The supervisor shows it once, however many children have it.
                (own := self._shared.folder / f"error-{self.number}").write_text(str(error), "utf-8")
                own.replace(own.with_name("error"))
            else:
                log.error("a process cannot serve: %s", error, exc_info=not is_expected)
                time.sleep(RETRY_SECONDS if self._shared.has_started else 0)
            raise

    def _serve(self, metrics: SharedMetrics) -> None:
        # Only the children import the server, so that the supervisor has no threads when it forks.
        from msdgr_service.server.running import server

        shared = self._shared
        with server.loaded(shared.settings, FileCounts(shared.folder)) as process:
            metrics.join(process.gateway.metrics)
            if shared.has_started:  # A replacement leaves all calls to the others until it can search.
                process.gateway.services.indexes.backend.loaded.wait()

            async def when_ready(grpc_port: int) -> None:
                """Open REST in all children at once. The first would otherwise get all early connections."""
                shared.ready[self.number] = 1
                while not (shared.has_started or process.gateway.draining.is_set()):
                    if self.number == 0 and all(shared.ready[:-1]):
                        await process.announce(grpc_port)
                        shared.ready[-1] = 1
                    await asyncio.sleep(0.01)
                self._loop = asyncio.get_running_loop()

            process.run(when_ready)

    def _report(self, supervisor: int, heartbeat: Callable[[], None], metrics: SharedMetrics) -> NoReturn:
        """Keep showing that this process is alive, and end it if the supervisor is killed."""
        while os.getppid() == supervisor:
            if self._loop:
                with suppress(RuntimeError):  # The loop is closed while the process ends.
                    self._loop.call_soon_threadsafe(heartbeat)
            else:
                heartbeat()
            with suppress(OSError):  # A full disk shows as an error of /metrics.
                metrics.publish()
            time.sleep(REPORT_SECONDS)
        shutil.rmtree(self._shared.folder, ignore_errors=True)
        os._exit(1)
