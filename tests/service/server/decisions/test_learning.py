"""A gallery that learns from its doors. This liveness model calls only a reddish image live."""

import hashlib
import uuid
from contextlib import closing

import onnx
import pytest
from PIL import ImageOps

from examples.orl import encoded, masked, orl
from msdgr import Pack
from msdgr.matching.learning import MOST_GAIN, MOST_LEARNT
from msdgr.packs.liveness import NETWORK_FILE, LivenessManifest
from msdgr_service.common.settings import Settings
from msdgr_service.server.admin.master_key import rotate_master_key
from msdgr_service.server.decisions import learning
from msdgr_service.server.packs.reextract import reextract
from msdgr_service.server.services import FACES_TO_LEARN, Services
from tests.service.clients import Direct, outcome
from tests.service.server.decisions.test_door_liveness import RED_MINUS_BLUE, live, printed, tint
from tests.service.servers import eventually
from tests.service.stored import ACTOR, query, restored
from tests.support import astronaut, face

ANN, BOB = 5, 9


@pytest.fixture(scope="module")
def liveness_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("liveness")
    onnx.save(onnx.parser.parse_model(RED_MINUS_BLUE), folder / NETWORK_FILE)
    LivenessManifest(side=16, zooms=(1,), threshold=0.6).write(folder)
    return folder


@pytest.fixture(scope="module")
def services(liveness_model):
    with closing(Services(Settings(data_dir=liveness_model / "data", liveness_model=liveness_model))) as made:
        yield made


def with_ann(client, **settings):
    client.call("CreateGallery", **{"learn": True, "liveness": "require", "keep_images": True, **settings})
    client.enroll("ann", face(ANN))
    return client


@pytest.fixture
def door(services):
    return with_ann(Direct(services, uuid.uuid4().hex))


def learnt(client, subject_id="ann"):
    """Do the work of the server's background thread, and return the ids of the subject's learnt templates."""
    learning.learn_from_doors(client.service)
    return [each["template_id"] for each in client.subject(subject_id)["templates"] if each["learnt"]]


def teach(client, *photos):
    for photo in photos:
        assert client.verify(live(ANN, photo), "ann")["match"]
    return learnt(client)


def test_both_calls_teach_a_template_that_has_no_image_and_is_audited(door):
    decisions = [
        door.verify(live(ANN, 2), "ann"),
        door.identify(printed(BOB), more_images=[live(ANN, 3), live(ANN, 4)]),
    ]
    assert len(door.subject("ann")["templates"]) == 1  # The calls themselves have stored nothing.
    ids = learnt(door)
    enrolled, *others = door.subject("ann")["templates"]
    assert [(each["learnt"], each["image_kept"]) for each in (enrolled, *others)] == [
        (False, True),
        (True, False),
        (True, False),
    ]
    assert door.call("GetTemplate", template_id=ids[0]) == others[0]
    assert outcome(door.call, "GetImage", template_id=ids[0]) == "not_found"
    entries = door.call("ListAudit", action="learn_template")["entries"][::-1]
    assert [each["subject"]["template_id"] for each in entries] == ids
    assert [each["details"] for each in entries] == [
        {"decision_id": each["decision_id"], "admitted_by": enrolled["template_id"], "replaced": None}
        for each in decisions
    ]
    report = door.call("ReportPerson", subject_id="ann")
    assert door.subject("ann") in report["subjects"]
    assert all(entry in report["audit"] for entry in entries)


def test_pages_of_templates_have_each_learnt_one_once(door):
    teach(door, 2, 3, 4)
    first = door.call("ListTemplates", limit=3)
    last = door.call("ListTemplates", limit=3, cursor=first["next_cursor"])
    assert last["next_cursor"] is None
    by_id = sorted(door.subject("ann")["templates"], key=lambda each: each["template_id"])
    assert first["templates"] + last["templates"] == by_id
    assert door.call("ListTemplates", modality="iris")["templates"] == []


@pytest.mark.parametrize("settings", [{"learn": False}, {"liveness": "observe"}, {"liveness": "off"}])
def test_nothing_is_learnt_without_the_setting_and_a_required_check(services, settings):
    door = with_ann(Direct(services, uuid.uuid4().hex), **settings)
    assert door.identify(live(ANN, 2))["match"]
    assert teach(door, 2) == []


