"""How `msdgr watch` decides on recorded people. The frames go to its watcher without a video file."""

import io
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

import av
import numpy as np
from PIL import Image, ImageDraw

from examples.local_service import Service
from msdgr import Pack
from msdgr_client import BadInput, Client, Conflict
from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.frames import Frame
from msdgr_service.tools.watch.results import Result
from msdgr_service.tools.watch.watcher import Watcher

CHOKEPOINT_FPS, NUAA_FPS = 30, 10
VISIT_FRAMES, VISITS_IN_A_SITTING = 15, 6
NUAA_MIN_FACE = 120  # Other people sit in the background.
RATES = (1e-2, 1e-6)
TILE, COLUMNS = 180, 8


class DoorClient(Client):
    """A client with a door's key, which keeps the first image of each decision."""

    def __init__(self, service: Service, fpir: float | None = None, liveness: str | None = "off") -> None:
        key = _admin(service).create_key("door", ["match"], fpir=fpir, rate_limit=0, liveness=liveness).key
        super().__init__(str(service.rest.base_url), key, timeout=60)
        self.images: dict[str, bytes] = {}

    def identify(self, image, **fields):
        answer = super().identify(image, **fields)
        self.images[answer.decision_id] = image[0]
        return answer


def walkers(
    service: Service, frames: Path, lfw: Path, enrolled: int, sheet: Path | None, liveness: str | None
) -> None:
    """Count the visits in a folder of frames whose people are all strangers."""
    subjects, door = _enrol_others(service, lfw, enrolled), DoorClient(service)
    results = watch_files(Pack("face"), door, sorted(frames.glob("*.jpg")), CHOKEPOINT_FPS, liveness=liveness)
    named = sum(each.match for each in results)
    print(f"{len(results)} visits in {len(door.images)} calls; {named} named among {subjects} subjects")
    print(f"reasons: {dict(Counter(each.reason for each in results))}")
    if sheet:
        picture = Image.new("RGB", (TILE * COLUMNS, TILE * -(-len(results) // COLUMNS)))
        results.sort(key=lambda each: each.started_at)
        for at, result in enumerate(results):
            tile = Image.open(io.BytesIO(door.images[result.decision_id])).resize((TILE, TILE))
            seconds = (result.started_at - results[0].started_at).total_seconds()
            ImageDraw.Draw(tile).text((2, 2), f"{at + 1}: {seconds:.1f} s", "yellow", font_size=16)
            picture.paste(tile, (at % COLUMNS * TILE, at // COLUMNS * TILE))
        picture.save(sheet)


def sittings(service: Service, frames: Path, lfw: Path, enrolled: int, people: Sequence[str]) -> None:
    """Compare the misses of visits with those of their single frames, on NUAA's live frames."""
    subjects, admin, pack = _enrol_others(service, lfw, enrolled), _admin(service), Pack("face")
    visits = []
    for person in people:
        first, *later = _sittings_of(frames / person)
        admin.enroll(person, first[0], force=True)
        for files in later:
            count = min(VISITS_IN_A_SITTING, len(files) // VISIT_FRAMES)
            starts = np.linspace(0, len(files) - VISIT_FRAMES, count).astype(int)
            visits += [(person, files[start : start + VISIT_FRAMES]) for start in starts]
    print(f"{len(visits)} visits of {VISIT_FRAMES} frames, among {subjects + len(people)} subjects")
    # A door that searches every frame alone must divide a visit's rate among them.
    doors = {rate: DoorClient(service, rate) for fpir in RATES for rate in (fpir, fpir / VISIT_FRAMES)}
    passed = np.array([[_strictest_match(doors, file, person) for file in files] for person, files in visits])
    for fpir in RATES:
        counts = Counter()
        for person, files in visits:
            results = watch_files(pack, doors[fpir], files, NUAA_FPS, min_face=NUAA_MIN_FACE)
            names = [each.subject_id for each in results]
            counts.update(missed=person not in names, wrong=bool(set(names) - {person, None}))
            counts.update(split=len(names) > 1)
        divided = passed > fpir / VISIT_FRAMES
        print(f"\nMisses at the rate {fpir:g} for a visit")
        print(f"  frames, each at the whole rate: {np.mean(passed > fpir):.1%}")
        print(f"  frames, each at its share of the rate: {divided.mean():.1%}")
        print(f"  visits in which all of those frames miss: {divided.all(1).mean():.1%}")
        print(f"  visits with msdgr watch: {counts['missed'] / len(visits):.1%}")
        print(f"  ({counts['wrong']} wrong names, and {counts['split']} visits with several results)")


def strangers(service: Service, frames: Path, enrolled: Sequence[int]) -> None:
    """Count the visits that open a door with default settings, when a few of NUAA's people are its staff."""
    admin, pack, door = _admin(service), Pack("face"), DoorClient(service)
    people = {folder.name: found for folder in sorted(frames.glob("*/")) if (found := _sittings_of(folder))}
    # The odd places were used to choose the cautious prior, so the staff come from the even ones.
    staff = list(people)[::2]
    for count in enrolled:
        for person in staff[:count]:
            admin.enroll(person, people[person][0][0], force=True)
        opened: dict[str, list[bool]] = defaultdict(list)
        for person, own in people.items():
            for sitting, files in enumerate(own):
                kind = "the same sitting" if sitting == 0 else "other sittings"
                for start in np.linspace(1, len(files) - VISIT_FRAMES, 3).astype(int):
                    results = watch_files(
                        pack, door, files[start : start + VISIT_FRAMES], NUAA_FPS, min_face=NUAA_MIN_FACE
                    )
                    names = {each.subject_id for each in results if each.match}
                    if person in staff[:count]:
                        opened[f"staff, in {kind} as their photo"].append(names == {person})
                    else:
                        opened["strangers"].append(bool(names))
        for who, visits in opened.items():
            print(f"{count} enrolled: {sum(visits)} of {len(visits)} visits opened the door for {who}")


def _admin(service: Service) -> Client:
    return Client(str(service.rest.base_url), service.key, timeout=60)


def _enrol_others(service: Service, lfw: Path, count: int) -> int:
    """Enrol the first photo of people from all over LFW, and return how many were accepted."""
    admin, folders = _admin(service), sorted(lfw.glob("*/"))
    for folder in folders[:: len(folders) // count][:count]:
        with suppress(BadInput, Conflict):
            admin.enroll(folder.name, min(folder.iterdir()), face="center", force=True)
    return admin.get_gallery("default").subjects


def _sittings_of(folder: Path) -> list[list[Path]]:
    """Return the live frames of each sitting, in order. A name ends with the sitting and the frame."""
    found = defaultdict(list)
    for file in sorted(folder.glob("Client_*"), key=lambda file: list(map(int, file.stem.split("_")[1:]))):
        found[file.stem.split("_")[-2]].append(file)
    return [found[sitting] for sitting in sorted(found)]


def watch_files(
    pack: Pack, door: Client, files: Sequence[Path], fps: int, **settings: object
) -> list[Result]:
    frames = (Frame(av.VideoFrame.from_image(Image.open(file)), at / fps) for at, file in enumerate(files))
    results: list[Result] = []
    Watcher(Camera.checked({"source": "frames", **settings}), pack, door, results.append).play(
        frames, Event()
    )
    return results


def _strictest_match(doors: Mapping[float, Client], file: Path, person: str) -> float:
    """Return the strictest of the doors' rates at which one frame is matched, or 1 if there is none."""
    with suppress(BadInput):
        for rate in sorted(doors):
            if doors[rate].identify([file.read_bytes()]).subject_id == person:
                return rate
    return 1
