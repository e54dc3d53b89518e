"""Build large galleries quickly, by writing rows into SQLite. They are encrypted as an enrolment's are."""

import secrets
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.speed.distractors import Distractors
from benchmarks.speed.people import People
from msdgr import Pack
from msdgr.evaluation.captures import with_progress
from msdgr.matching.graph import Stack
from msdgr.matching.matcher import score_table
from msdgr.packs.extractor import Box
from msdgr_service.common.settings import Settings
from msdgr_service.domain.profiles import Profile
from msdgr_service.store.galleries.records import Notes, new_id
from msdgr_service.store.installation import Installation
from msdgr_service.store.keys.encryption import Cipher

RANKED_FIRST = "firsts.npy"
BATCH = 1000
# The most that the templates' parts are taken to add to a stranger's score. It was 1.4 among 800,000 pairs.
PARTS_MARGIN = 2


class Writer:
    """Adds subjects with one template each. The subject_id of the nth is n."""

    def __init__(self, data: Path, pack: Pack) -> None:
        installation = Installation(Settings(data_dir=data))
        with installation.store.writing("default", create=True) as gallery:
            if not gallery.collections:
                gallery.use_pack("face", pack.id)
            self._gallery, self._version = gallery.id, gallery.version
            self._collection = gallery.collections["face"]
        with installation.database.reading() as session:
            self._master, self._lookup = installation.keyring.check(session), installation.keyring.lookup
        installation.database.close()
        self.count, now = self._collection.subjects, datetime.now(UTC)
        measures = dict.fromkeys(("eye_distance", "sharpness", "contrast", "visible_share"), 0.555)
        self._notes = Notes(
            modality="face",
            quality=1,
            box=Box(1, 1, 1, 1),
            measures=measures,
            created_at=now,
            image_hash="0" * 64,
        )
        self._profile = Profile(subject_id="@", metadata={}, created_at=now)
        self._sql = sqlite3.connect(data / "msdgr.db")
        self._sql.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-2000000")

    def add(self, stored: bytes, vector: bytes, image_hash: str = "0" * 64, **fields: object) -> None:
        """Add a subject. `fields` are those of their profile."""
        subject, template, key, name = new_id(), new_id(), secrets.token_bytes(32), str(self.count)
        run, seal = self._sql.execute, Cipher(key).seal
        self.count, self._version = self.count + 1, self._version + 1
        slot = run(
            "INSERT INTO subject_keys (wrapped) VALUES (?)", [self._master.seal(key, f"key/{subject}")]
        )
        own = self._profile.model_copy(update={"subject_id": name, **fields})
        profile = seal(own.model_dump_json().encode(), "profile")
        run(
            "INSERT INTO subjects (id, gallery, lookup, since, key_slot, sealed) VALUES (?, ?, ?, ?, ?, ?)",
            [
                subject,
                self._gallery,
                self._lookup(self._gallery, name),
                self._version,
                slot.lastrowid,
                profile,
            ],
        )
        notes = self._notes.model_copy(update={"image_hash": image_hash}).model_dump_json().encode()
        run(
            "INSERT INTO templates (id, subject, modality, sealed_notes, sealed_template) "
            "VALUES (?, ?, 'face', ?, ?)",
            [template, subject, seal(notes, f"notes/{template}"), seal(stored, f"template/{template}")],
        )
        run(
            "INSERT INTO vectors (template, collection, subject, key_slot, sealed) VALUES (?, ?, ?, ?, ?)",
            [template, self._collection.id, subject, slot.lastrowid, seal(vector, f"vector/{template}")],
        )
        run(
            "INSERT INTO changes (collection, version, template, subject, added) VALUES (?, ?, ?, ?, 1)",
            [self._collection.id, self._version, template, subject],
        )

    def close(self) -> None:
        self._sql.execute("UPDATE collections SET subjects = ?, templates = ?", [self.count] * 2)
        self._sql.execute("UPDATE galleries SET version = ?", [self._version])
        self._sql.commit()
        self._sql.close()


def grow(pack: Pack, people: People, folder: Path, size: int, smaller: Path | None) -> None:
    """Build a gallery from the `smaller` one, or from the real people, by adding distractors up to `size`.

    Every probe is compared with every template, to record whether a full search ranks its subject first.
    Comparing the parts is slow, so that is done only for the pairs that come close without them.
    """
    layout, calibration = pack.manifest.layout, pack.calibration.pairs
    probes = [[template] for pair in people.searches for template in pair]

    def scores(rows: Iterable[int], stack: Stack) -> np.ndarray:
        return score_table([probes[row] for row in rows], stack, layout, calibration.clusters).calibrated(
            calibration
        )

    rows = np.arange(len(probes))
    real = scores(rows, Stack.of(people.mates))
    mate, first = real[rows, rows // 2], real.argmax(1) == rows // 2
    shutil.rmtree(folder, ignore_errors=True)
    if smaller:
        shutil.copytree(smaller / "data", folder / "data")
        first = np.load(smaller / RANKED_FIRST).ravel()
    distractors, rng = Distractors(people.others), np.random.default_rng(size)
    with closing(Writer(folder / "data", pack)) as writer:
        for template in people.mates[writer.count :]:
            writer.add(template.to_bytes(), template.embedding.tobytes())
        for start in with_progress(range(writer.count, size, BATCH), f"Filling a gallery of {size:,}"):
            made = distractors.draw(rng, min(BATCH, size - start))
            stored = [row.tobytes() for row in made.view(np.uint8).reshape(len(made), -1)]
            stack, leading = Stack.of_stored(stored, pack.id), rows[first]
            close = scores(leading, replace(stack, parts=None)) + PARTS_MARGIN >= mate[leading, None]
            for row, rivals in zip(leading, close, strict=True):
                if rivals.any():
                    first[row] = scores([row], stack.take(np.flatnonzero(rivals))).max() < mate[row]
            for each, vector in zip(stored, made["embedding"], strict=True):
                writer.add(each, vector.tobytes())
    np.save(folder / RANKED_FIRST, first.reshape(-1, 2))
