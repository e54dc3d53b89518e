"""Photos that real cameras make: some must still match, and some must be refused."""

import shutil

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.accuracy.hard_photos import CHANGES, as_jpeg, sample_of
from examples.orl import encoded, orl
from msdgr import Pack, SetupError
from msdgr.capture.face.backlight import is_backlit
from msdgr.capture.face.lighting import brighten, relight
from msdgr.matching.cohort import Cohort
from msdgr.matching.graph import Stack
from msdgr.matching.pooling import Probe
from msdgr.matching.search import match_subjects
from msdgr.packs.face import CHECKER_FILE, CHECKER_FOLDER
from msdgr.packs.manifest import Manifest, seal
from msdgr.packs.pack import pack_folder
from tests.support import THRESHOLD, albums, astronaut, centre, opened, refusal, score, side_by_side

PORTRAIT = astronaut().crop((100, 0, 350, 250))
PORTRAIT_FACE = np.array([123, 118, 115])
LFW_FACE = np.array([125, 128, 115])
ALIGNED_FACE = np.array([56, 60, 100])
FAULTS = [name for name in CHANGES if name != "unchanged"]


def changed(photo, face, name, seed=0):
    return as_jpeg(CHANGES[name](np.asarray(photo), face, np.random.default_rng(seed)))


@pytest.mark.parametrize("name", FAULTS)
def test_a_portrait_still_matches_with_each_fault(face_pack, name):
    assert score(face_pack, changed(PORTRAIT, PORTRAIT_FACE, name), encoded(PORTRAIT)) > THRESHOLD


@pytest.fixture(scope="module")
def people(face_pack):
    """Each of 20 people's reference template, and another photo of them."""
    return [
        (face_pack.extract(first.read_bytes(), "center").template, opened(second.read_bytes()))
        for first, second, *_ in albums("lfw-sample")[:20]
    ]


@pytest.mark.parametrize(
    "name", ["dark", "backlit", "left or right half in shadow", "16:9 squeezed to 4:3", "sideways"]
)
def test_most_people_match_with_each_fault_and_no_stranger_does(face_pack, people, name):
    """The 20 people are one gallery, and each probe is verified against each of them."""
    gallery, matches = (
        Cohort(Stack.of([template for template, _ in people]), range(20)),
        np.zeros((20, 20), bool),
    )
    for row, (_, photo) in enumerate(people):
        if sample := sample_of(face_pack, changed(photo, LFW_FACE, name, row)):
            probe = Probe.of([sample.views], face_pack.manifest.layout, face_pack.calibration.pairs).against(
                gallery
            )
            matches[row] = match_subjects(probe, gallery.templates, gallery.owners).scores >= THRESHOLD
    assert matches.trace() >= 15
    assert matches.sum() == matches.trace()


def test_glare_from_the_background_is_taken_off_a_backlit_face(face_pack, people):
    likeness = []
    for seed, (_, photo) in enumerate(people):
        plain = face_pack.extractor.capture(np.asarray(photo), "center").pixels
        glaring = np.asarray(
            opened(changed(Image.fromarray(plain), ALIGNED_FACE, "backlit, with glare", seed))
        )
        middles = [each[36:100, 32:80].mean(2).ravel() for each in (plain, glaring, relight(glaring))]
        likeness.append(np.corrcoef(middles)[0, 1:])
    before, after = np.mean(likeness, 0)
    assert after > before + 0.1


def test_a_dark_face_in_good_light_before_a_white_wall_is_not_taken_as_backlit(face_pack, people):
    for _, photo in people:
        face = face_pack.extractor.capture(np.asarray(photo), "center").pixels * 0.7
        face[:, :18] = face[:, -18:] = 255
        assert not is_backlit(face.astype(np.uint8))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_photo_with_bystanders_gives_its_largest_face(face_pack, turns):
    group = np.asarray(side_by_side(orl(5, 1).resize((60, 73)), PORTRAIT, orl(9, 1).resize((60, 73))))
    assert score(face_pack, np.rot90(group, turns), encoded(PORTRAIT)) > THRESHOLD


def test_a_backlit_face_is_chosen_over_a_smaller_one_in_good_light(face_pack):
    backlit = opened(changed(PORTRAIT, PORTRAIT_FACE, "backlit"))
    assert (
        score(face_pack, encoded(side_by_side(backlit, orl(5, 1).resize((60, 73)))), encoded(PORTRAIT))
        > THRESHOLD
    )


