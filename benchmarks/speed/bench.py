"""What every section has: photos, filled galleries, and a service on one."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.page import write_table
from benchmarks.speed.calls import Server
from benchmarks.speed.galleries import FIRSTS, grow
from benchmarks.speed.people import People
from examples.local_service import local_service
from msdgr import Pack
from msdgr.arrays import Flags

SMALLEST = 1000


@dataclass(frozen=True)
class Bench:
    faces: Path | None
    eyes: Path | None
    peer: Sequence[Path]
    largest: int
    requests: int
    device: str
    work: Path
    page: Path

    @cached_property
    def pack(self) -> Pack:
        return Pack("face", device=self.device)

    @cached_property
    def _home(self) -> Path:
        made_from = repr((self.faces and self.faces.resolve(), self.pack.manifest.files)).encode()
        home = self.work / f"speed-{hashlib.sha256(made_from).hexdigest()[:10]}"
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home

    @cached_property
    def people(self) -> People:
        return People.kept(self.pack, self.faces, self._home / "people.pickle")

    @property
    def sizes(self) -> list[int]:
        return [size for size in (SMALLEST * 10**power for power in range(5)) if size <= self.largest]

    def gallery(self, size: int) -> Path:
        folder = self._home / str(size)
        if not (folder / FIRSTS).exists():
            grow(self.pack, self.people, folder, size, self.gallery(size // 10) if size > SMALLEST else None)
        return folder

    def firsts(self, size: int) -> Flags:
        """(people, 2): whether exhaustive matching ranks the true subject first, bare and masked."""
        return np.load(self.gallery(size) / FIRSTS)

    @contextmanager
    def serving(self, size: int, **variables: str) -> Iterator[Server]:
        """With the default settings, and called with a stored key, as a door would."""
        with local_service(self.gallery(size), MSDGR_DEVICE=self.device, **variables) as service:
            issued = service.rest.post("/keys", json={"name": "bench", "scopes": ["admin"], "rate_limit": 0})
            yield Server(
                service.rest.base_url.port, service.process.pid, issued.raise_for_status().json()["key"]
            )

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        write_table(self.page, name, header, rows)
