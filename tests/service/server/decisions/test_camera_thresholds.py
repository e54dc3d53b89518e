"""Each camera's own liveness threshold, at the doors. The model gives a redder image a higher score."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from examples.local_service import local_service
from examples.orl import encoded, orl
from msdgr_service.server.decisions.learning import learn_from_doors
from msdgr_service.store.galleries import camera_scores
from tests.service.clients import Direct, Grpc, Rest, outcome
from tests.service.server.decisions.test_door_liveness import write_colour_model
from tests.service.servers import eventually
from tests.service.stored import query, restored
from tests.support import face

PEOPLE, STRANGER, MODEL = (1, 5, 9, 12, 20), 39, 0.6
# Redness. A good print passes the model's threshold, and a poor camera's live faces do not.
LIVE, GOOD_PRINT, POOR_CAMERA = 0.25, 0.08, -0.1


def frame(person, redness, light=1.0):
    grey = np.asarray(ImageOps.expand(orl(person, 1), 40, (60, 60, 60))) * light
    return encoded(Image.fromarray((grey * [0.8, 0.8, 0.8 - redness]).astype(np.uint8)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_colour_model(tmp_path_factory.mktemp("model"))


def staffed(admin):
    for person in PEOPLE:
        admin.enroll(str(person), face(person))
    return admin.holder("match", liveness=None, rate_limit=0)


def visit(door, redness, people=PEOPLE * 5, camera="lobby", light=1.0, **fields):
    reasons = {
        door.identify(frame(each, redness, light), camera=camera, **fields)["reason"] for each in people
    }
    if isinstance(door, Direct):
        learn_from_doors(door.service)
    return reasons


def state(admin, light="day", camera="lobby"):
    (found,) = (
        each for each in admin.call("ListCameras")["cameras"]
        if (each["gallery"], each["camera"]) == (admin.gallery, camera)
    )  # fmt: skip
    return next(each for each in found["liveness"] if each["light"] == light)


def test_a_camera_learns_to_refuse_a_print_that_the_model_passes(site, model, database_url, exported):
    admin = site(liveness_model=model, database_url=database_url)
    door, good_print = staffed(admin), frame(5, GOOD_PRINT)
    assert visit(door, GOOD_PRINT, [5], camera="other") == visit(door, LIVE) == {"matched"}
    learnt = state(admin)
    assert (learnt["source"], learnt["refused"], learnt["suggested"]) == ("learnt", 0, None)

    replica = Direct(site(**admin.service.settings.model_dump(exclude_unset=True)).service, key=door.key)
    for server in (door, replica):
        for answer in (
            server.identify(good_print, camera="lobby"),
            server.verify(good_print, "5", camera="lobby"),
        ):
            assert (answer["reason"], answer["liveness_cause"]) == ("not_live", "attack")
    entry = admin.call("GetDecision", decision_id=answer["decision_id"])
    assert entry["details"]["liveness_threshold"] == learnt["threshold"]
    assert door.identify(good_print)["match"]
    assert visit(door, GOOD_PRINT, [5], camera="other") == {"matched"}
    # In dim light, live faces score as low as that print. They have a threshold of their own.
    assert visit(door, LIVE, [5], light=0.35) == {"matched"}
    assert (state(admin, "night")["visits"], state(admin, "night")["threshold"]) == (1, MODEL)

    admin.service.last_seen.save()
    copy, file = site(liveness_model=model), exported(admin)
    restored(copy, file)
    assert state(copy) == state(admin)
    copy.call("ResetThreshold", camera="lobby")
    restored(copy, file)
    assert (state(copy)["threshold"], state(copy)["visits"]) == (MODEL, 0)

    admin.call("DeleteGallery", erase_subjects=True)
    admin.call("CreateGallery")
    assert state(admin)["visits"] == 0


def test_only_some_visits_count(site, model, tmp_path):
    admin = site(liveness_model=model, data_dir=tmp_path / "data")
    door = staffed(admin)
    visit(door, LIVE, [STRANGER])
    visit(door, POOR_CAMERA, [STRANGER])
    visit(door, LIVE, [1], look=2)
    visit(door, POOR_CAMERA, [1], look=1, give_up=True)
    visit(admin, LIVE, [1], liveness="off")
    door.verify(frame(STRANGER, LIVE), "1", camera="lobby")
    door.verify(frame(1, LIVE), reference_image=face(1), camera="lobby")
    door.identify(encoded(orl(1, 1)), camera="lobby")  # too tight a crop
    learn_from_doors(admin.service)
    assert state(admin)["visits"] == 0

    door.verify(frame(1, POOR_CAMERA), "1", camera="lobby")
    visit(door, POOR_CAMERA, [5], look=1)
    visit(admin, LIVE, [9], liveness="observe")
    assert (state(admin)["visits"], round(state(admin)["refused"], 2)) == (3, 0.67)

    visit(door, LIVE, [1] * 16, camera="stream")
    assert (state(admin, camera="stream")["visits"], state(admin, camera="stream")["source"]) == (5, "model")

    # Another model, or another threshold of the operator's, starts from nothing.
    other = write_colour_model(tmp_path, threshold=0.7)
    admin.service.last_seen.save()
    changed = state(site(liveness_model=other, data_dir=tmp_path / "data"))
    assert (changed["visits"], changed["threshold"]) == (0, 0.7)

    admin.call("ForgetCamera", camera="stream")
    door.call("SendHeartbeat", camera="stream")
    assert state(admin, camera="stream")["visits"] == 0
    admin.call("DeleteGallery", erase_subjects=True)
    assert query(tmp_path, "SELECT * FROM camera_scores") == []


def test_new_labels_cannot_fill_the_database_or_push_out_a_threshold(site, model, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_scores, "MOST_ROWS", 2)
    admin = site(liveness_model=model, data_dir=tmp_path / "data")
    door = staffed(admin)
    visit(door, LIVE, [1])
    admin.call("AcceptThreshold", camera="lobby", light="day", threshold=0.9)
    for name in "abc":
        visit(door, LIVE, [1], camera=name)
    assert sorted(query(tmp_path, "SELECT camera FROM camera_scores")) == [("c",), ("lobby",)]


def test_a_poor_camera_stays_strict_until_an_admin_accepts_the_suggestion(model, tmp_path, quick_msdgr):
    with local_service(tmp_path, MSDGR_LIVENESS_MODEL=str(model)) as service:
        admin, name = Rest(service, "door"), "back/door"
        door, rpc = staffed(admin), Grpc(service, "door")

        def command(*arguments, **options):
            variables = {"MSDGR_URL": str(service.rest.base_url), "MSDGR_API_KEY": service.key}
            return quick_msdgr("cameras", *arguments, MSDGR_GALLERY="door", **variables, **options)

        assert visit(door, POOR_CAMERA, camera=name) == {"not_live"}
        suggested = eventually(lambda: state(rpc, camera=name).get("suggested"))
        assert "day threshold 0.6 (model), refuses 100% of " in command("list").stdout
        for light, value in (("day", suggested / 5), ("night", suggested), ("day", 0), ("dusk", 0.9)):
            refusal = outcome(rpc.call, "AcceptThreshold", camera=name, light=light, threshold=value)
            assert refusal == "invalid_request"
        assert outcome(admin.call, "ResetThreshold", camera="misspelt") == "not_found"
        assert visit(door, POOR_CAMERA, [1], camera=name) == {"not_live"}

        assert "The day threshold of back/door is now 0.0" in command("accept", name).stdout
        assert visit(door, POOR_CAMERA, PEOPLE, camera=name) == {"matched"}
        assert visit(door, 2 * POOR_CAMERA, [1], camera=name) == {"not_live"}
        (entry,) = admin.call("ListAudit", action="accept_threshold")["entries"]
        assert (entry["camera"], entry["details"]["before"]) == (name, MODEL)

        command("reset", name)
        assert visit(door, POOR_CAMERA, [1], camera=name) == {"not_live"}
        assert "Nothing is suggested" in command("accept", name, status=2).stderr
