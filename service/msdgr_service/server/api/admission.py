"""Whether a key may make a call: its secret, its rate limit, its scope, its galleries and its groups."""

from collections.abc import Iterator
from contextlib import contextmanager

from msdgr.errors import MsdgrError
from msdgr_client.answers import Answer
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.schemas.requests import DoorRequest, EventsRequest, GalleryRequest, Request
from msdgr_service.server.access.authentication import authenticate
from msdgr_service.server.api.calls import CALLS, Call
from msdgr_service.server.audit.events import Cursor, first_cursor
from msdgr_service.server.audit.record import record_refusal
from msdgr_service.server.services import Services

# These are admitted like calls. They are not in the table, because gRPC lacks one and the other is a stream.
METRICS, EVENTS = "metrics", "watch_events"


def admit(services: Services, authorization: str | None, name: str) -> Key:
    """Make every check that is possible before the request's body is read, and return the key."""
    key = authenticate(services, authorization)
    services.last_seen.note_key(key)
    services.limits.count_call(key)
    with _auditing_refusals(services, key, name, None):
        if name == EVENTS:
            key.require(Scope.AUDIT)
        elif name == METRICS:
            key.require(Scope.METRICS)
            key.require_gallery(None)
        else:
            _check_rights(key, CALLS[name])
    return key


def _check_rights(key: Key, call: Call) -> None:
    if call.scope and not (call.other_scope and key.may(call.other_scope)):
        key.require(call.scope)
    if call.all_galleries:
        key.require_gallery(None)
        key.require_groups(None)


def answer(services: Services, key: Key, name: str, request: Request) -> Answer | None:
    """Check that the key may use the request's gallery, and run the call.

    If the request names no gallery and the key is for only one, that gallery is used.
    """
    only_one = len(set(key.galleries)) == 1
    if only_one and isinstance(request, GalleryRequest) and "gallery" not in request.model_fields_set:
        request = request.model_copy(update={"gallery": key.galleries[0]})
    with _auditing_refusals(services, key, name, request):
        if isinstance(request, GalleryRequest):
            key.require_gallery(request.gallery)
        if isinstance(request, DoorRequest) and request.camera:  # An image without a face counts too.
            services.last_seen.note_camera(key, request.gallery, request.camera)
        return CALLS[name].run(services, key, request)


def start_events(services: Services, key: Key, request: EventsRequest) -> Cursor:
    """Check that the key may read the events that it asks for, and return where they start."""
    with _auditing_refusals(services, key, EVENTS, request):
        return first_cursor(services.store, key, request)


@contextmanager
def _auditing_refusals(services: Services, key: Key, name: str, request: Request | None) -> Iterator[None]:
    try:
        yield
    except MsdgrError as error:
        record_refusal(services.store, key, name, request, error)
        raise
