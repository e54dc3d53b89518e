"""The calls that show photos to a user: /detect, and thumbnails of kept images."""

import base64

import pytest
from PIL import ImageDraw, ImageFilter
from typer.testing import CliRunner

from examples.orl import encoded, orl
from msdgr_client import Client
from msdgr_service.cli.main import app
from tests.service.clients import Grpc, Rest, outcome
from tests.support import astronaut, eye, face, opened, side_by_side

pytestmark = pytest.mark.usefixtures("tidy_server")


@pytest.mark.parametrize("kind", [Rest, Grpc])
def test_every_face_is_found_and_rated_and_nothing_is_stored(service, kind):
    client = kind(service, "absent")
    blurred = orl(39, 1).resize((184, 224)).filter(ImageFilter.GaussianBlur(4))
    poor, good = client.call("Detect", image=encoded(side_by_side(orl(5, 1), blurred)))["faces"]
    assert good["box"]["x"] < poor["box"]["x"]
    assert good["quality"] >= 0.5 > poor["quality"]
    assert not good.get("advice")
    assert "blurred" in poor["advice"]
    (iris,) = client.call("Detect", image=eye(0), modality="iris")["faces"]
    assert iris.get("live") is None
    assert outcome(client.call, "Detect", image=encoded(astronaut().crop((0, 400, 100, 500)))) == "no_face"
    assert outcome(client.call, "GetGallery") == "not_found"
    assert client.call("ListAudit")["entries"] == []


def test_a_door_s_key_is_not_told_whether_a_face_is_live(rest):
    (told,), (untold,) = (
        rest.holder(scope).call("Detect", image=face(5))["faces"] for scope in ("enroll", "match")
    )
    assert told["live"] is False  # ORL's photos have too little around the face.
    assert told["liveness_detail"]
    assert untold == told | {"live": None, "liveness_cause": None, "liveness_detail": None}


def test_the_command_prints_a_line_for_each_face(service, tmp_path):
    side_by_side(orl(5, 1), orl(39, 1)).save(tmp_path / "two.png")
    variables = {"MSDGR_URL": str(service.rest.base_url), "MSDGR_API_KEY": service.key}
    done = CliRunner().invoke(app, ["detect", str(tmp_path / "two.png")], env=variables)
    assert [line[:8] for line in done.stdout.splitlines()] == ["face at "] * 2


def test_a_thumbnail_is_the_face_and_needs_only_the_scope_photos(service, rest):
    rest.call("CreateGallery", keep_images=True)
    (template,) = rest.enroll("astronaut", encoded(astronaut()))["templates"]
    with Client(str(service.rest.base_url), rest.holder("photos").key) as client:
        image = client.get_image(template["template_id"], gallery=rest.gallery, thumbnail=True).image
    assert max(opened(image).size) <= 160
    assert rest.verify(image, "astronaut")["match"]
    served = Grpc(service, rest.gallery).call("GetImage", template_id=template["template_id"], thumbnail=True)
    assert base64.b64decode(served["image"]) == image


def test_a_covered_face_gets_advice_and_still_matches(rest):
    bare = astronaut().crop((100, 0, 350, 250))
    masked = bare.copy()
    ImageDraw.Draw(masked).rounded_rectangle((78, 118, 170, 185), 15, "lightblue")
    (plain,), (covered,) = (rest.call("Detect", image=encoded(each))["faces"] for each in (bare, masked))
    assert "covered" in covered["advice"]
    assert covered["quality"] < plain["quality"]
    rest.enroll("astronaut", encoded(bare))
    assert rest.verify(encoded(masked), "astronaut")["match"]
