import itertools
from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw, ImageFilter

from examples.orl import encoded, masked, orl
from msdgr.capture import geometry
from msdgr.evaluation.metrics import Scores
from tests.support import THRESHOLD, albums, astronaut, centre, face, refusal, score, side_by_side

FACE_CENTRE = np.array([223, 118])


def places(explanation, side):
    return np.array([(getattr(pair, side).x, getattr(pair, side).y) for pair in explanation.node_pairs])


def test_the_box_is_on_the_face(face_pack):
    sample = face_pack.extract(encoded(astronaut()))
    assert sample.face_count == 1
    assert centre(sample.box) == pytest.approx(FACE_CENTRE, abs=10)
    assert 75 < sample.box.width < 110


def test_a_face_that_fills_the_frame_is_matched(face_pack):
    close = astronaut().crop((180, 75, 268, 172)).resize((880, 970))
    assert score(face_pack, encoded(close), encoded(astronaut())) > THRESHOLD


def test_a_face_that_its_own_level_misses_is_found_between_the_levels(face_pack):
    detector, pixels = face_pack.extractor.detector, np.asarray(astronaut().crop((0, 0, 330, 330)))
    looks = itertools.count()

    def blind_at_first(canvas):
        return detector.proposer(canvas) - (0 if next(looks) else 100)

    (found,) = replace(detector, proposer=blind_at_first).find(pixels)
    assert found.centre == pytest.approx(detector.find(pixels)[0].centre, abs=5)


@pytest.mark.parametrize("corner", [(0, 0), (901, 433), (1790, 950)])
def test_a_60_pixel_face_in_a_1080p_frame_is_matched(face_pack, corner):
    frame = Image.fromarray(skimage.data.rocket()).resize((1920, 1080))
    frame.paste(astronaut().crop((110, 0, 340, 240)).resize((122, 127)), corner)
    sample = face_pack.extract(encoded(frame, "JPEG"))
    assert 50 < sample.box.height < 68
    assert centre(sample.box) == pytest.approx(np.add(corner, [60, 62]), abs=8)
    assert score(face_pack, encoded(frame, "JPEG"), encoded(astronaut())) > THRESHOLD


@pytest.mark.parametrize("degrees", [25, 90, 180, 270])
def test_a_turned_photo_is_explained_in_its_own_pixels(face_pack, degrees):
    upright, turned = (face_pack.extract(encoded(astronaut().rotate(angle))) for angle in (0, degrees))
    explanation = face_pack.explain(turned, upright.template)
    middle = np.full(2, 255.5)
    turn = geometry.similarity(middle, middle, 1, -np.radians(degrees))
    wanted = geometry.apply(turn, places(explanation, "reference"))
    assert np.linalg.norm(places(explanation, "probe") - wanted, axis=1).mean() < 4
    assert face_pack.compare(turned, [upright.template]).score[0] > THRESHOLD


def test_people_are_told_apart(face_pack):
    people = [
        [face_pack.extract(path.read_bytes(), "center") for path in album] for album in albums("lfw-sample")
    ]
    references = [samples[0].template for samples in people]
    table = np.array(
        [[face_pack.compare(probe, references).score for probe in samples[1:]] for samples in people]
    )
    same = np.broadcast_to(np.eye(50, dtype=bool)[:, None], table.shape)
    assert np.mean(table[same] >= THRESHOLD) > 0.85
    assert np.mean(table[~same] >= THRESHOLD) < 1e-3
    assert Scores(table[same], table[~same]).eer() < 0.02


def test_real_masks_are_seen_through_and_their_nodes_dropped(face_pack):
    people = albums("mfr2-sample")
    references = [face_pack.extract(album[0].read_bytes()).template for album in people]
    right, mouths = [], []
    for person, album in enumerate(people):
        for path in (path for path in album if path.name.startswith("masked")):
            probe = face_pack.extract(path.read_bytes())
            right.append(face_pack.compare(probe, references).score.argmax() == person)
            mouths += [
                r.visible for r in face_pack.explain(probe, references[person]).regions if r.name == "mouth"
            ]
    assert np.mean(right) >= 0.9
    assert np.mean(mouths) <= 0.1


def test_covering_the_mouth_and_nose_moves_the_weight_away_from_them(face_pack):
    def share_below(probe, reference):
        pairs = face_pack.explain(face_pack.extract(encoded(probe)), reference).node_pairs
        return sum(p.weight for p in pairs if p.kept and p.probe.y > 68) / sum(
            p.weight for p in pairs if p.kept
        )

    references = {person: face_pack.extract(face(person)).template for person in range(1, 11)}
    bare = np.mean([share_below(orl(person, 2), each) for person, each in references.items()])
    covered = np.mean([share_below(masked(orl(person, 2)), each) for person, each in references.items()])
    assert covered < bare / 3


def test_the_graph_score_follows_from_the_explanation(face_pack):
    probe, reference = face_pack.extract(encoded(masked(orl(5, 2)))), face_pack.extract(face(5)).template
    kept = [pair for pair in face_pack.explain(probe, reference).node_pairs if pair.kept]
    assert 10 < len(kept) < 100
    again = sum(pair.weight * pair.similarity for pair in kept) / sum(pair.weight for pair in kept)
    assert again == pytest.approx(face_pack.compare(probe, [reference]).graph_score[0], abs=1e-5)


