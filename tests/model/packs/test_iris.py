from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageFilter, ImageOps

from examples.orl import encoded
from msdgr import Pack
from msdgr.evaluation.metrics import Scores
from msdgr.matching.pooling import Probe
from msdgr.matching.search import match_person
from tests.eyes import draw_eye, eye
from tests.support import THRESHOLD, albums, astronaut, centre, face, refusal, score, shared


@pytest.fixture(scope="module")
def first():
    """An image, and its iris's centre and radius."""
    drawn = draw_eye(0)
    return drawn.image, drawn.iris.x, drawn.iris.y, drawn.iris.radius


def all_scores(pack, samples, photos):
    """Return the genuine and the impostor scores. The samples are ordered by eye, with `photos` of each."""
    templates = [each.template for each in samples]
    table = np.array([pack.compare(probe, templates).score for probe in samples])
    eyes = np.arange(len(samples)) // photos
    same = eyes[:, None] == eyes
    return table[same & ~np.eye(len(samples), dtype=bool)], table[~same]


@pytest.mark.parametrize("pack_id", ["iris", "iris-gabor-1"])
def test_drawn_eyes_are_told_apart(pack_id):
    pack = Pack(pack_id)
    samples = [pack.extract(eye(number, photo)) for number in range(8) for photo in range(2)]
    genuine, impostor = all_scores(pack, samples, 2)
    assert impostor.max() < THRESHOLD < genuine.min()


@pytest.mark.parametrize(("pack_id", "most_eer"), [("iris", 0.03), ("iris-gabor-1", 0.1)])
def test_an_unseen_sensor_gives_no_more_than_the_known_false_matches(pack_id, most_eer):
    """The stated rate allows 0.6 false matches in these 6,000 comparisons, and each pack has 2.

    Sixteen eyes are too few to measure a rate of 1 in 10,000, so this test only keeps the count from
    growing. docs/measurements/irises.md has the rate on the whole set.
    """
    pack = Pack(pack_id)
    samples = [pack.extract(path.read_bytes()) for album in albums("mmu1-sample") for path in album]
    genuine, impostor = all_scores(pack, samples, 5)
    assert Scores(genuine, impostor).eer() <= most_eer
    assert len(impostor) == 6000
    assert (impostor >= THRESHOLD).sum() <= 2


def test_a_smooth_iris_scores_lower_for_the_same_similarity(iris_pack):
    sample = iris_pack.extract(eye(0))
    # Give each pair of neighbouring nodes the same features.
    nodes = tuple(scale[::2].repeat(2, axis=0) for scale in sample.template.nodes)
    smooth = replace(sample.template, nodes=nodes)
    as_it_is = iris_pack.compare(sample, [sample.template])
    smoothed = iris_pack.compare(replace(sample, views=(smooth,)), [smooth])
    assert smoothed.raw == pytest.approx(as_it_is.raw, abs=1e-4)
    assert smoothed.score[0] < as_it_is.score[0] - 3


def test_several_frames_and_references_match_only_their_own_eye(iris_pack):
    layout, calibration = iris_pack.manifest.layout, iris_pack.calibration.pairs
    samples = [[iris_pack.extract(eye(number, photo)) for photo in range(4)] for number in range(3)]
    for number, own in enumerate(samples):
        probe = Probe.of([each.views for each in own[:2]], layout, calibration)
        assert len(probe.pools) == 1
        scores = [match_person(probe, [each.template for each in other[2:]]).score for other in samples]
        assert [each > THRESHOLD for each in scores] == [other == number for other in range(3)]


@pytest.mark.parametrize("dilation", [0.25, 0.4, 0.6])
def test_the_circles_are_found_where_they_were_drawn(iris_pack, dilation):
    for number in range(3):
        drawn = draw_eye(number, dilation=dilation)
        sample = iris_pack.extract(np.asarray(drawn.image))
        assert centre(sample.box) == pytest.approx([drawn.iris.x, drawn.iris.y], abs=2.5)
        assert sample.measures["iris_radius"] == pytest.approx(drawn.iris.radius, rel=0.04)
        assert sample.measures["dilation"] == pytest.approx(dilation, abs=0.03)


@pytest.mark.parametrize(
    "change", [{"tilt": -15}, {"tilt": 15}, {"dilation": 0.55}, {"upper_lid": 0.3}], ids=str
)
def test_an_eye_matches_when_tilted_dilated_or_half_closed(iris_pack, change):
    for number in range(3):
        assert score(iris_pack, draw_eye(number, 1, **change).data, eye(number)) > THRESHOLD


def test_the_explanation_lies_on_the_iris_and_turns_with_it(iris_pack, first):
    image, x, y, radius = first
    turned = image.rotate(11, Image.Resampling.BICUBIC, center=(x, y))
    pairs = iris_pack.explain(
        iris_pack.extract(encoded(turned)), iris_pack.extract(eye(0)).template
    ).node_pairs
    ours, theirs = (
        np.array([complex(getattr(pair, side).x - x, getattr(pair, side).y - y) for pair in pairs])
        for side in ("probe", "reference")
    )
    assert 0.25 * radius < np.abs(ours).min() < np.abs(ours).max() < 1.02 * radius
    assert np.degrees(np.angle(ours / theirs)).mean() == pytest.approx(-11, abs=3)


def test_nodes_under_a_drooping_lid_are_dropped(iris_pack, first):
    image, _, y, radius = first
    drooping = image.copy()
    drooping.paste(190, (0, 0, image.width, int(y - 0.2 * radius)))
    probe, reference = iris_pack.extract(encoded(drooping)), iris_pack.extract(eye(0, 1)).template
    pairs = iris_pack.explain(probe, reference).node_pairs
    assert np.mean([pair.kept for pair in pairs if pair.probe.y < y - 0.35 * radius]) < 0.1
    assert np.mean([pair.kept for pair in pairs if pair.probe.y > y]) > 0.6
    assert iris_pack.compare(probe, [reference]).score[0] > THRESHOLD


