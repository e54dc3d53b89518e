"""Measure doors for 20 people in a large gallery, and write the table in docs/measurements/accuracy.md.

    python -m benchmarks.door_groups LFW [--pack ID] [--people N] [--size N]
        [--redis-url URL] [--work FOLDER]

LFW has a folder for each person. The searches run in this process, through the service's own code.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.page import write_table
from benchmarks.speed.distractors import Distractors
from benchmarks.speed.people import SEARCHED, with_mask
from msdgr import Pack
from msdgr.evaluation.captures import capture_all
from msdgr.evaluation.folders import images_in
from msdgr.matching.template import Template
from msdgr.packs.extractor import Box, FaceChoice, Sample
from msdgr_service.common.settings import Settings
from msdgr_service.domain.gallery_pack import GalleryPack
from msdgr_service.domain.keys import local_actor
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.who_may_pass import Attempt, Reason, decide_search
from msdgr_service.server.decisions.capturing import Capture
from msdgr_service.server.decisions.rates import DEFAULTS
from msdgr_service.server.decisions.searching import Searcher
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.records import Notes

DOOR, STRANGERS = 20, 400
BOX = Box(0, 0, 1, 1)
PAGE = Path(__file__).parent.parent / "docs/measurements/accuracy.md"


@dataclass(frozen=True)
class People:
    """Templates of real people. Nobody is in two of the lists `mates`, `others` and `strangers`."""

    mates: list[Template]  # the enrolled photos of those who come to the doors
    searches: list[tuple[Template, Template]]  # another photo of each, bare and with a drawn mask
    others: list[Template]  # They are enrolled too.
    strangers: list[Template]  # They are not enrolled.

    @classmethod
    def of(cls, pack: Pack, folder: Path, count: int | None, cache: Path) -> "People":
        """Read the folder's first `count` people, starting with those who have two photos."""

        def templates(photos: Sequence[Path | bytes], face: FaceChoice) -> list[Template | None]:
            return [each.views[0] if each.views else None for each in capture_all(pack, photos, face, cache)]

        albums = filter(None, map(images_in, sorted(folder.glob("*/"))))
        chosen = sorted(albums, key=lambda own: len(own) < 2)[:count]
        first = templates([own[0] for own in chosen], "center")
        photos = [own[1].read_bytes() for own in chosen[:SEARCHED]]
        bare = templates(photos, "largest")
        drawn = [with_mask(photos[row], each, row) if each else b"" for row, each in enumerate(bare)]
        rows = zip(first[:SEARCHED], bare, templates(drawn, "largest"), strict=True)
        usable = [(mate, (probe, masked)) for mate, probe, masked in rows if mate and probe and masked]
        rest = [each for each in first[SEARCHED:] if each]
        others, strangers = rest[:-STRANGERS], rest[-STRANGERS:]
        return cls([mate for mate, _ in usable], [probes for _, probes in usable], others, strangers)


def enrol(services: Services, name: str, subjects: dict[int, tuple[Template, list[str]]]) -> None:
    """Fill a gallery. Each subject is given by their number, with their template and their groups."""
    now = datetime.now(UTC)
    notes = Notes(modality="face", quality=1, box=BOX, measures={}, created_at=now, image_hash="")
    with services.store.writing(name, create=True) as gallery:
        gallery.use_pack("face", services.packs.defaults["face"].id)
        for number, (template, groups) in subjects.items():
            profile = Profile(subject_id=str(number), metadata={}, created_at=now, groups=groups)
            gallery.add_template(gallery.add_subject(profile), notes, template, None)


def build(services: Services, people: People, size: int) -> None:
    """Make the gallery `all`, and for each door a gallery of only its members.

    Subject n of `people` is in the group `door-(n // 20)`. The group `like-n` has the 20 real people who
    look most like subject n, and not n.
    """
    real = people.mates + people.others
    made = Distractors(people.others).draw(np.random.default_rng(0), max(size - len(real), 0))
    templates = real + [Template.from_bytes(row.tobytes()) for row in made]
    groups: list[list[str]] = [[] for _ in templates]
    vectors = np.array([each.embedding for each in real], np.float32)
    for number in range(len(people.mates)):
        groups[number].append(f"door-{number // DOOR}")
        nearest = np.argsort(-vectors @ vectors[number])
        for other in nearest[nearest != number][:DOOR]:
            groups[other].append(f"like-{number}")
    enrol(services, "all", dict(enumerate(zip(templates, groups, strict=True))))
    for start in range(0, len(people.mates), DOOR):
        own = range(start, min(start + DOOR, len(people.mates)))
        enrol(services, f"door-{start // DOOR}", {number: (templates[number], []) for number in own})


