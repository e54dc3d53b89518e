"""`msdgr watch` on video files, where every run sees the same frames."""

import json
import sys
from datetime import datetime

import av
import pytest
from PIL import Image, ImageFilter, ImageOps

from examples.orl import encoded, masked, orl
from examples.video import empty, scene, walk, write_video
from msdgr_service.tools.watch import visits
from tests.service.event_readers import read_events
from tests.service.servers import free_port
from tests.service.tools.watch.streams import HttpDoor, swaying, web_server
from tests.support import astronaut, face

ANN, BOB, STRANGER = orl(5, 2), orl(9, 2), orl(39, 1)


def standing(photo, frames=5):
    return [scene((photo, 0.5, 0.5))] * frames


def outcomes(results):
    return [each["subject_id"] or each["reason"] for each in results]


def audited(rest, action):
    return rest.call("ListAudit", action=action)["entries"][::-1]


def test_each_visit_gives_one_line_and_one_identification(play, rest):
    frames = [*walk(ANN, orl(5, 3)), *empty(2), *walk(STRANGER), *empty(2), *standing(ANN)]
    results = play(frames, "--camera", "lobby")
    assert outcomes(results) == ["ann", "no_match", "ann"]
    assert list(results[0]) == ["camera", "started_at", "match", "subject_id", "reason", "decision_id"]
    assert [each["match"] for each in results] == [True, False, True]
    first, *later = (datetime.fromisoformat(each["started_at"]) for each in results)
    assert [(each - first).total_seconds() for each in later] == pytest.approx([3.5, 7], abs=0.25)
    entries = audited(rest, "identify")
    assert [each["entry_id"] for each in entries] == [each["decision_id"] for each in results]
    assert {each["camera"] for each in entries + results} == {"lobby"}
    assert rest.call("CountDecisions")["total"] == 3


def test_a_stranger_who_stays_is_tried_again_within_the_rate_and_is_reported_once(play, rest, monkeypatch):
    monkeypatch.setattr(visits, "REFUSE_AFTER_SECONDS", 2)
    assert outcomes(play(standing(STRANGER, 26), fps=4)) == ["no_match"]
    rates = [each["details"]["fpir"] for each in audited(rest, "look")]
    assert len(rates) > 4
    assert sum(rates) < 0.01
    assert len(audited(rest, "identify")) == 1


def test_a_person_who_is_refused_at_first_is_let_in_by_a_later_look(play, rest):
    rest.call("UpdateGallery", fpir=1e-10)
    assert outcomes(play(standing(masked(ANN), 8) + standing(orl(5, 1), 8))) == ["ann"]
    assert {each["reason"] for each in audited(rest, "look")} == {"no_match"}
    assert len(audited(rest, "identify")) == 1


def test_a_suspended_person_is_refused_without_a_name(play, rest):
    rest.update("ann", suspended=True)
    assert outcomes(play(standing(ANN, 10))) == ["suspended"]
    assert len(audited(rest, "identify")) == 1


def test_a_face_that_is_not_live_keeps_the_door_shut(play, tmp_path):
    too_tight = swaying(scene((ANN, 0.5, 0.5), size=(112, 128)), 5)
    assert outcomes(play(too_tight)) == ["ann"]
    assert outcomes(play(too_tight, "--liveness", "require")) == ["not_live"]
    door = ["--door-command", "touch opened"]
    assert outcomes(play(too_tight, *door)) == ["not_live"]
    assert not (tmp_path / "opened").exists()
    assert outcomes(play(too_tight, *door, "--liveness", "observe")) == ["ann"]
    assert (tmp_path / "opened").exists()


def test_the_log_says_if_the_key_overrules_the_camera_s_liveness(watch, rest, tmp_path, caplog):
    key = rest.holder("match", galleries=[rest.gallery], liveness="require").key
    watch(write_video(tmp_path / "door.mp4", empty(0.1)), "--liveness", "off", MSDGR_API_KEY=key)
    assert "the key requires it" in caplog.text


def test_liveness_is_pooled_over_a_visit_so_one_lucky_look_opens_nothing(play, rest):
    rest.enroll("astronaut", encoded(astronaut()))
    live = astronaut().crop((48, 0, 400, 300))
    # The same face, in the same place, on a sheet of paper.
    photo = ImageOps.expand(ImageOps.grayscale(live).crop((96, 20, 256, 220)), 16, "white")
    attack = scene((photo.convert("RGB"), 0.5, 0.4), size=live.size)

    def outcome(frames):
        return outcomes(play(frames, "--liveness", "require", fps=5, wall=False))

    assert outcome(swaying(live, 3)) == ["astronaut"]
    assert outcome(swaying(attack, 15) + swaying(live, 8)) == ["not_live"]
    assert outcome(swaying(attack, 3) + swaying(live, 14)) == ["astronaut"]