FORMS = {
    "grey saved as RGB": lambda image, *_: encoded(image.convert("RGB"), "JPEG", quality=90),
    "grey BMP": lambda image, *_: encoded(image, "BMP"),
    "12 bits in 16": lambda image, *_: encoded(Image.fromarray(np.asarray(image, np.uint16) * 16)),
    "tinted by the camera": lambda image, *_: encoded(ImageOps.colorize(image, "black", "violet")),
    "dim": lambda image, *_: encoded(image.point(lambda value: value // 3)),
    "large": lambda image, *_: encoded(image.resize((1920, 1440), Image.Resampling.BICUBIC), "JPEG"),
    "filling the frame": lambda image, x, y, r: encoded(image.crop((x - r, y - r, x + r, y + r))),
    "off centre": lambda image, x, y, r: encoded(image.crop((x - 1.2 * r, y - 1.2 * r, *image.size))),
    "a quarter of the width": lambda image, x, y, r: encoded(
        Image.fromarray(np.pad(np.asarray(image), ((80, 0), (int(8 * r) - image.width, 0)), "edge"))
    ),
    "a seventh of the width": lambda image, x, y, r: encoded(
        Image.fromarray(
            np.pad(np.asarray(image), ((200, 200), (300, int(14 * r) - image.width - 300)), "edge")
        )
    ),
    "small and soft": lambda image, *_: encoded(image.filter(ImageFilter.GaussianBlur(1)).resize((240, 180))),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_eye_matches_however_it_is_framed_and_saved(iris_pack, first, form):
    assert score(iris_pack, FORMS[form](*first), eye(0, 1)) > THRESHOLD


def test_the_measures_show_blur_and_a_drooping_lid(iris_pack, first):
    sharp = iris_pack.extract(eye(0))
    soft = iris_pack.extract(encoded(first[0].filter(ImageFilter.GaussianBlur(3))))
    drooping = iris_pack.extract(draw_eye(0, upper_lid=0.2).data)
    assert soft.measures["sharpness"] < sharp.measures["sharpness"]
    assert drooping.measures["usable_area"] < 0.7 < sharp.measures["usable_area"] <= 1
    assert drooping.quality < sharp.quality


def test_blur_lowers_a_real_eye_s_quality(iris_pack):
    """Drawn eyes cannot show this: the network rates their pattern higher when it is blurred."""
    image = Image.open(albums("mmu1-sample")[0][0]).convert("L")
    sharp, soft = (
        iris_pack.extract(encoded(each)) for each in (image, image.filter(ImageFilter.GaussianBlur(2)))
    )
    assert soft.quality < sharp.quality


def test_a_closed_eye_is_refused(iris_pack):
    for number in range(8):
        closed = draw_eye(number, upper_lid=-1)
        assert refusal(iris_pack.extract, closed.data).code in ("no_iris", "low_quality")


def test_what_is_not_an_eye_is_refused(iris_pack):
    pictures = [
        Image.fromarray(getattr(skimage.data, name)()) for name in ("coins", "coffee", "moon", "clock")
    ]
    pictures += [astronaut(), astronaut().convert("L")]
    pictures += [
        Image.new("L", size, grey) for size, grey in (((640, 480), 0), ((320, 240), 128), ((1, 900), 9))
    ]
    for data in [*map(encoded, pictures), *(face(person) for person in range(1, 41))]:
        assert refusal(iris_pack.extract, data).code in ("no_iris", "low_quality")


def test_an_eye_in_visible_light_asks_for_near_infrared(iris_pack, first):
    image, x, y, radius = first
    rows, columns = np.ogrid[: image.height, : image.width]
    iris = Image.fromarray(np.hypot(columns - x, rows - y) < radius)
    blue, skin = (ImageOps.colorize(image, "black", light) for light in ("#70b0ff", "#ffd0b0"))
    assert "near-infrared" in refusal(iris_pack.extract, encoded(Image.composite(blue, skin, iris))).detail


def close_up(portrait, x, y, width):
    """Return a part of a photo as a grey, enlarged and sharpened image, like that of an iris camera."""
    part = portrait.convert("L").crop((x - width / 2, y - width * 3 / 8, x + width / 2, y + width * 3 / 8))
    return np.asarray(
        part.resize((320, 240), Image.Resampling.LANCZOS).filter(ImageFilter.UnsharpMask(4, 150, 0))
    )


def assert_refused_as_visible_light(pack, images):
    """Every image must be refused, and the check for visible light must be what refuses some of them."""
    details = [refusal(pack.extract, image).detail for image in images]
    assert any("visible light" in detail for detail in details)


def test_a_visible_light_eye_saved_in_grey_is_refused(iris_pack):
    eyes = [close_up(astronaut(), x, y, width) for x, y in ((203, 101), (247, 103)) for width in (24, 32, 40)]
    assert_refused_as_visible_light(iris_pack, eyes)


def test_real_portraits_and_their_eyes_are_refused_in_grey(iris_pack):
    portraits = [Image.open(path) for path in sorted(shared("data/lfw-sample").glob("*/*_0001.jpg"))]
    assert_refused_as_visible_light(iris_pack, [close_up(each, 104, 113, 32) for each in portraits])
    assert_refused_as_visible_light(iris_pack, [close_up(each, 125, 125, 110) for each in portraits])
