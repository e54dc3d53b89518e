"""Build large galleries quickly, by writing rows into SQLite. They are encrypted as an enrolment's are."""

import secrets
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.speed.distractors import Distractors
from msdgr import Pack
from msdgr.matching.template import Template
from msdgr.packs.extractor import Box
from msdgr_service.common.settings import Settings
from msdgr_service.domain.profiles import Profile
from msdgr_service.store.galleries.records import Notes, new_id
from msdgr_service.store.installation import Installation
from msdgr_service.store.keys.encryption import Cipher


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


def fill(pack: Pack, data: Path, real: Sequence[Template], others: Sequence[Template], size: int) -> None:
    """Build a gallery of the `real` templates, and of distractors that resemble `others`, up to `size`."""
    distractors = Distractors(others)
    with closing(Writer(data, pack)) as writer:
        for template in real:
            writer.add(template.to_bytes(), template.embedding.tobytes())
        made = distractors.stored(np.random.default_rng(size), size - len(real))
        for stored, vector in made:
            writer.add(stored, vector)
