"""/detect: where the faces of an image are, and how good they are. It compares nothing and stores nothing."""

from msdgr.packs.extractor import UnusableFace
from msdgr_client.answers import DetectedFace, Detection
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.schemas.fields import MAX_FACES
from msdgr_service.schemas.requests import DetectRequest
from msdgr_service.server.decisions.capturing import Capture, Upload, capture_and_read
from msdgr_service.server.decisions.liveness import check_liveness
from msdgr_service.server.services import Services

GOOD_QUALITY = 0.5  # A face with a lower quality gets advice.


def detect(services: Services, key: Key, request: DetectRequest) -> Detection:
    """Find the faces or the iris in an image, and rate each one. It needs the scope `match` or `enroll`."""
    upload = Upload("image", request.modality, [request.image], max_faces=MAX_FACES, is_probe=True)
    with capture_and_read(services, request.gallery, upload) as opened:
        found = opened.people["image"]
    # This call is not audited. So the thief of a door's key must not be able to try out fakes with it.
    with_liveness = request.modality == "face" and (key.may(Scope.SCORES) or key.may(Scope.ENROLL))
    return Detection(faces=[_describe(services, each, with_liveness) for each in found])


def _describe(services: Services, found: Capture | UnusableFace, with_liveness: bool) -> DetectedFace:
    if isinstance(found, UnusableFace):
        return DetectedFace(box=found.box, quality=0, advice=found.error.detail)
    (sample,) = found.samples
    verdict = check_liveness(services.liveness, "observe" if with_liveness else "off", found).verdict(0)
    return DetectedFace(
        box=sample.box,
        quality=sample.quality,
        advice=sample.weakness if sample.quality < GOOD_QUALITY else None,
        live=verdict.live if verdict else None,
        liveness_cause=verdict.cause if verdict else None,
        liveness_detail=verdict.why if verdict and not verdict.live else None,
    )
