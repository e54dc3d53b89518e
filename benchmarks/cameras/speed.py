"""The CPU time and the delay of `msdgr watch`, on 720p cameras at 10 frames a second. This needs Linux."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from examples.local_service import Service, environment
from examples.orl import encoded, orl
from examples.video import FPS, write_video
from msdgr_client import Client
from tests.service.servers import eventually
from tests.service.tools.watch.streams import (
    PASSWORD,
    USER,
    HttpDoor,
    MjpegCamera,
    publishing,
    rtsp_server,
    watching,
    web_server,
)
from tests.support import astronaut

SIZE, SENSOR_NOISE = (1280, 720), 2
BITS_A_SECOND = 2_000_000
IDLE_SECONDS, BUSY_SECONDS, SETTLING_SECONDS = 20, 40, 4
# Each camera repeats one visit. The empty times differ, so that the visits sometimes coincide.
VISIT_FRAMES, EMPTY_FRAMES, MORE_EMPTY_FRAMES = 20, 20, 3
PEOPLE = (5, 9, 20, 39, 12, 14, 23, 28)


def idle(service: Service) -> None:
    """Measure the CPU time for one camera that shows an empty scene with sensor noise."""
    folder, variables, frames = service.log.parent, _door_variables(service), list(_frames(None, 2 * FPS))
    video = write_video(folder / "empty.mp4", frames, bit_rate=BITS_A_SECOND)
    with (
        rtsp_server(folder) as (address, _),
        publishing(f"rtsp://{address}/empty", video),
        web_server(MjpegCamera(*frames).answer) as mjpeg,
    ):
        sources = {"H.264": f"rtsp://{USER}:{PASSWORD}@{address}/empty", "MJPEG": f"http://{mjpeg}/"}
        for name, source in sources.items():
            with watching(folder, variables, source) as watch:
                eventually(lambda: "Watching" in watch.log)
                [share] = _cores_used([watch.process.pid], IDLE_SECONDS)
            print(f"{name}: {share:.1%} of a core")


def busy(service: Service, cameras: int) -> None:
    """Measure the time from a face's first frame to the door's call, with a visit every four seconds."""
    folder, variables, door = service.log.parent, _door_variables(service), HttpDoor()
    periods = [VISIT_FRAMES + EMPTY_FRAMES + MORE_EMPTY_FRAMES * at for at in range(cameras)]
    videos = [
        write_video(folder / f"{at}.mp4", _frames(PEOPLE[at], period), bit_rate=BITS_A_SECOND)
        for at, period in enumerate(periods)
    ]
    with ExitStack() as stack:
        address, _ = stack.enter_context(rtsp_server(folder))
        lines = [f'door_url = "http://{stack.enter_context(web_server(door.answer))}/"', 'liveness = "off"']
        sent = []
        for at, video in enumerate(videos):
            sent.append(stack.enter_context(publishing(f"rtsp://{address}/{at}", video)))
            lines += ["[[camera]]", f'name = "{at}"', f'source = "rtsp://{USER}:{PASSWORD}@{address}/{at}"']
        (folder / "cameras.toml").write_text("\n".join(lines))
        watch = stack.enter_context(watching(folder, variables, "--config", folder / "cameras.toml"))
        eventually(lambda: watch.log.count("Watching") == cameras)
        start = time.monotonic() + SETTLING_SECONDS
        shares = _cores_used([watch.process.pid, service.process.pid], BUSY_SECONDS)
        time.sleep(2)
    delays, visits = [], 0
    for at, (times, period) in enumerate(zip(sent, periods, strict=True)):
        calls = zip(door.times, door.calls, strict=True)
        opened = [when for when, call in calls if call["subject_id"] == str(PEOPLE[at])]
        for came in [each for each in times[::period] if start <= each < start + BUSY_SECONDS]:
            delays += [when - came for when in opened if 0 < when - came < period / FPS]
            visits += 1
    median, high, worst = np.percentile(delays or [np.nan], [50, 95, 100])
    print(f"{len(delays)} openings for {visits} visits; all results: {dict(Counter(watch.outcomes))}")
    print(f"delay: median {median:.2f} s, 95th percentile {high:.2f} s, longest {worst:.2f} s")
    print(f"cores used: {shares[0]:.2f} by msdgr watch, and {shares[1]:.2f} by the server")


def _door_variables(service: Service) -> dict[str, str]:
    with Client(url := str(service.rest.base_url), service.key, timeout=60) as admin:
        for person in PEOPLE:
            admin.enroll(str(person), encoded(orl(person, 1)), force=True)
        key = admin.create_key("door", ["match"], liveness="off").key
        return environment(MSDGR_URL=url, MSDGR_API_KEY=key)


def _frames(person: int | None, count: int) -> Iterator[Image.Image]:
    """Yield a detailed scene without a face, which a person may cross in the first frames."""
    room, random = astronaut().crop((0, 224, 512, 512)).resize(SIZE), np.random.default_rng(0)
    for at in range(count):
        frame = room.copy()
        if person and at < VISIT_FRAMES:
            zoom = 1 + at / VISIT_FRAMES
            frame.paste(orl(person, 2).resize((round(92 * zoom), round(112 * zoom))), (400 + 15 * at, 200))
        noise = SENSOR_NOISE * random.standard_normal((*SIZE[::-1], 1), np.float32)
        yield Image.fromarray((np.asarray(frame) + noise).clip(0, 255).astype(np.uint8))


def _cores_used(process_ids: list[int], seconds: float) -> list[float]:
    def ticks(process_id: int) -> int:
        return sum(map(int, Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:13]))

    time.sleep(SETTLING_SECONDS)
    before = np.array(list(map(ticks, process_ids)))
    time.sleep(seconds)
    return ((list(map(ticks, process_ids)) - before) / os.sysconf("SC_CLK_TCK") / seconds).tolist()
