"""Helpers that inspect the database's files, and that fill a gallery quickly."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from examples.local_service import MSDGR, environment
from msdgr_service.domain.keys import local_actor
from msdgr_service.domain.profiles import Profile
from msdgr_service.server.backup.restore import restore
from msdgr_service.store.galleries.records import Notes

ACTOR, PASSPHRASE = local_actor("test"), "a long passphrase"


def stored_bytes(folder):
    # Read by another process: closing the file in this one would drop its SQLite locks.
    return subprocess.check_output(["cat", *(folder / "data").glob("msdgr.db*")])


def query(folder, statement):
    with closing(sqlite3.connect(folder / "data/msdgr.db", 30)) as connection, connection:
        return connection.execute(statement).fetchall()


@contextmanager
def write_lock(folder):
    with closing(sqlite3.connect(folder / "data/msdgr.db", 30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def command(*arguments, **variables):
    return subprocess.run(
        [MSDGR, *map(str, arguments)], env=environment(**variables), stdin=subprocess.DEVNULL,
        capture_output=True, text=True, timeout=120,
    )  # fmt: skip


def restored(client, *files):
    return [restore(client.service, ACTOR, file, PASSPHRASE) for file in files][-1]


def any_vector(services):
    """Return one probe vector that has the length of the default face pack's global features."""
    return np.ones((1, services.packs.defaults["face"].extractor.blank().embedding.size))


def fill(services, name, image, count, seed=0):
    """Add subjects `filler-N`. Each has the image's template, with a random global feature."""
    sample = services.packs.defaults["face"].extract(image)
    rng, now = np.random.default_rng(seed), datetime.now(UTC)
    notes = Notes(modality="face", quality=1, box=sample.box, measures={}, created_at=now, image_hash="")
    with services.store.writing(name, create=True) as gallery:
        if not gallery.collections:
            gallery.use_pack("face", sample.template.pack_id)
        for number in range(count):
            vector = rng.normal(size=sample.template.embedding.size)
            template = replace(
                sample.template, embedding=(vector / np.linalg.norm(vector)).astype(np.float16)
            )
            profile = Profile(
                subject_id=f"filler-{number}", metadata={"note": "n" * rng.integers(300)}, created_at=now
            )
            gallery.add_template(gallery.add_subject(profile), notes, template, None)
