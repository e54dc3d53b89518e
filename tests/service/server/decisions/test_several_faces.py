"""`max_faces` decides for each face of an image, and `camera` labels a decision."""

import base64
import io

import pytest
from PIL import Image, ImageFilter

from examples.orl import encoded, orl
from msdgr.packs import face as face_module
from msdgr_service.grpc import matcher_pb2 as pb
from tests.service.clients import refused
from tests.support import eye, face, side_by_side


def photo(person, scale=1.0):
    image = orl(person, 3).convert("RGB")
    return image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BICUBIC)


def blurred(image):
    """Return a face that is still found, but is too blurred to be matched."""
    return image.filter(ImageFilter.GaussianBlur(7))


def crowd():
    """Return Ann, a larger stranger, and Bob, who is the smallest."""
    return encoded(side_by_side(photo(1, 1.3), photo(5, 2), photo(9)))


@pytest.fixture
def staffed(rest):
    rest.enroll("ann", face(1))
    rest.enroll("bob", face(9))
    return rest


def test_employees_behind_a_larger_stranger_are_named_and_each_face_is_audited(client):
    client.enroll("ann", face(1))
    client.enroll("bob", face(9))
    door = client.holder("match")
    answer = door.identify(crowd(), max_faces=5, camera="Süd 1")
    faces = answer.pop("faces")
    assert [(each.get("subject_id"), each["reason"]) for each in faces] == [
        (None, "no_match"),
        ("ann", "matched"),
        ("bob", "matched"),
    ]
    assert answer == faces[0]
    assert not any(each.get("candidates") or "threshold" in each for each in faces)
    assert len({each["decision_id"] for each in faces}) == 3
    for each in faces:
        entry = client.call("GetDecision", decision_id=each["decision_id"])
        assert entry["reason"] == each["reason"]
        assert (entry["details"]["face_count"], entry["camera"]) == (3, "Süd 1")


@pytest.mark.parametrize("sizes", [(2, 1.3), (1.3, 2)])
def test_of_two_faces_that_are_like_one_subject_only_the_better_one_is_named(staffed, sizes):
    enrolled = orl(1, 1).convert("RGB")
    better = enrolled.resize((round(enrolled.width * sizes[0]), round(enrolled.height * sizes[0])))
    assert staffed.identify(encoded(photo(1, sizes[1])))["subject_id"] == "ann"
    faces = staffed.identify(encoded(side_by_side(better, photo(1, sizes[1]), photo(9))), max_faces=3)[
        "faces"
    ]
    from_the_left = sorted(faces, key=lambda each: each["box"]["x"])
    assert [each["subject_id"] for each in from_the_left] == ["ann", None, "bob"]
    assert not any(each["match"] for each in from_the_left[1]["candidates"])


def test_a_face_s_other_candidates_do_not_match_as_the_subject_whom_another_face_is(staffed):
    staffed.enroll("twin", face(1, 3), force=True)
    image = encoded(side_by_side(orl(1, 1).convert("RGB"), photo(1)))
    faces = staffed.identify(image, max_faces=2, explain=False)["faces"]
    matched = [[each["subject_id"] for each in own["candidates"] if each["match"]] for own in faces]
    assert sorted(matched) == [["ann"], ["twin"]]


def test_only_the_largest_faces_are_decided_but_all_are_counted(staffed):
    faces = staffed.identify(crowd(), max_faces=2, explain=False)["faces"]
    assert [(each["subject_id"], each["face_count"]) for each in faces] == [(None, 3), ("ann", 3)]
    assert faces[1]["candidates"][0]["score"] >= faces[1]["threshold"]


def test_without_max_faces_the_answer_has_no_new_field(staffed):
    plain, listed = staffed.identify(face(1, 3)), staffed.identify(face(1, 3), max_faces=1)
    assert not {"faces", "unusable", "live", "liveness_score", "liveness_detail"} & set(plain)
    assert listed["faces"][0]["candidates"] == plain["candidates"]


