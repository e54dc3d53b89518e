"""What is audited. Every kind of audit entry, and what it contains, is defined in this file.

Each function writes in the caller's transaction. So a change and its entry are committed together, and
a decision is only answered after its entry is stored. Never put a subject_id, metadata or an image in
an entry: entries are not encrypted, and they stay after the subject is erased.
"""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, timedelta
from typing import Any

from pydantic import JsonValue

from msdgr.errors import Code, MsdgrError
from msdgr.matching.calibration import threshold_for
from msdgr.packs.extractor import Box
from msdgr.packs.liveness import LivenessResult
from msdgr_service.common import trace
from msdgr_service.domain.events import REFUSED_CLAIMS, OtherReason
from msdgr_service.domain.galleries import GalleryOptions
from msdgr_service.domain.gallery_pack import GalleryPack
from msdgr_service.domain.keys import Key
from msdgr_service.domain.profiles import Barred, Profile
from msdgr_service.domain.who_may_pass import Reason
from msdgr_service.schemas.requests import (
    EnrollRequest,
    GalleryChange,
    NewGallery,
    NewKey,
    Request,
    SubjectChange,
    ThresholdRequest,
    VerifyRequest,
)
from msdgr_service.store.audit.trail import UNRECOGNISED, Entry, Party, derived_id
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Enrolled, Learnt, Subject
from msdgr_service.store.galleries.snapshots import Snapshot
from msdgr_service.store.keys.encryption import Damaged
from msdgr_service.store.store import Store
from msdgr_service.store.transaction import Transaction

# Unusable images are not audited, because a camera on an empty doorway would fill the trail with them.
AUDITED_REFUSALS = (Code.FORBIDDEN, Code.LOCKED, Code.DUPLICATE, Code.SUBJECT_MISMATCH)
# A failed search is linked to the closest subject if at most this share of strangers would come as close.
CLOSEST_FPIR = 0.1
# An entry's action is the name of a call, or else one of these.
COMMAND_ACTIONS = (
    "look",
    "learn_template",
    "export",
    "start_restore",
    "restore_subject",
    "restore",
    "reextract",
    "publish_scoring",
    "rotate_key",
    "trust_clock",
    "watch_events",
)


@dataclass(frozen=True)
class Compared:
    """How a probe scored against one subject."""

    subject: Subject
    template_id: str | None
    score: float  # the score that was measured, even if the subject is barred
    barred: Barred | None


@dataclass(frozen=True)
class ProbeFacts:
    """The face or iris that a decision describes."""

    pack: GalleryPack
    quality: float
    frames_used: int  # 0 for a face that was found but could not be used
    face_count: int
    box: Box
    frame: int  # which of the request's images it is in
    image: bytes = field(repr=False)  # that image, as it was sent
    liveness: LivenessResult | None = None  # None if liveness is off
    liveness_threshold: float | None = None

    def details(self) -> dict[str, JsonValue]:
        details: dict[str, JsonValue] = {
            "modality": self.pack.modality,
            "pack_id": self.pack.id,
            "calibration": self.pack.calibration_version,
            "quality": self.quality,
            "frames_used": self.frames_used,
            "face_count": self.face_count,
        }
        if self.liveness:
            details |= {"live": self.liveness.live, "liveness_score": self.liveness.score}
            details["liveness_threshold"] = self.liveness_threshold
            if not self.liveness.live:
                details |= {"liveness_cause": self.liveness.cause, "liveness_detail": self.liveness.why}
        return details


@dataclass(frozen=True)
class DecisionFacts:
    gallery: str
    reason: Reason
    threshold: float
    probe: ProbeFacts
    compared: Sequence[Compared]  # The first is the subject that the decision is about, then the runner-up.
    camera: str | None = None
    snapshot: Snapshot | None = None

    def details(self) -> dict[str, JsonValue]:
        return {**self.probe.details(), "threshold": self.threshold}


@dataclass(frozen=True)
class IrisFacts:
    """The iris part of a verification of a face and an iris together."""

    probe: ProbeFacts
    score: float
    template_id: str | None


