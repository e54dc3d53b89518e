"""Turns one camera's frames into visits, each visit into a result, and a match into an open door."""

import math
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from threading import Event

from msdgr.packs.pack import Pack
from msdgr_client import ApiError, BadInput, Client, Identification
from msdgr_client.calls import DEFAULT_GALLERY
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.crops import crop_of
from msdgr_service.tools.watch.frames import Frame
from msdgr_service.tools.watch.live import MAX_DELAY_SECONDS, LiveVideo
from msdgr_service.tools.watch.observer import Observer
from msdgr_service.tools.watch.open_door import Door
from msdgr_service.tools.watch.problems import Problem
from msdgr_service.tools.watch.results import Result
from msdgr_service.tools.watch.sources import VideoError
from msdgr_service.tools.watch.tracking import Track
from msdgr_service.tools.watch.visits import Look, Shot, Visit

CALLS_AT_ONCE = 32
# A live camera waits this long for an answer. Then it asks again, with newer frames.
ANSWER_SECONDS = 5
HEARTBEAT_SECONDS = 20
# When frames are further apart than this, a first look does not wait for a second frame.
RARE_FRAME_SECONDS = 0.45
# With these codes, the service could not use the frames. It made no decision, and other frames may work.
UNUSABLE = ("no_face", "low_quality")


@dataclass(frozen=True)
class _Call:
    look: Look
    answer: Future[Identification]
    made_at: float = field(default_factory=time.monotonic)


