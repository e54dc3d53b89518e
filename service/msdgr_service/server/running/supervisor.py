"""Runs one server as several child processes, because one Python process cannot use many cores.

The supervisor answers no calls. It hands REST connections to its children in turn, keeps the counts of rate
limits, combines the metrics, and replaces a child that dies. The children all listen on the gRPC port, and
Linux divides its connections among them. Everything else that they share is in the database.
"""

import logging
import math
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import chain
from types import FrameType
from typing import Any

from prometheus_client import Metric, ProcessCollector

from msdgr.errors import SetupError
from msdgr_service.common.settings import CLOSING_SECONDS, Settings
from msdgr_service.server.access.limits import MemoryCounts
from msdgr_service.server.api import ports, tls
from msdgr_service.server.monitoring.totals import combined, without_gauges
from msdgr_service.server.running.pipes import Assignment, Pipe
from msdgr_service.store.installation import Installation

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.1  # how often the supervisor looks for signals and for children that have ended
BUSY_SECONDS = 0.01  # how long it waits if no child can take a connection
METRICS_SECONDS = 2  # how long it waits for a child's metrics, before it uses that child's last ones
# -P keeps Python from importing files from the current folder.
CHILD_COMMAND = [sys.executable, "-P", "-m", "msdgr_service.server.running.child"]


def supervise(settings: Settings) -> bool:
    """Serve until SIGINT or SIGTERM. Return whether all children then finished their calls in time."""
    if sys.platform != "linux":
        raise SetupError(
            "Several processes can share the gRPC port only on Linux. Use --processes 1, or run replicas."
        )
    tls.check(settings)
    with socket.socket(ports.family_of(settings.host)) as listener:
        ports.bind_rest(listener, settings)
        with ports.reserved_grpc_port(settings) as grpc_port:
            # Migrate the database and create the master key here, so that the children do not race to do so.
            Installation(settings).database.close()
            workers = math.ceil(settings.workers / settings.processes)
            supervisor = _Supervisor(
                settings.model_copy(update={"grpc_port": grpc_port, "workers": workers}), listener
            )
            try:
                supervisor.run()
            finally:
                listener.close()
                in_time = supervisor.stop_children()
    return in_time


class _Child:
    """A child process, as the supervisor sees it."""

    def __init__(
        self, settings: Settings, is_first: bool, counts: MemoryCounts, all_metrics: Callable[[], object]
    ) -> None:
        self.is_first, self.ready = is_first, threading.Event()
        self.errors: list[str] = []
        self.metrics: list[Metric] = []  # as last read
        self._reading_metrics: Future[None] | None = None
        ours, theirs = zip(*(socket.socketpair() for _ in range(4)), strict=True)
        descriptors = [end.fileno() for end in theirs]
        # In a process group of its own, the child hears of Ctrl-C only once, from the supervisor.
        self.process = subprocess.Popen(
            CHILD_COMMAND, bufsize=0, stdin=subprocess.PIPE, pass_fds=descriptors, process_group=0
        )
        for end in theirs:
            end.close()
        self._connections, counting, requests, orders = ours
        self._connections.setblocking(False)
        Pipe(counting).answer(add=counts.add, delete_expired=counts.delete_expired)
        Pipe(requests).answer(ready=self.ready.set, failed=self.errors.append, metrics=all_metrics)
        self._orders, self._ordering = Pipe(orders), ThreadPoolExecutor(1)
        assignment = Assignment(settings, logging.root.handlers[0].formatter, is_first, *descriptors)
        assert self.process.stdin
        with suppress(BrokenPipeError):  # The supervisor will see that the child has ended.
            pickle.dump(assignment, self.process.stdin)

    def take(self, connection: socket.socket) -> bool:
        """Pass a REST connection to the child. Return False if it cannot take one now."""
        with suppress(OSError):
            return self.ready.is_set() and bool(
                socket.send_fds(self._connections, [b"."], [connection.fileno()])
            )
        return False

    def announce(self) -> Future[Any]:
        return self._ordering.submit(self._orders.call, "announce")

    def refresh_metrics(self) -> Future[None] | None:
        """Start to read the child's metrics, unless it is loading or has not answered the last request."""
        if not self.ready.is_set() or (self._reading_metrics and not self._reading_metrics.done()):
            return None
        self._reading_metrics = self._ordering.submit(self._read_metrics)
        return self._reading_metrics

    def _read_metrics(self) -> None:
        self.metrics = self._orders.call("metrics")

    def close(self) -> None:
        """Free what is left of a child that has ended."""
        assert self.process.stdin
        self.process.stdin.close()
        self._connections.close()
        self._ordering.shutdown()


