"""Reading and deleting subjects and their templates."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import get_args

from msdgr.errors import Code, MsdgrError
from msdgr.packs.manifest import Modality
from msdgr_service.engine.requests import ListRequest, SubjectRequest, TemplateRequest
from msdgr_service.engine.results import SubjectInfo, SubjectPage, TemplateInfo
from msdgr_service.index.follower import Indexes
from msdgr_service.store.gallery import Gallery
from msdgr_service.store.records import Enrolled, Subject
from msdgr_service.store.store import Store


def find_subject(gallery: Gallery, subject_id: str) -> Subject:
    if (subject := gallery.find(subject_id)) is None:
        raise MsdgrError(
            Code.NOT_FOUND, "The gallery has no such subject. Check the subject_id and the gallery."
        )
    return subject


def _find_template(gallery: Gallery, template_id: str) -> Enrolled:
    number = int(template_id, 16) if re.fullmatch("[0-7][0-9a-f]{15}", template_id) else -1
    owner = gallery.owner(number)
    if owner is None:
        raise MsdgrError(
            Code.NOT_FOUND, "The gallery has no such template. Check the template_id and the gallery."
        )
    return next(each for each in gallery.templates([owner]) if each.id == number)


def _describe(gallery: Gallery, subjects: list[Subject], modality: str | None) -> list[SubjectInfo]:
    templates = defaultdict(list)
    for enrolled in gallery.templates(subjects, modality):
        templates[enrolled.subject.id].append(TemplateInfo.of(enrolled))
    return [
        SubjectInfo(**subject.profile.model_dump(), templates=templates[subject.id]) for subject in subjects
    ]


@dataclass(frozen=True)
class Subjects:
    store: Store
    indexes: Indexes

    def get_subject(self, request: SubjectRequest) -> SubjectInfo:
        with self.store.reading(request.gallery) as gallery:
            return _describe(gallery, [find_subject(gallery, request.subject_id)], request.modality)[0]

    def list_subjects(self, request: ListRequest) -> SubjectPage:
        """In the order of enrolment."""
        with self.store.reading(request.gallery) as gallery:
            found = gallery.page(int(request.cursor or 0), request.limit + 1, request.modality)
            page = found[: request.limit]
            cursor = str(page[-1].since) if len(found) > len(page) else None
            return SubjectPage(subjects=_describe(gallery, page, request.modality), next_cursor=cursor)

    def delete_subject(self, request: SubjectRequest) -> None:
        """The whole subject goes, whatever modality the request names."""
        with self.store.writing(request.gallery) as gallery:
            gallery.remove_subject(find_subject(gallery, request.subject_id))
        self._purge(request.gallery)

    def get_template(self, request: TemplateRequest) -> TemplateInfo:
        with self.store.reading(request.gallery) as gallery:
            return TemplateInfo.of(_find_template(gallery, request.template_id))

    def delete_template(self, request: TemplateRequest) -> None:
        with self.store.writing(request.gallery) as gallery:
            gallery.remove_templates([_find_template(gallery, request.template_id).id])
        self._purge(request.gallery)

    def _purge(self, name: str) -> None:
        """Take what was deleted out of memory and the database's log now, not at the next search."""
        with self.store.reading(name) as gallery:
            for modality in get_args(Modality):
                self.indexes.catch_up(gallery, modality)
        self.store.database.scrub()
