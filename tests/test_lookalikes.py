"""ORL's subjects 1 and 2 are different men who look alike. These tests use all ten photos of each."""

import numpy as np
import pytest

from msdgr import Pack
from msdgr.matching.calibration import threshold_for
from msdgr.packs.pack import embedded_ids
from tests.support import THRESHOLD, face

PHOTOS = range(1, 11)


@pytest.fixture(scope="module", params=[name for name in embedded_ids() if name.startswith("face")])
def pack(request):
    return Pack(request.param)


@pytest.fixture(scope="module")
def scores(pack):
    """The score of every photo against every other, as [probe's person, photo, reference's person, photo]."""
    samples = [pack.extract(face(person, photo)) for person in (1, 2) for photo in PHOTOS]
    templates = [sample.template for sample in samples]
    return np.array([pack.compare(sample, templates).score for sample in samples]).reshape(2, 10, 2, 10)


def test_no_pair_of_their_photos_matches_at_the_default_rate_of_verify(scores):
    assert max(scores[0, :, 1].max(), scores[1, :, 0].max()) < THRESHOLD


def test_few_of_their_pairs_match_even_at_a_rate_of_one_in_a_hundred(scores):
    """The stated rate is an average over strangers, so one pair who look alike may exceed it."""
    assert np.mean(scores[1, :, 0] >= threshold_for(0.01)) <= 0.1


def test_by_default_a_gallery_of_one_keeps_the_lookalike_out_and_lets_the_subject_in(rest):
    rest.enroll("one", face(1))
    for person, named in ((1, "one"), (2, None)):
        answers = [rest.identify(face(person, photo), explain=False) for photo in PHOTOS[1:]]
        assert [answer["subject_id"] for answer in answers] == [named] * 9


def test_when_both_are_enrolled_each_is_identified_as_himself(rest):
    for person in (1, 2):
        rest.enroll(str(person), face(person))
    for person in (1, 2):
        answers = [rest.identify(face(person, photo), explain=False) for photo in PHOTOS[1:]]
        assert [answer["subject_id"] for answer in answers] == [str(person)] * 9
