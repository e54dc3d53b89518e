"""What an answer says about a stored template."""

from msdgr_client.answers import TemplateInfo
from msdgr_service.store.galleries.records import Enrolled


def template_info(enrolled: Enrolled) -> TemplateInfo:
    return TemplateInfo(
        template_id=enrolled.template_id,
        subject_id=enrolled.subject.profile.subject_id,
        pack_id=enrolled.template.pack_id,
        image_kept=enrolled.image_kept,
        **enrolled.notes.model_dump(exclude={"image_hash", "face"}),
    )
