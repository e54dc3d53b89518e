"""Extracts a gallery's templates again, from its kept images or the original files.

The gallery keeps answering calls meanwhile. For another pack, the new templates are first staged beside the
old ones, in small transactions. One last transaction then switches the whole gallery. With the gallery's own
pack, each template only gets the patches that it lacks, and none is ever dropped.
"""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr.matching.template import Template
from msdgr.packs.extractor import Sample
from msdgr.packs.pack import Pack
from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.packs.calibrations import adopt_pack, network_of
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.records import Enrolled, Notes
from msdgr_service.store.installation import Installation
from msdgr_service.store.keys.encryption import Damaged

log = logging.getLogger(__name__)

BATCH = 50
# Below this cosine to the stored template, the face that is now found in its image may be a bystander's.
SAME_FACE = 0.8

Originals = Mapping[str, Path]  # image files, by their SHA-256


class Moved(NamedTuple):
    templates: int  # how many the gallery now has
    dropped: int  # how many had no usable image


class Patched(NamedTuple):
    templates: int  # how many got their patches
    without_image: int  # how many still lack them
    calibration_uses_patches: bool


def reextract(
    installation: Installation,
    actor: Key,
    name: str,
    pack: Pack,
    originals: Originals | None = None,
    skip_missing: bool = False,
) -> Moved | Patched:
    """Move the gallery to the pack or, if it uses that pack already, give its templates their patches.

    A file in `originals` is used only for the template that was made from that very file, so no subject
    can get somebody else's photo. With `skip_missing`, a move may leave subjects without a template.
    """
    store, modality = installation.store, pack.manifest.modality
    with store.read_transaction() as reading:
        reading.networks.check(pack.id, network_of(pack))
        gallery = reading.gallery(name)
        if modality not in gallery.collections:
            raise SetupError(f"The gallery {name} has no {modality} templates.")
    if gallery.collections[modality].pack_id == pack.id:
        return _add_patches(installation, actor, name, pack, originals)
    _require_images(gallery, originals)
    return _move(installation, actor, name, pack, originals or {}, skip_missing)


def _require_images(gallery: Gallery, originals: Originals | None) -> None:
    if not gallery.options.keep_images and originals is None:
        raise SetupError(
            f"The gallery {gallery.name} does not keep images. Give the original photos with --from, "
            "or set keep_images and enrol the images again."
        )


def _add_patches(
    installation: Installation, actor: Key, name: str, pack: Pack, originals: Originals | None
) -> Patched:
    store, patched, without_image = installation.store, 0, 0
    with store.reading(name) as gallery:
        ids = list(gallery.template_ids(0, None, pack.manifest.modality))
    for start in range(0, len(ids), BATCH):
        batch, sources = ids[start : start + BATCH], {}
        with store.reading(name) as gallery:
            for enrolled in gallery.templates_by_id(batch).values():
                if pack.manifest.layout.patches and enrolled.template.patches is None:
                    _require_images(gallery, originals)
                    if source := _same_face_again(gallery, pack, enrolled, originals or {}):
                        sources[enrolled.id] = source
                    else:
                        without_image += 1
        if sources or (originals and gallery.options.keep_images):
            with store.writing(name) as locked:
                for enrolled in locked.templates_by_id(list(sources)).values():
                    patched += locked.add_patches(enrolled, sources[enrolled.id])
                _keep_originals(locked, batch, originals or {})
        log.info("%d of %d templates", start + len(batch), len(ids))
    with store.transaction() as transaction:
        adopt_pack(transaction, actor, pack)
        if patched:
            Recorder(transaction, actor).reextracted(name, pack.id, patched, 0)
        in_use = transaction.calibrations.history(pack.id)[-1]
    return Patched(patched, without_image, in_use.pairs.patch_share > 0)


def _same_face_again(
    gallery: Gallery, pack: Pack, enrolled: Enrolled, originals: Originals
) -> Template | None:
    """Return a new template of the face that was enrolled, or None if no image gives it."""
    image = _original(enrolled, originals)
    with suppress(Damaged):
        image = image or gallery.image(enrolled)
    if (sample := _sample(pack, enrolled, image)) is None:
        return None
    cosine = sample.template.embedding.astype(float) @ enrolled.template.embedding
    return sample.template if cosine >= SAME_FACE else None


def _move(
    installation: Installation, actor: Key, name: str, pack: Pack, originals: Originals, skip_missing: bool
) -> Moved:
    store, modality = installation.store, pack.manifest.modality
    with store.reading(name) as gallery:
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
    return Moved(count, len(lost))


def _original(enrolled: Enrolled, originals: Originals) -> bytes | None:
    """Return the file that the template was made from, if it is among the originals."""
    if (path := originals.get(enrolled.notes.image_hash)) is None:
        return None
    image = path.read_bytes()
    if hashlib.sha256(image).hexdigest() != enrolled.notes.image_hash:
        raise SetupError(f"{path} changed while the command ran. No template was lost. Run it again.")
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
        if sample := _sample(pack, enrolled, gallery.image(enrolled) or _original(enrolled, originals)):
            measured = {"quality": sample.quality, "box": sample.box, "measures": sample.measures}
            yield enrolled, enrolled.notes.model_copy(update=measured), sample.template


def _sample(pack: Pack, enrolled: Enrolled, image: bytes | None) -> Sample | None:
    """Return None if there is no image, or if the pack cannot use it."""
    try:
        return pack.extract(image or b"", enrolled.notes.face)
    except MsdgrError as error:
        if error.code != Code.OVERLOADED:
            return None
        # The image may be a good one, so its template must not be dropped.
        raise SetupError(
            "There is too little free memory to decode an image. No template was lost. "
            "Free some memory, and run the command again."
        ) from None


def _subjects_left_without_templates(gallery: Gallery, lost: list[int], modality: str) -> list[str]:
    lost_ids, names = set(lost), set()
    for start in range(0, len(lost), BATCH):
        for enrolled in gallery.templates_by_id(lost[start : start + BATCH]).values():
            if all(each.id in lost_ids for each in gallery.templates([enrolled.subject], modality)):
                names.add(enrolled.subject.profile.subject_id)
    return sorted(names)
