"""How the supervisor and its children talk. They use unnamed pipes, which no other program can open."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from msdgr_service.common.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    """What a child reads from its standard input when it starts. The numbers are file descriptors."""

    settings: Settings
    log_formatter: logging.Formatter | None
    is_first: bool  # The first child does the housekeeping that the database needs only once.
    connections: int  # REST connections arrive here.
    counts: int  # The child counts calls here. It has a pipe of its own, so that a call never waits.
    requests: int  # The child's other calls to the supervisor.
    orders: int  # The supervisor's calls to the child.


class Pipe:
    """One end of a pipe. One process uses `call`, and the process at the other end uses `answer`."""

    def __init__(self, end: socket.socket | int) -> None:
        self._connection = Connection(end if isinstance(end, int) else end.detach())
        self._lock = threading.Lock()

    def call(self, name: str, *arguments: object) -> Any:
        """Run a function in the other process, and return its result. Threads may share this.

        Raise `ConnectionError` if the function failed, or the other process has ended.
        """
        with self._lock, suppress(EOFError):
            self._connection.send((name, arguments))
            succeeded, result = self._connection.recv()
            if succeeded:
                return result
        raise ConnectionError(f"Another process of this server did not answer `{name}`. See the log.")

    def answer(self, **functions: Callable[..., object]) -> None:
        """Start a thread that runs these functions for the other process, until that process ends."""

        def run(name: str, arguments: tuple[object, ...]) -> tuple[bool, object]:
            try:
                return True, functions[name](*arguments)
            except Exception:
                log.exception("`%s` failed", name)
                return False, None

        def keep_answering() -> None:
            with self._connection, suppress(EOFError, ConnectionError):
                while True:
                    self._connection.send(run(*self._connection.recv()))

        threading.Thread(target=keep_answering, daemon=True).start()
