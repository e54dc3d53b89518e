"""How /verify and /identify use a liveness model.

Most tests give the server a site's own model, which calls a reddish image live and a bluish one an attack.
So they do not depend on what the shipped model makes of one photo.
"""

import uuid
from contextlib import closing

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

from examples.orl import encoded, orl
from msdgr.errors import SetupError
from msdgr.packs.liveness import NETWORK_FILE, LivenessManifest
from msdgr_service.common.settings import Settings
from msdgr_service.server.services import Services
from tests.service.clients import Direct, outcome, refused
from tests.service.event_readers import read_events
from tests.support import astronaut, eye, face, side_by_side

ANN, BOB, STRANGER = 1, 9, 5
RED_MINUS_BLUE = """
<ir_version: 8, opset_import: ["" : 17]>
colour (uint8[batch, 1, 16, 16, 3] pixels) => (float[batch] logit) <float[3] weights = {0.2, 0, -0.2}> {
    values = Cast <to = 1> (pixels)
    means = ReduceMean <axes = [1, 2, 3], keepdims = 0> (values)
    logit = MatMul (means, weights)
}
"""


def tint(image, is_live):
    grey = np.asarray(ImageOps.expand(image, 40, (60, 60, 60)))
    return Image.fromarray((grey * ([1, 0.9, 0.8] if is_live else [0.8, 0.9, 1])).astype(np.uint8))


def tinted(person, photo, is_live):
    return tint(orl(person, photo), is_live)


def live(person, photo=3):
    return encoded(tinted(person, photo, True))


def printed(person, photo=3):
    return encoded(tinted(person, photo, False))


def write_colour_model(folder, threshold=0.6):
    onnx.save(onnx.parser.parse_model(RED_MINUS_BLUE), folder / NETWORK_FILE)
    LivenessManifest(side=16, zooms=(1,), threshold=threshold).write(folder)
    return folder


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = write_colour_model(tmp_path_factory.mktemp("liveness"))
    with closing(
        Services(Settings(data_dir=folder / "data", liveness_model=folder, lockout_after=3))
    ) as made:
        yield made


@pytest.fixture
def admin(services):
    client = Direct(services, uuid.uuid4().hex)
    client.enroll("ann", face(ANN))
    return client


def both_calls(door, first, *more, **fields):
    """Identify and verify at the same rate. By default, a search of one subject passes 1% of strangers."""
    return (
        door.identify(first, more_images=more, fpir=1e-4, **fields),
        door.verify(first, "ann", more_images=more, **fields),
    )


@pytest.mark.parametrize(
    ("asked", "key", "gallery", "reason", "is_live"),
    [
        ("off", "off", "off", "matched", None),
        ("observe", "off", "off", "matched", False),
        ("off", "observe", "off", "matched", False),
        ("off", "off", "observe", "matched", False),
        ("require", "off", "observe", "not_live", False),
        ("off", "require", "off", "not_live", False),
        ("observe", "observe", "require", "not_live", False),
    ],
)
def test_the_strictest_mode_holds(admin, asked, key, gallery, reason, is_live):
    admin.call("UpdateGallery", liveness=gallery)
    for answer in both_calls(admin.holder("match", liveness=key), printed(ANN), liveness=asked):
        assert (answer["reason"], answer.get("live")) == (reason, is_live)
        assert ("photo" in answer.get("liveness_detail", "")) == (is_live is False)
        assert "liveness_score" not in answer
        entry = admin.call("GetDecision", decision_id=answer["decision_id"])
        assert (entry["reason"], entry["details"].get("live")) == (reason, is_live)


def test_a_new_door_s_key_requires_live_faces_and_still_takes_irises(admin):
    admin.enroll("ann", eye(0), modality="iris")
    door = admin.holder("match", liveness=None)
    for image, reason in ((printed(ANN), "not_live"), (live(ANN), "matched")):
        answers = *both_calls(door, image, liveness="off"), door.verify(image, "ann", iris_image=eye(0))
        assert {each["reason"] for each in answers} == {reason}
    for answer in both_calls(door, eye(0), modality="iris"):
        assert (answer["match"], answer.get("live")) == (True, None)
    assert outcome(door.identify, eye(0), modality="iris", liveness="require") == "invalid_request"


def test_only_a_door_s_key_requires_liveness_by_default(client):
    for scopes, chosen, expected in (
        (["match"], None, ("require", True)),
        (["match", "match"], None, ("require", True)),
        (["match"], "off", ("off", False)),
        (["match"], "require", ("require", False)),
        (["match", "scores"], None, ("off", False)),
    ):
        key = client.holder(*scopes, liveness=chosen).call("GetOwnKey")
        assert (key["liveness"], key["liveness_faces_only"]) == expected


def test_a_live_person_passes_and_one_bad_frame_is_left_out(admin):
    frames = printed(ANN, 2), live(ANN, 3), live(ANN, 4)
    for answer in both_calls(admin, *frames, liveness="require"):
        assert (answer["subject_id"], answer["live"], answer["frames_used"]) == ("ann", True, 2)
        assert answer["frame"] in (1, 2)
        assert answer["liveness_score"] >= 0.6
        assert "liveness_detail" not in answer


