"""The calls that create, read, change and delete galleries."""

from dataclasses import asdict

from msdgr.errors import Code, MsdgrError
from msdgr_client import answers
from msdgr_client.answers import GalleryList, ModalityCounts
from msdgr_service.domain.galleries import GalleryOptions
from msdgr_service.domain.keys import Key
from msdgr_service.domain.versions import require_version, version_of
from msdgr_service.schemas.requests import (
    GalleryChange,
    GalleryDeletion,
    GalleryRequest,
    GallerySettings,
    NewGallery,
    Request,
)
from msdgr_service.server.admin.erasing import remove_deleted_galleries
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.steps import run_batches
from msdgr_service.store.tidying import delete_expired_snapshots


def list_galleries(services: Services, key: Key, request: Request) -> GalleryList:
    """Return the galleries that the key may use."""
    with services.store.read_transaction() as transaction:
        galleries = [gallery for gallery in transaction.galleries() if key.may_use(gallery.name)]
        return GalleryList(galleries=list(map(_describe, galleries)))


def get_gallery(services: Services, key: Key, request: GalleryRequest) -> answers.Gallery:
    """Return a gallery's settings, packs and counts."""
    with services.store.reading(request.gallery) as gallery:
        return _describe(gallery)


def create_gallery(services: Services, key: Key, request: NewGallery) -> answers.Gallery:
    """Create a gallery with packs or settings of your choice. An enrolment creates one with the defaults."""
    key.require_groups(None)
    chosen = {"face": request.face_pack, "iris": request.iris_pack}
    packs = {modality: pack_id for modality, pack_id in chosen.items() if pack_id}
    for modality, pack_id in packs.items():
        if (pack := services.packs.by_id(pack_id)) is None or pack.manifest.modality != modality:
            raise MsdgrError(
                Code.INVALID_REQUEST,
                f"{modality}_pack: Give the id of one of this server's {modality} packs: "
                f"{', '.join(services.packs.ids(modality))}.",
            )
    with services.store.transaction() as transaction:
        if not transaction.create_gallery(request.gallery):
            raise MsdgrError(Code.EXISTS, "The gallery exists already. Change it, or choose another name.")
        gallery = transaction.lock(request.gallery)
        for modality, pack_id in packs.items():
            gallery.use_pack(modality, pack_id)
        Recorder(transaction, key).gallery_created(request)
        return _set_options(gallery, request)


def update_gallery(services: Services, key: Key, request: GalleryChange) -> answers.Gallery:
    """Change the settings that the request names.

    Turning keep_images off deletes the kept images, and turning learn off deletes the learnt templates.
    """
    key.require_groups(None)
    changes = request.given(*GalleryOptions.model_fields)
    with services.store.reading(request.gallery) as gallery:
        require_version(before := gallery.options, request.if_version)
    loses_images = before.keep_images and changes.get("keep_images") is False
    loses_learnt = before.learn and changes.get("learn") is False
    if loses_images:
        run_batches(services.store, lambda each, limit: each.lock(request.gallery).remove_images(limit))
    if loses_learnt:
        run_batches(services.store, lambda each, limit: each.lock(request.gallery).learnt.remove_some(limit))
    if "snapshot_hours" in changes:  # What has expired under the old hours must not come back.
        delete_expired_snapshots(services.store)
    with services.store.transaction() as transaction:
        locked = transaction.lock(request.gallery)
        if not (loses_images or loses_learnt):  # Otherwise it is too late to say that nothing was saved.
            require_version(locked.options, request.if_version)
        info = _set_options(locked, request)
        Recorder(transaction, key).gallery_changed(request)
    if "snapshot_hours" in changes:
        delete_expired_snapshots(services.store)
    services.purge.after_delete()
    return info


def delete_gallery(services: Services, key: Key, request: GalleryDeletion) -> None:
    """Erase the gallery and everybody in it."""
    key.require_groups(None)
    with services.store.transaction() as transaction:
        gallery = transaction.lock(request.gallery)
        # This also guards against an accident: HTTP clients shorten `.../subjects/..` to the gallery's path.
        if (subjects := gallery.size()) and not request.erase_subjects:
            raise MsdgrError(Code.EXISTS, "The gallery has subjects. To erase them all, set erase_subjects.")
        collections = list(gallery.collections.values())
        Recorder(transaction, key).gallery_deleted(gallery, subjects)
        gallery.remove()
    remove_deleted_galleries(services.store)
    services.purge.after_delete(collections, whole=True)


def _set_options(gallery: LockedGallery, request: GallerySettings) -> answers.Gallery:
    gallery.set_options(gallery.options.model_copy(update=request.given(*GalleryOptions.model_fields)))
    return _describe(gallery)


def _describe(gallery: Gallery) -> answers.Gallery:
    return answers.Gallery(
        gallery=gallery.name,
        version=version_of(gallery.options),
        subjects=gallery.size(),
        modalities={name: ModalityCounts(**asdict(each)) for name, each in gallery.collections.items()},
        **gallery.options.model_dump(),
    )
