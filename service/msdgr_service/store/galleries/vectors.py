"""Reads the global feature of every template in the database, to fill the indexes when a server starts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy.orm import Session

from msdgr.arrays import Floats, Ints
from msdgr_service.store.galleries.damage import open_vector
from msdgr_service.store.keys.encryption import Keyring

# Reading lets other threads run, and decrypting does not. So they take short turns.
ROWS_PER_READ, BATCH = 256, 2048
# CROSS JOIN makes SQLite pass through the vectors in the order of writing, which is about that of the keys.
_ALL = """
    SELECT v.collection, v.subject, v.template, k.wrapped, v.sealed
    FROM vectors v CROSS JOIN subject_keys k WHERE k.slot = v.key_slot
"""


@dataclass(frozen=True)
class Vectors:
    """Some templates of one collection. Each array's first axis is the template."""

    collection: int
    subjects: Ints
    templates: Ints
    features: Floats = field(repr=False)


def all_vectors(session: Session, keyring: Keyring) -> Iterator[Vectors]:
    """Yield every template's global feature once, in batches, and in no particular order."""
    waiting: dict[int, tuple[list[int], list[bytes]]] = {}
    with session.connection().exec_driver_sql(_ALL, execution_options={"stream_results": True}) as result:
        for rows in result.partitions(ROWS_PER_READ):
            for collection, subject, template, wrapped, sealed in rows:
                if (feature := open_vector(session, keyring, subject, wrapped, template, sealed)) is None:
                    continue
                ids, features = waiting.get(collection) or waiting.setdefault(collection, ([], []))
                ids += subject, template
                features.append(feature)
                if len(features) == BATCH:
                    yield _batch(collection, *waiting.pop(collection))
    for collection, rest in waiting.items():
        yield _batch(collection, *rest)


def _batch(collection: int, ids: list[int], features: list[bytes]) -> Vectors:
    subjects, templates = np.array(ids, np.int64).reshape(-1, 2).T
    joined = np.frombuffer(b"".join(features), "<f2")
    return Vectors(collection, subjects, templates, joined.reshape(len(features), -1))
