"""Covered faces are found, are called covered, and have a lower quality than the same faces bare."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from benchmarks.accuracy.hard_photos import sample_of
from examples.orl import encoded, orl
from msdgr.capture.face.quality import COVERED, OTHERWISE, with_cover
from msdgr_service.server.decisions.detect import GOOD_QUALITY
from msdgr_service.server.enrolment.check import MIN_QUALITY
from tests.support import albums, opened, side_by_side

# Boxes on a photo of LFW, whose eyes are near (104, 113) and (146, 113).
COVERS = {
    "mask": [(80, 128, 170, 195)],
    "sunglasses": [(88, 103, 121, 126), (129, 103, 162, 126)],
    "veil": [(60, 35, 190, 99), (60, 126, 190, 230), (60, 35, 84, 230), (166, 35, 190, 230)],
    "phone": [(60, 80, 123, 205)],
}
HEADSCARF = [(55, 30, 195, 80), (55, 192, 195, 250), (55, 30, 80, 250), (170, 30, 195, 250)]


def drawn(photo, boxes):
    photo = photo.convert("RGB")
    for box in boxes:
        ImageDraw.Draw(photo).rounded_rectangle(box, 9, (35, 30, 45))
    return photo


@pytest.fixture(scope="module")
def photos():
    return [opened(album[0].read_bytes()) for album in albums("lfw-sample")[:12]]


@pytest.fixture(scope="module")
def bare(face_pack, photos):
    return [face_pack.extract(np.asarray(photo), "center") for photo in photos]


@pytest.mark.parametrize("cover", COVERS)
def test_a_cover_is_named_and_lowers_the_quality(face_pack, photos, bare, cover):
    for photo, plain in zip(photos, bare, strict=True):
        sample = face_pack.extract(np.asarray(drawn(photo, COVERS[cover])), "center")
        assert COVERED in sample.weakness
        assert sample.quality < min(plain.quality, GOOD_QUALITY)


def test_bare_faces_and_headscarves_are_not_called_covered(face_pack, photos, bare):
    scarves = [face_pack.extract(np.asarray(drawn(photo, HEADSCARF)), "center") for photo in photos]
    beards_and_glasses = [face_pack.extract(encoded(orl(person, 1))) for person in (2, 6, 11, 14, 28, 31, 37)]
    assert not [each for each in bare + scarves + beards_and_glasses if COVERED in each.weakness]


def test_real_masks_are_called_covered(face_pack):
    paths = [path for album in albums("mfr2-sample") for path in album][:40]
    called = [COVERED in sample_of(face_pack, path.read_bytes()).weakness for path in paths]
    assert called == [path.name.startswith("masked") for path in paths]


@pytest.mark.parametrize("quality", [0.1, 0.249, 0.25, 0.26, 1])
def test_a_cover_always_gets_advice_and_never_causes_a_refusal(quality):
    lowered, advice = with_cover(quality, OTHERWISE)
    assert advice == COVERED
    assert lowered < GOOD_QUALITY
    assert (lowered < MIN_QUALITY) == (quality < MIN_QUALITY)


def test_a_covered_face_that_is_also_small_gets_both_pieces_of_advice(face_pack, photos):
    small = drawn(photos[0], COVERS["mask"]).resize((90, 90), Image.Resampling.LANCZOS)
    assert face_pack.extract(np.asarray(small)).weakness == f"{COVERED} The face is too small. Move closer."


def test_a_veiled_face_that_the_detector_doubts_is_chosen_over_a_smaller_bystander(face_pack, photos):
    chosen = []
    for photo in photos:
        group = np.asarray(side_by_side(drawn(photo, COVERS["veil"]), orl(5, 1).resize((60, 73))))
        largest = max(face_pack.extractor.detector.find(group), key=lambda face: face.area)
        chosen.append((largest.centre[0] < 250, face_pack.extract(group).box.x < 250))
    by_the_detector_alone, with_the_checker = np.sum(chosen, 0)
    assert with_the_checker > by_the_detector_alone
