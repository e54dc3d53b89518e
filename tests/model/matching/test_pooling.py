"""Several frames and several references, judged as one."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from examples.orl import encoded, orl
from msdgr import Pack
from msdgr.evaluation.pooled import pooled_scores, probes_of, references_of
from msdgr.evaluation.population import Population
from msdgr.matching.calibration import threshold_for
from msdgr.matching.graph import Stack
from msdgr.matching.pooling import Probe, References
from msdgr.matching.search import CONTENDERS, best_of_each, match_subjects
from msdgr.packs.pack import NEWEST
from tests.eyes import draw_eye, eye
from tests.model.matching.worked import CALIBRATION, LAYOUT, template

THRESHOLD = threshold_for(1e-4)
FACE_PACKS = ["face-2", NEWEST["face"]]
loaded = cache(Pack)


@cache
def sample(pack, person, photo):
    is_face = pack.manifest.modality == "face"
    return pack.extract(encoded(orl(person + 1, photo + 1)) if is_face else eye(person, photo))


def best_of(score, tries):
    """The formula for one score, to check the matcher against."""
    if score <= 0 or tries == 1:
        return max(score, 0.0)
    if score > 12:
        return score - math.log10(tries)
    return abs(math.log10(-math.expm1(tries * math.log1p(-min(10**-score, 1 - 1e-12)))))


def frames(pack, person, *photos):
    return [sample(pack, person, photo) for photo in photos]


def references(pack, person, *photos):
    return [each.template for each in frames(pack, person, *photos)]


def probe_of(pack, samples):
    return Probe.of([each.views for each in samples], pack.manifest.layout, pack.calibration.pairs)


def population(pack, people, photos):
    """Return the first people's first photos, and their rows as (people, photos)."""
    rows = np.arange(people * photos)
    person, photo = np.divmod(rows, photos)
    views = [sample(pack, *each).views for each in zip(person.tolist(), photo.tolist(), strict=True)]
    return Population(views, person, person, rows, rows >= 0), rows.reshape(people, photos)


@pytest.fixture(params=[*FACE_PACKS, NEWEST["iris"]])
def pack(request):
    return loaded(request.param)


def test_one_frame_and_one_reference_score_as_a_plain_comparison(pack):
    [frame], enrolled = frames(pack, 2, 0), references(pack, 2, 1)
    assert pack.match([frame], enrolled).score == pytest.approx(pack.compare(frame, enrolled).score[0])


@pytest.mark.parametrize("person", [2, 3])
def test_twenty_copies_of_a_frame_score_as_one(pack, person):
    one, enrolled = frames(pack, person, 0), references(pack, 2, 1, 2)
    assert pack.match(one * 20, enrolled).score == pack.match(one, enrolled).score


def test_twenty_frames_that_differ_only_by_compression_give_a_stranger_nothing(pack):
    image = orl(4, 1) if pack.manifest.modality == "face" else draw_eye(3).image
    copies = [pack.extract(encoded(image, "JPEG", quality=quality)) for quality in range(80, 100)]
    assert len(probe_of(pack, copies).pools) == 1
    for person in (2, 4, 5):
        enrolled = references(pack, person, 0)
        best = max(pack.match([each], enrolled).score for each in copies)
        assert pack.match(copies, enrolled).score <= best + 0.05


@pytest.mark.parametrize("pack_id", FACE_PACKS)
def test_pooling_raises_the_right_face_s_score(pack_id):
    pack = loaded(pack_id)

    def gain(person):
        ours, enrolled = frames(pack, person, 0, 1), references(pack, person, 2, 3, 4)
        singles = [pack.compare(frame, enrolled).score for frame in ours]
        return pack.match(ours, enrolled).score - np.mean(singles)

    assert min(map(gain, (2, 3, 4, 5))) > 0


