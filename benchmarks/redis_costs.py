"""The costs in docs/deployment.md, of the index on one Redis node that this starts.

    python -m benchmarks.redis_costs LFW [--templates 200000]

Distractors are drawn from a Gaussian with the mean and covariance of real faces' global features.
Real people are enrolled among them, and searched for with another photo, bare and covered.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from benchmarks.captures import capture
from PIL import Image, ImageDraw

from examples.orl import encoded
from msdgr import Pack
from msdgr.arrays import unit
from msdgr.evaluation.folders import images_in
from msdgr_service.engine.search import SHORTLIST
from msdgr_service.index.base import nearest_subjects
from msdgr_service.index.follower import BATCH
from msdgr_service.index.redis_index import RedisIndex
from msdgr_service.store.changes import START, Changes, Mark, Member
from msdgr_service.store.shared_redis import SharedRedis
from tests.service.servers import running_redis

PEOPLE = 600


def covered(path: Path) -> bytes:
    with Image.open(path) as photo:
        ImageDraw.Draw(photo).rectangle((80, 128, 170, 195), (150, 195, 225))
        return encoded(photo)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lfw", type=Path)
    parser.add_argument("--templates", type=int, default=200_000)
    args = parser.parse_args()
    pack, albums = (
        Pack("face"),
        [each for each in map(images_in, sorted(args.lfw.glob("*/"))) if len(each) > 1],
    )
    trios = (
        capture(pack, [a[0].read_bytes(), a[1].read_bytes(), covered(a[1])], "center")
        for a in albums[:PEOPLE]
    )
    real = unit(
        np.array([[each.template.embedding for each in trio] for trio in trios if all(trio)], np.float32)
    )
    mates = real[:, 0]
    others = np.random.default_rng(0).multivariate_normal(
        mates.mean(0), np.cov(mates.T), args.templates - len(mates)
    )
    vectors = np.concatenate([mates, unit(others).astype(np.float32)])
    print(f"a template is {len(pack.extract(albums[0][0].read_bytes()).template.to_bytes())} bytes")
    with running_redis() as server:
        index, mark = RedisIndex(SharedRedis(server.url, "costs", 60), 1), START
        memory, start = server.client.info()["used_memory"], time.perf_counter()
        for first in range(0, len(vectors), BATCH):
            added = {
                Member(row, row): vector for row, vector in enumerate(vectors[first : first + BATCH], first)
            }
            index.apply(Changes(mark, mark := Mark(first + 1, 0), [], added))
        rate = len(vectors) / (time.perf_counter() - start)
        size = (server.client.info()["used_memory"] - memory) / len(vectors)
        print(f"{size:.0f} bytes each; {rate:.0f} added a second")
        for name, probes in (("bare", real[:, 1]), ("covered", real[:, 2])):
            exact = [row for row, probe in enumerate(probes) if (vectors @ probe).argmax() == row]
            start = time.perf_counter()
            kept = np.mean(
                [row in nearest_subjects(index, probes[row : row + 1], SHORTLIST, mark) for row in exact]
            )
            each = 1000 * (time.perf_counter() - start) / len(exact)
            print(f"{name}: {each:.0f} ms a search; keeps {kept:.1%} of {len(exact)} exhaustive firsts")


if __name__ == "__main__":
    main()
