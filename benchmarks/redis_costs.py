"""The costs of the index on one Redis node that this starts.

    python -m benchmarks.redis_costs LFW [--templates 200000]

The people and the distractors are those of the speed benchmark.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.distractors import Distractors
from benchmarks.speed.people import People
from msdgr import Pack
from msdgr.matching.search import SHORTLIST
from msdgr_service.server.index.base import nearest_subjects
from msdgr_service.server.index.follower import BATCH
from msdgr_service.server.index.redis_index import RedisIndex
from msdgr_service.store.galleries.changes import START, Changes, LogPosition, Member
from msdgr_service.store.shared_redis import SharedRedis
from tests.service.servers import running_redis


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lfw", type=Path)
    parser.add_argument("--templates", type=int, default=200_000)
    args = parser.parse_args()
    people, rng = People.of(Pack("face"), args.lfw), np.random.default_rng(0)
    distractors, mates = Distractors(people.others), [each.embedding for each in people.mates]
    drawn = (distractors.draw(rng, BATCH)["embedding"].copy() for _ in range(0, args.templates, BATCH))
    vectors = np.concatenate([mates, *drawn], dtype=np.float32)[: args.templates]
    real = np.array([[each.embedding for each in pair] for pair in people.searches], np.float32)
    with running_redis() as server:
        index, mark = RedisIndex(SharedRedis(server.url, "costs", 60), 1), START
        memory, start = server.client.info()["used_memory"], time.perf_counter()
        for first in range(0, len(vectors), BATCH):
            added = {
                Member(row, row): vector for row, vector in enumerate(vectors[first : first + BATCH], first)
            }
            index.apply(Changes(mark, mark := LogPosition(first + 1, 0), [], added))
        rate = len(vectors) / (time.perf_counter() - start)
        size = (server.client.info()["used_memory"] - memory) / len(vectors)
        print(f"{size:.0f} bytes each; {rate:.0f} added a second")
        for name, probes in (("bare", real[:, 0]), ("masked", real[:, 1])):
            exact = [row for row, probe in enumerate(probes) if (vectors @ probe).argmax() == row]
            start = time.perf_counter()
            kept = np.mean(
                [row in nearest_subjects(index, probes[row : row + 1], SHORTLIST, mark) for row in exact]
            )
            each = 1000 * (time.perf_counter() - start) / len(exact)
            print(f"{name}: {each:.0f} ms a search; keeps {kept:.1%} of {len(exact)} exhaustive firsts")


if __name__ == "__main__":
    main()