def test_a_short_disappearance_and_a_blurred_moment_do_not_split_a_visit(play):
    blurred = standing(ANN.filter(ImageFilter.GaussianBlur(4)), 2)
    assert outcomes(play(standing(ANN) + empty(1) + standing(ANN, 2) + blurred + standing(ANN))) == ["ann"]


def test_a_person_who_takes_another_s_place_gets_their_own_visit(play):
    results = play(standing(ANN) + standing(STRANGER) + standing(BOB))
    assert outcomes(sorted(results, key=lambda each: each["started_at"])) == ["ann", "no_match", "bob"]


def test_people_who_cross_or_swap_keep_their_own_visits(play):
    crossing = [scene((ANN, 0.2 + at / 25, 0.5), (STRANGER, 0.8 - at / 25, 0.5)) for at in range(16)]
    assert outcomes(play(crossing + crossing[:1] * 4)) == ["ann", "no_match"]


@pytest.mark.parametrize("small", [ANN, STRANGER], ids=["the employee", "the stranger"])
def test_the_decision_is_for_the_tracked_face_and_not_for_a_larger_one_beside_it(play, small):
    large = (STRANGER if small is ANN else ANN).resize((120, 146))
    frames = [scene((small, 0.35, 0.5), (large, 0.58, 0.5))] * 5
    assert outcomes(play(frames, "--zone", "0,0,0.45,1")) == ["ann" if small is ANN else "no_match"]


def test_a_stranger_beside_an_employee_shows_in_both_events(play, rest):
    together = [scene((ANN, 0.3, 0.5), (STRANGER, 0.7, 0.5))] * 5
    assert outcomes(play(together + empty(2) + standing(BOB))) == ["ann", "no_match", "bob"]
    assert [event["face_count"] for event in read_events(rest, 3)] == [2, 2, 1]


def test_a_passer_by_who_is_too_far_away_or_outside_the_zone_makes_no_visit(play, rest):
    frames = [scene((ANN.resize((69, 84)), 0.3, 0.5), (BOB.resize((120, 146)), 0.8, 0.5))] * 4
    assert play(frames, "--min-face", 100, "--zone", "0,0,0.6,1") == []
    assert audited(rest, "look") == []
    assert sorted(outcomes(play(frames))) == ["ann", "bob"]


def test_no_frame_of_a_file_is_dropped(play):
    assert outcomes(play(empty(0.7) + standing(ANN, 2) + empty(2), fps=50)) == ["ann"]


def test_a_video_from_a_phone_is_turned_upright(watch, tmp_path):
    with av.open(str(tmp_path / "phone.mp4"), "w") as file:
        stream = file.add_stream("libx264", 10, width=270, height=480)
        stream.set_display_rotation(-90)
        for frame in swaying(scene((ANN, 0.2, 0.5)), 4):
            file.mux(stream.encode(av.VideoFrame.from_image(frame.transpose(Image.Transpose.ROTATE_90))))
        file.mux(stream.encode())
    assert watch("phone.mp4", "--zone", "0,0,0.4,1").stdout.endswith("phone.mp4: match, ann\n")


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "size"),
    [
        ("odd.avi", "mjpeg", "yuvj420p", (161, 201)),
        ("grey.mkv", "ffv1", "gray", (161, 201)),
        ("no timestamps.h264", "libx264", "yuv420p", (160, 200)),
        ("reordered frames.avi", "libx264", "yuv420p", (160, 200)),
        ("Zoë: 10 bits, 100%d.mov", "libx264", "yuv420p10le", (160, 200)),
        ("cover.mkv", "libx264", "yuv420p", (160, 200)),
    ],
)
def test_every_kind_of_file_gives_the_same_visits(watch, tmp_path, name, codec, pixels, size):
    wall = scene(size=size)
    ann, bob = (scene((each, 0.5, 0.5), size=size) for each in (ANN, BOB))
    frames = [wall] + [ann] * 3 + [wall] * 20 + [bob] * 3
    with av.open(f"file:{tmp_path / name}", "w") as file:
        parts = [("mjpeg", "yuvj420p", [wall])] * name.startswith("cover") + [(codec, pixels, frames)]
        streams = [file.add_stream(a, 10, pix_fmt=b, width=size[0], height=size[1]) for a, b, _ in parts]
        for stream, (*_, pictures) in zip(streams, parts, strict=True):
            for picture in [*map(av.VideoFrame.from_image, pictures), None]:
                file.mux(stream.encode(picture))
    results = list(map(json.loads, watch(name, "--json").stdout.splitlines()))
    assert outcomes(results) == ["ann", "bob"]
    first, second = (datetime.fromisoformat(each["started_at"]) for each in results)
    assert (second - first).total_seconds() == pytest.approx(2.3, abs=0.15)


