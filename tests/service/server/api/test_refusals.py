"""Bad input gets the same code on both ports, and changes nothing."""

import pytest
import skimage.data
from grpc import StatusCode
from PIL import Image

from examples.orl import encoded, orl
from msdgr.errors import Code
from msdgr_service.server.api.gateway import STATUSES
from tests.service.clients import Grpc, Rest, refused
from tests.support import face

INVALID, TOO_LARGE = (422, StatusCode.INVALID_ARGUMENT), (413, StatusCode.RESOURCE_EXHAUSTED)
BAD_IMAGES = {
    "empty": (b"", "bad_image", INVALID),
    "truncated": (encoded(orl(1, 1), "JPEG")[:1200], "bad_image", INVALID),
    "not an image": (b"%PDF-1.7", "bad_image", INVALID),
    "no face": (encoded(Image.fromarray(skimage.data.coffee()), "JPEG"), "no_face", INVALID),
    "over 20 MiB": (face(1).ljust(20 * 2**20 + 1), "too_large", TOO_LARGE),
    "over 50 megapixels": (encoded(Image.new("1", (7100, 7100))), "too_large", TOO_LARGE),
}


@pytest.mark.parametrize("kind", BAD_IMAGES)
def test_a_bad_image_is_refused_in_every_call(rest, rpc, kind):
    image, code, statuses = BAD_IMAGES[kind]
    rest.enroll("ann", face(1))
    before = rest.subjects()
    for client, status in zip((rest, rpc), statuses, strict=True):
        for error in (
            refused(client.enroll, "ann", image, mode="replace", force=True),
            refused(client.verify, image, "ann"),
            refused(client.verify, face(1), reference_image=image),
            refused(client.identify, image),
        ):
            assert (error.code, error.status) == (code, status)
    assert rest.subjects() == before


@pytest.mark.parametrize(
    ("call", "fields", "named"),
    [
        *(("Enroll", {"subject_id": bad}, "subject_id") for bad in ("", "x" * 257, "a\nb", "a/../b", ".")),
        ("Enroll", {"images": []}, "image"),
        ("Enroll", {"images": [face(1)] * 21}, "image"),
        ("Enroll", {"gallery": "a b"}, "gallery"),
        ("Enroll", {"gallery": "a\n"}, "gallery"),
        ("Enroll", {"modality": "voice"}, "modality"),
        ("Enroll", {"mode": "upsert"}, "mode"),
        ("Enroll", {"face": "only"}, "face"),
        ("Enroll", {"allow": ["no_face"]}, "allow"),
        ("Verify", {}, "subject_id or reference_image"),
        ("Verify", {"subject_id": "a", "reference_image": face(1)}, "subject_id or reference_image"),
        *(("Verify", {"subject_id": "a", "fmr": bad}, "fmr") for bad in (0, 1, -0.1)),
        ("Verify", {"subject_id": "a", "modality": "iris", "iris_image": b"x"}, "iris_image"),
        ("Verify", {"reference_image": face(1), "iris_image": b"x"}, "reference_iris_image"),
        *(("Identify", {"top_k": bad}, "top_k") for bad in (0, 101)),
        ("Identify", {"fpir": 0}, "fpir"),
        ("ListSubjects", {"limit": 0}, "limit"),
        ("ListSubjects", {"cursor": "x"}, "cursor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_field_is_named_alike_on_both_ports(rest, rpc, call, fields, named):
    usual = {"Enroll": {"subject_id": "ann", "images": [face(1)]}, "ListSubjects": {}}.get(
        call, {"image": face(1)}
    )
    ours, theirs = (refused(client.call, call, **usual | fields) for client in (rest, rpc))
    assert (ours.code, (ours.status, theirs.status)) == ("invalid_request", INVALID)
    assert (ours.code, ours.detail) == (theirs.code, theirs.detail)
    assert named in ours.detail


def test_metadata_has_limits(client):
    deep = {}
    for _ in range(17):
        deep = {"in": deep}
    assert refused(client.enroll, "ann", face(1), metadata=deep).code == "invalid_request"
    assert refused(client.enroll, "ann", face(1), metadata={"note": "x" * 17_000}).code == "too_large"


def test_every_route_but_health_needs_the_key(service):
    routes = service.rest.get("/openapi.json").json()["paths"]
    answers = {
        (method, path): service.rest.request(method, path, headers={"Authorization": "Bearer x"}).status_code
        for path, methods in routes.items()
        for method in methods
    }
    assert len(answers) >= 11
    assert {route[1] for route, status in answers.items() if status != 401} == {"/healthz", "/readyz"}


@pytest.mark.parametrize("header", ["", "Bearer", "Basic {key}", "{key}", "Bearer {key}x"])
def test_nothing_but_the_bearer_key_opens_either_port(service, header):
    for kind, status in ((Rest, 401), (Grpc, StatusCode.UNAUTHENTICATED)):
        client = kind(service, "default")
        client.authorization = header.format(key=service.key)
        assert refused(client.subjects).status == status


def test_every_code_has_its_statuses():
    assert set(STATUSES) == set(Code)
