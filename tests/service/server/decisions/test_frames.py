"""Several frames of one person in one call, and several templates of one subject."""

import pytest
from PIL import Image

from examples.orl import encoded
from msdgr.errors import Code, MsdgrError
from tests.service.clients import Direct, outcome, refused
from tests.service.stored import fill
from tests.support import eye, face

BLANK = encoded(Image.new("L", (92, 112), 128))


def both_calls(client, frames, subject_id, **fields):
    """Return the answers of /verify and /identify to the same frames."""
    fields |= {"more_images": frames[1:], "explain": False}
    return client.verify(frames[0], subject_id, **fields), client.identify(frames[0], **fields)


@pytest.mark.parametrize(("modality", "image", "ann", "other"), [("face", face, 5, 39), ("iris", eye, 0, 2)])
def test_frames_give_one_decision_and_unusable_ones_are_skipped(client, modality, image, ann, other):
    client.enroll("ann", image(ann, 1), modality=modality)
    frames = [b"junk", image(ann, 2), BLANK, image(ann, 3)]
    for answer in both_calls(client, frames, "ann", modality=modality):
        assert (answer["subject_id"], answer["frames_used"]) == ("ann", 2)
        assert answer["box"] == client.identify(frames[answer["frame"]], modality=modality)["box"]
        assert client.call("GetDecision", decision_id=answer["decision_id"])["details"]["frames_used"] == 2
    for answer in both_calls(client, [image(other, 2), image(other, 3)], "ann", modality=modality):
        assert (answer["reason"], answer["frames_used"]) == ("no_match", 2)
    assert len(client.call("ListAudit", action="verify")["entries"]) == 2


def test_multipart_repeats_the_part_image(rest):
    rest.enroll("ann", face(5))
    files = [("image", face(5, photo)) for photo in (2, 3, 4)]
    for path, fields in (("/verify", {"subject_id": "ann"}), ("/identify", {})):
        answer = rest.send("POST", path, data={"gallery": rest.gallery, **fields}, files=files)
        assert (answer["subject_id"], answer["frames_used"]) == ("ann", 3)


def test_twenty_copies_score_as_one_frame_and_more_are_refused(client):
    client.enroll("ann", face(5))
    one, twenty = (client.verify(face(5, 2), "ann", more_images=[face(5, 2)] * more) for more in (0, 19))
    assert (twenty["score"], twenty["frames_used"]) == (one["score"], 1)
    error = refused(client.identify, face(5, 2), more_images=[face(5, 2)] * 20)
    assert error.code == "invalid_request"
    assert "at most 20" in error.detail


def test_if_no_frame_can_be_used_the_error_has_the_most_common_cause(client):
    client.enroll("ann", face(5))
    error = refused(client.identify, BLANK, more_images=[b"junk", b"more junk"])
    assert error.code == "bad_image"
    assert all(words in error.detail for words in ("None of the 3 images", "image 1: ", "image 2: "))


def test_a_frame_is_not_skipped_for_lack_of_memory(new_services, monkeypatch):
    admin = Direct(services := new_services(lockout_after=1))
    admin.enroll("ann", face(5))
    door, extractor = admin.holder("match"), services.packs.defaults["face"].extractor
    results = [extractor.extract(face(39)), MsdgrError(Code.OVERLOADED, "There is no memory.")]
    with monkeypatch.context() as patch:
        patch.setattr(extractor, "extract_many", lambda *arguments: results)
        error = refused(door.verify, face(39), "ann", more_images=[face(5, 2)])
    assert (error.code, error.detail.endswith("Try again in 1 s.")) == ("overloaded", True)
    assert door.verify(face(39), "ann", more_images=[face(5, 2)])["match"]


def test_a_stranger_s_frames_add_nothing_to_one_frame_of_the_subject(rest):
    rest.enroll("ann", face(5))
    alone = rest.verify(face(5, 2), "ann")
    mixed = rest.verify(face(39, 1), "ann", more_images=[face(39, 2), face(39, 3), face(5, 2)])
    assert mixed["score"] < alone["score"]
    assert (mixed["frame"], mixed["scores"]) == (3, pytest.approx(alone["scores"], abs=1e-5))


def test_a_door_is_not_told_which_frame_of_a_stranger_came_closest(rest):
    rest.enroll("ann", face(5))
    door, strangers = rest.holder("match"), [face(39), face(9)]
    told = [
        [
            answer["frame"]
            for frames in (strangers, strangers[::-1])
            for answer in both_calls(key, frames, "ann")
        ]
        for key in (rest, door)
    ]
    assert (sorted(told[0]), told[1]) == ([0, 0, 1, 1], [0, 0, 0, 0])


def test_a_call_with_many_frames_counts_as_one_miss(new_services):
    admin = Direct(new_services(lockout_after=2))
    admin.enroll("ann", face(5))
    door, frames = admin.holder("match"), [face(39, photo) for photo in (2, 3)]
    assert [outcome(door.verify, face(39), "ann", more_images=frames) for _ in range(3)] == [
        None,
        None,
        "locked",
    ]


def test_a_search_scores_all_templates_of_a_shortlisted_subject(new_services):
    """The gallery is larger than the shortlist, and Ann's last template is not like the probe."""
    client = Direct(new_services())
    client.enroll("ann", face(5), face(5, 3), face(9), force=True)
    fill(client.service, "door", face(39), 300)
    frames = [face(5, 2), face(5, 4)]
    verified, identified = both_calls(client, frames, "ann")
    best = identified["candidates"][0]
    assert (best["subject_id"], best["score"]) == ("ann", pytest.approx(verified["score"], abs=1e-3))
    client.enroll("ann", face(5), face(5, 3), mode="replace")
    assert both_calls(client, frames, "ann")[0]["score"] > verified["score"] + 0.1
