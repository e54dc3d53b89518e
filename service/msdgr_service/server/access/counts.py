"""One server's counters for rate limits: in memory for one process, and in files for several.

A counter expires a given time after its first addition.
"""

import os
import struct
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

TIME = struct.Struct("d")


class Counts(Protocol):
    def add(self, name: str, seconds: float) -> tuple[int, float]:
        """Add 1 to a counter. Return its value, and the seconds until it expires."""

    def set(self, name: str, count: int, seconds_left: float) -> None: ...


class MemoryCounts:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[str, tuple[int, float]] = {}  # each count, and when it expires

    def add(self, name: str, seconds: float) -> tuple[int, float]:
        with self._lock:
            now = time.monotonic()
            count, ends = self._counts.get(name, (0, now))
            count, ends = self._counts[name] = (count + 1, ends) if ends > now else (1, now + seconds)
        return count, ends - now

    def set(self, name: str, count: int, seconds_left: float) -> None:
        self._counts[name] = count, time.monotonic() + seconds_left


@dataclass(frozen=True)
class FileCounts:
    """Each addition appends a time to the counter's file, and the counter expires at the first of them.

    Appending is atomic, so no lock is needed.
    """

    _folder: Path

    def add(self, name: str, seconds: float) -> tuple[int, float]:
        path, now = self._path(name), time.monotonic()
        with path.open("a+b", buffering=0) as file:
            file.write(TIME.pack(now + seconds))
            count = file.tell() // TIME.size
            (ends,) = TIME.unpack(os.pread(file.fileno(), TIME.size, 0))
        if ends > now:
            return count, ends - now
        path.unlink(missing_ok=True)
        return self.add(name, seconds)

    def set(self, name: str, count: int, seconds_left: float) -> None:
        with open(os.open(self._path(name), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(TIME.pack(time.monotonic() + seconds_left))
            file.truncate(count * TIME.size)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name.encode().hex()}.count"