def test_a_photo_gets_one_answer_whether_its_person_is_enrolled_suspended_or_unknown(admin):
    door, other = admin.holder("match", liveness="require"), Direct(admin.service, uuid.uuid4().hex)
    other.call("CreateGallery")

    def answer(**fields):
        return door.identify(printed(STRANGER), more_images=[printed(ANN)], **fields) | {"decision_id": ""}

    enrolled = answer()
    admin.update("ann", suspended=True)
    assert (enrolled["reason"], enrolled["subject_id"]) == ("not_live", None)
    assert enrolled == answer() == answer(gallery=other.gallery)


def test_a_key_with_scores_gets_no_name_or_score_for_a_photo(admin):
    searched, verified = both_calls(admin, printed(ANN), liveness="require")
    assert (searched["candidates"], searched["subject_id"]) == ([], None)
    assert (verified["score"], verified["subject_id"]) == (0, None)


def test_a_live_stranger_does_not_lend_liveness_to_a_photo(admin):
    strangers = [live(STRANGER, photo) for photo in (1, 2, 3, 4)]
    for answer in both_calls(admin, printed(ANN), *strangers, liveness="require"):
        assert (answer["reason"], answer["frames_used"]) == ("no_match", 4)
    alone, with_photo = (
        admin.verify(first, "ann", more_images=more, liveness="require")["score"]
        for first, *more in (strangers, [printed(ANN), *strangers])
    )
    assert with_photo == pytest.approx(alone, abs=0.01)
    for answer in both_calls(admin, *strangers, printed(ANN), liveness="observe"):
        assert (answer["subject_id"], answer["live"]) == ("ann", False)
    # One frame of the photo gets past the model, but most frames of that face do not.
    photos = printed(ANN, 1), printed(ANN, 4), live(ANN, 3)
    assert {each["reason"] for each in both_calls(admin, *photos, liveness="require")} == {"not_live"}
    mixed = both_calls(admin, *photos, *strangers, liveness="require")
    assert {each["reason"] for each in mixed} == {"no_match"}


def test_each_face_of_an_image_is_checked_by_itself(admin):
    admin.enroll("bob", face(BOB))
    image = encoded(side_by_side(tinted(ANN, 3, False), tinted(BOB, 3, True)))
    faces = admin.holder("match").identify(image, max_faces=2, liveness="require")["faces"]
    assert {(each["reason"], each["subject_id"]) for each in faces} == {
        ("not_live", None),
        ("matched", "bob"),
    }


def test_a_photo_of_the_subject_counts_towards_a_lockout_and_does_not_reset_it(admin):
    door = admin.holder("match", liveness="require")
    reasons = [door.verify(image, "ann")["reason"] for image in (live(BOB), live(BOB), printed(ANN))]
    assert reasons == ["no_match", "no_match", "not_live"]
    assert [outcome(door.verify, image, "ann") for image in (live(ANN), printed(ANN))] == ["locked"] * 2


def test_only_the_probe_of_two_images_is_checked(admin):
    assert admin.verify(live(ANN), reference_image=printed(ANN, 1), liveness="require")["match"]
    assert not admin.verify(printed(ANN), reference_image=live(ANN, 1), liveness="require")["match"]


def test_an_iris_is_refused_under_require_and_is_not_called_live(admin):
    admin.enroll("ann", eye(0), modality="iris")
    answer = admin.identify(eye(0), modality="iris", liveness="observe")
    assert (answer["match"], answer["live"], "iris" in answer["liveness_detail"]) == (True, False, True)
    door = admin.holder("match", liveness="require")
    for error in (
        refused(door.identify, eye(0), modality="iris"),
        refused(door.verify, eye(0), "ann", modality="iris"),
        refused(door.verify, live(ANN), "ann", iris_image=eye(0)),
    ):
        assert error.code == "invalid_request"
        assert "The key has liveness set to require" in error.detail


def test_a_server_does_not_start_with_a_folder_that_has_no_model(new_services, tmp_path):
    with pytest.raises(SetupError, match="not a liveness model's folder"):
        new_services(liveness_model=tmp_path)


def test_the_shipped_model_refuses_a_tight_crop_and_says_why(client):
    client.enroll("ann", tight := encoded(astronaut().crop((170, 65, 280, 185))))
    for answer in both_calls(client, tight, liveness="require"):
        assert (answer["reason"], answer["live"], answer["liveness_score"]) == ("not_live", False, 0)
        assert "Too little shows around the face" in answer["liveness_detail"]
        details = client.call("GetDecision", decision_id=answer["decision_id"])["details"]
        assert answer["liveness_cause"] == details["liveness_cause"] == "framing"
    told = {(each["liveness_cause"], each["liveness_detail"]) for each in read_events(client, 2)}
    assert told == {("framing", answer["liveness_detail"])}
    assert client.identify(encoded(astronaut()), liveness="observe")["liveness_score"] > 0
