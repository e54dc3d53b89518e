"""The misses that `msdgr evaluate --gallery-size` expects, and the columns of its summary."""

import json

import numpy as np
import pytest
from PIL import ImageDraw

from examples.orl import orl
from msdgr import SetupError
from msdgr.evaluation import page, report, sources
from msdgr.evaluation.captures import capture_all
from msdgr.matching.calibration import threshold_for

PEOPLE = (1, 5, 9, 39)


@pytest.fixture(scope="module")
def site(tmp_path_factory, face_pack):
    folder = tmp_path_factory.mktemp("site")
    for person in PEOPLE:
        (folder / str(person)).mkdir()
        for photo in (1, 2):
            orl(person, photo).save(folder / f"{person}/{photo}.png")
        masked = orl(person, 3).copy()
        ImageDraw.Draw(masked).ellipse((15, 66, 77, 108), "white")
        masked.save(folder / f"{person}/masked.png")
    source = sources.from_folder(folder, eyes=False)
    return face_pack, source, capture_all(face_pack, [photo.path for photo in source.photos], "largest")


def test_at_the_measured_size_the_estimate_is_the_measurement(site):
    searches = report.evaluate(*site, gallery_size=len(PEOPLE)).everybody.figures["identification"]
    measured = {fpir: rates["fnir"] for fpir, rates in searches["at_stated_fpir"].items()}
    assert searches["at_gallery_size"] == {"subjects": len(PEOPLE), "fnir": measured}


def test_a_larger_gallery_misses_the_probes_under_its_threshold(site):
    found = report.evaluate(*site, gallery_size=10**9)
    for part in (found.everybody, found.bare, found.covers["masked"]):
        missed = np.mean(part.ranks.mate_score < threshold_for(0.001, 10**9))
        assert part.figures["identification"]["at_gallery_size"]["fnir"][0.001].value == pytest.approx(missed)
    assert missed > part.figures["identification"]["at_stated_fpir"][0.001]["fnir"].value


def test_the_summary_shows_covered_probes_apart_from_bare_ones(site):
    found = report.evaluate(*site, gallery_size=20_000)
    header, *rows = page.summary(found).splitlines()
    assert header.split() == ["everybody", "bare", "masked"]
    assert ["searches", "8", "4", "4"] in [row.split() for row in rows]
    assert rows[-2].startswith("identify among 20,000, fpir 1%: missed")
    assert json.loads(found.to_json())["bare"]["images"] == 8


def test_a_size_needs_the_score_that_has_thresholds(site):
    with pytest.raises(SetupError, match="--gallery-size"):
        report.evaluate(*site, score="global", gallery_size=100)
