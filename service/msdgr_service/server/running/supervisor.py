"""Runs one server as several child processes, because one Python process cannot use many cores.

The supervisor is gunicorn's. It replaces a child that dies or freezes, and has no part in any call: each
child listens on both ports, and Linux divides the connections among them.
"""

import logging
import math
import mmap
import os
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.workers.base import Worker

from msdgr.errors import SetupError
from msdgr_service.common.settings import CLOSING_SECONDS, Settings
from msdgr_service.server.api import ports, tls
from msdgr_service.server.running.child import Child, Shared
from msdgr_service.store.installation import Installation

log = logging.getLogger(__name__)

FROZEN_SECONDS = 15  # A child whose event loop has not run for this long is replaced.


def supervise(settings: Settings) -> bool:
    """Serve until SIGINT or SIGTERM. Return whether all children then finished their calls in time."""
    tls.check(settings)
    with ports.reserved(settings) as settings, tempfile.TemporaryDirectory(prefix="msdgr-") as folder:
        # Migrate the database and create the master key here, so that the children do not race to do so.
        Installation(settings).database.close()
        workers = math.ceil(settings.workers / settings.processes)
        shared = Shared(
            settings.model_copy(update={"workers": workers}),
            Path(folder),
            mmap.mmap(-1, settings.processes + 1),
        )
        supervisor = _Supervisor(shared)
        with suppress(SystemExit):  # That is how gunicorn returns.
            supervisor.run()
        if supervisor.failed_to_start:
            raise SetupError(shared.start_error())
        return supervisor.stopped_in_time


class _Configuration(BaseApplication):
    def __init__(self, **options: object) -> None:
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)


class _Worker(Worker):
    child: Child

    def init_process(self) -> NoReturn:
        """Run in the new process. It must not return, because it would then clean up after the supervisor."""
        try:
            self.child.run(self.ppid, self.notify)
            os._exit(0)
        finally:
            os._exit(1)


class _Supervisor(Arbiter):
    SIGNALS = [signal.SIGINT, signal.SIGTERM]  # noqa: RUF012

    def __init__(self, shared: Shared) -> None:
        self._shared, self._stopping = shared, False
        self.failed_to_start = self.stopped_in_time = False
        super().__init__(
            _Configuration(
                bind=[],
                control_socket_disable=True,
                graceful_timeout=shared.settings.stop_seconds + CLOSING_SECONDS,
                timeout=FROZEN_SECONDS,
                loglevel="warning",
                workers=shared.settings.processes,
                worker_class=_Worker,
                pre_fork=_Supervisor._assign_child,
                child_exit=_Supervisor._end_unless_started,
            )
        )
        gunicorn_log = logging.getLogger("gunicorn.error")
        gunicorn_log.handlers, gunicorn_log.propagate = [], True

    def _assign_child(self, worker: _Worker) -> None:
        taken = {each.child.number for each in self.WORKERS.values() if isinstance(each, _Worker)}
        worker.child = Child(self._shared, min(set(range(len(taken) + 1)) - taken))

    def _end_unless_started(self, worker: _Worker | None = None) -> None:
        """End a server that cannot start. One that has started goes on with the children that it has."""
        if not (self._shared.has_started or self._stopping):
            self.failed_to_start, self.num_workers = True, 0
            self.signal(signal.SIGTERM, None)

    def spawn_worker(self) -> Any:
        try:
            super().spawn_worker()
        except OSError as error:
            log.error("a process cannot be started: %s", error)
            self._end_unless_started()

    def handle_int(self) -> Any:
        """Let the calls finish, as after SIGTERM. A second Ctrl-C does not wait for them."""
        self.handle_term()

    def stop(self, graceful: bool = True) -> None:
        self._stopping, start = True, time.monotonic()
        super().stop(graceful)
        self.stopped_in_time = graceful and time.monotonic() - start < self.cfg.graceful_timeout
