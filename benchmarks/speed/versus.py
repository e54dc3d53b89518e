"""Time msdgr and the peer side by side, each with 1,000 enrolled subjects."""

import json
import os
import platform
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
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

PHOTOS, FEWER, CLIENTS, LOAD_CALLS, LOAD_ROUNDS = 200, 100, 16, 320, 3
STAGES = {
    "queue": "waiting for a worker",
    "extract": "decoding, detection and the network",
    "liveness": "liveness",
    "shortlist": "the shortlist",
    "read": "reading its subjects from the cache",
    "match": "graph matching and FAPSM",
    "explain": "explanations",
    "audit": "the audit entry, synced to disk",
}
# The rows that are timed apart from a plain search, with their fields. "observe" checks liveness as
# "require" does, but also searches for a face that fails, so that no call is made shorter.
EXTRAS = {"liveness": {"explain": False, "liveness": "observe"}, "five explanations": {}}


@contextmanager
def running_peer(bench: Bench, threads: int, enrolled: list[bytes]) -> Iterator[Server]:
    """Start the peer and enrol these photos. A search takes as long with any number of them."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-m", "benchmarks.speed.peer", *bench.peer, str(listener.fileno())]
        process = subprocess.Popen([*command, str(threads)], pass_fds=[listener.fileno()])
        server = Server(listener.getsockname()[1], process.pid)
    try:
        with server.caller() as caller:
            for person, photo in enumerate(enrolled):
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


@dataclass(frozen=True)
class _Timed:
    """The milliseconds of one kind of call."""

    ours: list[float]
    stages: dict[str, float]  # their means
    peers: list[list[float]]  # on one thread, and on all

    @classmethod
    def of(cls, ours: Server, peers: list[Server], photos: list[bytes], **fields: object) -> "_Timed":
        before, plain = ours.stage_milliseconds(), list(map(form, photos))
        own, *theirs = in_turns(
            [(ours, [form(photo, **fields) for photo in photos]), *((each, plain) for each in peers)]
        )
        spent = ours.stage_milliseconds()
        return cls(
            own, {name: (spent.get(name, 0) - before.get(name, 0)) / len(own) for name in STAGES}, theirs
        )

    @property
    def fastest_peer(self) -> list[float]:
        return min(self.peers, key=median)

    @property
    def rest(self) -> float:
        return float(np.mean(self.ours)) - sum(self.stages.values())

    def shares(self, network_share: float) -> dict[str, float]:
        """Return each part's mean as a share of the peer's whole call."""
        spent = self.stages
        parts = {
            "the network, with its graph blocks and patches": network_share * spent["extract"],
            "decoding, detection, alignment and quality": (1 - network_share) * spent["extract"],
            "the shortlist, reading and matching": spent["shortlist"] + spent["read"] + spent["match"],
            "the audit entry": spent["audit"],
            "HTTP, keys, settings and the answer": spent["queue"] + self.rest,
            "the whole call": np.mean(self.ours),
        }
        return {name: value / np.mean(self.fastest_peer) for name, value in parts.items()}


def _network_share(bench: Bench, photos: list[bytes]) -> float:
    """Return the networks' share of an extraction, timed here because a server has no such stage."""
    extractor, network, whole = bench.pack.extractor.for_probes(), [], []
    for photo in photos[:40]:
        aligned, start = extractor.capture(photo).pixels, time.perf_counter()
        extractor.template_of(aligned, np.eye(2, 3))
        network.append((middle := time.perf_counter()) - start)
        extractor.extract(photo)
        whole.append(time.perf_counter() - middle)
    return sum(network[1:]) / sum(whole[1:])


def peer(bench: Bench) -> None:
    small = bench.people.bare[:PHOTOS]
    kinds = {
        "250-pixel photos": small,
        "1080p frames": list(map(in_a_frame, small[:FEWER])),
        "masked photos": [masked for _, masked in bench.people.probes[:FEWER]],
    }
    rows, ranks, timed, shares, usable = [], [], {}, {}, {}
    with (
        bench.serving(SMALLEST) as ours,
        running_peer(bench, 1, bench.people.enrolled) as theirs,
        running_peer(bench, os.cpu_count() or 1, bench.people.enrolled[:20]) as threaded,
    ):
        for name, photos in kinds.items():
            firsts = [_ranked_first(server, photos) for server in (ours, theirs)]
            right = (f"{100 * found.count(True) / len(photos):.1f}" for found in firsts)
            ranks.append([f"rank-1 on {name}, %", *right, ""])
            taken = [photo for photo, *found in zip(photos, *firsts, strict=True) if None not in found]
            usable[name] = photos = list(islice(cycle(taken), PHOTOS if photos is small else FEWER))
            plain = timed[name] = _Timed.of(ours, [theirs, threaded], photos, explain=False)
            shares[name] = plain.shares(_network_share(bench, photos))
            rows.append(_row(f"{name}: median, ms", median(plain.ours), median(plain.fastest_peer)))
            if name == "masked photos":
                continue
            rows.append(
                _row("the same, with the peer on one thread", median(plain.ours), median(plain.peers[0]))
            )
            for extra, fields in EXTRAS.items():
                more = timed[f"{name}, {extra}"] = _Timed.of(
                    ours, [theirs, threaded], photos[: FEWER // 2], **fields
                )
                rows.append(
                    _row(f"with {extra}, which the peer lacks", median(more.ours), median(more.fastest_peer))
                )
        bodies = [
            form(photo, explain=False) for photo in islice(cycle(usable["250-pixel photos"]), LOAD_CALLS)
        ]
        rows += _loaded(bench, ours, theirs, bodies)
        rows.append(_row("memory at the end of the run, MB", ours.megabytes(), theirs.megabytes()))
        with theirs.caller() as caller:
            description = json.loads(caller.send_whole(None, "/description", "GET"))
    bench.table("peer", ["`/identify` with 1,000 subjects", "msdgr", "Peer", "msdgr / peer"], rows + ranks)
    lines = ([part, *(f"{each[part]:.2f}" for each in shares.values())] for part in shares["1080p frames"])
    bench.table("shares", ["Share of the peer's whole call", *shares], lines)
    names = [*STAGES.values(), "HTTP, the key, settings and the answer"]
    columns = ([f"{mean:.1f}" for mean in (*each.stages.values(), each.rest)] for each in timed.values())
    bench.table("stages", ["Mean, ms", *timed], zip(names, *columns, strict=True))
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
