"""Stated rates in galleries of people who resemble each other, and pairs with too little evidence."""

import numpy as np
import pytest
from PIL import ImageDraw

from examples.orl import encoded, orl
from msdgr.matching.calibration import threshold_for
from tests.service.clients import refused
from tests.support import face


def alike(person, photo=1):
    """Everybody gets the same mouth and chin, so that strangers resemble each other."""
    image = orl(person, photo)
    image.paste(orl(39, 1).crop((0, 78, 92, 112)), (0, 78))
    return encoded(image)


def test_a_gallery_of_lookalikes_raises_its_own_threshold_and_deleting_them_lowers_it(rest):
    people = range(1, 25)
    for person in people:
        rest.enroll(str(person), alike(person), force=True)
    answers = [
        rest.verify(alike(n, 2), subject_id=str(other), fmr=0.01)
        for n in range(25, 37)
        for other in (1, 9, 17)
    ]
    (threshold,) = {answer["threshold"] for answer in answers}
    scores = np.array([answer["score"] for answer in answers])
    assert [answer["match"] for answer in answers] == (scores >= threshold).tolist()
    assert np.mean(scores >= threshold) < 0.1 < np.mean(scores >= threshold_for(0.01))
    assert rest.identify(alike(30))["threshold"] > threshold_for(0.01, len(people)) + 0.5
    assert rest.identify(alike(3, 2))["subject_id"] == "3"
    for person in people[2:]:
        rest.delete(str(person))
    assert rest.verify(face(1), subject_id="1")["threshold"] == pytest.approx(4)


def test_two_faces_that_show_different_halves_are_too_little_evidence(rest):
    def hidden(box):
        image = orl(39, 1).convert("RGB")
        ImageDraw.Draw(image).rectangle(box, (30, 60, 160))
        return encoded(image)

    eyes, mouth = hidden((0, 62, 92, 112)), hidden((0, 28, 92, 66))
    assert rest.verify(eyes, reference_image=eyes)["match"]
    assert refused(rest.verify, eyes, reference_image=mouth).code == "low_quality"
