"""What the sections share: the photos, the filled galleries, and a way to serve one of them."""

import hashlib
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.page import write_table
from benchmarks.speed.calls import Server
from benchmarks.speed.galleries import fill
from benchmarks.speed.people import People
from examples.local_service import local_service
from msdgr import Pack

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
    cpu: bool = False
    only: str = ""

    @cached_property
    def pack(self) -> Pack:
        return Pack("face", device=self.device)

    @cached_property
    def _home(self) -> Path:
        made_from = repr((self.faces and self.faces.resolve(), self.pack.id)).encode()
        home = self.work / f"speed-{hashlib.sha256(made_from).hexdigest()[:10]}"
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home

    @cached_property
    def people(self) -> People:
        return People.cached(self.pack, self.faces, self._home / "people.pickle")

    @property
    def sizes(self) -> list[int]:
        return [size for size in (SMALLEST * 10**power for power in range(5)) if size <= self.largest]

    def gallery(self, size: int) -> Path:
        """Return the folder of a gallery with `size` templates. It is built on first use."""
        folder = self._home / str(size)
        if not folder.exists():
            shutil.rmtree(unfinished := self._home / "unfinished", ignore_errors=True)
            print(f"Filling a gallery of {size:,}", flush=True)
            fill(self.pack, unfinished / "data", self.people.mates, self.people.others, size)
            unfinished.rename(folder)
        return folder

    @contextmanager
    def serving(self, size: int, **variables: str) -> Iterator[Server]:
        """Yield a ready server with the default settings. Its key is in the database, as a door's is."""
        with local_service(self.gallery(size), MSDGR_DEVICE=self.device, **variables) as service:
            while not service.rest.get("/readyz").is_success:
                time.sleep(0.05)
            issued = service.rest.post("/keys", json={"name": "bench", "scopes": ["admin"], "rate_limit": 0})
            yield Server(
                service.rest.base_url.port, service.process.pid, issued.raise_for_status().json()["key"]
            )

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        write_table(self.page, name, header, rows)