@dataclass(frozen=True)
class Recorder:
    """Writes the entries for what one key does in one transaction."""

    transaction: Transaction
    key: Key

    # Decisions. These return the decision_id.

    def verification(self, decision: DecisionFacts, score: float, fmr: float, iris: IrisFacts | None) -> str:
        details: dict[str, JsonValue] = {"score": score, "fmr": fmr}
        if iris:
            details["iris"] = {**iris.probe.details(), "score": iris.score, "template_id": iris.template_id}
        return self._decision("verify", decision, details)

    def identification(
        self, decision: DecisionFacts, fpir: float, searched: int, action: str, faces_in_view: int | None
    ) -> str:
        face_count = max(decision.probe.face_count, faces_in_view or 0)
        details = {"fpir": fpir, "searched": searched, "face_count": face_count}
        closest = _closest(decision, searched) if action == "identify" else None
        return self._decision(action, decision, details, closest)

    def _decision(
        self,
        action: str,
        decision: DecisionFacts,
        details: Mapping[str, JsonValue],
        closest: Subject | None = None,
    ) -> str:
        compared = decision.compared[:2]
        if action != "verify" and decision.reason in UNRECOGNISED:
            # A search that recognises nobody is filed under nobody.
            best_score = max((each.score for each in compared), default=None)
            compared, details = [], {**details, "best_score": best_score}
        parties = [self._party(each.subject, each.template_id, each.score, each.barred) for each in compared]
        entry_id = self._write(
            action,
            decision.gallery,
            *parties,
            outcome="match" if decision.reason == Reason.MATCHED else "no_match",
            reason=decision.reason,
            camera=decision.camera or None,
            closest=closest.id if closest else None,
            details={**decision.details(), **details},
        )
        if decision.snapshot:
            # An unconfirmed refusal probably shows the closest subject, so it is erased with them.
            owner = compared[0].subject if compared else closest
            self.transaction.snapshots.add(entry_id, decision.snapshot, owner)
        return entry_id

    def door_failure(self, match: Entry, cause: str) -> None:
        """Record that a match opened no door. A second report of the same match changes nothing."""
        entry = self._entry(
            "report_door_failure",
            match.gallery,
            match.subject,
            reason=OtherReason.DOOR_FAILED,
            camera=match.camera,
            details={"about": match.entry_id, "cause": cause},
        )
        self._write_once(entry, derived_id(match.entry_id, OtherReason.DOOR_FAILED))

    def marked_wrong(self, decision: Entry, removed: int) -> None:
        details: dict[str, JsonValue] = {"decision_id": decision.entry_id, "removed": removed}
        entry = self._entry("mark_wrong", decision.gallery, decision.recognised, details=details)
        self._write_once(entry, derived_id(decision.entry_id, "mark_wrong"))

    # Subjects and templates

    def enrolment(
        self, request: EnrollRequest, before: Profile | None, subject: Subject,
        added: list[Enrolled], replaced: int, decision_id: str | None,
    ) -> None:  # fmt: skip
        """`before` is None for a new subject. With `decision_id`, the image is that decision's snapshot."""
        metadata = request.metadata not in (None, before.metadata if before else {})
        details = request.model_dump(
            mode="json", include={"modality", "allow", "force", "valid_until", "erase_on"}
        )
        details |= request.model_dump(mode="json", include={"groups", "valid_from"}, exclude_defaults=True)
        details |= {"added": [each.template_id for each in added], "replaced": replaced, "metadata": metadata}
        details |= {"created": before is None, **_groups_before(details, before)}
        if decision_id:
            party = self._party(subject, added[0].template_id if added else None)
            self._write(
                "enroll_snapshot", request.gallery, party, details=details | {"decision_id": decision_id}
            )
        else:
            self._write("enroll", request.gallery, self._party(subject), details=details)

    def dry_run(self, request: EnrollRequest, subject: Subject) -> None:
        details = request.model_dump(mode="json", include={"modality", "allow", "force"})
        self._write("enroll", request.gallery, self._party(subject), outcome="dry_run", details=details)

    def subject_changed(self, request: SubjectChange, subject: Subject) -> None:
        audited = {"suspended", "groups", "valid_from", "valid_until", "erase_on", "unlock"}
        details = request.model_dump(mode="json", include=audited, exclude_unset=True)
        details["metadata"] = "metadata" in request.model_fields_set
        details |= _groups_before(details, subject.profile)
        self._write("update_subject", request.gallery, self._party(subject), details=details)

    def subject_imported(
        self,
        action: str,
        gallery: str,
        subject: Subject,
        changed: Sequence[str],
        replaced: int = 0,
        before: Profile | None = None,
    ) -> None:
        """Record the new values of the fields that a list has changed. Metadata is only named."""
        details = subject.profile.model_dump(mode="json", include={*changed, "managed_by"} - {"metadata"})
        details |= {
            "metadata": "metadata" in changed,
            "replaced": replaced,
            **_groups_before(details, before),
        }
        self._write(action, gallery, self._party(subject), details=details)

    def synced(self, gallery: str, summary: Mapping[str, JsonValue]) -> None:
        self._write("record_sync", gallery, details=summary)

    def subject_deleted(self, gallery: str, subject: Subject, action: str = "delete_subject") -> None:
        self._write(action, gallery, self._party(subject))

    def person_changed(self, gallery: str, subject: Subject, suspended: bool) -> None:
        self._write("update_person", gallery, self._party(subject), details={"suspended": suspended})

    def absent_person_erased(self, subject_id: str) -> None:
        """Record an erasure that found no subject, and so has only blocked the id."""
        self._write("erase_person", None, self._named(subject_id))

    def block_lifted(self, subject_id: str) -> None:
        self._write("lift_block", None, self._named(subject_id))

    def person_reported(self, subject_id: str, gallery: str | None, pictures: int) -> None:
        """`gallery` is any that has the person, so that the entry names them until they are erased."""
        party = self._named(subject_id, gallery)
        self._write("report_person", None, party, details={"pictures": pictures})

    def image_read(self, gallery: str, enrolled: Enrolled) -> None:
        self._write("get_image", gallery, self._party(enrolled.subject, enrolled.template_id))

    def template_deleted(self, gallery: str, stored: Enrolled | Learnt) -> None:
        details = {"learnt": True} if isinstance(stored, Learnt) else {}
        self._write(
            "delete_template", gallery, self._party(stored.subject, stored.template_id), details=details
        )

    def template_learnt(
        self, gallery: str, learnt: Learnt, decision_id: str, replaced: Learnt | None
    ) -> None:
        details = {
            "decision_id": decision_id,
            "admitted_by": f"{learnt.admitted_by:016x}",
            "replaced": replaced.template_id if replaced else None,
        }
        self._write(
            "learn_template", gallery, self._party(learnt.subject, learnt.template_id), details=details
        )

    # Galleries and keys

    def gallery_created(self, request: NewGallery) -> None:
        self._write("create_gallery", request.gallery, details=request.given(*GalleryOptions.model_fields))

    def gallery_changed(self, request: GalleryChange) -> None:
        self._write("update_gallery", request.gallery, details=request.given(*GalleryOptions.model_fields))

    def gallery_deleted(self, gallery: Gallery, subjects: int) -> None:
        entry = self._entry("delete_gallery", gallery.name, details={"subjects": subjects})
        self._write_once(entry, _deletion_id(gallery.id))

    def camera_forgotten(self, gallery: str, camera: str) -> None:
        self._write("forget_camera", gallery, camera=camera)

    def threshold_accepted(self, request: ThresholdRequest, before: float) -> None:
        details = {"light": request.light, "threshold": request.threshold, "before": before}
        self._write("accept_threshold", request.gallery, camera=request.camera, details=details)

    def threshold_reset(self, gallery: str, camera: str) -> None:
        self._write("reset_threshold", gallery, camera=camera)

    def key_created(self, key_id: str, request: NewKey) -> None:
        self._write("create_key", details={"key_id": key_id, **request.terms()})

    def key_revoked(self, key_id: str) -> None:
        self._write("revoke_key", details={"key_id": key_id})

    # The operator's commands

    def exported(self, erasures_only: bool) -> None:
        self._write("export", details={"erasures_only": erasures_only})

    def restore_started(self) -> None:
        self._write("start_restore")

    def subject_restored(self, gallery: str, subject: Subject, fields: Sequence[str]) -> None:
        self._write("restore_subject", gallery, self._party(subject), details={"changed": list(fields)})

    def restored(self, subjects: Mapping[str, int], templates: Mapping[str, int]) -> None:
        self._write("restore", details={"subjects": dict(subjects), "templates": dict(templates)})

    def reextracted(self, gallery: str, pack_id: str, templates: int, dropped: int) -> None:
        self._write(
            "reextract", gallery, details={"pack_id": pack_id, "templates": templates, "dropped": dropped}
        )

    def calibration_published(self, pack_id: str, version: int) -> None:
        self._write("publish_scoring", details={"pack_id": pack_id, "calibration": version})

    def master_key_rotated(self, subjects: int) -> None:
        self._write("rotate_key", details={"subjects": subjects})

    def clock_trusted(self) -> None:
        self._write("trust_clock")

    # Refusals

    def refusal(self, action: str, request: Request | None, code: Code) -> None:
        subject_id, gallery = (getattr(request, field, None) for field in ("subject_id", "gallery"))
        party = self._named(subject_id, gallery) if subject_id else None
        self._write(action, gallery, party, outcome=code, camera=getattr(request, "camera", None) or None)

    def refused_claim(self, request: VerifyRequest, subject_id: str, code: Code) -> None:
        """Record, as an event, a verification that ended in an error because of whom it claimed."""
        party = self._named(subject_id, request.gallery)
        reason, camera = REFUSED_CLAIMS[code], request.camera or None
        self._write("verify", request.gallery, party, outcome=code, reason=reason, camera=camera)

    def _named(self, subject_id: str, gallery: str | None = None) -> Party:
        """Return the party for an id that a call has named, whether or not the gallery has it."""
        found, subject = self.transaction.find_gallery(gallery) if gallery else None, None
        with suppress(Damaged):  # The entry must be written all the same.
            subject = found.find(subject_id) if found else None
        pseudonym = self.transaction.trail.pseudonym(subject_id)
        return Party(pseudonym=pseudonym, subject=subject.id if subject else None)

    def _party(
        self,
        subject: Subject,
        template_id: str | None = None,
        score: float | None = None,
        barred: Barred | None = None,
    ) -> Party:
        pseudonym = self.transaction.trail.pseudonym(subject.profile.subject_id)
        return Party(
            pseudonym=pseudonym, subject=subject.id, template_id=template_id, score=score, barred=barred
        )

    def _write(self, action: str, gallery: str | None = None, *parties: Party | None, **fields: Any) -> str:
        self.transaction.trail.append(entry := self._entry(action, gallery, *parties, **fields))
        return entry.entry_id

    def _write_once(self, entry: Entry, entry_id: str) -> None:
        self.transaction.trail.append_once(entry.model_copy(update={"entry_id": entry_id}))

    def _entry(
        self,
        action: str,
        gallery: str | None = None,
        *parties: Party | None,
        outcome: str = "done",
        reason: str | None = None,
        camera: str | None = None,
        details: Mapping[str, JsonValue] | None = None,
        closest: int | None = None,
    ) -> Entry:
        call = trace.current.get()
        subject, runner_up, *_ = (*parties, None, None)
        return Entry(
            entry_id=str(uuid.uuid4()),
            time=self.transaction.clock.now().astimezone(UTC),
            key_id=self.key.key_id,
            key_name=self.key.name,
            request_id=call.request_id if call else None,
            action=action,
            outcome=outcome,
            reason=reason,
            camera=camera,
            gallery=gallery,
            subject=subject,
            runner_up=runner_up,
            details=dict(details or {}),
            closest=closest,
        )


