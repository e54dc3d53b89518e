"""Measures how much each gallery's people resemble each other, from a sample of its templates."""

from dataclasses import dataclass

from msdgr.matching.graph import Stack
from msdgr.matching.matcher import score_table
from msdgr.matching.resemblance import GALLERY_SAMPLE, Resemblance
from msdgr_service.domain.gallery_pack import GalleryPack
from msdgr_service.server.index.members import Members
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery

MAX_CACHED = 10_000


@dataclass(frozen=True)
class _Measured:
    gallery_version: int | None
    sample_hash: int  # a hash of the ids of the sampled templates
    resemblance: Resemblance


class Resemblances:
    """A cache of the measurements. They depend only on the database, so every replica gets the same."""

    def __init__(self) -> None:
        # By collection, calibration version and groups.
        self._cache: dict[tuple[int, int, frozenset[str]], _Measured] = {}

    def of(
        self, gallery: Gallery, pack: GalleryPack, views: int, among: Members | None = None
    ) -> Resemblance:
        """Return the gallery's resemblance, for a probe that has `views` views in each frame.

        With `among`, it is that of those members alone.
        """
        if (collection := gallery.collections.get(pack.modality)) is None or not collection.subjects:
            return Resemblance()
        key = (collection.id, pack.calibration_version, frozenset() if among is None else among.groups)
        cached = self._cache.get(key)
        if cached and cached.gallery_version == gallery.version:
            return cached.resemblance
        ids = gallery.sample(GALLERY_SAMPLE, pack.modality) if among is None else among.sample(GALLERY_SAMPLE)
        if not ids:
            return Resemblance()
        if cached and cached.sample_hash == hash(tuple(ids)):
            resemblance = cached.resemblance
        else:
            enrolled = gallery.templates_by_id(ids)
            templates = [enrolled[each].template for each in ids]
            layout, calibration = pack.extractor.manifest.layout, pack.calibration.pairs
            table = score_table(
                [[each] for each in templates], Stack.of(templates), layout, calibration.kinds
            )
            resemblance = Resemblance.in_gallery(table.calibrated(calibration), views)
        if len(self._cache) >= MAX_CACHED:
            self._cache.clear()
        # A locked gallery has the version of a write that may yet be rolled back.
        version = None if isinstance(gallery, LockedGallery) else gallery.version
        self._cache[key] = _Measured(version, hash(tuple(ids)), resemblance)
        return resemblance
