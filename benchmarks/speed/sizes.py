"""Measure time and memory as the gallery grows, and memory over many requests."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice

import numpy as np

from benchmarks.speed.bench import SMALLEST, Bench
from benchmarks.speed.calls import Server, form, in_turns, median, under_load
from examples.local_service import local_service
from msdgr.matching.search import SHORTLIST

CALLS, WRITES, CLIENTS, SOAK_STEPS = 200, 40, 16, 5


def _writes(server: Server, photos: list[bytes]) -> tuple[list[float], list[float]]:
    """Enrol each photo and delete it again. Return the milliseconds of the enrolments and the deletes."""
    enrolments, deletes = [], []
    with server.caller() as caller:
        for number, photo in enumerate(photos):
            body = form(photo, subject_id=f"new-{number}", face="center")
            try:
                enrolments.append(caller.milliseconds(body, "/enroll"))
            except RuntimeError:
                continue  # The photo's quality is low, or it matches somebody who is enrolled.
            deletes.append(caller.milliseconds(None, f"/galleries/default/subjects/new-{number}", "DELETE"))
    return enrolments, deletes


def _beside_writes(server: Server, bodies: list[bytes], photos: list[bytes]) -> list[float]:
    times = []
    with ThreadPoolExecutor(1) as pool, server.caller() as caller:
        writing = pool.submit(_writes, server, photos)
        for body in cycle(bodies):
            times.append(caller.milliseconds(body))
            if writing.done():
                break
    writing.result()
    return times


def _shortlist_recall(bench: Bench, server: Server) -> list[str]:
    """Return how often the shortlist has a subject who outscores all others in it, bare and masked."""
    cells = []
    with server.caller() as caller:
        for photos in zip(*bench.people.probes, strict=True):
            listed = []
            for person, photo in enumerate(photos):
                candidates = caller.identify(form(photo, explain=False, top_k=SHORTLIST))["candidates"]
                scores = {each["subject_id"]: each["score"] for each in candidates}
                own, best = scores.get(str(person)), max(scores.values())
                if own is None:
                    body = form(photo, explain=False, subject_id=person)
                    own = json.loads(caller.send_whole(body, "/verify"))["score"]
                if own >= best:
                    listed.append(str(person) in scores)
            cells.append(f"{100 * np.mean(listed):.1f}% of {len(listed)}")
    return cells


def _seconds_to_start_from_disk(bench: Bench, size: int) -> float:
    """Time a start with none of the database in the system's file cache, as after a reboot."""
    with (bench.gallery(size) / "data/msdgr.db").open("rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    with bench.serving(size):
        return time.perf_counter() - start


def _seconds_to_verify(bench: Bench, size: int) -> float:
    """Time a start until its first verification is answered."""
    start = time.perf_counter()
    with local_service(bench.gallery(size), MSDGR_DEVICE=bench.device) as service:
        answer = service.rest.post("/verify", data={"subject_id": "0"}, files={"image": bench.people.bare[0]})
        answer.raise_for_status()
        return time.perf_counter() - start


def galleries(bench: Bench) -> None:
    """Build the galleries that are missing. They are kept for later runs."""
    for size in bench.sizes:
        bench.gallery(size)


def sizes(bench: Bench) -> None:
    bodies = [form(photo, explain=False) for photo in islice(cycle(bench.people.bare), CALLS)]
    photos, columns, servers = bench.people.newcomers[:WRITES], [], []
    galleries(bench)
    with ExitStack() as running:
        for size in bench.sizes:
            from_disk, verified = _seconds_to_start_from_disk(bench, size), _seconds_to_verify(bench, size)
            start = time.perf_counter()
            servers.append(running.enter_context(bench.serving(size)))
            starts = (f"{each:.1f}" for each in (verified, time.perf_counter() - start, from_disk))
            columns.append([*starts, f"{servers[-1].megabytes():.0f}"])
        # This comes before the timing, because it also warms up each server.
        recalls = [_shortlist_recall(bench, server) for server in servers]
        searches = in_turns([(server, bodies) for server in servers])
        for column, server, times, hits in zip(columns, servers, searches, recalls, strict=True):
            enrolments, deletes = _writes(server, photos)
            beside = _beside_writes(server, bodies, photos)
            column += [f"{median(each):.1f}" for each in (times, enrolments, deletes)]
            column += [f"{median(beside):.0f} / {max(beside):.0f}", *hits]
    names = [
        "the first `/verify` is answered after a restart, s",
        "ready after a restart, s", "ready after a start with an empty file cache, s",
        "memory when idle, MB", "`/identify`, median ms", "an enrolment, median ms",
        "a delete, median ms", "`/identify` during enrolments and deletes, median / slowest ms",
        "shortlist recall, uncovered probes", "shortlist recall, masked probes",
    ]  # fmt: skip
    bench.table(
        "sizes",
        ["Templates in the gallery", *(f"{size:,}" for size in bench.sizes)],
        zip(names, *columns, strict=True),
    )


def soak(bench: Bench) -> None:
    """Measure the server's memory over many requests, to show a leak."""
    step, pairs = bench.requests // SOAK_STEPS, bench.people.probes
    kinds = [form(photo, explain=row % 10 == 0) for row, pair in enumerate(pairs) for photo in pair]
    bodies, memory = list(islice(cycle(kinds), step)), []
    with bench.serving(SMALLEST) as server:
        for part in (bodies[:1000], bodies[1000:], *[bodies] * (SOAK_STEPS - 1)):
            under_load([server], part, CLIENTS)
            memory.append(f"{server.megabytes():.0f}")
    counts = [min(1000, step), *range(step, bench.requests + 1, step)]
    bench.table("soak", ["Requests", *(f"{count:,}" for count in counts)], [["Memory, MB", *memory]])
