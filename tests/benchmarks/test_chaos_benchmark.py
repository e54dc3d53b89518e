"""The chaos benchmark's checks must pass a service that is right, and catch one that is not."""

from contextlib import ExitStack
from random import Random

import pytest

from benchmarks.chaos.doors import Attempt, missing_from_audit
from benchmarks.chaos.history import State, Subject, Write
from benchmarks.chaos.sites import GALLERY, Http, Site
from benchmarks.chaos.writes import Writer, differences
from tests.service.clients import Grpc


@pytest.mark.parametrize(
    ("start", "end", "right"),
    [
        (0, 9, {None}),
        (9, 11, {None, "ann"}),
        (13, 19, {"ann"}),
        (21, 21, {"ann", None}),
        (23, 29, {None}),
        (40, 41, {None, "ann"}),
    ],
)
def test_only_a_call_that_overlaps_a_write_may_see_either_state(start, end, right):
    ann = Subject("ann", (1, 3))
    ann.writes += [Write(State(1), 10, 12), Write(State(1, suspended=True), 20, 22), Write(State(1), 30)]
    assert ann.right_answers(1, start, end) == right
    assert ann.right_answers(3, start, end) == {None}


def test_changes_behind_the_writer_s_back_are_wrong_decisions_and_lost_writes(service, tmp_path):
    ann, admin = Subject("ann", (1, 3)), Http(service, GALLERY)

    def attempts(person):
        return [
            Attempt(call, ann, person, service, 0).make(kind(service, GALLERY))
            for call, kind in [("verify", Http), ("identify", Grpc)]
        ]

    Writer(Site(tmp_path, ExitStack(), {}, services=[service]), [ann], Random(0)).enrol_all()
    right = attempts(1) + attempts(39)
    assert [(each.admitted, each.is_wrong) for each in right] == [("ann", False)] * 2 + [(None, False)] * 2
    assert differences(admin, [ann]) == missing_from_audit(admin, right) == []

    right[0].decision_id = "never made"
    assert len(missing_from_audit(admin, right)) == 1
    for change in (lambda: admin.update("ann", suspended=True), lambda: admin.delete("ann")):
        change()
        assert [each.is_wrong for each in attempts(1)] == [True, True]
        assert len(differences(admin, [ann])) == 1
    admin.call("DeleteGallery")
