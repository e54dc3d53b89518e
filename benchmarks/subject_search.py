"""Time a search of the subjects, over REST on SQLite, for docs/measurements/performance.md.

    python -m benchmarks.subject_search [--subjects 20000]

Each subject has one template, two groups and four fields of metadata. The names are random syllables.
"""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx

from benchmarks.speed.galleries import Writer
from examples.local_service import local_service
from examples.orl import encoded, orl
from msdgr import Pack
from msdgr_service.common.settings import Settings
from msdgr_service.store.installation import Installation

SUBJECTS, REPEATS = "/galleries/default/subjects", 15
SYLLABLES = ("ka", "mü", "ler", "sø", "ren", "li", "zé", "an", "to", "vić", "ber", "na")


def fill(data: Path, count: int) -> None:
    pack, rng = Pack("face"), random.Random(0)
    template = pack.extract(encoded(orl(1, 1))).template
    stored, vector = template.to_bytes(), template.embedding.tobytes()
    with closing(Writer(data, pack)) as writer:
        for number in range(count):
            name = " ".join("".join(rng.choices(SYLLABLES, k=3)).title() for _ in range(2))
            unit = f"Ward {number % 200}"
            metadata = {
                "name": name,
                "unit": unit,
                "email": f"e{number}@example.org",
                "badge": 10**7 + number,
            }
            writer.add(stored, vector, metadata=metadata, groups=["staff", unit], suspended=number % 50 == 0)


def search(rest: httpx.Client, **filters: str) -> tuple[float, int]:
    """Return the milliseconds that the first page takes, and how many subjects it has."""
    start = time.perf_counter()
    page = rest.get(SUBJECTS, params=filters).raise_for_status().json()
    return 1000 * (time.perf_counter() - start), len(page["subjects"])


def search_after_a_write(rest: httpx.Client, number: int) -> tuple[float, int]:
    change = {"metadata": {"name": f"renamed {number}."}}
    rest.patch(f"{SUBJECTS}/{number}", json=change).raise_for_status()
    return search(rest, q=f"renamed {number}.")


def load_seconds(data: Path) -> float:
    """Return how long it takes to decrypt the gallery's profiles, as a server does when it starts."""
    store = Installation(Settings(data_dir=data)).store
    with closing(store.database), store.reading("default") as gallery:
        start = time.perf_counter()
        store.directories.of(gallery)
        return time.perf_counter() - start


def print_row(name: str, runs: list[tuple[float, int]]) -> None:
    times = [milliseconds for milliseconds, _ in runs]
    print(f"| {name} | {runs[0][1]} | {statistics.median(times):.0f} | {max(times):.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=20_000)
    count = parser.parse_args().subjects
    last = str(count - 1)
    searches = {
        "One id": {"q": last},
        "A common part of a name": {"q": "muler"},
        "Words in another order": {"q": "muler ward example"},
        "Text that nobody has": {"q": "nobody here"},
        "A group and a status": {"group": "staff", "status": "suspended"},
    }
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder, "data"), count)
        print(f"Decrypting {count:,} profiles takes {load_seconds(Path(folder, 'data')):.2f} s.\n")
        with local_service(Path(folder)) as service:
            print("| Search | Subjects on the page | Median, ms | Slowest, ms |\n|---|---|---|---|")
            print_row("The first after a start", [search(service.rest, q=last)])
            for name, filters in searches.items():
                print_row(name, [search(service.rest, **filters) for _ in range(REPEATS)])
            print_row("Just after a write", [search_after_a_write(service.rest, n) for n in range(REPEATS)])


if __name__ == "__main__":
    main()