def _closest(decision: DecisionFacts, searched: int) -> Subject | None:
    """Return the subject whom a failed search may have been about."""
    best = max(decision.compared, key=lambda each: each.score, default=None)
    if best and decision.reason == Reason.NO_MATCH and best.score >= threshold_for(CLOSEST_FPIR, searched):
        return best.subject
    return None


def _groups_before(details: Mapping[str, JsonValue], before: Profile | None) -> dict[str, JsonValue]:
    """Return the groups that a change replaces, so that its entry shows which were taken away."""
    return {"groups_before": list(before.groups)} if before and "groups" in details else {}


def _deletion_id(gallery: int) -> str:
    return derived_id(str(uuid.UUID(int=gallery)), "delete_gallery")


def record_erased_with_gallery(transaction: Transaction, gallery: int, subjects: Sequence[int]) -> None:
    """Repeat a gallery's deletion under each of these subjects. Any server may be finishing that deletion."""
    if deletion := transaction.trail.get(_deletion_id(gallery)):
        time = deletion.time - timedelta(microseconds=1)  # So the gallery's own entry is listed first.
        shared = {"action": "delete_subject", "time": time, "details": {"with_gallery": True}}
        for subject, name in transaction.subject_ids(subjects).items():
            party = Party(pseudonym=transaction.trail.pseudonym(name), subject=subject)
            own = {"entry_id": str(uuid.uuid4()), "subject": party}
            transaction.trail.append(deletion.model_copy(update=shared | own))


def record_refusal(store: Store, key: Key, action: str, request: Request | None, error: MsdgrError) -> None:
    """Write an entry for a refused call, if it is a kind of refusal that is audited."""
    if isinstance(request, VerifyRequest) and request.subject_id and error.code in REFUSED_CLAIMS:
        with store.transaction() as transaction:
            Recorder(transaction, key).refused_claim(request, request.subject_id, error.code)
    elif error.code in AUDITED_REFUSALS:
        with store.transaction() as transaction:
            Recorder(transaction, key).refusal(action, request, error.code)
