"""APCER, BPCER and a site's threshold, on scores that can be checked on paper."""

import numpy as np
import pytest

from msdgr import MsdgrError
from msdgr.capture.face.liveness import FaceLiveness
from msdgr.evaluation.liveness import LivenessReport, Scored
from msdgr.fitting.liveness import choose_threshold


def scored(**kinds):
    return {kind: Scored([FaceLiveness(float(score)) for score in scores]) for kind, scores in kinds.items()}


def test_the_worst_kind_of_attack_gives_the_apcer():
    kinds = scored(live=[0.4, 0.5, 0.9], print=[0.1] * 9 + [0.6], screen=[0.2, 0.5])
    kinds["live"].frames.append(FaceLiveness(0.9, "framing"))
    report = LivenessReport.of(kinds, 0.5)
    assert {kind: rate.value for kind, rate in report.apcer_by_kind.items()} == {"print": 0.1, "screen": 0.5}
    assert (report.apcer, report.bpcer.value, report.bpcer.too_tight) == (0.5, 0.5, 1)
    assert report.bpcer.low < 0.5 < report.bpcer.high


@pytest.mark.parametrize("seed", range(20))
def test_no_kind_passes_more_often_than_was_asked(seed):
    rng = np.random.default_rng(seed)
    live, prints, screens = (
        rng.beta(a, 3, rng.integers(40, 99)).round(2) for a in (30, 1, rng.uniform(1, 6))
    )
    kinds, apcer = scored(live=live, print=prints, screen=screens), rng.choice([0.03, 0.05, 0.2])
    assert LivenessReport.of(kinds, choose_threshold(kinds, apcer)).apcer <= apcer


def test_the_threshold_lies_in_the_middle_of_a_gap():
    assert choose_threshold(scored(live=[0.9] * 20, print=[0.1] * 20), 0.05) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        (scored(live=[0.9] * 20, print=[0.1] * 19), 'at least 20 usable images of each kind, and "print"'),
        (scored(live=[0.1] * 20, print=[0.9] * 20), "would stop every live face"),
    ],
)
def test_images_that_support_no_threshold_are_refused(kinds, message):
    with pytest.raises(MsdgrError, match=message):
        choose_threshold(kinds, 0.05)