class Watcher:
    """Watches one camera. Its calls to the service run in other threads, and all else in the caller's."""

    def __init__(
        self,
        camera: Camera,
        pack: Pack,
        client: Client,
        report: Callable[[Result], None],
        secrets: Collection[str] = (),
    ) -> None:
        """`secrets` names the environment variables that a door's command must not get."""
        self._camera, self._pack, self._client, self._report = camera, pack, client, report
        self._gallery = camera.gallery or DEFAULT_GALLERY
        self._observer = Observer(camera, pack)
        self._tracker = self._observer.tracker
        self._door = Door(camera, client, secrets)
        self._visits: dict[Track, Visit] = {}
        self._pool = ThreadPoolExecutor(CALLS_AT_ONCE)
        self._calls: dict[Visit, _Call] = {}
        self._service_problem = Problem(camera.label, "The service decides again.")
        self._heartbeat_problem = Problem(camera.label, "The service gets heartbeats again.")
        self._live: LiveVideo | None = None
        self._frame_time, self._hurry = math.inf, False
        self._began = datetime.now(UTC)

    def play(self, frames: Iterable[Frame], stop: Event) -> None:
        """Go through every frame of a recording. Its time stands still while the service decides."""
        try:
            for frame in frames:
                self._see(frame)
                self._act_and_wait()
                if stop.is_set():
                    break
            self._hurry = True
            self._act_and_wait()
            self._end_all_visits()
        except VideoError:
            self._end_all_visits()
            raise
        finally:
            self._close()

    def follow(self, video: LiveVideo, stop: Event) -> None:
        """Watch a live camera until `stop` is set. Frames are never kept waiting for the service."""
        self._live, heartbeat_at = video, -math.inf
        try:
            while not stop.is_set():
                if frame := video.take(timeout=0.25):
                    self._see(frame)
                    video.is_idle = self._observer.motion.is_still and not self._visits
                    if frame.time - heartbeat_at > HEARTBEAT_SECONDS:
                        heartbeat_at = frame.time
                        self._pool.submit(self._send_heartbeat)
                else:
                    self._tracker.forget(self._now() - MAX_DELAY_SECONDS)
                self._act()
            self._end_all_visits()
        finally:
            self._close()

    def _see(self, frame: Frame) -> None:
        self._hurry, self._frame_time = frame.time - self._frame_time > RARE_FRAME_SECONDS, frame.time
        for each in self._observer.faces_in(frame):
            if each.track not in self._visits:
                self._visits[each.track] = Visit(each.track, frame.time, self._date_of(frame))
            visit = self._visits[each.track]
            if each.sighting.is_close and not visit.match:
                visit.add(Shot(crop_of(each.sighting), each.sample, self._observer.hides_scene(each.sample)))
        for visit in self._visits.values():
            if visit.track.seen_at == frame.time:
                visit.most_faces = max(visit.most_faces, self._tracker.faces_in_view)
        self._tracker.forget(frame.time)

    def _now(self) -> float:
        """Return the time by the frames' clock. Ask at each use, because writing a result can block."""
        return self._live.now() if self._live else self._frame_time

    def _date_of(self, frame: Frame) -> datetime:
        zero = datetime.now(UTC) - timedelta(seconds=self._now()) if self._live else self._began
        return zero + timedelta(seconds=frame.time)

    def _act(self) -> None:
        """Take in the answers that have come, open the door, and make the calls that are due."""
        for visit, call in list(self._calls.items()):
            if call.answer.done():
                del self._calls[visit]
                self._take_answer(visit, call.look, self._answer_of(visit, call.answer))
            elif self._live and time.monotonic() - call.made_at > ANSWER_SECONDS:
                del self._calls[visit]
                call.answer.cancel()
                self._note_unanswered(visit, call.answer, f"It took over {ANSWER_SECONDS} seconds.")
                self._take_answer(visit, call.look, None)
        for visit in [each for each in self._visits.values() if each not in self._calls]:
            has_ended = visit.track not in self._tracker.tracks
            due = visit.closing_look(self._now(), has_ended)
            if not (due or has_ended):
                # Looks go by the frames' time, so a slow machine still reports every visit that it sees.
                due = visit.next_look(self._pack, self._frame_time, self._hurry)
            if due:
                self._calls[visit] = _Call(due, self._pool.submit(self._ask, visit, due))
                self._calls[visit].answer.add_done_callback(self._wake)
            elif has_ended:
                self._end(visit)
            elif visit.match and not visit.has_opened and visit.is_at_door(self._now()):
                if not any(each.has_opened for each in self._same_person(visit)):
                    self._door.open(self._result(visit, visit.match))
                visit.has_opened = True

    def _act_and_wait(self) -> None:
        self._act()
        while self._calls:
            wait([call.answer for call in self._calls.values()], timeout=0.25)
            self._act()

    def _wake(self, _: Future[Identification]) -> None:
        if self._live:
            self._live.wake()

    def _ask(self, visit: Visit, look: Look) -> Identification:
        return self._client.identify(
            [shot.crop.jpeg for shot in look.shots], gallery=self._gallery, top_k=1, explain=False,
            camera=self._camera.label, liveness=self._camera.liveness,
            look=look.number, give_up=look.gives_up, faces_in_view=visit.most_faces,
            scene_hidden=look.hides_scene, request_id=visit.request_id,
        )  # fmt: skip

    def _take_answer(self, visit: Visit, look: Look, answer: Identification | None) -> None:
        if look.gives_up:
            assert visit.refusal
            visit.is_reported = True
            self._report(self._result(visit, answer if answer is not None else visit.refusal[1]))
        elif answer and not look.shots[answer.frame or 0].crop.has_face_at(answer.box):
            visit.looks = look.number
            self._door.stayed_shut(answer.decision_id, "other_face")
        elif answer is not None:
            visit.answered(look, answer)
            if answer.match:
                self._report_match(visit, answer)

    def _report_match(self, visit: Visit, answer: Identification) -> None:
        same = self._same_person(visit)
        visit.is_reported, visit.has_opened = True, any(each.has_opened for each in same)
        if not same:
            self._report(self._result(visit, answer))

    def _same_person(self, visit: Visit) -> list[Visit]:
        """Return the other visits with this one's match. A track can break, but a person is let in once."""
        assert visit.match
        others = [each for each in self._visits.values() if each is not visit]
        return [each for each in others if each.match and each.match.subject_id == visit.match.subject_id]

    def _answer_of(self, visit: Visit, call: Future[Identification]) -> Identification | None:
        """Return a call's answer, or None if it failed. With a recording, a failure ends the command."""
        try:
            answer = call.result()
        except ApiError as error:
            if isinstance(error, BadInput) and error.code in UNUSABLE:
                return None
            if not self._live:
                raise
            self._note_unanswered(visit, call, str(error))
            return None
        self._service_problem.end()
        return answer

    def _note_unanswered(self, visit: Visit, call: Future[Identification], cause: str) -> None:
        visit.unanswered = call
        self._service_problem.report(f"The door stays shut, because the service made no decision: {cause}")

    def _end(self, visit: Visit) -> None:
        del self._visits[visit.track]
        if visit.unanswered and not visit.is_reported:
            self._report(self._result(visit, None))
        if visit.unanswered and not visit.has_opened:
            visit.unanswered.add_done_callback(lambda _: self._door.answer_was_lost(visit.request_id))
        if visit.match and not visit.has_opened:
            self._door.stayed_shut(visit.match.decision_id, "too_late")

    def _end_all_visits(self) -> None:
        self._tracker.forget(math.inf)
        self._act_and_wait()

    def _close(self) -> None:
        self._pool.shutdown()
        self._door.close()

    def _result(self, visit: Visit, answer: Identification | None) -> Result:
        decided = {} if answer is None else answer.model_dump(include=set(Result.model_fields) - {"camera"})
        return Result(camera=self._camera.label, started_at=visit.date, **decided)

    def _send_heartbeat(self) -> None:
        try:
            self._client.send_heartbeat(self._camera.label, gallery=self._gallery)
        except ApiError as error:
            self._heartbeat_problem.report(f"The service did not take the camera's heartbeat: {error}")
        else:
            self._heartbeat_problem.end()
