"""Moves a gallery to another pack, using its kept images or the original files.

The gallery keeps answering calls meanwhile. The new templates are first staged beside the old ones, in small
transactions. One last transaction then switches the whole gallery.
"""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr.matching.template import Template
from msdgr.packs.pack import Pack
from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.packs.calibrations import adopt_pack, network_of
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.records import Enrolled, Notes
from msdgr_service.store.installation import Installation

log = logging.getLogger(__name__)

BATCH = 50

Originals = Mapping[str, Path]  # image files, by their SHA-256


def reextract(
    installation: Installation,
    actor: Key,
    name: str,
    pack: Pack,
    originals: Originals | None = None,
    skip_missing: bool = False,
) -> tuple[int, int]:
    """Move the gallery. Return how many templates it now has, and how many had no usable image.

    A file in `originals` is used only for the template that was made from that very file, so no subject
    can get somebody else's photo. With `skip_missing`, subjects may be left without a template.
    """
    store, modality = installation.store, pack.manifest.modality
    with store.read_transaction() as reading:
        reading.networks.check(pack.id, network_of(pack))
        gallery = reading.gallery(name)
        if modality not in gallery.collections:
            raise SetupError(f"The gallery {name} has no {modality} templates.")
        if not gallery.options.keep_images and originals is None:
            raise SetupError(
                f"The gallery {name} does not keep images. Give the original photos with --from, "
                "or set keep_images and enrol the images again."
            )
        originals = originals or {}
        waiting = gallery.unstaged_templates(modality, pack.id)
    failed = set()
    for start in range(0, len(waiting), BATCH):
        batch = waiting[start : start + BATCH]
        with store.reading(name) as gallery:
            extracted = list(_extract(gallery, pack, batch, originals))
        with store.writing(name) as locked:
            for each in extracted:
                locked.stage(*each)
            _keep_originals(locked, batch, originals)
        failed |= set(batch) - {enrolled.id for enrolled, _, _ in extracted}
        log.info("%d of %d images", start + len(batch), len(waiting))

    with store.transaction() as transaction:
        locked = transaction.lock(name)
        enrolled_meanwhile = set(locked.unstaged_templates(modality, pack.id)) - failed
        for each in _extract(locked, pack, list(enrolled_meanwhile), originals):
            locked.stage(*each)
        lost = locked.unstaged_templates(modality, pack.id)
        names = _subjects_left_without_templates(locked, lost, modality)
        if names and not (skip_missing and len(lost) < locked.collections[modality].templates):
            images = "kept image or original file" if originals else "kept image"
            raise SetupError(
                f"{len(names)} subjects have no {images} that {pack.id} can use, and would be left "
                f"without a {modality} template: {', '.join(map(repr, names[:20]))}. "
                "Enrol them again or delete them, or give the very files that were enrolled with --from. "
                "--skip-missing moves the others, if there are any. The gallery is unchanged."
            )
        if names:
            log.warning("%d subjects are left without a %s template", len(names), modality)
        adopt_pack(transaction, actor, pack)
        locked.switch_pack(modality, pack.id, lost)
        count = locked.collections[modality].templates
        Recorder(transaction, actor).reextracted(name, pack.id, count, len(lost))
    installation.database.scrub()
    return count, len(lost)


def _original(enrolled: Enrolled, originals: Originals) -> bytes | None:
    """Return the file that the template was made from, if it is among the originals."""
    if (path := originals.get(enrolled.notes.image_hash)) is None:
        return None
    image = path.read_bytes()
    if hashlib.sha256(image).hexdigest() != enrolled.notes.image_hash:
        raise SetupError(f"{path} changed while the command ran. The gallery is unchanged. Run it again.")
    return image


def _keep_originals(gallery: LockedGallery, ids: list[int], originals: Originals) -> None:
    """Store the original files if the gallery keeps images by now, so that the next move needs none."""
    if originals and gallery.options.keep_images:
        for enrolled in gallery.templates_by_id(ids).values():
            if not enrolled.image_kept and (image := _original(enrolled, originals)):
                gallery.keep_image(enrolled, image)


def _extract(
    gallery: Gallery, pack: Pack, ids: list[int], originals: Originals
) -> Iterator[tuple[Enrolled, Notes, Template]]:
    """Yield the new notes and template of each template whose image the pack can use."""
    for enrolled in gallery.templates_by_id(ids).values():
        image = gallery.image(enrolled) or _original(enrolled, originals)
        try:
            sample = pack.extract(image or b"", enrolled.notes.face)
        except MsdgrError as error:
            if error.code != Code.OVERLOADED:
                continue
            # The image may be a good one, so its template must not be dropped.
            raise SetupError(
                "There is too little free memory to decode an image. The gallery is unchanged. "
                "Free some memory, and run the command again."
            ) from None
        measured = {"quality": sample.quality, "box": sample.box, "measures": sample.measures}
        yield enrolled, enrolled.notes.model_copy(update=measured), sample.template


def _subjects_left_without_templates(gallery: Gallery, lost: list[int], modality: str) -> list[str]:
    lost_ids, names = set(lost), set()
    for start in range(0, len(lost), BATCH):
        for enrolled in gallery.templates_by_id(lost[start : start + BATCH]).values():
            if all(each.id in lost_ids for each in gallery.templates([enrolled.subject], modality)):
                names.add(enrolled.subject.profile.subject_id)
    return sorted(names)
