"""Leaving subjects out of a search loses no match."""

import numpy as np
import pytest

from msdgr.matching.calibration import CONDITIONS, Correction
from msdgr.matching.graph import Stack
from msdgr.matching.pooling import Probe
from msdgr.matching.search import match_subjects
from msdgr.matching.shortlist import lowest_cosine, worth_comparing
from tests.eyes import eye
from tests.support import face

PEOPLE = range(1, 13)
BARE, MASK, HALF = np.s_[:0], np.s_[66:], np.s_[:, 58:]


def template(pack, person, photo, cover=BARE):
    pixels = pack.extractor.capture(face(person, photo)).pixels.copy()
    pixels[cover] = (150, 195, 225)
    return pack.extractor.template_of(pixels, np.eye(2, 3))


def probe_of(pack, *frames):
    return Probe.of([[each] for each in frames], pack.manifest.layout, pack.calibration.pairs)


@pytest.mark.parametrize("score", [1, 3, 6, 12])
def test_the_raw_score_needed_gives_that_score_to_a_perfect_pair(face_pack, score):
    calibration = face_pack.calibration.pairs
    terms = np.zeros((2, len(calibration.level)))
    terms[:, 0], terms[:, CONDITIONS] = 1, (0.3, 0.5)
    raw = calibration.raw_needed(score, terms[:, CONDITIONS])
    assert calibration.score(raw, terms, correction=Correction(0)) == pytest.approx([score] * 2, abs=1e-3)


def test_nobody_is_left_out_at_a_threshold_that_they_reach(face_pack):
    covers = [BARE, MASK, HALF]
    # Every other subject has two templates, and each cover is on both sides.
    owners = [person for person in PEOPLE for _ in range(1 + person % 2)]
    enrolled = Stack.of(
        [template(face_pack, person, 1 + row % 2, covers[row % 3]) for row, person in enumerate(owners)]
    )
    matches = 0
    for person in PEOPLE:
        frames = [template(face_pack, person, 3 + place, cover) for place, cover in enumerate(covers)]
        for probe in (*(probe_of(face_pack, each) for each in frames), probe_of(face_pack, *frames)):
            cosines = (enrolled.embeddings @ probe.vectors.astype(np.float32).T).max(1)
            for subject, score in zip(PEOPLE, match_subjects(probe, enrolled, owners).scores, strict=True):
                if score >= 2:
                    matches += 1
                    assert cosines[np.equal(owners, subject)].max() >= lowest_cosine(probe, score)
    assert matches >= 40


def test_a_bare_face_is_compared_with_the_nearest_and_with_all_who_could_match(face_pack):
    bare, masked = (probe_of(face_pack, template(face_pack, 1, 1, cover)) for cover in (BARE, MASK))
    cosines = dict(enumerate([0.5] * 3 + [0.1] * 61))
    assert worth_comparing(bare, cosines, 6, listed=0) == [0, 1, 2]
    assert worth_comparing(bare, cosines, 6, listed=1) == [0, 1, 2]
    assert worth_comparing(bare, cosines, 6, listed=5) == list(range(10))
    assert worth_comparing(bare, cosines, 2, listed=0) == list(cosines)
    assert worth_comparing(masked, cosines, 6, listed=1) == list(cosines)


def test_an_iris_is_compared_with_its_whole_shortlist(iris_pack):
    views = iris_pack.extract(eye(0, 0)).views
    probe = Probe.of([views], iris_pack.manifest.layout, iris_pack.calibration.pairs)
    assert worth_comparing(probe, {1: 0.1, 2: -0.5}, 9, listed=0) == [1, 2]
