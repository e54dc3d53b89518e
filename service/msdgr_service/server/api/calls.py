"""The table of calls. REST's routes, gRPC's methods and the OpenAPI document are all built from it.

To add a call, write a function `(services, key, request) -> answer`, add a row here, and add its
method and messages to the proto. The function's name is the call's name, and its docstring is what
the OpenAPI document shows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, get_origin, get_type_hints

from msdgr_client.answers import Answer
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.schemas.requests import Request
from msdgr_service.server.admin import (
    camera_thresholds,
    cameras,
    galleries,
    keys,
    people,
    report,
    subjects,
    templates,
)
from msdgr_service.server.audit import reading as audit
from msdgr_service.server.decisions.detect import detect
from msdgr_service.server.decisions.identify import identify
from msdgr_service.server.decisions.verify import verify
from msdgr_service.server.enrolment import imports, syncs
from msdgr_service.server.enrolment.enrol import enroll
from msdgr_service.server.review import attention, corrections
from msdgr_service.store.installation import Installation


class Lane(Enum):
    """A kind of call. Each has its own workers and queue, so calls that wait hold up only their own kind."""

    VERIFY = auto()
    IDENTIFY = auto()  # These may wait for an index in Redis.
    WRITE = auto()  # These may wait for a gallery's lock, and for its index.
    OTHER = auto()  # Reading, and managing keys.


@dataclass(frozen=True)
class Call:
    run: Callable[[Any, Key, Any], Answer | None]
    scope: Scope | None  # None means that any key may make the call.
    method: str
    path: str
    status: int  # the HTTP status of a success
    tag: str  # the heading in the OpenAPI document
    all_galleries: bool = False  # If True, a key that is limited to some galleries or groups is refused.
    other_scope: Scope | None = None  # A key with this scope may also make the call.

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def rpc(self) -> str:
        """The name of the gRPC method."""
        return self.name.title().replace("_", "")

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PATCH")

    @property
    def searches(self) -> bool:
        """Whether the call needs the indexes before it can decide or write anything."""
        enrols = (enroll, imports.import_subject, imports.import_subjects, corrections.enroll_snapshot)
        return self.run in (identify, attention.list_attention, *enrols)

    @property
    def lane(self) -> Lane:
        if self.scope == Scope.MATCH and self.tag != "cameras":
            return Lane.VERIFY if self.run is verify else Lane.IDENTIFY
        return Lane.OTHER if self.method == "GET" or self.tag in ("keys", "cameras") else Lane.WRITE

    @cached_property
    def request(self) -> type[Request]:
        model: type[Request] = get_type_hints(self.run)["request"]
        return model

    @cached_property
    def answer(self) -> Any:
        """The answer's model, a union of models, or NoneType."""
        return get_type_hints(self.run)["return"]

    @cached_property
    def list_fields(self) -> set[str]:
        """The names of the request's fields that may be given more than once."""
        fields = self.request.model_fields
        return {name for name, field in fields.items() if get_origin(field.annotation) is list}


GALLERY = "/galleries/{gallery}"
SUBJECT = GALLERY + "/subjects/{subject_id:path}"
TEMPLATE = GALLERY + "/templates/{template_id}"
THRESHOLD = GALLERY + "/thresholds/{camera:path}"
IMPORT = GALLERY + "/import"
PERSON = "/people/{subject_id:path}"
BLOCK = "/blocks/{subject_id:path}"

