"""`msdgr detect`. It calls a running service."""

from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import AsJson, GalleryName, ImageFile, Url, WhichModality
from msdgr_service.cli.common.outcomes import calling


def detect(
    image: ImageFile,
    gallery: GalleryName = "default",
    modality: WhichModality = "face",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the faces in an image, each with its quality and with advice if it is poor."""
    with calling(url, as_json) as client:
        answer = client.detect(image, gallery=gallery, modality=modality)
    if as_json:
        print(answer.model_dump_json())
        return
    for face in answer.faces:
        place = f"{modality} at {face.box.x:.0f}, {face.box.y:.0f}: quality {face.quality:.2f}."
        print(place, *filter(None, (face.advice, face.liveness_detail)))