class _Supervisor:
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        self._settings, self._listener, self._counts = settings, listener, MemoryCounts()
        self._children: list[_Child] = []
        self._turn, self._stopping = 0, False
        self._own_metrics = ProcessCollector(registry=None)
        self._metrics_of_ended: list[Metric] = []  # These are kept, so that no counter ever falls.
        self._metrics_lock = threading.Lock()

    def run(self) -> None:
        """Start the children, and serve until a signal comes. Raise `SetupError` if a child cannot start."""
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, self._handle_signal)
        for number in range(self._settings.processes):
            self._children.append(self._start_child(is_first=number == 0))
        if not self._wait_until(lambda: all(child.ready.is_set() for child in self._children)):
            return
        announcement = self._children[0].announce()
        if not self._wait_until(announcement.done):
            return
        announcement.result()
        self._listener.settimeout(CHECK_SECONDS)
        ports.open_rest(self._listener, self._settings, self._settings.grpc_port)
        while self._keep_running():
            # On Linux, `accept` also raises the network errors of the connection that it would return.
            with suppress(OSError), self._listener.accept()[0] as connection:
                self._wait_until(lambda: self._hand_over(connection), BUSY_SECONDS)

    def _handle_signal(self, number: int, _: FrameType | None) -> None:
        if self._stopping and number == signal.SIGINT:  # A second Ctrl-C stops REST without waiting.
            for child in self._children:
                child.process.send_signal(number)
        self._stopping = True

    def _start_child(self, is_first: bool) -> _Child:
        try:
            return _Child(self._settings, is_first, self._counts, self._all_metrics)
        except OSError as error:
            raise SetupError(f"A process cannot be started: {error}. Lower --processes.") from None

    def _wait_until(self, done: Callable[[], bool], pause: float = CHECK_SECONDS) -> bool:
        """Look after the children until `done` returns True. Return False if a signal comes first."""
        while not done():
            time.sleep(pause)
            if not self._keep_running():
                return False
        return True

    def _keep_running(self) -> bool:
        """Replace the children that have ended. Return False once a signal has come."""
        for place, child in enumerate(self._children):
            if (status := child.process.poll()) is None or self._stopping:
                continue
            ending = f"signal {-status}" if status < 0 else f"status {status}"
            if not child.ready.is_set():
                unexplained = (
                    f"A process ended with {ending} while it started. Check the log and the free memory."
                )
                raise SetupError(child.errors[0] if child.errors else unexplained)
            for error in child.errors:
                log.error("%s", error)
            log.error("process %d ended with %s, and is being replaced", child.process.pid, ending)
            with self._metrics_lock:
                self._children[place] = self._start_child(child.is_first)
                child.close()
                self._metrics_of_ended = combined(self._metrics_of_ended + without_gauges(child.metrics))
        return not self._stopping

    def _hand_over(self, connection: socket.socket) -> bool:
        """Pass the connection to the next child that can take it. Return False if none can."""
        for _ in self._children:
            self._turn = (self._turn + 1) % len(self._children)
            if self._children[self._turn].take(connection):
                return True
        return False

    def _all_metrics(self) -> list[Metric]:
        with self._metrics_lock:
            wait(
                [reading for child in self._children if (reading := child.refresh_metrics())], METRICS_SECONDS
            )
            of_children = (child.metrics for child in self._children)
            return combined(chain(self._own_metrics.collect(), *of_children, self._metrics_of_ended))

    def stop_children(self) -> bool:
        """Let the children finish their calls, and kill those that take too long. Return whether none did."""
        deadline = time.monotonic() + self._settings.stop_seconds + CLOSING_SECONDS
        processes = [child.process for child in self._children]
        for process in processes:
            process.terminate()
        for process in processes:
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                log.error("killing process %d, which has not stopped; the database may be hung", process.pid)
                process.kill()
        # A child that is still loading has no calls, and lets the signal end it.
        statuses = {process.wait() for process in processes}
        return statuses <= {0, -signal.SIGTERM}