@pytest.mark.parametrize("turns", [0, 1])
def test_a_squeezed_face_is_aligned_in_its_true_shape(face_pack, turns):
    across = 3 / 4
    stretched = np.asarray(PORTRAIT.resize((round(250 * across), 250)))
    face = face_pack.extractor.capture(np.rot90(stretched, turns))
    steps = np.linalg.norm(face.into[:, :2], axis=0)[:: -1 if turns else 1]
    assert steps[1] / steps[0] == pytest.approx(across)
    if not turns:
        assert centre(face.box) == pytest.approx(PORTRAIT_FACE[:2] * [across, 1], abs=10)


@pytest.mark.parametrize("person", [5, 26, 33, 35])
def test_a_face_that_is_wide_by_nature_keeps_its_shape(face_pack, person):
    assert face_pack.extractor.detect(np.asarray(orl(person, 2))).faces[0].stretch == 1


def test_a_good_photo_is_not_changed(face_pack):
    pixels = np.asarray(PORTRAIT)
    face = face_pack.extractor.capture(pixels)
    assert brighten(pixels) is pixels
    assert relight(face.pixels) is face.pixels
    (plain,), (found,) = face_pack.extractor.detector.find(pixels), face_pack.extractor.detect(pixels).faces
    assert found.stretch == 1
    assert np.array_equal(found.landmarks, plain.landmarks)


def test_a_dark_photo_keeps_its_low_quality_so_that_it_is_not_enrolled(face_pack):
    sample = face_pack.extract(np.asarray(PORTRAIT) // 12)
    assert sample.quality < 0.25
    assert "too dark" in sample.weakness


def smiley(seed):
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (200, 200), tuple(rng.integers(100, 255, 3)))
    draw, gap, radius = ImageDraw.Draw(image), rng.integers(17, 25), rng.integers(4, 8)
    draw.ellipse(
        (rng.integers(45, 60), 36, rng.integers(140, 155), 163),
        tuple(rng.integers([180, 140, 90], [250, 200, 160])),
    )
    for x in (100 - gap, 100 + gap):
        draw.circle((x, 84), radius, (25, 20, 20))
    draw.circle((100, 109), 4, (110, 70, 50))
    draw.arc((77, 106, 123, 137), 25, 155, (80, 20, 20), rng.integers(3, 7))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(0.6)))


def test_drawings_are_refused_with_the_reason(face_pack):
    drawings = [smiley(seed) for seed in range(20)]
    errors = [refusal(face_pack.extract, each) for each in drawings]
    assert {error.code for error in errors} == {"no_face"}
    deceiving = [
        e for e, each in zip(errors, drawings, strict=True) if face_pack.extractor.detector.find(each)
    ]
    assert deceiving
    assert all("a drawing, an animal or an object" in error.detail for error in deceiving)


def test_a_person_beside_a_larger_drawing_is_the_only_face(face_pack):
    drawing = next(each for each in map(smiley, range(20)) if face_pack.extractor.detector.find(each))
    sample = face_pack.extract(encoded(side_by_side(Image.fromarray(drawing), orl(5, 1))), "only")
    assert sample.face_count == 1
    assert sample.box.x > 230


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("part", [(0, 0, 451, 300), (90, 20, 400, 300)])
def test_a_cat_is_refused(face_pack, mode, part):
    cat = Image.fromarray(skimage.data.chelsea()).crop(part).convert(mode)
    assert refusal(face_pack.extract, np.asarray(cat)).code == "no_face"


def test_small_grey_faces_are_all_taken_for_people(face_pack):
    photos = [np.asarray(orl(person, 3).resize((46, 56))) for person in range(1, 41)]
    assert [len(face_pack.extractor.detect(photo).faces) for photo in photos] == [1] * 40


def test_tightly_cropped_masked_faces_are_found(face_pack):
    paths = [path for album in albums("mfr2-sample") for path in album if path.name.startswith("masked")]
    crops = []
    for photo in (opened(path.read_bytes()) for path in paths):
        box = face_pack.extract(np.asarray(photo)).box
        x, y = centre(box)
        crops.append(
            photo.crop(
                (x - 0.42 * box.width, y - 0.42 * box.height, x + 0.42 * box.width, y + 0.42 * box.height)
            )
        )
    assert np.mean([bool(face_pack.extractor.detect(np.asarray(crop)).faces) for crop in crops]) >= 0.95


def test_a_pack_s_own_checker_is_used_in_place_of_the_shared_one(tmp_path):
    folder = shutil.copytree(pack_folder("face"), tmp_path / "pack")
    shutil.copy(CHECKER_FOLDER / CHECKER_FILE, folder)
    seal(Manifest.read(folder), folder, [CHECKER_FILE])
    assert Pack(folder).extract(encoded(PORTRAIT)).face_count == 1
    (folder / CHECKER_FILE).write_bytes(b"changed")
    with pytest.raises(SetupError, match=CHECKER_FILE):
        Pack(folder)
