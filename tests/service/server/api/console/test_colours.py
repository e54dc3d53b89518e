"""The explanation's colours show evidence against what strangers reach."""

from dataclasses import asdict
from itertools import permutations

import numpy as np
import pytest

from examples.orl import encoded, masked, orl
from msdgr import Pack
from msdgr.picture import ALIKE, HEIGHT, UNLIKE, colour_of, draw_explanation
from tests.support import THRESHOLD, astronaut

PEOPLE = range(1, 9)


def pixels_of(picture, colour):
    return (np.asarray(picture)[:HEIGHT] == colour).all(-1).sum()


@pytest.mark.parametrize("pack_id", ["face-2", "face-3"])
def test_a_masked_stranger_looks_unlike_and_the_masked_person_looks_alike(pack_id):
    pack = Pack(pack_id)
    references = {person: pack.extract(np.array(orl(person, 1))).template for person in PEOPLE}
    probes = {person: pack.extract(np.array(masked(orl(person, 2)))) for person in PEOPLE}

    def colours(pairs):
        regions = [each for a, b in pairs for each in pack.explain(probes[a], references[b]).regions]
        return [colour_of(asdict(region), THRESHOLD) for region in regions if region.visible]

    strangers, same = colours(permutations(PEOPLE, 2)), colours(zip(PEOPLE, PEOPLE, strict=True))
    assert strangers.count(ALIKE) / len(strangers) < 0.01
    # ORL's people share a camera, so some resemble each other. Their regions must not flatter them further.
    scores = np.array([pack.compare(probes[a], [references[b]]).score for a, b in permutations(PEOPLE, 2)])
    assert strangers.count(UNLIKE) / len(strangers) == pytest.approx(
        (scores < THRESHOLD / 2).mean(), abs=0.05
    )
    assert same.count(ALIKE) / len(same) > 0.6


def test_the_picture_has_the_colours_of_the_evidence(face_pack):
    def picture(person):
        probe, reference = masked(orl(person, 2)), orl(5, 1)
        samples = [face_pack.extract(np.array(each)) for each in (probe, reference)]
        explanation = asdict(face_pack.explain(samples[0], samples[1].template))
        return draw_explanation(probe, reference, explanation)

    same, stranger = picture(5), picture(39)
    assert pixels_of(same, ALIKE) > pixels_of(same, UNLIKE)
    assert pixels_of(stranger, UNLIKE) > pixels_of(stranger, ALIKE) == 0


@pytest.mark.usefixtures("tidy_server")
def test_the_evidence_is_lowered_with_the_score_of_several_tries(rest):
    rest.enroll("five", encoded(orl(5, 1)))
    probe, others = encoded(orl(5, 2)), [encoded(orl(person, 1)) for person in (20, 39)]
    alone, among = rest.verify(probe, "five"), rest.verify([probe, *others], "five")
    assert among["score"] < alone["score"]
    evidence = [[each["evidence"] for each in answer["explanation"]["regions"]] for answer in (alone, among)]
    assert among["score"] == pytest.approx(alone["score"] - np.log10(3), abs=0.01)
    assert evidence[1] == pytest.approx(np.array(evidence[0]) - np.log10(3), abs=0.02)


@pytest.mark.usefixtures("tidy_server")
def test_a_gallery_s_correction_does_not_inflate_a_stranger_s_regions(rest):
    for person in range(1, 13):
        rest.enroll(str(person), encoded(orl(person, 1)))
    probe = encoded(astronaut().reduce(2))
    for person in range(1, 13):
        answers = rest.verify(probe, reference_image=encoded(orl(person, 1))), rest.verify(probe, str(person))
        alone, corrected = (
            np.array([each["evidence"] for each in answer["explanation"]["regions"]] + [answer["score"]])
            for answer in answers
        )
        assert corrected[-1] > alone[-1]
        # The correction divides the chance of a stranger's score by ten at most.
        assert (corrected - alone).max() < 1
