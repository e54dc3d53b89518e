"""Stated rates in galleries of people who resemble each other, and pairs with too little evidence."""

import numpy as np
import pytest
from PIL import ImageDraw

from examples.orl import encoded, orl
from msdgr.matching.calibration import threshold_for
from tests.service.clients import refused
from tests.support import astronaut, face


def alike(person, photo=1):
    """Everybody gets the same mouth and chin, so that strangers resemble each other."""
    image = orl(person, photo)
    image.paste(orl(39, 1).crop((0, 78, 92, 112)), (0, 78))
    return encoded(image)


def test_a_gallery_of_lookalikes_lowers_their_scores_and_deleting_them_undoes_that(rest):
    people, strangers = range(1, 25), range(25, 37)
    for person in people:
        rest.enroll(str(person), alike(person), force=True)

    def scores(**reference):
        return np.array([rest.verify(alike(n, 2), explain=False, **reference)["score"] for n in strangers])

    two_images, in_gallery = scores(reference_image=alike(1)), scores(subject_id="1")
    assert in_gallery.mean() < two_images.mean()
    assert [rest.identify(alike(n, 2), explain=False)["match"] for n in strangers] == [False] * 12
    found = rest.identify(alike(3, 2))
    assert found["subject_id"] == "3"
    assert found["threshold"] == pytest.approx(threshold_for(0.001, len(people)))
    verified = rest.verify(alike(3, 2), subject_id="3")
    assert verified["score"] == pytest.approx(found["candidates"][0]["score"], abs=1e-3)
    for person in people[1:]:
        rest.delete(str(person))
    assert scores(subject_id="1") == pytest.approx(two_images, abs=1e-3)


def test_a_larger_gallery_of_ordinary_people_raises_a_person_s_score(rest):
    rest.enroll("ann", encoded(astronaut()))
    probe = encoded(astronaut().rotate(8).reduce(3))
    alone = rest.verify(probe, subject_id="ann")["score"]
    for person in range(1, 9):
        rest.enroll(str(person), face(person))
    assert rest.verify(probe, subject_id="ann")["score"] > alone + 0.2


def test_a_stranger_from_the_same_camera_cannot_be_added_to_a_subject(rest):
    rest.enroll("ann", face(1))
    for person in range(2, 41):
        assert refused(rest.enroll, "ann", face(person), dry_run=True).code == "subject_mismatch"


def test_two_faces_that_show_different_halves_are_too_little_evidence(rest):
    def hidden(box):
        image = orl(39, 1).convert("RGB")
        ImageDraw.Draw(image).rectangle(box, (30, 60, 160))
        return encoded(image)

    eyes, mouth = hidden((0, 62, 92, 112)), hidden((0, 28, 92, 66))
    assert rest.verify(eyes, reference_image=eyes)["match"]
    assert refused(rest.verify, eyes, reference_image=mouth).code == "low_quality"
