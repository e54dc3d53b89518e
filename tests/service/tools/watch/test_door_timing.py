"""When a live camera's door opens. The camera's clock is the test's own, so speed changes no result."""

import itertools
import threading
import time

import av
import pytest

from examples.orl import orl
from examples.video import scene
from msdgr import Pack
from msdgr_client import Client, Unavailable
from msdgr_service.tools.watch import watcher
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Frame
from msdgr_service.tools.watch.open_door import Door
from msdgr_service.tools.watch.watcher import Watcher
from tests.service.event_readers import read_events
from tests.service.tools.watch.streams import HttpDoor, swaying, web_server
from tests.support import face

ANN, BOB, CARL = (scene((orl(person, 2), 0.5, 0.5)) for person in (5, 9, 20))


class FaultyClient(Client):
    """Its searches can fail, and their answers can be held back or lost."""

    def __init__(self, *arguments):
        super().__init__(*arguments, timeout=60)
        self.is_down, self.is_holding, self.may_answer = False, False, threading.Event()
        self.may_answer.set()
        self.loses_answers = False

    def identify(self, *images, **fields):
        if self.is_down:
            raise Unavailable("unavailable", "The service is down.")
        answer = super().identify(*images, **fields)
        self.is_holding = not self.may_answer.is_set()
        self.may_answer.wait(60)
        if self.loses_answers:
            self.is_down = True
            raise Unavailable("unavailable", "The connection has ended.")
        return answer


class Entrance:
    """Stands in for `LiveVideo`. Each picture of a script takes a tenth of a second by its clock."""

    def __init__(self, client):
        self.client, self.door, self.outcomes = client, HttpDoor(), []
        self.clock, self.seconds_to_report, self._stop = 0, 0, threading.Event()

    def run(self, script):
        self._script = itertools.chain([scene()], script)
        with web_server(self.door.answer) as address:
            camera = Camera.checked({"source": "script", "door_url": f"http://{address}/", "liveness": "off"})
            Watcher(camera, Pack("face"), self.client, self._report).follow(self, self._stop)

    def _report(self, result):
        self.outcomes.append(result.subject_id or result.reason)
        self.clock += self.seconds_to_report

    def take(self, timeout):
        self.clock += 0.1
        if picture := next(self._script, None):
            return Frame(av.VideoFrame.from_image(picture), self.clock)
        return self._stop.set()

    def now(self):
        return self.clock

    def wake(self):
        pass


def showing(picture, until):
    """Yield a picture until something happens. The time limit only keeps a broken test from hanging."""
    deadline, frames = time.monotonic() + 60, itertools.cycle(swaying(picture))
    while not until():
        assert time.monotonic() < deadline, "it never happened"
        yield next(frames)
        time.sleep(0.05)


@pytest.fixture
def entrance(variables, monkeypatch):
    monkeypatch.setattr(watcher, "ANSWER_SECONDS", 60)
    with FaultyClient(variables["MSDGR_URL"], variables["MSDGR_API_KEY"]) as client:
        yield Entrance(client)


def test_the_door_fails_shut_and_opens_for_somebody_who_waits(entrance):
    def script():
        entrance.client.is_down = True
        yield from [ANN] * 3
        yield from showing(BOB, lambda: entrance.outcomes)
        entrance.client.is_down = False
        yield from showing(BOB, lambda: entrance.door.names)

    entrance.run(script())
    assert (entrance.outcomes, entrance.door.names) == (["unavailable", "bob"], ["bob"])


@pytest.mark.parametrize("afterwards", [[scene()] * 11, [CARL]], ids=["left", "was replaced"])
def test_a_late_answer_opens_nothing_and_an_event_says_so(entrance, afterwards, rest):
    def script():
        entrance.client.may_answer.clear()
        yield from showing(ANN, lambda: entrance.client.is_holding)
        yield from afterwards
        entrance.client.may_answer.set()
        yield from showing(afterwards[-1], lambda: "ann" in entrance.outcomes)

    entrance.run(script())
    assert entrance.door.names == []
    assert_too_late(rest)


def assert_too_late(rest):
    [failure] = rest.call("ListAudit", reason="door_failed")["entries"]
    [match] = read_events(rest, 1)
    assert (match["subject_id"], failure["details"]) == (
        "ann",
        {"about": match["decision_id"], "cause": "too_late"},
    )


def test_a_match_that_comes_after_the_waiting_has_ended_is_corrected_too(entrance, rest, monkeypatch, caplog):
    def script():
        entrance.client.may_answer.clear()
        yield from showing(ANN, lambda: entrance.client.is_holding)
        entrance.client.is_down = True
        monkeypatch.setattr(watcher, "ANSWER_SECONDS", 0)
        yield from showing(scene(), lambda: entrance.outcomes)
        entrance.client.may_answer.set()

    entrance.run(script())
    assert (entrance.outcomes, entrance.door.names) == (["unavailable"], [])
    assert_too_late(rest)


def test_a_match_whose_answer_is_lost_is_corrected_too(entrance, rest):
    entrance.client.loses_answers = True
    entrance.run(showing(ANN, lambda: entrance.client.is_down))
    assert (entrance.outcomes, entrance.door.names) == (["unavailable"], [])
    assert_too_late(rest)


def test_a_match_that_is_made_after_the_first_report_is_corrected_too(entrance, rest, caplog):
    door = Door(Camera.checked({"source": "0", "door_command": ["true"]}), entrance.client, ())
    door.answer_was_lost("visit-1")
    door._reports.submit(list).result()
    entrance.client.identify(face(5, 2), request_id="visit-1")
    door.close()
    assert_too_late(rest)
    assert "ERROR" not in caplog.text


def test_the_door_does_not_open_late_after_the_output_was_blocked(entrance):
    entrance.seconds_to_report = 30
    entrance.run(showing(ANN, lambda: entrance.outcomes))
    assert (entrance.outcomes, entrance.door.names) == (["ann"], [])


def test_somebody_who_stays_is_let_in_when_their_suspension_ends(entrance, rest):
    def script():
        yield from showing(CARL, lambda: entrance.outcomes)
        rest.update("carl", suspended=False)
        yield from showing(CARL, lambda: entrance.door.names)

    rest.enroll("carl", face(20))
    rest.update("carl", suspended=True)
    entrance.run(script())
    assert (entrance.outcomes, entrance.door.names) == (["suspended", "carl"], ["carl"])
