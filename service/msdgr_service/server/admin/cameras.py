"""The calls about cameras and doors. A camera is a name that callers give, and when it was last seen."""

from datetime import UTC, datetime, timedelta

from msdgr.errors import Code, MsdgrError
from msdgr_client import answers
from msdgr_client.answers import CameraList, CameraThreshold
from msdgr_service.domain.keys import Key
from msdgr_service.schemas.requests import CameraRequest, DoorFailure, Request
from msdgr_service.server.admin.camera_thresholds import no_such_camera, thresholds_of
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.services import Services
from msdgr_service.store.audit.last_seen import MOST_CAMERAS, MOST_CAMERAS_OF_A_KEY, Camera
from msdgr_service.store.audit.trail import Filter
from msdgr_service.store.database.times import from_microseconds
from msdgr_service.store.installation import Installation

SILENT_AFTER = timedelta(minutes=2)  # deploy/alerts.yml has the same limit.


def send_heartbeat(installation: Installation, key: Key, request: CameraRequest) -> None:
    """Say that a camera still gives frames. It counts as silent after two minutes without a call."""
    if not installation.last_seen.note_camera(key, request.gallery, request.camera, heartbeat=True):
        raise MsdgrError(
            Code.INVALID_REQUEST,
            f"A key may have {MOST_CAMERAS_OF_A_KEY} cameras, and the service {MOST_CAMERAS:,}. "
            "Remove those that are gone, with `msdgr cameras forget`.",
        )


def report_door_failure(installation: Installation, key: Key, request: DoorFailure) -> None:
    """Say that one of this key's matches did not open its door. That makes one event, `door_failed`."""
    with installation.store.read_transaction() as reading:
        if request.request_id:
            named = reading.trail.recent_of_request(Filter(key_id=key.key_id), request.request_id)
        else:
            named = [entry] if (entry := reading.trail.get(str(request.decision_id))) else []
    matches = [
        each for each in named if each.key_id == key.key_id and each.outcome == "match" and each.subject
    ]
    if not matches:
        raise MsdgrError(Code.NOT_FOUND, "This key has had no match of a subject with that id.")
    with installation.store.transaction() as transaction:
        for match in matches:
            Recorder(transaction, key).door_failure(match, request.cause)


def list_cameras(services: Services, key: Key, request: Request) -> CameraList:
    """Return the cameras of the key's galleries, when each was last seen, and its liveness thresholds."""
    services.last_seen.refresh()
    seen = [each for each in services.last_seen.cameras() if key.may_use(each.gallery)]
    with services.store.read_transaction() as reading:
        galleries = filter(None, map(reading.find_gallery, {each.gallery for each in seen}))
        stored = {gallery.name: gallery.cameras.all() for gallery in galleries}
    cameras = [
        _described(each, thresholds_of(each.name, stored.get(each.gallery, {}), services.liveness))
        for each in seen
    ]
    return CameraList(cameras=cameras)


def forget_camera(installation: Installation, key: Key, request: CameraRequest) -> None:
    """Remove a camera from the list and the metrics, until it is seen again, and reset its thresholds."""
    if not installation.last_seen.forget_camera(request.gallery, request.camera):
        raise no_such_camera()
    with installation.store.transaction() as transaction:
        if gallery := transaction.find_gallery(request.gallery):
            gallery.cameras.reset(request.camera)
        Recorder(transaction, key).camera_forgotten(request.gallery, request.camera)


def _described(camera: Camera, thresholds: list[CameraThreshold]) -> answers.Camera:
    last_seen = from_microseconds(camera.time)
    return answers.Camera(
        camera=camera.name,
        gallery=camera.gallery,
        key_id=camera.key_id,
        key_name=camera.key_name,
        last_seen=last_seen,
        heartbeats=camera.heartbeats,
        silent=bool(camera.heartbeats) and datetime.now(UTC) - last_seen > SILENT_AFTER,
        liveness=thresholds,
    )