_TABLE = [
    Call(enroll, Scope.ENROLL, "POST", "/enroll", 201, "matching"),
    Call(verify, Scope.MATCH, "POST", "/verify", 200, "matching"),
    Call(identify, Scope.MATCH, "POST", "/identify", 200, "matching"),
    Call(detect, Scope.MATCH, "POST", "/detect", 200, "matching", other_scope=Scope.ENROLL),
    Call(subjects.list_subjects, Scope.READ, "GET", GALLERY + "/subjects", 200, "subjects"),
    Call(subjects.get_subject, Scope.READ, "GET", SUBJECT, 200, "subjects"),
    Call(subjects.update_subject, Scope.EDIT, "PATCH", SUBJECT, 204, "subjects"),
    Call(subjects.delete_subject, Scope.DELETE, "DELETE", SUBJECT, 204, "subjects"),
    Call(subjects.list_groups, Scope.READ, "GET", GALLERY + "/groups", 200, "subjects"),
    Call(attention.list_attention, Scope.READ, "GET", GALLERY + "/attention", 200, "subjects"),
    Call(report.report_person, Scope.PRIVACY, "GET", PERSON, 200, "subjects", all_galleries=True),
    Call(people.update_person, Scope.EDIT, "PATCH", PERSON, 200, "subjects", all_galleries=True),
    Call(
        people.erase_person,
        Scope.DELETE,
        "DELETE",
        PERSON,
        200,
        "subjects",
        all_galleries=True,
        other_scope=Scope.PRIVACY,
    ),
    Call(people.get_block, Scope.PRIVACY, "GET", BLOCK, 200, "subjects", all_galleries=True),
    Call(people.lift_block, Scope.ADMIN, "DELETE", BLOCK, 204, "subjects", all_galleries=True),
    Call(imports.check_import, Scope.ENROLL, "POST", IMPORT + "/check", 200, "imports"),
    Call(imports.import_subject, Scope.ENROLL, "POST", IMPORT + "/subjects", 200, "imports"),
    Call(imports.import_subjects, Scope.ENROLL, "POST", IMPORT + "/batches", 200, "imports"),
    Call(syncs.list_sync_states, Scope.READ, "GET", IMPORT + "/subjects", 200, "imports"),
    Call(syncs.remove_leaver, Scope.EDIT, "POST", IMPORT + "/leavers", 204, "imports"),
    Call(syncs.record_sync, Scope.EDIT, "POST", IMPORT + "/syncs", 204, "imports"),
    Call(templates.list_templates, Scope.READ, "GET", GALLERY + "/templates", 200, "templates"),
    Call(templates.get_template, Scope.READ, "GET", TEMPLATE, 200, "templates"),
    Call(templates.get_image, Scope.PHOTOS, "GET", TEMPLATE + "/image", 200, "templates"),
    Call(templates.delete_template, Scope.DELETE, "DELETE", TEMPLATE, 204, "templates"),
    Call(galleries.list_galleries, Scope.READ, "GET", "/galleries", 200, "galleries"),
    Call(galleries.create_gallery, Scope.ADMIN, "POST", "/galleries", 201, "galleries"),
    Call(galleries.get_gallery, Scope.READ, "GET", GALLERY, 200, "galleries"),
    Call(galleries.update_gallery, Scope.ADMIN, "PATCH", GALLERY, 200, "galleries"),
    Call(galleries.delete_gallery, Scope.ADMIN, "DELETE", GALLERY, 204, "galleries"),
    Call(audit.list_audit, Scope.AUDIT, "GET", "/audit", 200, "audit"),
    Call(audit.get_decision, Scope.AUDIT, "GET", "/decisions/{decision_id}", 200, "audit"),
    Call(audit.get_snapshot, Scope.AUDIT, "GET", "/decisions/{decision_id}/snapshot", 200, "audit"),
    Call(corrections.enroll_snapshot, Scope.ENROLL, "POST", "/decisions/{decision_id}/enroll", 200, "audit"),
    Call(corrections.mark_wrong, Scope.EDIT, "POST", "/decisions/{decision_id}/mark-wrong", 200, "audit"),
    Call(audit.count_decisions, Scope.AUDIT, "GET", "/audit/counts", 200, "audit"),
    Call(cameras.send_heartbeat, Scope.MATCH, "POST", "/heartbeat", 204, "cameras"),
    Call(cameras.report_door_failure, Scope.MATCH, "POST", "/door-failures", 204, "cameras"),
    Call(cameras.list_cameras, Scope.AUDIT, "GET", "/cameras", 200, "cameras"),
    Call(cameras.forget_camera, Scope.ADMIN, "DELETE", GALLERY + "/cameras/{camera:path}", 204, "cameras"),
    Call(camera_thresholds.accept_threshold, Scope.ADMIN, "POST", THRESHOLD, 204, "cameras"),
    Call(camera_thresholds.reset_threshold, Scope.ADMIN, "DELETE", THRESHOLD, 204, "cameras"),
    Call(keys.get_own_key, None, "GET", "/key", 200, "keys"),
    Call(keys.list_keys, Scope.ADMIN, "GET", "/keys", 200, "keys", all_galleries=True),
    Call(keys.create_key, Scope.ADMIN, "POST", "/keys", 201, "keys", all_galleries=True),
    Call(keys.revoke_key, Scope.ADMIN, "DELETE", "/keys/{key_id}", 204, "keys", all_galleries=True),
]
CALLS = {call.name: call for call in _TABLE}


def run_key_call(installation: Installation, actor: Key, name: str, fields: Mapping[str, Any]) -> Any:
    """Run create_key, list_keys or revoke_key on the database itself, without a server."""
    call = CALLS[name]
    return call.run(installation, actor, call.request.parse(fields))
