import math

import pytest
from PIL import Image

from examples.orl import encoded, masked, orl
from msdgr.packs.manifest import Manifest
from msdgr.packs.pack import pack_folder
from tests.service.clients import refused
from tests.support import albums, eye, face, opened, side_by_side


def enrol_staff(client, count=6):
    for person in range(1, count + 1):
        client.enroll(f"p{person}", face(person))


def test_verify_knows_the_subject_and_not_a_stranger(client):
    enrolled = client.enroll("ann", face(1))["templates"][0]
    genuine, impostor = client.verify(face(1, 3), "ann"), client.verify(face(9), "ann")
    assert (genuine["match"], impostor["match"]) == (True, False)
    assert genuine["score"] >= genuine["threshold"] > impostor["score"]
    assert (genuine["fmr"], genuine["threshold"]) == pytest.approx((1e-4, 4))
    assert (genuine["template_id"], genuine["face_count"]) == (enrolled["template_id"], 1)
    assert genuine["decision_id"] != impostor["decision_id"]
    scales = Manifest.read(pack_folder("face")).layout.scales
    assert len(genuine["explanation"]["node_pairs"]) == sum(scale.nodes for scale in scales)


def test_two_images_are_verified_without_a_gallery(client):
    answer = client.verify(face(1, 3), reference_image=face(1), explain=False)
    assert answer["match"]
    assert answer.get("explanation") is None
    assert refused(client.subjects).code == "not_found"


def test_a_rate_past_the_calibration_data_says_so(client):
    usual, strict = (client.verify(face(1, 3), reference_image=face(1), fmr=fmr) for fmr in (1e-4, 1e-9))
    assert (usual["extrapolated"], strict["extrapolated"]) == (False, True)
    assert strict["threshold"] == pytest.approx(9)


def test_identify_names_the_subject_bare_or_masked_and_no_stranger(client):
    enrol_staff(client)
    client.enroll("p5", face(5, 3))
    for probe in (face(5, 2), encoded(masked(orl(5, 2)))):
        answer = client.identify(probe)
        assert (answer["match"], answer["subject_id"]) == (True, "p5")
        assert [candidate["match"] for candidate in answer["candidates"]] == [True] + [False] * 4
        assert len({candidate["subject_id"] for candidate in answer["candidates"]}) == 5
        assert answer["threshold"] == pytest.approx(-math.log10(1 - 0.999 ** (1 / 6)))
    stranger = client.identify(face(39), top_k=100)
    assert (stranger["match"], stranger.get("subject_id"), len(stranger["candidates"])) == (False, None, 6)
    votes = [candidate["scores"]["fapsm"] for candidate in stranger["candidates"]]
    assert votes == sorted(votes, reverse=True)


def test_a_search_s_threshold_follows_the_number_of_subjects(client):
    enrol_staff(client, 3)
    client.enroll("p2", face(2, 3))
    assert client.identify(face(39))["threshold"] == pytest.approx(-math.log10(1 - 0.999 ** (1 / 3)))


def test_a_search_scores_a_subject_as_a_verification_does(client):
    enrol_staff(client, 3)
    client.enroll("p2", face(2, 3))
    candidate, verified = client.identify(face(2, 2))["candidates"][0], client.verify(face(2, 2), "p2")
    assert candidate["score"] == pytest.approx(verified["score"], abs=1e-3)
    assert candidate["template_id"] == verified["template_id"]


def test_the_largest_face_of_a_probe_is_the_one_searched(client):
    enrol_staff(client, 2)
    answer = client.identify(encoded(side_by_side(orl(1, 3), orl(2, 2).resize((138, 168)))))
    assert (answer["subject_id"], answer["face_count"]) == ("p2", 2)


def test_an_unknown_gallery_is_an_error_and_an_emptied_one_is_not(client):
    assert refused(client.identify, face(1)).code == "not_found"
    client.enroll("ann", face(1))
    assert client.identify(face(1))["match"]
    assert refused(client.verify, face(1), "bob").code == "not_found"
    client.delete("ann")
    answer = client.identify(face(1))
    assert (answer["match"], answer["candidates"]) == (False, [])


