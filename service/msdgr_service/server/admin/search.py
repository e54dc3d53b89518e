"""Finds the subjects of a gallery by a part of their id, groups or metadata, by group, and by status."""

from msdgr_service.schemas.requests import SubjectSearch
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.profile_log import Entry
from msdgr_service.store.galleries.records import Subject
from msdgr_service.store.galleries.searchable import folded

IDS_PER_QUERY = 1001  # the largest page, and one more subject to tell whether it is the last


def find_subjects(services: Services, gallery: Gallery, request: SubjectSearch, count: int) -> list[Subject]:
    """Return up to `count` subjects who follow the request's cursor and pass all of its filters."""
    after, text = int(request.cursor or "0", 16), folded(request.q)
    if not (text or request.group or request.status or request.has_status):
        return gallery.page(after, count, request.modality)
    entries = list(services.store.directories.of(gallery).entries.values())
    if text:
        entries = _containing(text, entries)
    if request.group:
        entries = [entry for entry in entries if request.group in entry.groups]
    now = services.now()
    if request.status:
        entries = [entry for entry in entries if entry.statuses(now)[0] == request.status]
    if request.has_status:
        entries = [entry for entry in entries if request.has_status in entry.statuses(now)]
    ids, found = [entry.id for entry in entries if entry.since > after], list[Subject]()
    while ids and len(found) < count:
        found += gallery.page(after, count - len(found), request.modality, among=ids[:IDS_PER_QUERY])
        del ids[:IDS_PER_QUERY]
    return found


def _containing(text: str, entries: list[Entry]) -> list[Entry]:
    """Return the entries that contain the text, or if there are none, those that contain all of its words.

    So "ward 3" does not find everybody with a 3 in their id, and "berg anna" still finds Anna Berg.
    """
    if whole := [entry for entry in entries if text in entry.text]:
        return whole
    for word in set(text.split()):
        entries = [entry for entry in entries if word in entry.text]
    return entries
