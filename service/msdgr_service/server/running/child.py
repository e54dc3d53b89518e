"""One of the processes of `msdgr serve --processes`. The supervisor runs this module as a program."""

import logging
import os
import pickle
import sys
import threading
from dataclasses import dataclass
from functools import partial

from msdgr.errors import MsdgrError, SetupError
from msdgr_service.common import logs
from msdgr_service.server.api.gateway import Gateway
from msdgr_service.server.api.rest.connections import HandedConnections
from msdgr_service.server.running import server
from msdgr_service.server.running.pipes import Assignment, Pipe
from msdgr_service.server.services import Services


@dataclass(frozen=True)
class _SupervisorCounts:
    """The counts of rate limits, which are in the supervisor's memory."""

    _pipe: Pipe

    def add(self, name: str, seconds: float, known: tuple[int, float] | None) -> tuple[int, float]:
        count, seconds_left = self._pipe.call("add", name, seconds, known)
        return count, seconds_left

    def delete_expired(self) -> None:
        self._pipe.call("delete_expired")


def _serve(assignment: Assignment, supervisor: Pipe) -> None:
    settings = server.prepare_process(assignment.settings)
    gateway = Gateway(Services(settings, _SupervisorCounts(Pipe(assignment.counts))))
    gateway.metrics.collect = partial(supervisor.call, "metrics")
    Pipe(assignment.orders).answer(
        metrics=lambda: list(gateway.metrics.registry.collect()),
        announce=partial(server.announce, gateway.services),
    )
    with HandedConnections(assignment.connections, settings.connections, settings.idle_seconds) as listener:
        server.run(gateway, listener, lambda _: supervisor.call("ready"), assignment.is_first)


def _end_with_supervisor() -> None:
    """Wait until the standard input closes, which it does when the supervisor is killed. Then exit."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    assignment: Assignment = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    logs.start_logging()
    logging.root.handlers[0].setFormatter(assignment.log_formatter)
    supervisor = Pipe(assignment.requests)
    try:
        _serve(assignment, supervisor)
    except (MsdgrError, SetupError, OSError) as error:
        supervisor.call("failed", str(error))  # It shows the error once, however many children have it.
        sys.exit(1)


if __name__ == "__main__":
    main()