def test_galleries_are_apart(client):
    client.enroll("ann", face(1))
    client.enroll("bob", face(9), gallery=client.gallery + "-b")
    assert [each["subject_id"] for each in client.identify(face(9))["candidates"]] == ["ann"]


def test_rank_1_on_lfw_with_one_photo_enrolled(rest):
    people = albums("lfw-sample")
    for album in people:
        rest.enroll(album[0].parent.name, album[0].read_bytes(), face="center")
    right = [
        rest.identify(path.read_bytes(), explain=False)["candidates"][0]["subject_id"] == path.parent.name
        for album in people
        for path in album[1:]
    ]
    assert sum(right) >= 0.95 * 150


def test_a_subject_has_a_face_and_both_eyes_and_a_delete_takes_them_all(client):
    client.enroll("ann", face(1))
    assert refused(client.verify, eye(0), "ann", modality="iris").code == "not_enrolled"
    client.enroll("ann", eye(0), eye(1), modality="iris")
    client.enroll("bob", eye(2), modality="iris")
    assert [each["modality"] for each in client.subject("ann")["templates"]] == ["face", "iris", "iris"]
    for side in (0, 1):
        assert client.verify(eye(side, 1), "ann", modality="iris")["match"]
        assert client.identify(eye(side, 1), modality="iris")["subject_id"] == "ann"
    assert not client.verify(eye(2, 1), "ann", modality="iris")["match"]
    assert [each["subject_id"] for each in client.subjects(modality="face")["subjects"]] == ["ann"]
    client.delete("ann")
    assert not client.identify(eye(0), modality="iris")["match"]
    assert not client.identify(face(1))["match"]


def test_a_face_and_an_iris_are_verified_together_and_both_must_agree(client):
    client.enroll("ann", face(1))
    client.enroll("ann", eye(0), modality="iris")
    both = client.verify(face(1, 3), "ann", iris_image=eye(0, 1), fmr=1e-6)
    assert both["match"]
    assert both["score"] == pytest.approx(2 * min(both["face_score"], both["iris"]["score"]))
    assert both["iris"]["explanation"]["node_pairs"] != both["explanation"]["node_pairs"]
    assert not client.verify(face(1, 3), "ann", iris_image=eye(4), fmr=1e-6)["match"]
    assert not client.verify(face(9), "ann", iris_image=eye(0, 1), fmr=1e-6)["match"]
    assert refused(client.verify, face(1, 3), "ann", iris_image=b"").detail.startswith("iris_image: ")
    images = {"reference_image": face(1), "iris_image": eye(0, 1), "reference_iris_image": eye(0)}
    assert client.verify(face(1, 3), **images)["score"] == pytest.approx(both["score"])


def test_a_tilted_eye_is_shortlisted_from_a_gallery_larger_than_the_shortlist(rest):
    """A mirrored or upside-down iris has an unrelated pattern, so it serves as another person's."""
    for number in range(16):
        rest.enroll(f"eye{number}", eye(number), modality="iris", force=True)
        for photo in range(4):
            for turn in (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.ROTATE_180):
                other = encoded(opened(eye(number, photo)).transpose(turn))
                rest.enroll(f"other {number} {photo} {turn}", other, modality="iris", force=True)
    named = []
    for number in range(16):
        tilted = opened(eye(number, 1)).convert("L").rotate(15 - number % 2 * 30, Image.Resampling.BICUBIC)
        answer = rest.identify(encoded(tilted), modality="iris", explain=False)
        named.append(answer["candidates"][0]["subject_id"] == f"eye{number}")
    assert sum(named) >= 15


def test_the_length_of_the_list_does_not_change_the_votes_between_two_matches(site):
    client = site()
    enrol_staff(client, 12)
    client.enroll("twin", face(1, 2), allow=["duplicate"])
    blurred = encoded(orl(1, 3).resize((46, 56)).resize((92, 112)))
    for probe in (face(1, 4), face(1, 6), blurred):
        short, full = (client.identify(probe, top_k=count)["candidates"][:2] for count in (2, 13))
        assert [each["match"] for each in short] == [True, True]
        assert [each["scores"]["fapsm"] for each in short] == pytest.approx(
            [each["scores"]["fapsm"] for each in full]
        )
