"""The calls with which an admin sees and changes a camera's liveness thresholds."""

from collections.abc import Mapping
from typing import get_args

from msdgr.errors import Code, MsdgrError
from msdgr.packs.liveness import LivenessModel
from msdgr_client.answers import CameraThreshold
from msdgr_service.domain.camera_thresholds import CameraScores, Light
from msdgr_service.domain.keys import Key
from msdgr_service.schemas.requests import CameraRequest, ThresholdRequest
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.services import Services
from msdgr_service.store.database.times import now_in_microseconds
from msdgr_service.store.galleries.camera_scores import Setting


def thresholds_of(
    camera: str, stored: Mapping[Setting, CameraScores], model: LivenessModel
) -> list[CameraThreshold]:
    """Describe the camera's threshold in each light. `stored` has the scores of its gallery."""
    default = model.manifest.threshold
    known = {light: stored.get(Setting.of(camera, light, model), CameraScores()) for light in get_args(Light)}
    return [
        CameraThreshold(
            light=light,
            threshold=scores.threshold(default),
            source=scores.source(default),
            visits=len(scores.recent),
            refused=scores.refused_share(default),
            suggested=scores.suggested(default),
        )
        for light, scores in known.items()
    ]


def accept_threshold(services: Services, key: Key, request: ThresholdRequest) -> None:
    """Set a camera's liveness threshold in one light. Only a suggested value may be below the model's."""
    _require_listed(services, request)
    setting = Setting.of(request.camera, request.light, services.liveness)
    default = services.liveness.manifest.threshold
    with services.store.transaction() as transaction:
        cameras = transaction.gallery(request.gallery).cameras
        if not cameras.make_room(setting):
            raise MsdgrError(
                Code.INVALID_REQUEST,
                "Too many of the gallery's cameras have a threshold. Forget those that are gone.",
            )
        scores = cameras.lock(setting)
        cameras.save(setting, scores.with_accepted(request.threshold, default, now_in_microseconds()))
        Recorder(transaction, key).threshold_accepted(request, scores.threshold(default))


def reset_threshold(services: Services, key: Key, request: CameraRequest) -> None:
    """Drop what a camera has learnt and what was accepted for it. It starts from the model's threshold."""
    _require_listed(services, request)
    with services.store.transaction() as transaction:
        transaction.gallery(request.gallery).cameras.reset(request.camera)
        Recorder(transaction, key).threshold_reset(request.gallery, request.camera)


def no_such_camera() -> MsdgrError:
    return MsdgrError(Code.NOT_FOUND, "The gallery has no such camera. List the cameras to find it.")


def _require_listed(services: Services, request: CameraRequest) -> None:
    services.last_seen.refresh()
    listed = {(each.gallery, each.name) for each in services.last_seen.cameras()}
    if (request.gallery, request.camera) not in listed:
        raise no_such_camera()
