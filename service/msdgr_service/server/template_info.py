"""What an answer says about a stored template."""

from msdgr_client.answers import TemplateInfo
from msdgr_service.store.galleries.records import Enrolled, Learnt


def template_info(stored: Enrolled | Learnt) -> TemplateInfo:
    return TemplateInfo(
        template_id=stored.template_id,
        subject_id=stored.subject.profile.subject_id,
        pack_id=stored.template.pack_id,
        image_kept=isinstance(stored, Enrolled) and stored.image_kept,
        learnt=isinstance(stored, Learnt),
        **stored.notes.model_dump(exclude={"image_hash", "face"}),
    )
