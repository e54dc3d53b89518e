"""The aligned faces that a new pack is fitted on: a folder's photos, and altered copies of them."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from msdgr.arrays import Flags, Ints, Pixels
from msdgr.capture import geometry
from msdgr.capture.face.lighting import relight
from msdgr.capture.face.quality import measure
from msdgr.errors import MsdgrError, SetupError
from msdgr.evaluation.captures import with_progress
from msdgr.evaluation.folders import COVERS, Photo, images_in
from msdgr.evaluation.population import Population
from msdgr.evaluation.sources import from_folder
from msdgr.fitting.few_people import supported_by
from msdgr.matching.template import Template
from msdgr.packs.extractor import FaceChoice
from msdgr.packs.face import FaceExtractor
from msdgr.packs.manifest import digest
from msdgr.packs_add import copies

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_PHOTOS = 2000
MOST_COPIED = 200  # how many people's photos get altered copies
FEWEST_BARE = 10  # people with a bare photo. Covered photos are only ever compared with bare ones.
BATCH = 32


def read_people(folder: Path) -> list[Photo]:
    """List a folder's photos, laid out as <person>/<photo>. Without subfolders, each photo is one person."""
    if (loose := images_in(folder, "*")) and not images_in(folder, "*/**/*"):
        # A file that is there twice counts once, or it would be its own stranger.
        distinct = sorted({digest(path.read_bytes()): path for path in reversed(loose)}.values())
        return [Photo(path, number, number, _cover_of(path)) for number, path in enumerate(distinct)]
    return from_folder(folder).photos


def _cover_of(path: Path) -> int:
    return next((number for number, cover in enumerate(COVERS) if path.name.lower().startswith(cover)), 0)


def check_enough(photos: Sequence[Photo]) -> None:
    """Refuse photos that are too few to calibrate on, and say how they were counted."""
    bare = [photo.family for photo in photos if not photo.cover]
    try:
        supported_by(np.array([photo.family for photo in photos]))
    except SetupError as error:
        raise SetupError(
            f"{error} Each subfolder is one person. Without subfolders, each photo is."
        ) from None
    if (people := len(set(bare))) < FEWEST_BARE:
        raise SetupError(
            f"Only {people} people have a usable bare photo, and at least {FEWEST_BARE} must. "
            "A photo whose name starts with masked or sunglasses is not bare."
        )


def on_every_core(
    work: Callable[[Item], Result], items: Sequence[Item], doing: str, jobs: int | None = None
) -> list[Result]:
    """Return `work`'s result for each item, and show the progress."""
    results: list[Result] = []
    with ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        for start in with_progress(range(0, len(items), BATCH), doing):
            results += pool.map(work, items[start : start + BATCH])
    return results


@dataclass(frozen=True)
class Faces:
    """One row for each face. The photos come first, and then the copies."""

    pixels: list[Pixels]
    files: list[Path]  # one for each photo
    person: Ints
    family: Ints
    photo: Ints  # the row of the photo that a copy was made from
    cover: Ints  # that photo's own cover, as an index into `COVERS`
    flaw: Ints  # 0 for a photo, and a copy's place in `copies.FLAWS`, from 1

    @classmethod
    def read(
        cls, photos: Sequence[Photo], extractor: FaceExtractor, face: FaceChoice, jobs: int | None
    ) -> "Faces":
        """Align the photos, and copy one bare photo of each person with each flaw."""
        photos = _some_of_each(photos)
        read = on_every_core(lambda photo: _aligned(photo, extractor, face), photos, "Finding faces", jobs)
        pixels = [each for each in read if each is not None]
        usable = [photo for photo, each in zip(photos, read, strict=True) if each is not None]
        check_enough(usable)
        person, family, cover = np.array([(each.person, each.family, each.cover) for each in usable]).T
        bare_first = np.argsort(cover, kind="stable")
        copied = bare_first[np.unique(person[bare_first], return_index=True)[1]][:MOST_COPIED]
        rows = np.append(np.arange(len(pixels)), np.repeat(copied, len(copies.FLAWS)))
        flaws = np.append(np.zeros(len(pixels), int), np.tile(np.arange(len(copies.FLAWS)) + 1, len(copied)))
        rng = np.random.default_rng(0)
        pixels += [alter(copies.retaken(pixels[row], rng), rng) for row in copied for alter in copies.FLAWS]
        return cls(
            pixels, [each.path for each in usable], person[rows], family[rows], rows, cover[rows], flaws
        )

    @property
    def plain(self) -> Flags:
        """Which faces are neither covered nor altered."""
        plain: Flags = (self.cover == 0) & (self.flaw == 0)
        return plain

    @property
    def masked(self) -> Flags:
        """Which faces wear a real or a drawn mask."""
        drawn = self.flaw == copies.FLAWS.index(copies.masked) + 1
        masked: Flags = drawn | (self.cover == COVERS.index("masked"))
        return masked

    def one_of_each_family(self) -> list[Pixels]:
        return [self.pixels[row] for row in np.unique(self.family, return_index=True)[1]]

    def population(self, templates: Sequence[Template]) -> Population:
        views = [[template] for template in templates]
        return Population(views, self.person, self.family, self.photo, self.plain, self.flaw)


def _some_of_each(photos: Sequence[Photo]) -> list[Photo]:
    """Keep at most `MOST_PHOTOS`: each person's first photo with each cover, then their second, and so on."""
    seen, turns = Counter[tuple[int, int]](), []
    for photo in photos:
        seen[photo.person, photo.cover] += 1
        turns.append(seen[photo.person, photo.cover])
    if len(photos) > MOST_PHOTOS:
        log.info("Using %d of the %d photos", MOST_PHOTOS, len(photos))
    return [photos[row] for row in sorted(np.argsort(turns, kind="stable")[:MOST_PHOTOS].tolist())]


def _aligned(photo: Photo, extractor: FaceExtractor, face: FaceChoice) -> Pixels | None:
    """Return a photo's face as the network sees it. If the pack would refuse the photo, log why."""
    try:
        found = extractor.capture(photo.path.read_bytes(), face)
    except MsdgrError as error:
        log.warning("%s is left out: %s", photo.path, error.detail)
        return None
    if (quality := measure(found.pixels, geometry.scale_of(found.into), 1)).ceiling <= 0:
        log.warning("%s is left out: %s", photo.path, quality.weakness)
        return None
    return relight(found.pixels, found.nose_offset)