def test_a_larger_face_that_cannot_be_used_does_not_hide_an_employee(staffed):
    image = encoded(side_by_side(blurred(photo(5, 2)), photo(1)))
    assert refused(staffed.identify, image).code == "low_quality"
    assert refused(staffed.identify, image, max_faces=1).code == "low_quality"
    answer = staffed.identify(image, max_faces=2)
    assert (answer["match"], answer["reason"], answer["frames_used"]) == (False, "no_match", 0)
    assert [(each["subject_id"], "unusable" in each) for each in answer["faces"]] == [
        (None, True),
        ("ann", False),
    ]
    assert staffed.call("GetDecision", decision_id=answer["decision_id"])["subject"] is None


def test_each_face_gets_a_snapshot_of_its_own(staffed):
    staffed.call("UpdateGallery", snapshot_hours=1)
    faces = staffed.identify(crowd(), max_faces=3, explain=False)["faces"]
    snapshots = [staffed.call("GetSnapshot", decision_id=each["decision_id"])["image"] for each in faces]
    named = [staffed.identify(base64.b64decode(each))["subject_id"] for each in snapshots]
    assert named == [None, "ann", "bob"]


def test_an_image_without_a_face_is_refused_as_without_max_faces(staffed):
    assert refused(staffed.identify, encoded(Image.new("RGB", (99, 99))), max_faces=3).code == "no_face"
    assert refused(staffed.identify, b"text", max_faces=3).code == "bad_image"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"max_faces": 0}, "max_faces"),
        ({"max_faces": 21}, "max_faces"),
        ({"max_faces": 2, "more_images": [b"another"]}, "only one image"),
        ({"max_faces": 2, "modality": "iris"}, "only for faces"),
        ({"camera": "x" * 65}, "camera"),
        ({"camera": "a\nb"}, "control characters"),
        ({"camera": ".."}, "camera"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(rest, fields, words):
    error = refused(rest.identify, face(1), **fields)
    assert error.code == "invalid_request"
    assert words in error.detail


def test_one_face_may_have_several_frames_or_be_an_iris(staffed):
    (only,) = staffed.identify(face(1, 3), more_images=[face(1, 4)], max_faces=1)["faces"]
    assert (only["subject_id"], only["frames_used"]) == ("ann", 2)
    staffed.enroll("ann", eye(0), modality="iris")
    assert staffed.identify(eye(0), modality="iris", max_faces=1)["faces"][0]["subject_id"] == "ann"


def test_a_verification_keeps_its_camera(staffed):
    answer = staffed.verify(face(1, 3), "ann", camera="lobby")
    assert staffed.call("GetDecision", decision_id=answer["decision_id"])["camera"] == "lobby"


def test_a_frame_of_a_stream_takes_max_faces(staffed, rpc):
    frame = pb.IdentifyStreamRequest(gallery=rpc.gallery, image=crowd(), max_faces=3, explain=False)
    with rpc.channel() as channel:
        method = channel.stream_stream("/msdgr.v1.Matcher/IdentifyStream")
        (reply,) = method(iter([frame.SerializeToString()]), 60, [("authorization", rpc.authorization)])
    faces = pb.IdentifyStreamResponse.FromString(reply).result.faces
    assert [each.subject_id for each in faces] == ["", "ann", "bob"]


def test_a_large_photo_is_decoded_once_more_and_its_faces_are_one_batch(face_pack, monkeypatch):
    canvas, file = Image.new("RGB", (2000, 1200), (60, 60, 60)), io.BytesIO()
    canvas.paste(side_by_side(*(photo(person, 1.5) for person in (1, 5, 9, 12))), (600, 400))
    canvas.save(file, "JPEG", quality=92)
    extractor, decodings, batches = face_pack.extractor, [], []
    decode, templates_of = face_module.decode_reduced, extractor.templates_of
    monkeypatch.setattr(face_module, "decode_reduced", lambda *given: decodings.append(1) or decode(*given))
    monkeypatch.setattr(
        extractor, "templates_of", lambda *given: batches.append(len(given[0])) or templates_of(*given)
    )
    boxes = [each.box for each in extractor.extract_faces(file.getvalue(), 20)]
    assert (len(decodings), batches) == (2, [4])
    assert sorted(int(box.x + box.width / 2 - 630) // 168 for box in boxes) == [0, 1, 2, 3]
