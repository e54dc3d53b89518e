"""The rules of a gallery that learns, on real faces."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from msdgr.matching.learning import (
    MOST_GAIN,
    MOST_LEARNT,
    MOST_LOSS,
    admitted_by,
    match_with_learnt,
    place_for,
)
from msdgr.matching.pooling import Probe
from msdgr.matching.search import match_person
from tests.support import THRESHOLD, face


@pytest.fixture(scope="module")
def template(face_pack):
    return cache(lambda person, photo=1: face_pack.extract(face(person, photo)).template)


@pytest.fixture(scope="module")
def probe(face_pack):
    return lambda template: Probe.of([[template]], face_pack.manifest.layout, face_pack.calibration.pairs)


@pytest.fixture(scope="module")
def learnt_from(probe):
    def learn(enrolled, arrivals):
        learnt = []
        for each in arrivals:
            place = place_for(each, enrolled, learnt)
            if place is not None and admitted_by(probe(each), enrolled, THRESHOLD) is not None:
                learnt[place : place + 1] = [each]
        return learnt

    return learn


def test_the_best_enrolled_template_admits_a_face_that_is_far_above_the_threshold(template, probe):
    new, enrolled = probe(template(5, 2)), [template(9), template(5)]
    score = match_person(new, enrolled[1:]).score
    assert admitted_by(new, enrolled, THRESHOLD) == 1
    assert admitted_by(new, enrolled, score - 0.5) is None
    assert admitted_by(new, [], THRESHOLD) is None


def test_a_look_alike_is_not_learnt_however_loose_the_door_is(template, probe):
    """ORL's subjects 1 and 2 are different men who look alike."""
    for photo in range(1, 11):
        assert admitted_by(probe(template(2, photo)), [template(1)], threshold=0.1) is None


def test_a_full_set_gives_up_its_most_repetitive_template_for_one_that_differs(template):
    def towards(axis, cosine):
        """Return a template whose global feature has this cosine to that of axis 0."""
        embedding = np.zeros_like(template(5).embedding)
        embedding[[axis, 0]] = np.sqrt(1 - cosine**2), cosine
        return replace(template(5), embedding=embedding)

    enrolled = [towards(0, 1)]
    learnt = [towards(axis, 0.9 if axis == 4 else 0.7) for axis in range(1, MOST_LEARNT + 1)]
    assert place_for(towards(20, 0.95), enrolled, learnt[:3]) == 3
    assert place_for(enrolled[0], enrolled, []) is None
    assert place_for(learnt[0], enrolled, learnt[:3]) is None
    assert place_for(towards(20, 0.7), enrolled, learnt) == 3
    assert place_for(towards(20, 0.88), enrolled, learnt) is None


@pytest.mark.parametrize(("subject", "other"), [(1, 2), (5, 9), (9, 5)])
def test_a_slow_blend_does_not_move_a_subject_to_another_face(
    face_pack, template, probe, learnt_from, subject, other
):
    start, end = (
        face_pack.extractor.capture(face(person)).pixels.astype(float) for person in (subject, other)
    )
    blends = [
        face_pack.extractor.template_of(pixels.round().astype(np.uint8), np.eye(2, 3))
        for pixels in np.linspace(start, end, 16)
    ]
    enrolled = [template(subject)]
    # Each step is far above the threshold against the one before, so a chain of admissions would arrive.
    assert all(admitted_by(probe(new), [old], THRESHOLD) == 0 for old, new in pairwise(blends))
    learnt = learnt_from(enrolled, blends * 2)
    assert learnt
    assert match_with_learnt(probe(template(other)), enrolled, learnt).score < THRESHOLD


def test_whatever_was_learnt_it_adds_only_so_much_to_a_score(template, probe):
    stranger, enrolled = probe(template(9)), [template(5)]
    assert match_person(stranger, [*enrolled, template(9, 2)]).score > THRESHOLD
    found = match_with_learnt(stranger, enrolled, [template(9, 2)])
    assert found.score == pytest.approx(match_person(stranger, enrolled).score + MOST_GAIN)
    assert found.score < THRESHOLD
    # The explanation's evidence has the same limit.
    assert found.calibrate(found.comparisons.raw[[found.row]]) == pytest.approx([found.score], abs=1e-4)


def test_learnt_templates_take_only_so_much_from_a_score(template, probe):
    owner, enrolled, learnt = probe(template(5)), [template(5)], [template(5, photo) for photo in (2, 3, 4)]
    lowest = match_person(owner, enrolled).score - MOST_LOSS
    assert match_person(owner, [*enrolled, *learnt]).score < lowest
    assert match_with_learnt(owner, enrolled, learnt).score == pytest.approx(lowest)


@pytest.mark.slow
def test_strangers_score_no_higher_against_eight_more_templates_and_their_owners_do(
    template, probe, learnt_from
):
    people, gains, before, after = range(3, 19), [], [], []
    for person in people:
        enrolled = [template(person)]
        learnt = learnt_from(enrolled, [template(person, photo) for photo in range(2, 10)])
        for other in people:
            new = probe(template(other, 10))
            scores = [match_with_learnt(new, enrolled, each).score for each in ([], learnt)]
            if other == person:
                gains.append(scores[1] - scores[0])
            else:
                before.append(scores[0])
                after.append(scores[1])
    assert np.median(gains) > 0.5
    for rate in (0.1, 0.01):
        assert np.mean(np.array(after) >= -np.log10(rate)) <= rate
    assert np.mean(after) <= 1.1 * np.mean(before)
