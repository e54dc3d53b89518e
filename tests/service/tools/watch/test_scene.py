"""What `msdgr watch` knows of its empty scene. No result here depends on the liveness model."""

import av
import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageChops

from examples.orl import orl
from examples.video import scene
from msdgr import Pack
from msdgr_service.tools.watch import posters
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Frame
from msdgr_service.tools.watch.observer import Observer
from tests.service.event_readers import read_events
from tests.service.tools.watch.streams import swaying

ANN, BOB, STRANGER = orl(5, 2), orl(9, 2), orl(39, 1)
SIZE, FPS = (360, 240), 4
ROOM, OTHER_ROOM = (
    Image.fromarray(photo()).resize(SIZE) for photo in (skimage.data.rocket, skimage.data.coffee)
)
NOISE = np.random.default_rng(0).normal(0, 2, (7, *SIZE[::-1], 1))


def placed(room, photo, x=130, y=60):
    frame = room.copy()
    frame.paste(photo, (x, y))
    return frame


def visit(room, photo, frames=3, x=130):
    return [placed(room, photo, x + 3 * at) for at in range(frames)]


def still(frame, seconds=2):
    return [frame] * seconds * FPS


def lit(frame, gain, gamma=1):
    return frame.point(lambda level: 255 * gain * (level / 255) ** gamma)


@pytest.fixture(scope="module")
def pack():
    return Pack("face")


@pytest.fixture
def show(pack):
    """A function that shows more frames to a noisy camera. It says what each visit in them is at its end."""

    def run(frames):
        visits = {}
        for frame in frames:
            run.count += 1
            pixels = (np.asarray(frame) + NOISE[run.count % len(NOISE)]).clip(0, 255).astype(np.uint8)
            for each in run.observer.faces_in(Frame(av.VideoFrame.from_ndarray(pixels), run.count / FPS)):
                visits[each.track] = "hidden" if run.observer.hides_scene(each.sample) else "person"
            run.observer.tracker.forget(run.count / FPS)
        return list(visits.values())

    run.count, run.observer = 0, Observer(Camera.checked({"source": "0", "liveness": "require"}), pack)
    return run


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr(posters, "POSTER_SECONDS", 2)


def test_a_poster_makes_no_visit_when_it_is_covered_uncovered_or_lit_differently(show):
    wall = placed(ROOM, ANN)
    assert show(still(wall)) == []
    assert show(visit(wall, STRANGER) + still(wall)) == ["person"]
    half_covered = placed(wall, Image.new("RGB", (60, 200), "navy"), 185, 40)
    assert show([half_covered] * 3 + still(lit(wall, 0.6, 1.3))) == []
    assert show(visit(wall, orl(5, 3), x=240)) == ["person"]
    assert show.observer.tracker.faces_in_view == 1


def test_a_poster_that_is_first_seen_when_the_light_goes_on_makes_no_visit(show):
    wall = placed(ROOM, ANN)
    assert show(still(lit(wall, 0)) + still(wall)) == []


def test_a_poster_that_is_hung_later_makes_one_visit_even_if_the_camera_shakes(show, short_wait):
    wall = placed(ROOM, ANN)
    assert show(still(ROOM) + still(wall, 4)) == ["person"]
    assert show(still(ROOM) + swaying(wall, 5)) == []


def test_somebody_who_is_in_view_at_the_start_or_stands_still_is_not_locked_out(show, short_wait):
    assert show(visit(ROOM, ANN)) == ["person"]
    assert show(still(ROOM) + still(placed(ROOM, BOB), 5)) == ["person"]
    assert show(still(ROOM) + visit(ROOM, orl(9, 3))) == ["person"]


@pytest.mark.parametrize("room", [ROOM, scene(size=SIZE)], ids=["a room", "a plain wall"])
def test_other_light_a_knock_and_a_crowd_leave_the_scene_in_view(show, room):
    crowd = placed(room, OTHER_ROOM.resize((340, 190)), 10, 50)
    for changed in (lit(room, 0.5), lit(room, 1.2, 0.7), ImageChops.offset(room, 30, -12), crowd):
        assert show([room] * 2 + visit(changed, ANN, 2)) == ["person"]
    assert show(visit(OTHER_ROOM, ANN, 2)) == ["hidden"]


def test_a_watcher_that_starts_in_the_dark_lets_in_whoever_turns_the_light_on(show):
    assert show(still(lit(ROOM, 0.05)) + visit(ROOM, ANN)) == ["person"]


def test_a_moved_camera_learns_its_new_scene_even_if_it_is_never_empty(show):
    assert show([ROOM, *still(OTHER_ROOM), *visit(OTHER_ROOM, ANN)]) == ["person"]
    turned = ROOM.rotate(180)
    assert show(visit(turned, BOB, 8) + visit(turned, STRANGER)) == ["hidden", "person"]


def test_a_picture_that_is_held_over_the_lens_for_long_does_not_become_the_scene(show, short_wait):
    picture = placed(OTHER_ROOM, ANN)
    assert show([ROOM, *still(picture, 6)]) == ["hidden"]
    assert show([ImageChops.offset(picture, x, 0) for x in (50, 53)]) == ["hidden"]
    assert show(still(picture) + visit(OTHER_ROOM, orl(5, 3), 8)) == ["hidden"]
    assert show(visit(ROOM, orl(5, 4))) == ["person"]


def test_a_picture_that_fills_the_frame_opens_nothing_and_the_cause_is_told(play, rest, tmp_path):
    frames = [ROOM, *swaying(placed(OTHER_ROOM, ANN), 3)]
    [result] = play(frames, "--door-command", "touch opened", wall=False)
    [event] = read_events(rest, 1)
    assert (result["reason"], event["reason"], event["liveness_cause"]) == ("not_live", "not_live", "scene")
    assert "scene" in result["liveness_detail"]
    assert not (tmp_path / "opened").exists()


def test_a_television_can_be_ignored(play):
    frames = swaying(scene((ANN, 0.2, 0.5), (BOB, 0.7, 0.5)), 3)
    results = play(frames, "--ignore", "0,0,0.4,1", "--ignore", "0.9,0,1,1")
    assert [each["subject_id"] for each in results] == ["bob"]