def test_nothing_is_learnt_from_a_frame_without_colour(door):
    grey = ImageOps.expand(orl(ANN, 2), 40, (60, 60, 60)).convert("L")
    evenly_red = ImageOps.colorize(grey, black=(60, 0, 0), white=(255, 195, 195))
    assert door.verify(encoded(evenly_red), "ann")["match"]
    assert learnt(door) == []
    assert teach(door, 2)


def test_nothing_is_learnt_from_a_refusal_or_two_images(door):
    assert door.verify(printed(ANN, 2), "ann")["reason"] == "not_live"
    assert door.verify(live(BOB), "ann")["reason"] == "no_match"
    assert not door.holder("match", groups=["lab"]).verify(live(ANN, 2), "ann")["match"]
    compared = door.verify(live(ANN, 2), reference_image=face(ANN))
    assert compared["match"]
    assert learnt(door) == []


def test_a_face_that_also_matches_another_subject_is_not_learnt(door):
    door.enroll("her twin", face(ANN, 3), force=True)
    assert teach(door, 2) == []


CHANGES = {
    "suspended": lambda door: door.update("ann", suspended=True),
    "enrolled again": lambda door: (door.delete("ann"), door.enroll("ann", face(ANN))),
    "given a new photo": lambda door: door.enroll("ann", face(ANN, 3), mode="replace"),
    "no longer learning": lambda door: door.call("UpdateGallery", learn=False),
    "in a new gallery": lambda door: (door.call("DeleteGallery", erase_subjects=True), with_ann(door)),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("moment", ["_plan", "_store"])
def test_a_change_after_the_call_stops_the_learning(door, monkeypatch, change, moment):
    step, waiting = getattr(learning, moment), [CHANGES[change]]

    def after_the_change(*arguments):
        while waiting:
            waiting.pop()(door)
        return step(*arguments)

    if moment == "_store":
        monkeypatch.setattr(learning, moment, after_the_change)
    assert door.verify(live(ANN, 2), "ann")["match"]
    if moment == "_plan":
        waiting.pop()(door)
    assert learnt(door) == []
    assert not waiting


def test_the_queue_is_bounded_and_learning_leaves_the_caches_valid(door, services):
    door.verify(live(ANN, 2), "ann")
    services.faces_to_learn.extend([services.faces_to_learn[0]] * 2 * FACES_TO_LEARN)
    assert len(services.faces_to_learn) == FACES_TO_LEARN
    services.faces_to_learn.clear()
    versions = services.store.versions()
    assert len(teach(door, 2, 2)) == 1
    assert services.store.versions() == versions


def test_a_subject_keeps_at_most_eight(door):
    ids = teach(door, *range(2, 11))
    assert len(ids) == MOST_LEARNT


def test_a_learnt_template_lets_in_a_face_that_was_refused_but_is_no_reference_for_an_enrolment(door):
    hard = tinted_mask(ANN, 9)
    plain = door.verify(hard, "ann")["score"]
    rate = 10 ** -(plain + 0.2)
    assert not door.verify(hard, "ann", fmr=rate)["match"]
    assert not door.identify(hard, fpir=rate)["match"]
    teach(door, *range(2, 9))
    for answer in (door.verify(hard, "ann", fmr=rate), door.identify(hard, fpir=rate)):
        assert answer["match"]
    assert door.verify(hard, "ann")["score"] <= plain + MOST_GAIN + 1e-6
    door.call("UpdateGallery", fmr=rate)
    assert outcome(door.holder("enroll").enroll, "ann", hard) == "forbidden"


def tinted_mask(person, photo):
    return encoded(tint(masked(orl(person, photo)).convert("L").convert("RGB"), is_live=True))


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_learnt_templates_go_with_the_photo_that_admitted_them(site, liveness_model, request, database):
    url = request.getfixturevalue("postgres_url") if database == "postgresql" else None
    door = with_ann(site(liveness_model=liveness_model, database_url=url))
    first, second = teach(door, 2, 3)
    door.call("DeleteTemplate", template_id=first)
    door.enroll("ann", face(ANN), face(ANN, 4), mode="replace")
    assert learnt(door) == [second]
    door.enroll("ann", face(ANN, 4), mode="replace")
    assert learnt(door) == []
    assert teach(door, 2)
    door.call("UpdateGallery", learn=False)
    door.call("UpdateGallery", learn=True)
    assert learnt(door) == []
    assert teach(door, 2)
    door.call("DeleteTemplate", template_id=door.subject("ann")["templates"][0]["template_id"])
    assert door.subject("ann")["templates"] == []


def test_a_list_s_new_photo_and_an_erasure_leave_no_learnt_row(new_services, liveness_model, tmp_path):
    door = Direct(new_services(liveness_model=liveness_model))
    door.call("CreateGallery", learn=True, liveness="require")

    def sync(photo):
        hashes = [hashlib.sha256(photo).hexdigest()]
        door.call("ImportSubject", subject_id="ann", images=[photo], image_hashes=hashes, list_name="hr")

    sync(face(ANN))
    ids = teach(door, 2)
    sync(face(ANN))
    assert learnt(door) == ids != []
    ((sealed,),) = query(tmp_path, "SELECT sealed_template FROM learnt")
    assert b"embedding" not in sealed
    sync(face(ANN, 3))
    assert learnt(door) == []
    assert teach(door, 2)
    door.call("ErasePerson", subject_id="ann")
    assert query(tmp_path, "SELECT * FROM learnt") == []


def test_an_export_holds_them_and_brings_back_none_that_was_deleted(site, liveness_model, exported):
    door = with_ann(site(liveness_model=liveness_model))
    first, second = teach(door, 2, 3)
    rotate_master_key(door.service, ACTOR)
    old, ann = exported(door), door.subject("ann")
    restored(copy := site(), old, old)
    assert copy.subject("ann") == ann

    door.call("DeleteTemplate", template_id=first)
    restored(copy, exported(door, erasures_only=True), old)
    assert learnt(copy) == [second]
    door.call("UpdateGallery", learn=False)
    door.call("UpdateGallery", learn=True)
    restored(door, old)
    assert learnt(door) == []

    assert teach(door, 4)
    taught = exported(door)
    door.enroll("ann", face(ANN, 5), mode="replace")
    restored(copy, taught, exported(door), taught)
    assert copy.subject("ann") == door.subject("ann")
    assert learnt(copy) == []


def test_a_move_to_another_pack_drops_them_and_adding_patches_keeps_them(door, services, face_pack):
    ids = teach(door, 2)
    reextract(services, ACTOR, door.gallery, face_pack)
    assert learnt(door) == ids != []
    door.verify(live(ANN, 3), "ann")
    assert reextract(services, ACTOR, door.gallery, Pack("face-2")) == (1, 0)
    assert learnt(door) == []
    assert door.verify(live(ANN, 2), "ann")["match"]


def test_a_server_learns_by_itself_with_the_shipped_liveness_model(client):
    assert not client.call("CreateGallery", liveness="require")["learn"]
    assert client.call("UpdateGallery", learn=True)["learn"]
    client.enroll("eileen", encoded(astronaut()))
    assert client.identify(encoded(ImageOps.mirror(astronaut())))["match"]
    eventually(lambda: [each["learnt"] for each in client.subject("eileen")["templates"]] == [False, True])


def test_the_commands_set_learn_and_mark_learnt_templates(rest, quick_msdgr):
    quick_msdgr("galleries", "create", rest.gallery, "--learn", "--liveness", "require")
    rest.enroll("eileen", encoded(astronaut()))
    rest.verify(encoded(ImageOps.mirror(astronaut())), "eileen")
    eventually(lambda: quick_msdgr("templates", "list").stdout.count("\tlearnt\n") == 1)
    quick_msdgr("galleries", "update", rest.gallery, "--no-learn")
    assert "learnt" not in quick_msdgr("templates", "list").stdout


def test_a_wrong_match_takes_back_what_it_taught_even_if_that_still_waits(door):
    kept = teach(door, 2)
    wrong = door.verify(live(ANN, 3), "ann")["decision_id"]
    assert len(learnt(door)) == 2
    assert door.call("MarkWrong", decision_id=wrong) == {"templates_removed": 1}
    waiting = door.identify(live(ANN, 4))["decision_id"]
    assert door.call("MarkWrong", decision_id=waiting) == {"templates_removed": 0}
    assert learnt(door) == kept


def test_a_face_that_was_not_live_cannot_be_enrolled_from_its_snapshot(door):
    door.call("UpdateGallery", snapshot_hours=1)
    attack = door.identify(printed(ANN))["decision_id"]
    assert outcome(door.call, "EnrollSnapshot", decision_id=attack, subject_id="ann") == "invalid_request"
