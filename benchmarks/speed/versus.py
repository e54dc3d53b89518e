"""Time msdgr and the peer side by side, each with 1,000 enrolled subjects."""

import json
import os
import platform
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path

import cv2
import faiss
import numpy as np
import onnxruntime

from benchmarks.speed.bench import SMALLEST, Bench
from benchmarks.speed.calls import Server, form, in_turns, median, under_load
from benchmarks.speed.people import in_a_frame

CALLS, FRAMES, CLIENTS, LOAD_ROUNDS = 400, 100, 16, 6
STAGES = {
    "queue": "waiting for a worker",
    "extract": "decoding, detection and the network",
    "shortlist": "the shortlist",
    "read": "reading the shortlist's 64 subjects from the cache",
    "match": "graph matching and FAPSM",
    "explain": "explanations",
    "audit": "the audit entry, synced to disk",
}


@contextmanager
def running_peer(bench: Bench, threads: int) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-m", "benchmarks.speed.peer", *bench.peer, str(listener.fileno())]
        process = subprocess.Popen([*command, str(threads)], pass_fds=[listener.fileno()])
        server = Server(listener.getsockname()[1], process.pid)
    try:
        with server.caller() as caller:
            for person, photo in enumerate(bench.people.enrolled):
                with suppress(RuntimeError):
                    caller.send_whole(form(photo, subject_id=person), "/enroll")
        yield server
    finally:
        process.terminate()
        process.wait()


def _ranked_first(server: Server, photos: list[bytes]) -> list[bool | None]:
    """Return whether each person is ranked first, or None if their photo is refused.

    This also warms up the server.
    """
    found = []
    with server.caller() as caller:
        for person, photo in enumerate(photos):
            try:
                found.append(
                    caller.identify(form(photo, explain=False))["candidates"][0]["subject_id"] == str(person)
                )
            except RuntimeError:
                found.append(None)
    return found


def _loaded(bench: Bench, ours: Server, theirs: Server, bodies: list[bytes]) -> list[list[str]]:
    with bench.serving(SMALLEST, MSDGR_PROCESSES="auto") as on_all_cores:
        under_load([on_all_cores], bodies, CLIENTS)
        rivals = ([ours], [theirs], [on_all_cores])
        loads = [[under_load(each, bodies, CLIENTS) for each in rivals] for _ in range(LOAD_ROUNDS)]
        memory = on_all_cores.megabytes()
    times = [np.concatenate([times for times, _ in each]) for each in zip(*loads, strict=True)]
    one, peer, several = (
        LOAD_ROUNDS * len(bodies) / sum(seconds for _, seconds in each) for each in zip(*loads, strict=True)
    )
    return [
        _row(f"{CLIENTS} clients: calls a second", one, peer),
        _row(f"{CLIENTS} clients: median, ms", *map(median, times[:2])),
        _row(f"{CLIENTS} clients: 99th percentile, ms", *(np.percentile(each, 99) for each in times[:2])),
        _row(f"{CLIENTS} clients, `--processes auto`: calls a second", several, peer),
        _row("`--processes auto`: memory of all processes, MB", memory, theirs.megabytes()),
    ]


def peer(bench: Bench) -> None:
    small = bench.people.bare[:200]
    with (
        bench.serving(SMALLEST) as ours,
        running_peer(bench, 1) as theirs,
        running_peer(bench, os.cpu_count() or 1) as threaded,
    ):
        bodies, right = {}, {}
        for name, photos, count in (
            ("small", small, CALLS),
            ("frames", list(map(in_a_frame, small[:FRAMES])), 2 * FRAMES),
        ):
            firsts = [_ranked_first(server, photos) for server in (ours, theirs)]
            taken = [photo for photo, *found in zip(photos, *firsts, strict=True) if None not in found]
            right[name] = [f"{100 * found.count(True) / len(photos):.1f}" for found in firsts]
            bodies[name] = [form(photo, explain=False) for photo in islice(cycle(taken), count)]
            bodies[f"{name}, explained"] = [form(photo) for photo in islice(cycle(taken), count)]
        rows, stages = [], {}
        for label, name in (
            ("250-pixel photos", "small"),
            ("250-pixel photos, five explanations", "small, explained"),
            ("1080p frames", "frames"),
            ("1080p frames, five explanations", "frames, explained"),
        ):
            before, plain = ours.stage_milliseconds(), name.split(",")[0]
            times = in_turns([(ours, bodies[name]), *((each, bodies[plain]) for each in (theirs, threaded))])
            spent = ours.stage_milliseconds()
            means = [(spent.get(stage, 0) - before.get(stage, 0)) / len(times[0]) for stage in STAGES]
            stages[label] = [*means, np.mean(times[0]) - sum(means)]
            own, on_one, on_all = map(median, times)
            rows.append(_row(f"{label}: median, ms", own, min(on_one, on_all)))
            if name == plain:
                rows.append(_row("the same, with the peer on one thread", own, on_one))
        rows += [
            *_loaded(bench, ours, theirs, bodies["small"]),
            _row("memory at the end of the run, MB", ours.megabytes(), theirs.megabytes()),
            ["rank-1 on 250-pixel photos, %", *right["small"], ""],
            ["rank-1 on 1080p frames, %", *right["frames"], ""],
        ]
        with theirs.caller() as caller:
            description = json.loads(caller.send_whole(None, "/description", "GET"))
    bench.table("peer", ["`/identify` with 1,000 subjects", "msdgr", "Peer", "msdgr / peer"], rows)
    names = [*STAGES.values(), "HTTP, the key, settings and the answer"]
    columns = ([f"{each:.1f}" for each in means] for means in stages.values())
    bench.table("stages", ["Mean, ms", *stages], zip(names, *columns, strict=True))
    bench.table("setting", ["", ""], _setting(bench, description))


def _row(label: str, ours: float, theirs: float) -> list[str]:
    return [
        label,
        *(f"{value:.{0 if value > 99 else 1}f}" for value in (ours, theirs)),
        f"{ours / theirs:.2f}",
    ]


def _setting(bench: Bench, description: str) -> list[list[str]]:
    processor = Path("/proc/cpuinfo").read_text()
    name = next(iter(re.findall(r"model name\s*: (.*)", processor)), platform.machine())
    libraries = {"ONNX Runtime": onnxruntime, "OpenCV": cv2, "FAISS": faiss}
    software = ", ".join(f"{label} {module.__version__}" for label, module in libraries.items())
    if "avx2" in processor:
        name += " with AVX-512" if "avx512f" in processor else " without AVX-512"
    return [
        ["Hardware", f"{os.cpu_count()} cores of {name}, shared with the client"],
        [
            "msdgr",
            f"{version('msdgr')}, {bench.pack.id}, the device {bench.device}, SQLite, default settings",
        ],
        ["The peer", description],
        ["Software", f"Python {platform.python_version()}, {software}"],
        ["Faces", bench.faces.name.upper() if bench.faces else "ORL"],
        ["A stored face template", f"{len(bench.people.mates[0].to_bytes()):,} bytes"],
    ]
