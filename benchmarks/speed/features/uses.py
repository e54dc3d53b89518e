"""The features that are timed: calls, which have several interfaces, and jobs, which are only commands."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain

from benchmarks.speed.features.interfaces import Use
from benchmarks.speed.features.site import Site
from benchmarks.speed.people import strangers
from examples.orl import encoded, orl
from examples.video import empty, walk, write_video
from msdgr.evaluation.folders import images_in
from msdgr_client import BadInput, NotFound

PLAIN = {"explain": False}


def _identify(images: list[bytes], key: str | None = None, in_console: bool = False, **fields: object) -> Use:
    page = "match" if in_console else None
    return Use("identify", PLAIN | fields, "identify", page, button="Match", images=images, key=key)


def _verify(site: Site) -> Use:
    params = {"mode": "verify", "name": "0"}
    return Use("verify", PLAIN | {"subject_id": "0"}, "verify {}", "match", params, "Match", [site.photo])


def _with_a_group(site: Site) -> Use:
    door = site.client.create_key("ward", ["match"], groups=["ward 0"], liveness="off")
    return _identify([site.photo], door.key, in_console=True)


def _learning(site: Site) -> Use | None:
    """Use the first subject whose photo passes for a live face. The gallery then learns from it."""
    site.client.update_gallery("default", learn=True)
    live = (each for each in site.bench.people.bare if site.client.identify(each, liveness="require").match)
    return next((_identify([photo], liveness="require") for photo in live), None)


def _iris(site: Site) -> Use | None:
    if not site.bench.eyes:
        return None
    eyes, enrolled = [path.read_bytes() for path in images_in(site.bench.eyes)[: 10 * site.scale]], []
    for number, eye in enumerate(eyes):
        with suppress(BadInput):
            site.client.enroll(str(number), eye, gallery="eyes", modality="iris", force=True)
            enrolled.append(eye)
    return _identify(enrolled[:1], gallery="eyes", modality="iris")


def _delete_newcomer(site: Site) -> None:
    with suppress(NotFound):
        site.client.delete_subject("new")


def _enrol(site: Site) -> Use:
    fields, frames = {"subject_id": "new", "face": "center"}, site.frames(site.bench.people.newcomers[0])
    return Use("enroll", fields, "enroll {}", images=frames, before=partial(_delete_newcomer, site))


def _delete(site: Site) -> Use:
    enrol = partial(site.client.enroll, "new", site.bench.people.newcomers[0], face="center")
    return Use("delete_subject", {"subject_id": "new"}, "subjects delete {}", before=enrol)


def _audit(**fields: str) -> Use:
    return Use("list_audit", fields, "audit list", "audit", fields)


# The rows of the table. A name gives the two sizes, unless they are only those of the gallery and its trail.
CALLS: dict[str, Callable[[Site], Use | None]] = {
    "verify": _verify,
    "identify": lambda site: _identify([site.photo], in_console=True),
    "identify, 5 / 50 explanations": lambda site: _identify([site.photo], explain=True, top_k=5 * site.scale),
    "identify, 1.2 / 12 megapixels": lambda site: _identify([site.large_photo], in_console=True),
    "identify, 2 / 20 frames": lambda site: _identify(site.frames(site.photo)),
    "the same with liveness": lambda site: _identify(site.frames(site.photo), liveness="observe"),
    "identify, 2 / 20 faces": lambda site: _identify([site.crowd], in_console=True, max_faces=20),
    "identify in a group of 100 / 1,000": _with_a_group,
    "identify with learning": _learning,
    "identify among 10 / 100 irises": _iris,
    "detect 2 / 20 faces": lambda site: Use("detect", {}, "detect", images=[site.crowd]),
    "enrol 2 / 20 photos": _enrol,
    "delete a subject": _delete,
    "unlock a subject": lambda _: Use(
        "update_subject", {"subject_id": "1", "unlock": True}, "subjects update {}"
    ),
    "list 100 / 1,000 subjects": lambda site: Use(
        "list_subjects", {"limit": 100 * site.scale}, "subjects list"
    ),
    "search the names": lambda _: Use(
        "list_subjects", {"q": "muler"}, "subjects list", "people", {"q": "muler"}
    ),
    "list the groups": lambda _: Use("list_groups", {}, "subjects groups"),
    "list 100 / 1,000 audit entries": lambda site: Use(
        "list_audit", {"limit": 100 * site.scale}, "audit list"
    ),
    "audit: one subject": lambda _: _audit(subject_id="7"),
    "audit: a reason that never came": lambda _: _audit(reason="expired"),
    "count the day's decisions": lambda _: Use("count_decisions", {}, "audit count", "live"),
    "report on a person": lambda _: Use("report_person", {"subject_id": "7"}, "people report {}"),
}


def _import(site: Site) -> str:
    site.files("new", strangers(site.bench.faces, 100 * site.scale))
    return "import new --gallery kept --keep-images --face center"


def _watch(site: Site) -> str:
    site.client.enroll("walker", encoded(orl(5, 1)), gallery="lobby", force=True)
    visit = [*empty(2), *walk(orl(5, 2), seconds=2)]
    write_video(site.folder / "door.mp4", chain(*[visit] * 2 * site.scale))
    return "watch door.mp4 --gallery lobby"


# Each prepares its input, and returns the command's arguments. A job may need what the one before it made.
JOBS: dict[str, Callable[[Site], str]] = {
    "an unchanged sync": lambda _: "import staff.csv --sync",
    "export": lambda _: "export all.msdgr --data-dir data",
    "restore into a new database": lambda _: "restore all.msdgr --data-dir restored",
    "import 100 / 1,000 photos": _import,
    "re-extract them with `face-2`": lambda _: "reextract kept --pack face-2 --skip-missing --data-dir data",
    "watch 8 / 80 s of video with 2 / 20 visits": _watch,
    "change the master key": lambda _: "rotate-key --data-dir data",
}