def admitted(
    services: Services, name: str, group: str | None, probe: Template, members_only: bool = False
) -> int | None:
    """Return the number of the subject whom a door lets in. `members_only` ignores all other subjects."""
    key = local_actor("door").model_copy(update={"groups": [group] if group else []})
    pack = services.packs.defaults["face"]
    capture = Capture(
        GalleryPack(pack.extractor, 0, pack.calibration), [Sample((probe,), BOX, 1, 1, "")], [0]
    )
    with services.store.reading(name) as gallery:
        found = Searcher(services.indexes, key, gallery, "face", DEFAULTS["fpir"]).find(capture, at_least=1)
    findings = [each for each in found if not members_only or key.admits(each.profile)]
    at, reason = decide_search(findings, Attempt(key, services.now()))[0]
    return int(findings[at].profile.subject_id) if reason == Reason.MATCHED else None


def measure(services: Services, people: People, alone: bool) -> list[str]:
    """Return a column of the table: for the doors in the large gallery, or for galleries of their own."""

    def at_door(door: int, probe: Template) -> int | None:
        name = f"door-{door}"
        return admitted(services, name, None, probe) if alone else admitted(services, "all", name, probe)

    def count(events: Sequence[bool]) -> str:
        return f"{sum(events)} of {len(events):,}"

    bare, masked = (list(enumerate(probes)) for probes in zip(*people.searches, strict=True))
    doors = len(people.mates) // DOOR
    return [
        *(count([at_door(n // DOOR, probe) != n for n, probe in probes]) for probes in (bare, masked)),
        count([at_door(n % doors, probe) is not None for n, probe in enumerate(people.strangers)]),
        *(
            count([admitted(services, "all", f"like-{n}", probe, alone) is not None for n, probe in probes])
            for probes in (bare, masked)
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path)
    parser.add_argument("--pack", default="face")
    parser.add_argument("--people", type=int, help="use only this many real people, at least 1,000")
    parser.add_argument("--size", type=int, default=20_000)
    parser.add_argument("--redis-url", help="also measure with the index in this Redis")
    parser.add_argument("--work", type=Path, help="keeps the templates and the gallery for another run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = args.work or Path(temporary)
        people = People.of(Pack(args.pack), args.faces, args.people, work)
        real = len(people.mates) + len(people.others)
        print(f"{real:,} of the subjects are real.")
        settings = Settings(data_dir=work / f"doors-{args.pack}-{real}-{args.size}", face_pack=args.pack)
        is_built = settings.data_dir.exists()
        indexes = {"FAISS": settings}
        if args.redis_url:
            indexes["Redis"] = settings.model_copy(update={"index": "redis", "redis_url": args.redis_url})
        columns: dict[str, list[str]] = {}
        for index, own in indexes.items():
            with closing(Services(own)) as services:
                if not is_built:
                    build(services, people, args.size)
                is_built = True
                while not services.indexes.follow():
                    pass
                if not columns:
                    columns[f"A gallery of {DOOR}"] = measure(services, people, alone=True)
                start = time.process_time()
                columns[f"{DOOR} of {args.size:,}, {index}"] = measure(services, people, alone=False)
                searches = 4 * len(people.mates) + len(people.strangers)
                print(f"{index}: {1000 * (time.process_time() - start) / searches:.1f} ms of CPU a search")
    rows = (
        "Members who are turned away",
        "The same, with a drawn mask",
        "Strangers who are let in",
        "Non-members who are let in at the door of their look-alikes",
        "The same, with a drawn mask",
    )
    write_table(PAGE, "door groups", ["", *columns], zip(rows, *columns.values(), strict=True))


if __name__ == "__main__":
    main()
