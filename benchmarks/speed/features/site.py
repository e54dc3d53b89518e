"""A running server with a staff list, its gallery and an audit trail, and the inputs for its calls."""

import csv
import hashlib
import io
import math
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import chain, cycle
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed.bench import Bench
from benchmarks.speed.distractors import Distractors
from benchmarks.speed.galleries import Writer
from examples.local_service import Service, local_service
from examples.orl import encoded
from msdgr_client import Client
from msdgr_service.common.settings import Settings
from msdgr_service.store.audit.trail import Entry, Party
from msdgr_service.store.installation import Installation

SUBJECTS, DECISIONS_EACH, WARDS = 1000, 10, 10
SYLLABLES = ("ka", "mü", "ler", "sø", "ren", "li", "zé", "an", "to", "vić", "ber", "na")
FILE_BYTES = 20_000


@dataclass(frozen=True)
class Site:
    """`scale` is 1 or 10. Every input grows with it."""

    bench: Bench
    scale: int
    folder: Path
    service: Service
    client: Client  # an admin's

    @property
    def photo(self) -> bytes:
        """A second photo of the subject 0."""
        return self.bench.people.bare[0]

    def frames(self, photo: bytes) -> list[bytes]:
        """Return 2 or 20 frames, in which the photo turns a little."""
        return [_jpeg(_opened(photo).rotate(turn / 2)) for turn in range(2 * self.scale)]

    @cached_property
    def crowd(self) -> bytes:
        """One image with the middles of 2 or 20 subjects' photos."""
        photos = self.bench.people.bare[: 2 * self.scale]
        columns = math.ceil(math.sqrt(len(photos)))
        whole = Image.new("RGB", (150 * columns, 200 * math.ceil(len(photos) / columns)))
        for at, photo in enumerate(photos):
            whole.paste(
                _opened(photo).crop((50, 25, 200, 225)), (150 * (at % columns), 200 * (at // columns))
            )
        return _jpeg(whole)

    @cached_property
    def large_photo(self) -> bytes:
        """`photo` with 1.2 or 12 megapixels, and a sensor's noise."""
        side = round(math.sqrt(1.2e6 * self.scale))
        noise = np.random.default_rng(0).integers(-4, 5, (side, side, 1), np.int16)
        pixels = np.asarray(_opened(self.photo).resize((side, side))) + noise
        return _jpeg(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))

    def files(self, name: str, images: Sequence[bytes]) -> list[Path]:
        """Write the images into the folder `name`."""
        (folder := self.folder / name).mkdir(exist_ok=True)
        paths = [folder / f"{name}{at}.jpg" for at in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            path.write_bytes(image)
        return paths


def _opened(photo: bytes) -> Image.Image:
    return Image.open(io.BytesIO(photo)).convert("RGB")


def _jpeg(image: Image.Image) -> bytes:
    return encoded(image, "JPEG", quality=85)


def _write_staff(bench: Bench, folder: Path, count: int) -> None:
    """Write staff.csv, and the gallery that its sync leaves. The photos are only hashed, and are noise."""
    people, rng, noise = bench.people, np.random.default_rng(0), os.urandom(FILE_BYTES)
    real = [(each.to_bytes(), each.embedding.tobytes()) for each in people.mates]
    templates = chain(real, Distractors(people.others).stored(rng, count - len(real)))
    names = np.random.default_rng(1).choice(SYLLABLES, (count, 2, 3))
    (folder / "photos").mkdir()
    with closing(Writer(folder / "data", bench.pack)) as writer, (folder / "staff.csv").open("w") as file:
        rows = csv.writer(file)
        rows.writerow(["subject_id", "image", "groups", "valid_until", "name"])
        for number, (stored, vector) in enumerate(templates):
            (folder / (path := f"photos/{number}.jpg")).write_bytes(photo := b"%d" % number + noise)
            digest, groups = hashlib.sha256(photo).hexdigest(), ["staff", f"ward {number % WARDS}"]
            name = " ".join("".join(word).title() for word in names[number])
            end = date(2090, 1, 1) + timedelta(number % 2000)
            rows.writerow([number, path, ";".join(groups), end, name])
            writer.add(
                stored, vector, digest, groups=groups, valid_until=end, metadata={"name": name},
                managed_by="default", imported_images=[digest],
            )  # fmt: skip


def _write_decisions(data: Path, count: int) -> None:
    """Write searches that end now, ten a second. Each has recognised the next subject."""
    installation, now = Installation(Settings(data_dir=data)), datetime.now(UTC)
    details = {"modality": "face", "pack_id": "face-3", "calibration": 1, "quality": 0.8, "threshold": 6.0}
    with closing(installation.database), installation.store.transaction() as transaction:
        parties = [
            Party(pseudonym=transaction.trail.pseudonym(each.profile.subject_id), subject=each.id, score=9)
            for each in transaction.gallery("default").all_subjects()
        ]
        for age, party in zip(range(count, 0, -1), cycle(parties)):
            entry = Entry(
                entry_id=str(uuid.uuid4()), time=now - timedelta(seconds=age / 10), key_id="0" * 16,
                key_name="door", request_id=None, action="identify", outcome="match", gallery="default",
                subject=party, runner_up=None, details=details, reason="matched", camera=f"door {age % 20}",
            )  # fmt: skip
            transaction.trail.append(entry)


@contextmanager
def running_site(bench: Bench, folder: Path, scale: int) -> Iterator[Site]:
    _write_staff(bench, folder, SUBJECTS * scale)
    _write_decisions(folder / "data", SUBJECTS * scale * DECISIONS_EACH)
    with (
        local_service(folder, MSDGR_DEVICE=bench.device) as service,
        Client(str(service.rest.base_url), service.key, timeout=120) as client,
    ):
        yield Site(bench, scale, folder, service, client)