def test_one_of_several_faces_is_chosen_as_asked(face_pack):
    group = encoded(side_by_side(orl(1, 1).resize((115, 140)), orl(2, 1), orl(3, 1)))
    largest, central = (face_pack.extract(group, choice) for choice in ("largest", "center"))
    assert largest.face_count == 3
    assert centre(largest.box)[0] < 145 < centre(central.box)[0] < 270
    assert refusal(face_pack.extract, group, "only").code == "several_faces"


def test_a_small_face_in_the_background_is_no_rival(face_pack):
    assert (
        face_pack.extract(encoded(side_by_side(orl(1, 1).resize((230, 280)), orl(2, 1))), "only").face_count
        == 2
    )


@pytest.mark.parametrize("name", ["coffee", "brick", "rocket", "text", "coins", "grass", "clock"])
def test_pictures_without_a_face_are_refused(face_pack, name):
    assert (
        refusal(face_pack.extract, encoded(Image.fromarray(getattr(skimage.data, name)()))).code == "no_face"
    )


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (2, 900), (640, 480)])
def test_blank_images_of_any_shape_are_refused(face_pack, size):
    assert refusal(face_pack.extract, encoded(Image.new("RGB", size, "grey"))).code == "no_face"


def test_quality_falls_and_says_why(face_pack):
    photo = astronaut().crop((110, 0, 340, 240))
    covered = photo.copy()
    ImageDraw.Draw(covered).rectangle((60, 112, 170, 190), "white")
    good = face_pack.extract(encoded(photo)).quality
    assert good > 0.4
    for poor, cause in [
        (photo.filter(ImageFilter.GaussianBlur(4)), "blurred"),
        (photo.resize((58, 60)), "too small"),
    ]:
        sample = face_pack.extract(encoded(poor))
        assert sample.quality < 0.25
        assert cause in sample.weakness
    assert "covered" in face_pack.extract(encoded(covered)).weakness


def test_a_mask_lowers_the_quality_of_most_faces(face_pack):
    photos = [orl(person, 1) for person in range(1, 11)]
    bare, covered = (
        np.array([face_pack.extract(encoded(each)).quality for each in side])
        for side in (photos, map(masked, photos))
    )
    assert np.median(bare - covered) > 0.1


@pytest.mark.parametrize("scale", [1.3, 2.5, 4])
def test_a_large_jpeg_gives_the_box_and_the_nodes_of_its_png(face_pack, scale):
    frame = Image.fromarray(skimage.data.rocket()).resize((3701, 1503))
    frame.paste(astronaut().resize((round(512 * scale),) * 2), (701, 103))
    jpeg, png = (
        face_pack.extract(encoded(frame, format, quality=92, compress_level=1)) for format in ("JPEG", "PNG")
    )
    assert centre(jpeg.box) == pytest.approx(centre(png.box), abs=0.04 * png.box.height)
    assert jpeg.measures["eye_distance"] == pytest.approx(png.measures["eye_distance"], rel=0.06)
    explanation = face_pack.explain(jpeg, png.template)
    apart = np.linalg.norm(places(explanation, "probe") - places(explanation, "reference"), axis=1)
    assert apart.mean() < 0.04 * png.box.height


def test_a_small_face_in_the_centre_is_found_beside_a_far_larger_one(face_pack):
    frame = Image.fromarray(skimage.data.rocket()).resize((1600, 900))
    frame.paste(astronaut().crop((130, 20, 320, 230)).resize((665, 735)), (0, 0))
    frame.paste(orl(9, 1).resize((69, 84)), (765, 408))
    assert centre(face_pack.extract(encoded(frame), "center").box) == pytest.approx([800, 450], abs=15)
    assert face_pack.extract(encoded(frame)).box.height > 300


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_pixels_give_the_same_template_as_their_file(face_pack, mode):
    photo = astronaut().convert(mode)
    from_pixels, from_file = (face_pack.extract(image) for image in (np.asarray(photo), encoded(photo)))
    assert from_pixels.template.to_bytes() == from_file.template.to_bytes()
    assert from_pixels.box == from_file.box


def test_a_batch_gives_each_image_its_own_sample_or_error(face_pack):
    images = [face(5), b"not an image", np.asarray(astronaut()), np.zeros((90, 90), np.uint8), face(9)]
    results = face_pack.extractor.extract_many(images)
    assert [results[1].code, results[3].code] == ["bad_image", "no_face"]
    for index in (0, 2, 4):
        alone = face_pack.extract(images[index])
        assert results[index].box == alone.box
        assert results[index].template.embedding == pytest.approx(alone.template.embedding, abs=1e-3)
    assert face_pack.extractor.extract_many([]) == []


def test_all_faces_of_a_group_are_extracted_from_one_detection(face_pack):
    people, extractor = (5, 9, 20), face_pack.extractor
    found = extractor.detect(encoded(side_by_side(*(orl(person, 1) for person in people))), every=True)
    samples = extractor.samples_of([extractor.align(found, each) for each in found.faces])
    references = [face_pack.extract(face(person)).template for person in people]
    left_to_right = sorted(samples, key=lambda sample: sample.box.x)
    assert [face_pack.compare(sample, references).score.argmax() for sample in left_to_right] == [0, 1, 2]
