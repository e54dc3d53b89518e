"""How a visit's looks pool liveness. Each frame is marked as live or not, in place of the model."""

from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from msdgr import Pack
from msdgr.capture.face.liveness import FaceLiveness, pooled
from msdgr_service.tools.watch.visits import Shot, Visit
from tests.support import face

FPS = 5


@pytest.fixture(scope="module")
def is_let_in():
    pack = Pack("face")
    sample = pack.extract(face(5))

    def run(scores, qualities=(), known_from=0):
        visit = Visit(track := SimpleNamespace(is_replaced=False), 0, datetime.now(UTC))
        for at, score in enumerate(scores):
            track.close_at = at / FPS
            quality = qualities[at] if qualities else sample.quality
            visit.add(Shot(FaceLiveness(float(score)), replace(sample, quality=quality)))
            while look := visit.next_look(pack, at / FPS):
                live = pooled([shot.crop for shot in look.shots], 0.5).live
                reason = "not_live" if not live else "matched" if at >= known_from else "no_match"
                visit.answered(look, SimpleNamespace(match=reason == "matched", reason=reason))
        return bool(visit.match)

    return run


def test_a_print_that_is_held_up_for_long_does_not_pass_in_its_lucky_seconds(is_let_in):
    assert not is_let_in(("0" * 30 * FPS + "1" * 8 * FPS) * 2)


def test_a_print_does_not_pass_by_its_one_sharp_frame(is_let_in):
    assert not is_let_in("0100", qualities=[0.5, 0.9, 0.5, 0.5])


def test_a_person_who_was_live_so_far_is_not_lost_to_a_bad_last_look(is_let_in):
    assert is_let_in("1101", qualities=[0.4, 0.4, 0.9, 0.9], known_from=3)


@pytest.mark.parametrize("scores", ["001111", "101111", "011101"])
def test_a_person_is_not_lost_to_a_bad_first_look(is_let_in, scores):
    assert is_let_in(scores + "11")
