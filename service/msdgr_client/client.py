"""The client's methods, one for each call of the API.

`AsyncClient` runs these same methods, except `watch_events`. So each must end with
`return self._send(...)` and must not use the result.
"""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any, Literal

from msdgr_client.answers import (
    ApiKey,
    AttentionPage,
    AuditEntry,
    AuditPage,
    Block,
    CameraList,
    ChangedPerson,
    DecisionCounts,
    Detection,
    Enrolment,
    Erasure,
    Gallery,
    GalleryList,
    GroupList,
    Identification,
    IssuedKey,
    KeptImage,
    KeyList,
    PersonReport,
    Snapshot,
    Subject,
    SubjectPage,
    TemplateInfo,
    TemplatePage,
    Verification,
    WrongMatch,
)
from msdgr_client.calls import (
    DEFAULT_GALLERY,
    Call,
    Image,
    Modality,
    form,
    in_base64,
    in_gallery,
    json_body,
    names,
    path,
    query,
)
from msdgr_client.connection import Connection
from msdgr_client.events import EventStream
from msdgr_client.imports import ImportCheck, ImportedSubject, ImportResults, SyncStatePage


class Client(Connection):
    """Calls the msdgr service over REST. Threads may share one client.

    An image is a file's bytes, or its path. A call that fails raises an `ApiError`.
    If you leave out `gallery`, a key for only one gallery uses that one, and other keys use "default".
    """

    def enroll(
        self,
        subject_id: str,
        *images: Image,
        gallery: str = DEFAULT_GALLERY,
        modality: Modality = "face",
        metadata: Mapping[str, Any] | None = None,
        face: Literal["largest", "center"] | None = None,
        mode: Literal["add", "create", "replace"] = "add",
        allow: Sequence[str] = (),
        force: bool = False,
        groups: Sequence[str] = (),
        valid_from: date | None = None,
        valid_until: date | None = None,
        erase_on: date | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
    ) -> Enrolment:
        """Store a template of each image for a subject. If one image is refused, none is stored.

        The first enrolment creates the subject and the gallery. `mode="create"` refuses a subject who
        exists, and `"replace"` drops their other templates of this modality. `face` chooses among
        several faces in an image. `allow` names checks to skip: "low_quality", "duplicate" or
        "subject_mismatch". `force` skips all three. `dry_run` makes the checks and stores nothing.
        `valid_from` and `valid_until` take a `date`, or a `datetime` with a time zone.
        Without an `idempotency_key`, the client makes one, so that a retry never enrols twice.
        """
        body = form(
            {"image": images},
            subject_id=subject_id, gallery=gallery, modality=modality, face=face, mode=mode,
            metadata=None if metadata is None else json.dumps(dict(metadata)), allow=names(allow),
            groups=names(groups), valid_from=valid_from,
            force=force, valid_until=valid_until, erase_on=erase_on, dry_run=dry_run,
            idempotency_key=idempotency_key or str(uuid.uuid4()),
        )  # fmt: skip
        return self._send(Call("POST", "/enroll", body), Enrolment)

    def verify(
        self,
        image: Image | Sequence[Image],
        subject_id: str | None = None,
        *,
        reference_image: Image | None = None,
        iris_image: Image | None = None,
        reference_iris_image: Image | None = None,
        gallery: str = DEFAULT_GALLERY,
        modality: Modality = "face",
        fmr: float | None = None,
        explain: bool = True,
        camera: str | None = None,
        liveness: Literal["off", "observe", "require"] | None = None,
    ) -> Verification:
        """Decide whether `image` shows the subject, or the same person as `reference_image`.

        `image` may be a list of up to 20 frames of one person, which give one decision. `fmr` is the
        share of impostors' calls to accept; it defaults to the key's, the gallery's, or 0.0001.
        `iris_image` is an eye to verify together with the face. If there is a `reference_image`, that
        eye is compared with `reference_iris_image`. `explain=False` leaves out the explanation.
        `camera` is a label that the audit entry and the event keep. With `liveness="observe"` the answer
        has `live`, and with "require" a photo or a screen does not match. The strictest of this, the key's
        and the gallery's setting holds.
        """
        images = {
            "image": image, "reference_image": reference_image,
            "iris_image": iris_image, "reference_iris_image": reference_iris_image,
        }  # fmt: skip
        body = form(
            images, subject_id=subject_id, gallery=gallery, modality=modality, fmr=fmr, explain=explain,
            camera=camera, liveness=liveness,
        )  # fmt: skip
        return self._send(Call("POST", "/verify", body), Verification)

    def identify(
        self,
        image: Image | Sequence[Image],
        *,
        gallery: str = DEFAULT_GALLERY,
        modality: Modality = "face",
        top_k: int = 5,
        fpir: float | None = None,
        explain: bool = True,
        camera: str | None = None,
        liveness: Literal["off", "observe", "require"] | None = None,
        max_faces: int | None = None,
        look: int | None = None,
        give_up: bool = False,
        faces_in_view: int | None = None,
        scene_hidden: bool = False,
        request_id: str | None = None,
    ) -> Identification:
        """Search a gallery for the person in `image`.

        `image` may be a list of up to 20 frames of one person, which give one decision. `fpir` is the
        share of strangers' searches that may name somebody; it defaults to the key's, the gallery's, or
        0.01. Act on the answer's `match` and `subject_id`: its `top_k` candidates are listed even if they
        do not match. `explain=False` leaves out their explanations. `camera` is a label that the audit
        entry and the event keep. With `max_faces` (1 to 20), the answer's `faces` has a decision for each
        face of one image, the largest first. `liveness` is as in `verify`.

        `look` numbers the searches of one visit from 1, and they then share `fpir`. A refused look is no
        event, until it is sent again with `give_up`. If the images are crops, `faces_in_view` gives
        the event its `face_count`. With `scene_hidden`, the camera's frame shows none of its usual scene, so
        the face is not live. `request_id` is sent as X-Request-ID, for `report_door_failure`.
        """
        body = form(
            {"image": image}, gallery=gallery, modality=modality, top_k=top_k, fpir=fpir, explain=explain,
            camera=camera, liveness=liveness, max_faces=max_faces, look=look, give_up=give_up or None,
            faces_in_view=faces_in_view, scene_hidden=scene_hidden or None,
        )  # fmt: skip
        headers = {"X-Request-ID": request_id} if request_id else {}
        return self._send(Call("POST", "/identify", body | {"headers": headers}), Identification)

    def detect(
        self, image: Image, *, gallery: str = DEFAULT_GALLERY, modality: Modality = "face"
    ) -> Detection:
        """Find the faces in an image, and rate each one. Nothing is compared or stored."""
        body = form({"image": image}, gallery=gallery, modality=modality)
        return self._send(Call("POST", "/detect", body), Detection)

    def list_subjects(
        self,
        *,
        gallery: str = DEFAULT_GALLERY,
        modality: Modality | None = None,
        limit: int = 100,
        cursor: str | None = None,
        q: str | None = None,
        group: str | None = None,
        status: str | None = None,
        has_status: str | None = None,
    ) -> SubjectPage:
        """Return a page of subjects, oldest first. For the next page, pass its `next_cursor` as `cursor`.

        `q` is text to find in ids, groups and metadata, whatever its case and accents. `status` is "active",
        "suspended", "expired", "not_yet_valid" or "erasure_due". `has_status` takes the same, and also finds
        the subjects for whom another status comes first, such as those who are suspended and expired.
        """
        fields = query(
            modality=modality,
            limit=limit,
            cursor=cursor,
            q=q,
            group=group,
            status=status,
            has_status=has_status,
        )
        return self._send(in_gallery("GET", gallery, "subjects", options=fields), SubjectPage)

    def list_groups(self, *, gallery: str = DEFAULT_GALLERY) -> GroupList:
        """Return the groups that the gallery's subjects are in, with their sizes."""
        return self._send(in_gallery("GET", gallery, "groups"), GroupList)

    def list_attention(
        self,
        kind: Literal["poor_photos", "often_refused", "same_face"],
        *,
        gallery: str = DEFAULT_GALLERY,
        limit: int = 100,
        cursor: str | None = None,
    ) -> AttentionPage:
        """Return a page of the subjects who need this kind of attention.

        A page may be empty although more follow, so pass its `next_cursor` as `cursor` until that is None.
        """
        fields = query(kind=kind, limit=limit, cursor=cursor)
        return self._send(in_gallery("GET", gallery, "attention", options=fields), AttentionPage)

    def get_subject(
        self, subject_id: str, *, gallery: str = DEFAULT_GALLERY, modality: Modality | None = None
    ) -> Subject:
        """Return a subject. With `modality`, only their templates of that modality are listed."""
        fields = query(modality=modality)
        return self._send(in_gallery("GET", gallery, "subjects", subject_id, options=fields), Subject)

    def update_subject(
        self,
        subject_id: str,
        *,
        gallery: str = DEFAULT_GALLERY,
        metadata: Mapping[str, Any] | None = None,
        suspended: bool | None = None,
        groups: Sequence[str] | None = None,
        valid_from: date | Literal[""] | None = None,
        valid_until: date | Literal[""] | None = None,
        erase_on: date | Literal[""] | None = None,
        unlock: bool = False,
        if_version: str | None = None,
    ) -> None:
        """Change a subject. An argument that is None changes nothing, and "" clears a date.

        `groups` replaces the subject's groups, so [] clears them. The subject matches from `valid_from` to
        `valid_until`. Each is a whole day, or a `datetime` with a time zone. They are erased when the day
        `erase_on` begins. `unlock` ends a lockout that failed verifications caused.
        With `if_version`, it raises `Conflict` unless that is still the subject's `version`.
        """
        body = json_body(
            metadata=None if metadata is None else dict(metadata),
            groups=None if groups is None else names(groups), valid_from=valid_from,
            suspended=suspended, valid_until=valid_until, erase_on=erase_on, unlock=unlock,
            if_version=if_version,
        )  # fmt: skip
        call = in_gallery("PATCH", gallery, "subjects", subject_id, options=body)
        # A repeat would be refused because of the first try's own change.
        return self._send(replace(call, idempotent=if_version is None), None)

    def delete_subject(self, subject_id: str, *, gallery: str = DEFAULT_GALLERY) -> None:
        """Erase a subject from one gallery, with their templates of every modality."""
        return self._send(in_gallery("DELETE", gallery, "subjects", subject_id, removes=True), None)

    def report_person(self, subject_id: str, *, pictures: bool = False) -> PersonReport:
        """Return all that is held under a `subject_id`, in every gallery and in the audit trail.

        With `pictures`, the report also has the person's kept photos and snapshots.
        """
        return self._send(Call("GET", path("people", subject_id), query(pictures=pictures)), PersonReport)

    def update_person(self, subject_id: str, suspended: bool) -> ChangedPerson:
        """Suspend or reinstate a `subject_id` in every gallery, and return the galleries that have it."""
        body = json_body(suspended=suspended)
        return self._send(Call("PATCH", path("people", subject_id), body), ChangedPerson)

    def get_block(self, subject_id: str) -> Block:
        """Return whether imports must leave out a `subject_id`, because the person was erased."""
        return self._send(Call("GET", path("blocks", subject_id)), Block)

    def lift_block(self, subject_id: str) -> None:
        """Let imports enrol a `subject_id` again. It raises `NotFound` if the id is not blocked."""
        return self._send(Call("DELETE", path("blocks", subject_id), removes=True), None)

    def erase_person(self, subject_id: str) -> Erasure:
        """Erase a `subject_id` from every gallery, and return the names of the galleries that had it.

        Imports then leave out the id, until `lift_block` is called.
        If an answer was lost and the call was sent again, the person is erased but the list is empty.
        """
        return self._send(Call("DELETE", path("people", subject_id)), Erasure)

    def check_import(
        self, subject_ids: Sequence[str], *, gallery: str = DEFAULT_GALLERY, groups: Sequence[str] = ()
    ) -> ImportCheck:
        """Return which of up to 1,000 ids are blocked, the server's time zone, and the gallery's options.

        `groups` come back in the upper and lower case that the gallery's subjects and keys use.
        """
        body = json_body(subject_ids=names(subject_ids), groups=names(groups))
        return self._send(in_gallery("POST", gallery, "import", "check", options=body), ImportCheck)

    def import_subject(
        self,
        subject_id: str,
        *images: Image,
        gallery: str = DEFAULT_GALLERY,
        modality: Modality = "face",
        face: Literal["largest", "center"] | None = None,
        allow: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
        groups: Sequence[str] | None = None,
        valid_from: date | Literal[""] | None = None,
        valid_until: date | Literal[""] | None = None,
        erase_on: date | Literal[""] | None = None,
        suspended: bool | None = None,
        list_name: str | None = None,
        adopt: bool = False,
        image_hashes: Sequence[str] = (),
        trust: Literal["confirmed", "normal", "doubted", "unreadable"] = "normal",
        must_exist: bool = False,
        dry_run: bool = False,
    ) -> ImportedSubject:
        """Add or update one subject from a list. An argument that is None changes nothing.

        `metadata` is merged into the subject's, and a None in it removes a field. `suspended=False` never
        lifts an admin's suspension. With `list_name`, a subject who exists must be managed by that list,
        unless `adopt` is true. Their imported images that are not in `image_hashes` (SHA-256) are deleted.
        A row whose `trust` is "doubted" only takes access away, and one that is "unreadable" also suspends.
        """
        body = json_body(
            subject_id=subject_id, image=in_base64(images), modality=modality, face=face, allow=names(allow),
            metadata=None if metadata is None else dict(metadata),
            groups=None if groups is None else names(groups),
            valid_from=valid_from, valid_until=valid_until, erase_on=erase_on, suspended=suspended,
            list_name=list_name, adopt=adopt, image_hashes=names(image_hashes), dry_run=dry_run,
            trust=trust, must_exist=must_exist,
        )  # fmt: skip
        return self._send(in_gallery("POST", gallery, "import", "subjects", options=body), ImportedSubject)

    def import_subjects(
        self, subjects: Sequence[Mapping[str, Any]], *, gallery: str = DEFAULT_GALLERY
    ) -> ImportResults:
        """Import up to 20 subjects, with up to 20 images in all. A refused row does not stop the others.

        Each row has the arguments of `import_subject` by their names, with its images in the list `images`.
        """
        rows = [dict(each) for each in subjects]
        body = json_body(
            subjects=[json_body(image=in_base64(row.pop("images", ())), **row)["json"] for row in rows]
        )
        return self._send(in_gallery("POST", gallery, "import", "batches", options=body), ImportResults)

    def list_sync_states(
        self,
        *,
        gallery: str = DEFAULT_GALLERY,
        modality: Modality = "face",
        limit: int = 1000,
        cursor: str | None = None,
    ) -> SyncStatePage:
        """Return a page of subjects with the hashes of their images, to compare with a list."""
        fields = query(modality=modality, limit=limit, cursor=cursor)
        return self._send(in_gallery("GET", gallery, "import", "subjects", options=fields), SyncStatePage)

    def remove_leaver(
        self,
        subject_id: str,
        list_name: str,
        *,
        gallery: str = DEFAULT_GALLERY,
        erase: bool = False,
        adopt: bool = False,
        after_days: int = 0,
    ) -> None:
        """Suspend or erase a subject of this list. With `adopt`, they may also be on no list.

        With `after_days`, it raises `Conflict` unless they left at least that many days ago.
        """
        body = json_body(
            subject_id=subject_id, list_name=list_name, erase=erase, adopt=adopt, after_days=after_days
        )
        return self._send(in_gallery("POST", gallery, "import", "leavers", options=body, removes=erase), None)

    def record_sync(
        self,
        list_name: str,
        *,
        gallery: str = DEFAULT_GALLERY,
        joined: int = 0,
        returned: int = 0,
        changed: int = 0,
        left: int = 0,
        unchanged: int = 0,
        refused: int = 0,
    ) -> None:
        """Write the audit entry of a finished sync, with these counts."""
        body = json_body(
            list_name=list_name, joined=joined, returned=returned, changed=changed, left=left,
            unchanged=unchanged, refused=refused,
        )  # fmt: skip
        return self._send(in_gallery("POST", gallery, "import", "syncs", options=body), None)

    def list_templates(
        self,
        *,
        gallery: str = DEFAULT_GALLERY,
        modality: Modality | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> TemplatePage:
        """Return a page of a gallery's templates. For the next page, pass its `next_cursor` as `cursor`."""
        fields = query(modality=modality, limit=limit, cursor=cursor)
        return self._send(in_gallery("GET", gallery, "templates", options=fields), TemplatePage)

    def get_template(self, template_id: str, *, gallery: str = DEFAULT_GALLERY) -> TemplateInfo:
        """Return the facts about a template, such as its subject and its quality."""
        return self._send(in_gallery("GET", gallery, "templates", template_id), TemplateInfo)

    def get_image(
        self, template_id: str, *, gallery: str = DEFAULT_GALLERY, thumbnail: bool = False
    ) -> KeptImage:
        """Return the file that a template was made from. The gallery must have `keep_images` set.

        With `thumbnail`, return only the face or the eye, as a small JPEG.
        """
        fields = query(thumbnail=thumbnail or None)
        return self._send(
            in_gallery("GET", gallery, "templates", template_id, "image", options=fields), KeptImage
        )

    def delete_template(self, template_id: str, *, gallery: str = DEFAULT_GALLERY) -> None:
        """Erase one template, and its image if that was kept."""
        return self._send(in_gallery("DELETE", gallery, "templates", template_id, removes=True), None)

    def list_galleries(self) -> GalleryList:
        """Return the galleries that this key may use."""
        return self._send(Call("GET", "/galleries"), GalleryList)

    def get_gallery(self, gallery: str) -> Gallery:
        """Return a gallery's settings, packs and counts."""
        return self._send(Call("GET", path("galleries", gallery)), Gallery)

    def create_gallery(
        self,
        gallery: str,
        *,
        keep_images: bool = False,
        fmr: float | None = None,
        fpir: float | None = None,
        face_pack: str | None = None,
        iris_pack: str | None = None,
        liveness: Literal["off", "observe", "require"] | None = None,
        snapshot_hours: float | None = None,
        learn: bool | None = None,
    ) -> Gallery:
        """Create a gallery. You need this only for settings or packs other than the defaults.

        `keep_images` stores the enrolled files, encrypted, so that the gallery can move to a newer pack.
        `fmr` and `fpir` are its default error rates. The packs are given by their ids.
        `liveness` is the least check of every decision. `snapshot_hours` keeps a snapshot of each attempt.
        `learn` keeps a few templates of each face that passes a required liveness check.
        """
        body = json_body(
            gallery=gallery,
            keep_images=keep_images,
            fmr=fmr,
            fpir=fpir,
            face_pack=face_pack,
            iris_pack=iris_pack,
            liveness=liveness,
            snapshot_hours=snapshot_hours,
            learn=learn,
        )
        return self._send(Call("POST", "/galleries", body, idempotent=False), Gallery)

    def update_gallery(
        self,
        gallery: str,
        *,
        keep_images: bool | None = None,
        fmr: float | None = None,
        fpir: float | None = None,
        liveness: Literal["off", "observe", "require"] | None = None,
        snapshot_hours: float | None = None,
        learn: bool | None = None,
        if_version: str | None = None,
    ) -> Gallery:
        """Change a gallery's settings. An argument that is None changes nothing, and 0 clears a rate.

        `keep_images=False` also deletes the images that were kept, and `learn=False` the learnt templates.
        With `if_version`, it raises `Conflict` unless that is still the gallery's `version`.
        """
        body = json_body(
            keep_images=keep_images,
            fmr=fmr,
            fpir=fpir,
            liveness=liveness,
            snapshot_hours=snapshot_hours,
            learn=learn,
            if_version=if_version,
        )
        call = Call("PATCH", path("galleries", gallery), body, idempotent=if_version is None)
        return self._send(call, Gallery)

    def delete_gallery(self, gallery: str, *, erase_subjects: bool = False) -> None:
        """Delete a gallery. If it has subjects, the call is refused unless `erase_subjects` is true."""
        fields = query(erase_subjects=erase_subjects)
        return self._send(Call("DELETE", path("galleries", gallery), fields, removes=True), None)

    def get_own_key(self) -> ApiKey:
        """Return what this client's key may do."""
        return self._send(Call("GET", "/key"), ApiKey)

    def list_keys(self) -> KeyList:
        """Return all keys, including the revoked ones. Their secrets are never returned."""
        return self._send(Call("GET", "/keys"), KeyList)

    def create_key(
        self,
        name: str,
        scopes: Sequence[str],
        *,
        galleries: Sequence[str] = (),
        fmr: float | None = None,
        fpir: float | None = None,
        rate_limit: int | None = None,
        groups: Sequence[str] = (),
        liveness: Literal["off", "observe", "require"] | None = None,
        expires_at: datetime | None = None,
    ) -> IssuedKey:
        """Create a key. Save the answer's `key`, because the service shows it only this once.

        docs/reference/security.md lists the scopes; a door needs only "match". Without `galleries`,
        the key may use all of them. `rate_limit` is in calls a minute: the default is 1,200, and 0
        means no limit. A key with `groups` lets in only members of one of them. `liveness` is
        the least check of its decisions. Without it, a key with only "match" requires live faces.
        `expires_at` needs a time zone.
        """
        body = json_body(
            name=name,
            scopes=names(scopes),
            galleries=names(galleries),
            fmr=fmr,
            fpir=fpir,
            rate_limit=rate_limit,
            groups=names(groups) or None,
            liveness=liveness,
            expires_at=expires_at,
        )
        return self._send(Call("POST", "/keys", body, idempotent=False), IssuedKey)

    def revoke_key(self, key_id: str) -> None:
        """Stop a key from working, on every server at once."""
        return self._send(Call("DELETE", path("keys", key_id)), None)

    def list_audit(
        self,
        *,
        gallery: str | None = None,
        subject_id: str | None = None,
        key_id: str | None = None,
        action: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int = 100,
        cursor: str | None = None,
        reason: str | None = None,
        camera: str | None = None,
        closest: str | None = None,
    ) -> AuditPage:
        """Return a page of the audit entries that pass every given filter, newest first.

        `action` is a call's name, such as "identify". `since` and `until` need a time zone. For the next
        page, pass this one's `next_cursor` as `cursor`. `closest` is a subject_id, and finds the failed
        searches in which that subject came closest.
        """
        fields = query(
            gallery=gallery, subject_id=subject_id, key_id=key_id, action=action, closest=closest,
            since=since, until=until, limit=limit, cursor=cursor, reason=reason, camera=camera,
        )  # fmt: skip
        return self._send(Call("GET", "/audit", fields), AuditPage)

    def get_decision(self, decision_id: str) -> AuditEntry:
        """Return the audit entry of a verification or an identification."""
        return self._send(Call("GET", path("decisions", decision_id)), AuditEntry)

    def get_snapshot(self, decision_id: str) -> Snapshot:
        """Return the picture that was kept with a decision. The gallery must have `snapshot_hours` set."""
        return self._send(Call("GET", path("decisions", decision_id, "snapshot")), Snapshot)

    def enroll_snapshot(
        self, decision_id: str, subject_id: str, *, gallery: str = DEFAULT_GALLERY, allow: Sequence[str] = ()
    ) -> Enrolment:
        """Add a decision's snapshot to a subject who exists. The checks and `allow` are as in `enroll`."""
        body = json_body(subject_id=subject_id, gallery=gallery, allow=names(allow))
        return self._send(Call("POST", path("decisions", decision_id, "enroll"), body), Enrolment)

    def mark_wrong(self, decision_id: str) -> WrongMatch:
        """Record that a decision recognised the wrong person, and delete the templates made from it."""
        return self._send(Call("POST", path("decisions", decision_id, "mark-wrong"), json_body()), WrongMatch)

    def count_decisions(
        self,
        *,
        gallery: str | None = None,
        camera: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> DecisionCounts:
        """Count decisions by their reason. `since` defaults to midnight in the server's time zone."""
        fields = query(gallery=gallery, camera=camera, since=since, until=until)
        return self._send(Call("GET", "/audit/counts", fields), DecisionCounts)

    def watch_events(
        self, last_event_id: str | int | None = None, *, gallery: str | None = None, camera: str | None = None
    ) -> EventStream:
        """Return a stream of the decisions after an event, in order. It reconnects by itself.

        With 0 it starts at the oldest event that is kept, and by default at the next decision.
        """
        filters = {"gallery": gallery, "camera": camera}
        return EventStream(self._http, last_event_id, filters, self._retries, self._longest_wait)

    def send_heartbeat(self, camera: str, *, gallery: str = DEFAULT_GALLERY) -> None:
        """Say that a camera still gives frames. It counts as silent after two minutes without a call."""
        return self._send(Call("POST", "/heartbeat", json_body(camera=camera, gallery=gallery)), None)

    def report_door_failure(
        self, decision_id: str | None = None, cause: str = "not_confirmed", *, request_id: str | None = None
    ) -> None:
        """Say that one of this key's matches did not open its door. That makes one event, `door_failed`.

        `cause` is "not_confirmed" if the relay failed, "too_late" if the person had left, or "other_face"
        if the match was for somebody beside them. If an answer was lost, give its call's `request_id`.
        """
        body = json_body(decision_id=decision_id, cause=cause, request_id=request_id)
        return self._send(Call("POST", "/door-failures", body), None)

    def list_cameras(self) -> CameraList:
        """Return the cameras of the galleries that this key may use, with their states and thresholds."""
        return self._send(Call("GET", "/cameras"), CameraList)

    def accept_threshold(
        self, camera: str, light: str, threshold: float, *, gallery: str = DEFAULT_GALLERY
    ) -> None:
        """Set a camera's liveness threshold for the light "day" or "night". It may rise again by itself.

        Only the value that `list_cameras` suggests, or a higher one, may be below the model's threshold.
        """
        body = json_body(light=light, threshold=threshold)
        return self._send(in_gallery("POST", gallery, "thresholds", camera, options=body), None)

    def reset_threshold(self, camera: str, *, gallery: str = DEFAULT_GALLERY) -> None:
        """Drop what a camera has learnt and what was accepted for it."""
        return self._send(in_gallery("DELETE", gallery, "thresholds", camera), None)

    def forget_camera(self, camera: str, *, gallery: str = DEFAULT_GALLERY) -> None:
        """Remove a camera from the list and the metrics, until it is seen again, and reset its thresholds."""
        return self._send(in_gallery("DELETE", gallery, "cameras", camera, removes=True), None)
