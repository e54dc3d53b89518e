"""Liveness at a door, through a real server with default settings and a new door's key.

    python -m benchmarks.liveness.doors nuaa NUAA
    python -m benchmarks.liveness.doors chokepoint FRAMES

A visit is a run of neighbouring frames, which `msdgr watch` sees. Each sitting of NUAA was on another day,
so the server is restarted between them. That ends its limit on the visits of one person.
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.cameras.accuracy import (
    CHOKEPOINT_FPS,
    NUAA_FPS,
    NUAA_MIN_FACE,
    VISIT_FRAMES,
    DoorClient,
    watch_files,
)
from examples.local_service import local_service
from examples.orl import encoded
from msdgr import Pack
from msdgr_client import BadInput, Client

PRINT_VISITS, LIVE_VISITS = 45, 30
# A crop of this many face sizes hides most of a print's edges, and is just wide enough to be checked.
CROP, CROPPED_FRAMES = 1.6, 3
LEARNING_SECONDS = 2  # The server learns in the background.

Visit = Sequence[Path]


class Site:
    """A running server, with an admin and one door."""

    def __init__(self, admin: Client, door: DoorClient) -> None:
        self.admin, self.door, self._pack = admin, door, Pack("face")

    def watched(self, visit: Visit, camera: str) -> str:
        """Return "matched" if the visit opens the door, and otherwise why it does not."""
        results = watch_files(self._pack, self.door, visit, NUAA_FPS, name=camera, min_face=NUAA_MIN_FACE)
        reasons = [each.reason for each in results]
        return next((each for each in ("matched", "not_live", "no_match") if each in reasons), "no visit")

    def cropped(self, visit: Visit, camera: str) -> str:
        """Send a few frames in one call, each cut closely around the face."""
        try:
            frames = [self._crop(file) for file in visit[:: len(visit) // CROPPED_FRAMES]]
            return self.door.identify(frames, camera=camera, explain=False).reason
        except BadInput as error:
            return error.code

    def _crop(self, file: Path) -> bytes:
        box = self.admin.detect(file).faces[0].box
        x, y, half = box.x + box.width / 2, box.y + box.height / 2, CROP * max(box.width, box.height) / 2
        with Image.open(file) as image:
            edges = (
                max(x - half, 0),
                max(y - half, 0),
                min(x + half, image.width),
                min(y + half, image.height),
            )
            return encoded(image.crop(edges), "JPEG", quality=95)

    def print_thresholds(self) -> None:
        time.sleep(LEARNING_SECONDS)
        for camera in self.admin.list_cameras().cameras:
            for state in camera.liveness:
                if state.visits:
                    print(f"  {camera.camera}: {state}", flush=True)


@contextmanager
def running(folder: Path) -> Iterator[Site]:
    with local_service(folder) as service:
        admin = Client(str(service.rest.base_url), service.key, timeout=60)
        yield Site(admin, DoorClient(service, liveness=None))


def recordings(nuaa: Path, pattern: str) -> list[list[Path]]:
    """Return the frames of each recording, in order. A file's name is its recording's and a number."""
    found = defaultdict(list)
    for file in sorted(nuaa.glob(f"*/{pattern}"), key=lambda file: int(file.stem.rpartition("_")[2])):
        found[file.stem.rpartition("_")[0]].append(file)
    return [found[name] for name in sorted(found)]


def visits_from(videos: Sequence[Sequence[Path]], count: int) -> list[Visit]:
    """Return visits that are spread evenly over the recordings, and over time. People take turns."""
    rounds = -(-count // len(videos))
    visits = [
        video[1 + (len(video) - VISIT_FRAMES - 1) * (2 * turn + 1) // (2 * rounds) :][:VISIT_FRAMES]
        for turn in range(rounds)
        for video in videos
    ]
    return [visits[at] for at in np.linspace(0, len(visits) - 1, count).round().astype(int)]


def report(what: str, outcomes: Sequence[str]) -> None:
    print(f"{what}: {len(outcomes)} visits, {dict(Counter(outcomes))}", flush=True)


def nuaa(frames: Path, folder: Path) -> None:
    """Prints at a new camera and after 30 live visits, and then live visits on two other days."""
    sittings = [
        visits_from([each for each in recordings(frames, "Client_*") if _sitting(each) == day], LIVE_VISITS)
        for day in ("01", "02", "03")
    ]
    photos = {video[0].parent.name: video[0] for video in reversed(recordings(frames, "Client_*"))}
    printed = [video for video in recordings(frames, "Imposter_*") if video[0].parent.name in photos]
    prints = visits_from(printed, PRINT_VISITS)

    with running(folder) as site:
        for person, photo in photos.items():
            site.admin.enroll(person, photo, force=True)
        report("prints, liveness off", [site.admin.identify(list(each[::7])).reason for each in prints])
        report("prints, new camera", [site.watched(each, "new") for each in prints])
        report("cropped prints, new camera", [site.cropped(each, "new, cropped") for each in prints])
        _live_visits(site, sittings[0], "sitting 1")
        report("prints, after that", [site.watched(each, "door") for each in prints])
        report("cropped prints, after that", [site.cropped(each, "door, cropped") for each in prints])
    for number, visits in enumerate(sittings[1:], 2):
        with running(folder) as site:
            _live_visits(site, visits, f"sitting {number}")


def _sitting(video: Sequence[Path]) -> str:
    return video[0].stem.split("_")[-2]


def _live_visits(site: Site, visits: Sequence[Visit], name: str) -> None:
    report(f"live, {name}", [site.watched(each, "door") for each in visits])
    report(f"cropped live, {name}", [site.cropped(each, "door, cropped") for each in visits])
    site.print_thresholds()


def chokepoint(frames: Path, folder: Path) -> None:
    """Walkers who are strangers. Each is then enrolled from that visit, and they all come again."""
    files = sorted(frames.glob("*.jpg"))
    with running(folder) as site:
        site.admin.create_gallery("default")
        strangers = watch_files(Pack("face"), site.door, files, CHOKEPOINT_FPS, name="door")
        report("as strangers", [each.reason for each in strangers])
        for number, result in enumerate(strangers):
            with suppress(BadInput):
                site.admin.enroll(
                    str(number), site.door.images[result.decision_id], face="center", force=True
                )
        staff = watch_files(Pack("face"), site.door, files, CHOKEPOINT_FPS, name="door")
        report(f"{site.admin.get_gallery('default').subjects} enrolled", [each.reason for each in staff])
        site.print_thresholds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    sets = {each.__name__: each for each in (nuaa, chokepoint)}
    parser.add_argument("set", choices=sets)
    parser.add_argument("frames", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sets[args.set](args.frames, Path(folder))


if __name__ == "__main__":
    main()
