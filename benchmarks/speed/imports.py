"""Measure how fast `msdgr import` enrols new photos, beside the rate of only extracting them."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed.bench import SMALLEST, Bench
from benchmarks.speed.calls import Server, form, median
from benchmarks.speed.people import strangers
from examples.local_service import MSDGR, Service, environment, local_service
from msdgr.evaluation.captures import attempt
from msdgr_service.server.api.threads import worker_pool

PHOTOS, WARM_UP = 2000, 5


def _extraction_seconds(bench: Bench, photos: Sequence[bytes]) -> float:
    """Time the decoding, the detection and the network, with a thread for each core."""
    with worker_pool(os.cpu_count() or 1) as pool:
        start = time.perf_counter()
        list(pool.map(lambda photo: attempt(lambda: bench.pack.extract(photo, "center").views), photos))
        return time.perf_counter() - start


def _import(service: Service, folder: Path, photos: Sequence[bytes], *flags: str) -> tuple[float, int]:
    """Run the command on one new person for each photo. Return its seconds, and how many it added."""
    folder.mkdir()
    for number, photo in enumerate(photos):
        (folder / f"{folder.name}{number}.jpg").write_bytes(photo)
    command = [MSDGR, "import", folder, "--url", str(service.rest.base_url), "--face", "center", "--json"]
    start = time.perf_counter()
    done = subprocess.run(
        [*command, *flags], env=environment(MSDGR_API_KEY=service.key), cwd=folder.parent, capture_output=True
    )
    if done.returncode > 1:  # The code 1 only means that some photos were refused.
        raise RuntimeError(f"The import failed:\n{(done.stdout + done.stderr).decode()}")
    return time.perf_counter() - start, json.loads(done.stdout)["added"]


def _door_beside_an_import(
    service: Service, folder: Path, photos: Sequence[bytes], probe: bytes
) -> list[float]:
    """Return the milliseconds of a door's searches, five a second, while another gallery is imported."""
    door, times = Server(service.rest.base_url.port, service.process.pid, service.key), []
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(_import, service, folder, photos, "--gallery", "other")
        while not importing.done():
            times += door.times([form(probe, explain=False)])
            time.sleep(0.2)
    importing.result()
    return times


def imports(bench: Bench) -> None:
    """Import into a copy of the smallest gallery. The extraction is timed before and after the import."""
    photos = strangers(bench.faces, WARM_UP + PHOTOS)
    first, photos = photos[:WARM_UP], photos[WARM_UP:]
    data, half = bench.gallery(SMALLEST) / "data", len(photos) // 2
    with tempfile.TemporaryDirectory(dir=bench.work) as name:
        folder = Path(name).resolve()
        shutil.copytree(data, folder / "data")
        with local_service(folder, MSDGR_DEVICE=bench.device) as service:
            _import(service, folder / "first", first)
            _extraction_seconds(bench, first)
            extracting = _extraction_seconds(bench, photos[:half])
            importing, added = _import(service, folder / "new", photos)
            extracting += _extraction_seconds(bench, photos[half:])
            door = _door_beside_an_import(service, folder / "other", photos[:half], bench.people.bare[0])
    bench.table(
        "imports",
        [f"{len(photos):,} photos of new people, of which {added:,} are accepted", "Photos a second"],
        [
            ["extracting them, without a server", f"{len(photos) / extracting:.1f}"],
            [f"`msdgr import` into a gallery of {SMALLEST:,}", f"{len(photos) / importing:.1f}"],
            ["import / extraction", f"{extracting / importing:.2f}"],
            [
                "a door's `/identify` during an import, median / slowest ms",
                f"{median(door):.0f} / {max(door):.0f}",
            ],
        ],
    )
