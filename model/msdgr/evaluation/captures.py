"""Turns many images into templates, on every core, with a progress bar and a cache."""

import hashlib
import importlib.metadata
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from rich.console import Console
from rich.progress import track

from msdgr.errors import MsdgrError, SetupError
from msdgr.evaluation.folders import Photo
from msdgr.evaluation.population import Population
from msdgr.matching.template import Template
from msdgr.packs.extractor import FaceChoice
from msdgr.packs.pack import CALIBRATION_FILE, Pack

log = logging.getLogger(__name__)

Step = TypeVar("Step")
BATCH = 64
QUIET_SECONDS = 5
CACHE_FILE = "templates.sqlite"


@dataclass(frozen=True)
class CapturedImage:
    """One image's templates, or the reason why the pack refused it."""

    views: tuple[Template, ...] = ()  # empty if the image was refused
    refusal: str | None = None  # the error's code


def with_progress(steps: Sequence[Step], doing: str) -> Iterator[Step]:
    """Yield the steps, and show the progress: as a bar on a terminal, or else as a log line now and then."""
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(steps, doing, console=console, transient=True)
        return
    told = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if time.monotonic() > told + QUIET_SECONDS:
            told = time.monotonic()
            log.info("%s: %.0f%%", doing, 100 * done / len(steps))


def attempt(extract: Callable[[], Iterable[Template]]) -> CapturedImage:
    """Run `extract`, and return its templates or its refusal."""
    try:
        return CapturedImage(tuple(extract()))
    except MsdgrError as error:
        return CapturedImage(refusal=error.code.value)


def capture_all(
    pack: Pack, images: Sequence[Path | bytes], face: FaceChoice = "largest", cache: Path | None = None,
    jobs: int | None = None,
) -> list[CapturedImage]:  # fmt: skip
    """Capture every image. The cache's key is a hash of the image and the networks, so it is never stale."""
    networks = sorted(digest for name, digest in pack.manifest.files.items() if name != CALIBRATION_FILE)
    recipe = repr(
        (importlib.metadata.version("msdgr"), pack.id, pack.manifest.features, networks, face)
    ).encode()
    captures, cached = [], 0
    with closing(_opened(cache)) as store, ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        for start in with_progress(range(0, len(images), BATCH), f"Reading {len(images)} images"):
            files = (
                each.read_bytes() if isinstance(each, Path) else each
                for each in images[start : start + BATCH]
            )
            keyed = [(hashlib.sha256(recipe + data).digest(), data) for data in files]
            known = {key: found for key, _ in keyed if (found := _read(store, key))}
            cached += len(known)
            new = {key: data for key, data in keyed if key not in known}
            made = pool.map(lambda data: attempt(lambda: pack.extract(data, face).views), new.values())
            for key, capture in zip(new, made, strict=True):
                known[key] = capture
            if cache:
                _write(store, {key: known[key] for key in new})
            captures += [known[key] for key, _ in keyed]
    log.info("Read %d of %d images, %d of them from the cache", len(captures), len(images), cached)
    return captures


def _opened(cache: Path | None) -> sqlite3.Connection:
    """Open the cache, which only its owner may read. Without a folder, open an empty one in memory."""
    if cache:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        (cache / CACHE_FILE).touch(mode=0o600)
    store = sqlite3.connect(cache / CACHE_FILE if cache else ":memory:", timeout=60)
    try:
        store.execute("CREATE TABLE IF NOT EXISTS captures (key BLOB PRIMARY KEY, refusal, count, views)")
    except sqlite3.DatabaseError as error:
        raise SetupError(f"The cache in {cache} cannot be used ({error}). Delete {CACHE_FILE}.") from None
    return store


def _read(store: sqlite3.Connection, key: bytes) -> CapturedImage | None:
    if row := store.execute("SELECT refusal, count, views FROM captures WHERE key = ?", [key]).fetchone():
        refusal, count, joined = row
        size = len(joined) // (count or 1)
        return CapturedImage(
            tuple(Template.from_bytes(joined[i * size :][:size]) for i in range(count)), refusal
        )
    return None


def _write(store: sqlite3.Connection, captures: dict[bytes, CapturedImage]) -> None:
    rows = [
        (key, each.refusal, len(each.views), b"".join(view.to_bytes() for view in each.views))
        for key, each in captures.items()
    ]
    with store:
        store.executemany("INSERT OR REPLACE INTO captures VALUES (?, ?, ?, ?)", rows)


def population_of(photos: Sequence[Photo], captures: Sequence[CapturedImage]) -> Population:
    """Join the photos' labels with their captures."""
    person, family, cover = np.array([(photo.person, photo.family, photo.cover) for photo in photos]).T
    return Population([each.views for each in captures], person, family, np.arange(len(photos)), cover == 0)
