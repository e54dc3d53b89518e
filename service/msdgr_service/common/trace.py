"""Tracks the call that this thread or task is working on: its request id, and the time of each stage."""

import re
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

REQUEST_ID = r"^[A-Za-z0-9._-]{1,64}$"


def request_id(offered: str | None = None) -> str:
    """Return the caller's request id if it is safe in a header and in a log, or else a new one."""
    return offered if offered and re.fullmatch(REQUEST_ID, offered) else secrets.token_hex(8)


@dataclass
class Trace:
    request_id: str
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))


current: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Add the time that the block takes to this stage of the current call."""
    start = time.perf_counter()
    try:
        yield
    finally:
        if trace := current.get():
            trace.seconds[name] += time.perf_counter() - start
