"""The time and memory that upgrading a released database takes, for docs/measurements/performance.md.

    python -m benchmarks.upgrade [--decisions 200000] [--database-url postgresql:///an_empty_database]

The audit trail gets this many searches in the first release's form. A third of them are strangers'.
"""

import argparse
import json
import random
import resource
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from msdgr_service.store.database import connections
from msdgr_service.store.database.times import to_microseconds

BATCH, PEOPLE = 1000, 5000
INSERT = "INSERT INTO audit VALUES (:id, :time, 'k', 'identify', 'door', :subject, :runner_up, :body)"


def search(rng: random.Random, at: datetime) -> dict[str, object]:
    """Return the row of one search."""

    def party(score: float) -> dict[str, object]:
        number = rng.randrange(PEOPLE)
        names = {"pseudonym": f"{number:032x}", "subject": number, "template_id": f"{number:016x}"}
        return {**names, "score": score + rng.random(), "barred": None}

    match, entry_id = rng.random() > 1 / 3, str(uuid.UUID(int=rng.getrandbits(128)))
    subject, runner_up = party(9 if match else 2), party(1)
    details = {"modality": "face", "pack_id": "face-2", "calibration": 1, "quality": 0.8, "threshold": 5.7}
    body = {
        "entry_id": entry_id, "time": at.isoformat(), "key_id": "k", "key_name": "front door",
        "request_id": entry_id[:16], "action": "identify", "outcome": "match" if match else "no_match",
        "gallery": "door", "subject": subject, "runner_up": runner_up,
        "details": {**details, "fpir": 0.01, "searched": PEOPLE},
    }  # fmt: skip
    filed = {"subject": subject["pseudonym"], "runner_up": runner_up["pseudonym"]}
    return {"id": entry_id, "time": to_microseconds(at), "body": json.dumps(body), **filed}


def fill(url: str, decisions: int) -> None:
    config, engine = Config(), sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    config.set_main_option("script_location", str(Path(connections.__file__).parent / "migrations"))
    rng, start = random.Random(0), datetime.now(UTC) - timedelta(seconds=decisions)
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        for first in range(0, decisions, BATCH):
            seconds = range(first, min(first + BATCH, decisions))
            connection.execute(sa.text(INSERT), [search(rng, start + timedelta(seconds=s)) for s in seconds])
    engine.dispose()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=200_000)
    parser.add_argument("--database-url", help="An empty database. Without it, SQLite is used.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = arguments.database_url or f"sqlite:///{folder}/msdgr.db"
        fill(url, arguments.decisions)
        before, start = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
        connections.Database(url).close()
        seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    busy = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"{arguments.decisions:,} decisions: {seconds:.1f} s, of which this process computed {busy:.1f} s. "
        f"Its peak memory grew by {(after.ru_maxrss - before.ru_maxrss) / 1024:.0f} MiB."
    )


if __name__ == "__main__":
    main()
