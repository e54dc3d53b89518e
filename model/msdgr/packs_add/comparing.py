"""Measures face packs on one folder of photos, with the same pairs for each."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from msdgr.arrays import Flags, Ints
from msdgr.errors import MsdgrError, SetupError
from msdgr.evaluation.folders import Photo
from msdgr.evaluation.population import CHUNK
from msdgr.evaluation.scorers import scorer
from msdgr.matching.calibration import threshold_for
from msdgr.matching.template import Template
from msdgr.packs.extractor import FaceChoice, Sample, result_or_error
from msdgr.packs.face import FaceExtractor
from msdgr.packs.pack import Pack
from msdgr.packs_add import copies
from msdgr.packs_add.faces import on_every_core

TIMED_PHOTOS = 9


@dataclass(frozen=True)
class Count:
    errors: int
    of: int

    def __add__(self, other: "Count") -> "Count":
        return Count(self.errors + other.errors, self.of + other.of)

    @classmethod
    def among(cls, errors: Flags) -> "Count":
        return cls(int(errors.sum()), errors.size)


@dataclass(frozen=True)
class Result:
    """One pack's errors. A refused photo is a miss in each of its genuine pairs."""

    pack_id: str
    refused: Count  # photos
    missed_bare: Count  # pairs of two bare photos
    missed_covered: Count  # pairs of a covered and a bare photo
    masks_are_drawn: bool  # whether the folder has no covered photos, so that masks were drawn on its photos
    false_matches: Count  # pairs of two people's photos, at least one of them bare; no drawn masks
    milliseconds: float  # the median time to make a template from a photo


def measure_pack(
    pack: Pack, photos: Sequence[Photo], fmr: float, face: FaceChoice = "largest", jobs: int | None = None
) -> Result:
    """Compare every photo with every bare one, at the threshold that the pack states for `fmr`."""
    if not isinstance(extractor := pack.extractor, FaceExtractor):
        raise SetupError(f"{pack.id} is not a face pack. Measure an iris pack with msdgr evaluate.")
    person, family, cover = np.array([(photo.person, photo.family, photo.cover) for photo in photos]).T
    if cover.all():
        raise SetupError("All photos are named as covered. Add a bare photo of each person.")
    rows, bare = np.arange(len(photos)), np.flatnonzero(cover == 0)
    drawn = not cover.any() and bool(np.bincount(person).max() > 1)

    def captured(row: int) -> list[tuple[Template, ...]]:
        return _templates(extractor, photos[row].path.read_bytes(), face, row if drawn else None)

    found = on_every_core(captured, rows.tolist(), f"Reading the photos with {pack.id}", jobs)
    if not any(views[0] for views in found):
        raise SetupError(f"{pack.id} found no usable face in any of the {len(photos)} photos.")
    scores = scorer(pack, [views for column in zip(*found, strict=True) for views in column])
    threshold, (missed_bare, missed_covered, false) = threshold_for(fmr), [Count(0, 0)] * 3
    chunks: list[Ints] = np.array_split(rows, len(rows) // CHUNK + 1)
    for probes in chunks:
        table, is_covered = scores(probes, bare), cover[probes, None] > 0
        same, once = person[probes, None] == person[bare], is_covered | (probes[:, None] > bare)
        missed_bare += Count.among(table[same & once & ~is_covered] < threshold)
        missed_covered += Count.among(table[same & is_covered] < threshold)
        strangers = (family[probes, None] != family[bare]) & once & np.isfinite(table)
        false += Count.among(table[strangers] >= threshold)
        if drawn:
            table = scores(probes + len(photos), bare)
            missed_covered += Count.among(table[same & (probes[:, None] != bare)] < threshold)
    refused = Count.among(np.array([not views[0] for views in found]))
    return Result(pack.id, refused, missed_bare, missed_covered, drawn, false, _time(pack, photos, face))


def _templates(
    extractor: FaceExtractor, image: bytes, face: FaceChoice, mask_seed: int | None
) -> list[tuple[Template, ...]]:
    """Return a photo's views and, given a seed, its views with a drawn mask. A refused photo has none."""
    aligned = result_or_error(partial(extractor.capture, image, face))
    if isinstance(aligned, MsdgrError):
        return [()] if mask_seed is None else [(), ()]
    faces = [aligned]
    if mask_seed is not None:
        faces.append(replace(aligned, pixels=copies.masked(aligned.pixels, np.random.default_rng(mask_seed))))
    return [each.views if isinstance(each, Sample) else () for each in extractor.samples_of(faces)]


def _time(pack: Pack, photos: Sequence[Photo], face: FaceChoice) -> float:
    """Return the median milliseconds for a photo, with one photo at a time."""
    seconds = []
    for photo in photos[:: max(len(photos) // TIMED_PHOTOS, 1)]:
        image, start = photo.path.read_bytes(), time.perf_counter()
        result_or_error(partial(pack.extract, image, face))
        seconds.append(time.perf_counter() - start)
    return round(1000 * statistics.median(seconds), 1)
