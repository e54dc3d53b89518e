"""The calls of every import: check the list's ids, and then add or update one subject at a time."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from msdgr.errors import Code, MsdgrError
from msdgr.matching.calibration import threshold_for
from msdgr_client.imports import ImportCheck, ImportedSubject
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.profiles import Profile
from msdgr_service.schemas.requests import EnrollRequest
from msdgr_service.schemas.staff_lists import BLOCKED, ImportCheckRequest, ImportRequest
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.decisions.capturing import Opened
from msdgr_service.server.decisions.comparing import compare_with_person
from msdgr_service.server.enrolment.enrol import MISMATCH_FMR, enrol_images
from msdgr_service.server.enrolment.sync_rules import changes_for, require_managed
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.galleries.records import Collection, Enrolled, Subject


def check_import(services: Services, key: Key, request: ImportCheckRequest) -> ImportCheck:
    """Return what an import needs to know before it sends any image, such as the ids that are blocked."""
    with services.store.read_transaction() as transaction:
        gallery = transaction.find_gallery(request.gallery)
        return ImportCheck(
            gallery=request.gallery,
            keep_images=gallery.options.keep_images if gallery else None,
            time_zone=services.settings.time_zone,
            blocked=sorted(transaction.blocks.among(request.subject_ids)),
        )


def import_subject(services: Services, key: Key, request: ImportRequest) -> ImportedSubject:
    """Add or update one subject from a list, in one transaction. Fields that are left out stay.

    Images are checked as in an enrolment. An id that was erased through /people is refused.
    """
    if request.list_name:
        key.require(Scope.EDIT, "Syncing a list")
        key.require_groups(None)
    row, added = _Row(key, request), 0
    if request.image:
        fields = {name: getattr(request, name) for name in ("gallery", "subject_id", "image", "modality")}
        checks = {name: getattr(request, name) for name in ("face", "allow", "dry_run")}
        if key.groups:  # Such a key may only create subjects who are in its groups from the start.
            fields["groups"] = request.groups
        added = enrol_images(services, key, EnrollRequest.parse(fields | checks), row.applied).added
    else:
        with services.store.transaction() as transaction:
            with row.applied(Opened(transaction, transaction.lock(request.gallery), {})):
                pass
            if request.dry_run:
                transaction.roll_back()
    if row.replaced and not request.dry_run:
        services.purge.after_delete(row.collections)
    return ImportedSubject(added=added, replaced=row.replaced, changed=row.changed, other_face=row.other_face)


@dataclass
class _Row:
    """Applies one request to its subject, and remembers what that did."""

    key: Key
    request: ImportRequest
    replaced: int = 0
    other_face: bool = False
    changed: list[str] = field(default_factory=list)
    collections: list[Collection] = field(default_factory=list)

    @contextmanager
    def applied(self, opened: Opened[LockedGallery]) -> Iterator[None]:
        """Delete the replaced templates before the block enrols the images, and set the profile after it."""
        request, gallery = self.request, opened.gallery
        if request.subject_id in opened.transaction.blocks:
            raise MsdgrError(Code.BLOCKED, BLOCKED)
        listed = {*request.image_hashes, *(hashlib.sha256(image).hexdigest() for image in request.image)}
        known = gallery.find(request.subject_id)
        if known and request.list_name:
            require_managed(known.profile, request.list_name, request.adopt)
            self._delete_replaced(opened, known, listed)
        yield
        subject = gallery.subject(request.subject_id)
        changes = changes_for(subject.profile, request)
        self._require_scopes(subject.profile, changes, is_new=known is None)
        if not known and opened.transaction.blocks.take_suspension(gallery.id, request.subject_id):
            changes.pop("suspended_by_list", None)  # It is the admin's, whatever the row says.
            changes["suspended"] = True
        self.changed = sorted(changes)
        # What a plain import adds to a list's subject is not on that list, which must not replace it.
        if request.list_name or (request.image and not subject.profile.managed_by):
            enrolled = set(gallery.image_hashes([subject])[subject.id])
            imported = sorted(enrolled & {*listed, *subject.profile.imported_images})
            if imported != subject.profile.imported_images:
                changes["imported_images"] = imported
        subject = gallery.change_profile(subject, changes)
        if self.changed or self.replaced:
            recorder = Recorder(opened.transaction, self.key)
            recorder.subject_imported("import_subject", gallery.name, subject, self.changed, self.replaced)

    def _delete_replaced(self, opened: Opened[LockedGallery], subject: Subject, listed: set[str]) -> None:
        """Delete the imported templates whose image the list no longer has, if one of its images remains."""
        request, gallery = self.request, opened.gallery
        own = gallery.templates([subject], request.modality) if request.image_hashes else []
        old = [each for each in own if each.notes.image_hash in set(subject.profile.imported_images) - listed]
        stays = any(each.notes.image_hash in listed for each in own)
        if not old or not (stays or request.image):
            return
        self.key.require(Scope.DELETE, "Replacing a subject's templates")
        self.other_face = not stays and request.modality == "face" and not _matches(opened, old)
        if self.other_face and subject.profile.managed_by not in (None, request.list_name):
            raise MsdgrError(
                Code.SUBJECT_MISMATCH,
                f"It does not match the subject with this id who left the list {subject.profile.managed_by}. "
                "If two people have had this id, delete that subject.",
            )
        gallery.remove_templates(each.id for each in old)
        self.replaced, self.collections = len(old), [gallery.collections[request.modality]]

    def _require_scopes(self, profile: Profile, changes: dict[str, Any], is_new: bool) -> None:
        """Require what the same changes would need in an enrolment or in a PATCH."""
        if "erase_on" in changes:
            self.key.require(Scope.DELETE, "Changing an erasure date")
        if changes and not is_new:
            self.key.require(Scope.EDIT, "Changing a subject")
        self.key.require_groups(profile.groups)
        self.key.require_groups(changes.get("groups", profile.groups))


def _matches(opened: Opened[LockedGallery], templates: list[Enrolled]) -> bool:
    match = compare_with_person(opened.captures["image"], [each.template for each in templates])
    return match.score >= threshold_for(MISMATCH_FMR)