def test_an_eye_s_pool_scores_above_its_weakest_pair():
    """Photos of one eye differ little, so pooling them gains less than for faces."""
    pack = loaded(NEWEST["iris"])
    for number in (2, 3, 4, 5):
        ours, enrolled = frames(pack, number, 0, 1), references(pack, number, 2, 3, 4)
        found = pack.match(ours, enrolled)
        assert sorted(found.frames) == [0, 1]
        assert found.score > min(pack.compare(frame, enrolled).score.min() for frame in ours) > THRESHOLD


def test_a_stranger_s_frames_add_nothing_to_one_frame_of_an_employee(pack):
    employee, enrolled = frames(pack, 2, 0), references(pack, 2, 1, 2)
    alone = pack.match(employee, enrolled).score
    for stranger in (3, 4, 5):
        found = pack.match([*frames(pack, stranger, 0, 1, 2), *employee], enrolled)
        assert found.frames == (3,)
        assert THRESHOLD < found.score <= best_of(alone, 2) + 1e-4


def test_a_stranger_s_references_are_kept_apart_from_the_subject_s_own(pack):
    ours, own = frames(pack, 2, 0), references(pack, 2, 1)
    found = pack.match(ours, [*references(pack, 3, 0, 1), *own])
    assert found.reference == 2
    assert found.score == pytest.approx(best_of(pack.match(ours, own).score, 2), abs=1e-3)


def test_two_people_are_not_blended_into_a_third(pack):
    """The third person's template is exactly the mean of the other two."""
    pair = [sample(pack, person, 0) for person in (2, 3)]
    first, second = (each.template for each in pair)
    mean = lambda ours, theirs: ((ours.astype(float) + theirs) / 2).astype(ours.dtype)  # noqa: E731
    third = replace(
        first,
        embedding=mean(first.embedding, second.embedding),
        nodes=tuple(map(mean, first.nodes, second.nodes)),
        parts=None if first.parts is None else mean(first.parts, second.parts),
    )
    as_frame = replace(pair[0], views=(third,))
    assert pack.match(pair, [third]).score < max(pack.match([each], [third]).score for each in pair)
    assert pack.match([as_frame], [first, second]).score < pack.compare(as_frame, [first, second]).score.max()


def test_the_order_of_frames_and_references_changes_nothing(pack):
    ours, enrolled = frames(pack, 2, 0, 1) + frames(pack, 3, 0), references(pack, 2, 2, 3, 4)
    assert pack.match(ours[::-1], enrolled[::-1]).score == pytest.approx(pack.match(ours, enrolled).score)


def test_an_eye_s_frames_are_turned_to_one_tilt_before_they_are_pooled():
    pack = loaded(NEWEST["iris"])
    tilted = [pack.extract(draw_eye(2, photo, tilt=tilt).data) for photo, tilt in ((0, -8), (1, 8))]
    enrolled = references(pack, 2, 2)
    found = pack.match(tilted, enrolled)
    assert sorted(found.frames) == [0, 1]
    assert found.score > min(pack.match([each], enrolled).score for each in tilted) > THRESHOLD


@pytest.mark.parametrize("pack_id", FACE_PACKS)
def test_a_search_and_a_table_of_scores_agree_with_single_verifications(pack_id):
    pack, count = loaded(pack_id), CONTENDERS + 4
    people, rows = population(pack, count, 6)
    enrolled = [references(pack, each, 3, 4, 5) for each in range(count)]
    verified = np.array(
        [[pack.match(frames(pack, each, 0, 1, 2), own).score for own in enrolled] for each in range(count)]
    )
    table = pooled_scores(probes_of(pack, people, rows[:, :3]), references_of(pack, people, rows[:, 3:]))
    assert table == pytest.approx(verified, abs=0.01)

    stack = Stack.of([each for own in enrolled for each in own])
    found = match_subjects(probe_of(pack, frames(pack, 7, 0, 1, 2)), stack, np.arange(count).repeat(3))
    assert np.isclose(found.scores, verified[7], atol=0.01).sum() >= CONTENDERS
    assert found.scores.argmax() == found.votes(pack.calibration.fapsm).argmax() == 7
    assert found.match(7).score == pytest.approx(verified[7, 7], abs=0.01)
    assert found.match(7).reference in (21, 22, 23)


