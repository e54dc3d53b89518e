"""The calls that read and delete single templates."""

import re

from msdgr.errors import Code, MsdgrError
from msdgr_client.answers import KeptImage, TemplateInfo, TemplatePage
from msdgr_service.domain.keys import Key
from msdgr_service.schemas.requests import ImageRequest, ListRequest, TemplateRequest
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.audit.snapshots import thumbnail_of
from msdgr_service.server.services import Services
from msdgr_service.server.template_info import template_info
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Enrolled, Learnt


def list_templates(services: Services, key: Key, request: ListRequest) -> TemplatePage:
    """Return a page of templates, in the order of their ids."""
    with services.store.reading(request.gallery) as gallery:
        wanted = (int(request.cursor or "-1", 16), request.limit + 1, request.modality)
        ids = sorted([*gallery.template_ids(*wanted), *gallery.learnt.ids(*wanted)])
        found = _by_id(gallery, ids[: request.limit])
    cursor = f"{ids[request.limit - 1]:016x}" if len(ids) > request.limit else None
    return TemplatePage(
        templates=[template_info(found[number]) for number in sorted(found)], next_cursor=cursor
    )


def get_template(services: Services, key: Key, request: TemplateRequest) -> TemplateInfo:
    """Return a template's subject, quality and pack. No call returns its features."""
    with services.store.reading(request.gallery) as gallery:
        return template_info(_find(gallery, request.template_id))


def get_image(services: Services, key: Key, request: ImageRequest) -> KeptImage:
    """Return the image that a template was made from, if the gallery keeps images."""
    with services.store.reading(request.gallery) as gallery:
        enrolled = _find(gallery, request.template_id)
        if isinstance(enrolled, Learnt):
            raise MsdgrError(Code.NOT_FOUND, "The template was learnt from a door, so it has no image.")
        image = gallery.image(enrolled)
    if image is None:
        raise MsdgrError(
            Code.NOT_FOUND, "The image was not kept. Set the gallery's keep_images, and enrol it again."
        )
    if request.thumbnail:
        image = thumbnail_of(image, enrolled.notes.box)
    with services.store.transaction() as transaction:
        Recorder(transaction, key).image_read(request.gallery, enrolled)
    return KeptImage(image=image)


def delete_template(services: Services, key: Key, request: TemplateRequest) -> None:
    """Erase one template, and the learnt ones that it admitted. The subject stays, even without any."""
    with services.store.transaction() as transaction:
        gallery = transaction.lock(request.gallery)
        enrolled = _find(gallery, request.template_id)
        key.require_groups(enrolled.subject.profile.groups)
        if isinstance(enrolled, Learnt):
            gallery.learnt.remove([enrolled.id])
        else:
            gallery.remove_templates([enrolled.id])
        Recorder(transaction, key).template_deleted(gallery.name, enrolled)
        collection = gallery.collections[enrolled.notes.modality]
    services.purge.after_delete([collection])


def _by_id(gallery: Gallery, ids: list[int]) -> dict[int, Enrolled | Learnt]:
    learnt = gallery.learnt.of(gallery.subjects(gallery.learnt.owners(ids)))
    return {**gallery.templates_by_id(ids), **{each.id: each for each in learnt if each.id in ids}}


def _find(gallery: Gallery, template_id: str) -> Enrolled | Learnt:
    number = int(template_id, 16) if re.fullmatch("[0-7][0-9a-f]{15}", template_id) else -1
    if (enrolled := _by_id(gallery, [number]).get(number)) is None:
        raise MsdgrError(
            Code.NOT_FOUND, "The gallery has no such template. Check the template_id and the gallery."
        )
    return enrolled
