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
from msdgr_service.store.galleries.records import Enrolled


def list_templates(services: Services, key: Key, request: ListRequest) -> TemplatePage:
    """Return a page of templates, in the order of their ids."""
    with services.store.reading(request.gallery) as gallery:
        ids = gallery.template_ids(int(request.cursor or "-1", 16), request.limit + 1, request.modality)
        found = gallery.templates_by_id(ids)
    page = [template_info(found[number]) for number in ids[: request.limit]]
    return TemplatePage(templates=page, next_cursor=page[-1].template_id if len(ids) > len(page) else None)


def get_template(services: Services, key: Key, request: TemplateRequest) -> TemplateInfo:
    """Return a template's subject, quality and pack. No call returns its features."""
    with services.store.reading(request.gallery) as gallery:
        return template_info(_find(gallery, request.template_id))


def get_image(services: Services, key: Key, request: ImageRequest) -> KeptImage:
    """Return the image that a template was made from, if the gallery keeps images."""
    with services.store.reading(request.gallery) as gallery:
        enrolled = _find(gallery, request.template_id)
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
    """Erase one template. The subject stays, even without templates."""
    with services.store.transaction() as transaction:
        gallery = transaction.lock(request.gallery)
        enrolled = _find(gallery, request.template_id)
        key.require_groups(enrolled.subject.profile.groups)
        gallery.remove_templates([enrolled.id])
        Recorder(transaction, key).template_deleted(gallery.name, enrolled)
        collection = gallery.collections[enrolled.notes.modality]
    services.purge.after_delete([collection])


def _find(gallery: Gallery, template_id: str) -> Enrolled:
    number = int(template_id, 16) if re.fullmatch("[0-7][0-9a-f]{15}", template_id) else -1
    if (enrolled := gallery.templates_by_id([number]).get(number)) is None:
        raise MsdgrError(
            Code.NOT_FOUND, "The gallery has no such template. Check the template_id and the gallery."
        )
    return enrolled