def test_the_door_s_command_gets_the_name_as_data_and_not_the_key(play, rest, tmp_path):
    name = "-x; $(touch hacked) `touch hacked` 'Zoë\""
    rest.enroll(name, face(20))
    (tmp_path / "door.py").write_text(
        "import json, os, sys\n"
        "print('this is not a result')\n"
        "seen = [json.load(sys.stdin), os.environ['MSDGR_SUBJECT_ID'], 'MSDGR_API_KEY' in os.environ]\n"
        "print(json.dumps(seen), file=open('opened', 'a'))\n"
    )
    door = ["--door-command", f"{sys.executable} door.py", "--liveness", "off"]
    results = play(standing(orl(20, 2)) + standing(STRANGER), *door)
    assert outcomes(results) == [name, "no_match"]
    assert json.loads((tmp_path / "opened").read_text()) == [results[0], name, False]
    assert not (tmp_path / "hacked").exists()


def test_a_file_of_cameras_gives_each_its_own_settings(watch, rest, tmp_path):
    write_video(tmp_path / "both.mkv", swaying(scene((ANN, 0.25, 0.5), (BOB, 0.75, 0.5)), 4))
    door = HttpDoor()
    with web_server(door.answer) as address:
        (tmp_path / "cameras.toml").write_text(f"""\ufeff
            source = "both.mkv"
            gallery = "{rest.gallery}"
            [[camera]]
            name = "left"
            liveness = "off"
            zone = [0, 0, 0.5, 1]
            door_url = "http://{address}/open"
            door_headers = {{ Authorization = "Bearer ${{TOKEN}}" }}
            [[camera]]
            name = "right"
            zone = [0.5, 0, 1, 1]
            key = "${{OTHER_KEY}}"
        """)
        done = watch("--config", "cameras.toml", "--json", TOKEN="t", OTHER_KEY=rest.service.key)
    results = sorted(map(json.loads, done.stdout.splitlines()), key=lambda each: each["camera"])
    assert outcomes(results) == ["ann", "bob"]
    assert (door.calls, door.headers["Authorization"]) == (results[:1], "Bearer t")
    assert len({each["key_id"] for each in audited(rest, "identify")}) == 2


def test_a_video_file_on_a_web_server_is_played_once(watch, tmp_path):
    data = write_video(tmp_path / "door.mkv", walk(ANN, seconds=0.5)).read_bytes()

    def answer(request):
        request.send_response(200)
        request.send_header("Content-Length", str(len(data)))
        request.end_headers()
        request.wfile.write(data)

    with web_server(answer) as address:
        assert watch(f"http://{address}/door.mkv").stdout.count("match, ann") == 1


def test_a_file_that_cannot_be_decided_fails_with_its_cause(watch, rest, tmp_path):
    write_video(tmp_path / "door.mp4", walk(ANN, seconds=0.5))
    (tmp_path / "text.mp4").write_text("not a video")
    nowhere = f"http://127.0.0.1:{free_port()}"
    for cause, done in {
        "no such video file": watch("missing.mp4", "--json", status=2),
        "cannot be read": watch("text.mp4", "--json", status=2),
        "either a SOURCE": watch(status=2),
        "needs the scope match": watch("door.mp4", status=3, MSDGR_API_KEY=rest.holder("read").key),
        "may not use the gallery": watch("door.mp4", "--gallery", "other", status=3),
        "not_found": watch("door.mp4", "--gallery", "other", status=2, MSDGR_API_KEY=rest.service.key),
        "does not answer": watch("door.mp4", "--url", nowhere, status=3),
    }.items():
        assert (cause in done.stderr, done.stdout) == (True, ""), done.stderr