@pytest.mark.parametrize("pack_id", FACE_PACKS)
def test_strangers_match_about_as_rarely_with_many_photos_as_with_one(pack_id):
    """ORL's 40 people can measure only a lenient rate: here 1 in 10."""
    pack = loaded(pack_id)
    people, rows = population(pack, 40, 10)

    def false_matches(calls, subjects, rate=1 / 10):
        table = pooled_scores(probes_of(pack, people, calls), references_of(pack, people, subjects))
        strangers = (people.person[calls][..., None] != people.person[subjects[:, 0]]).all(1)
        return np.mean(table[strangers] >= threshold_for(rate))

    singles = rows[:, :5].reshape(-1, 1), rows[:, 5:].reshape(-1, 1)
    single = false_matches(*singles)
    assert single > 0.01
    for count, enrolled in ((1, 9), (2, 5), (5, 5), (9, 1)):
        assert false_matches(rows[:, :count], rows[:, -enrolled:]) < 1.25 * single, (count, enrolled)
    # Frames of twenty people are like twenty calls that each ask for a twentieth of the rate.
    twenty_people = np.vstack([rows[:20, :5].T, rows[20:, :5].T])
    assert false_matches(twenty_people, singles[1]) < 1.25 * 20 * false_matches(*singles, 1 / 200)


def test_mixed_packs_and_empty_lists_are_refused():
    faces, eyes = loaded(NEWEST["face"]), loaded(NEWEST["iris"])
    a_face, an_eye = sample(faces, 2, 0), sample(eyes, 2, 0)
    for samples, enrolled, cause in [
        ([], [a_face.template], "at least one frame"),
        ([a_face], [], "at least one template"),
        ([a_face, an_eye], [a_face.template], "one pack"),
        ([a_face], [an_eye.template], "different packs"),
    ]:
        with pytest.raises(ValueError, match=cause):
            faces.match(samples, enrolled)


def pooled(*templates):
    return References.pooled(Stack.of(templates), [range(len(templates))], LAYOUT, CALIBRATION)


def test_a_better_photo_counts_for_more():
    nodes = [[1, 0]] * 4
    good, poor = (
        replace(template([12, side], nodes), utility=utility) for side, utility in ((5, 0.81), (-5, 0.09))
    )
    # The weights are the roots of the utilities: 0.9 and 0.3.
    [[along, across]] = pooled(good, poor).pools.embeddings
    assert across / along == pytest.approx((0.9 - 0.3) * 5 / (1.2 * 12))


def test_a_node_and_a_region_come_from_the_photo_that_shows_them():
    bare = replace(template([1, 0], [[1, 0]] * 4), parts=np.array([[50, 0], [50, 0]], np.int8))
    masked = replace(
        template([1, 0], [[1, 0], [1, 0], [0, 1], [0, 1]], visibility=[255, 255, 0, 0]),
        parts=np.array([[100, -10], [0, 10]], np.int8),
    )
    found = pooled(masked, bare).pools
    assert len(found) == 1
    assert found.nodes[0][0, 2] == pytest.approx([1, 0], abs=1e-3)
    assert found.seen.all()
    # The masked photo has the weight 0.7, because it shows that much. Its hidden mouth keeps 35% of that.
    eyes, mouth = found.parts[0, :, 0]
    assert mouth / eyes == pytest.approx((0.5 / (1 + 0.7 * 0.35)) / ((0.5 + 0.7) / 1.7), rel=1e-3)


def test_the_best_of_many_tries_is_the_same_for_arrays():
    scores, tries = np.array([0, 0.5, 4, 4, 30]), np.array([3, 20, 1, 400, 10])
    assert best_of_each(scores, tries) == pytest.approx(list(map(best_of, scores, tries)), abs=1e-6)
