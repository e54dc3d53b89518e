"""Measures what a gallery gains when it learns from its doors, and whether it keeps the stated rates.

Each person enrols one photo. Half of their other photos then come to a door, and count as live. The other
half are the test, and are also the strangers for everybody else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy.bench import Bench, Cell
from benchmarks.accuracy.face_sets import labelled
from msdgr import Pack
from msdgr.arrays import Flags
from msdgr.evaluation.captures import attempt, with_progress
from msdgr.evaluation.folders import images_in
from msdgr.evaluation.pooled import pooled_scores, probes_of, references_of
from msdgr.evaluation.scorers import Views
from msdgr.matching.calibration import threshold_for
from msdgr.matching.cohort import COHORT_SIZE, Cohort
from msdgr.matching.learning import MOST_GAIN, admitted_by, match_with_learnt, place_for
from msdgr.matching.pooling import Probe
from msdgr.matching.template import Template
from msdgr_service.server.decisions.rates import DEFAULTS

MOST_PHOTOS = 40  # of one person, beside the enrolled one
MOST_OF_A_RELATIVE = 5
HEADER = ["", "Tests", "Misses", "With learning", "Ratio", "Strangers let in", "With learning", "Stated"]


@dataclass(frozen=True)
class Album:
    enrolled: Path
    earlier: Sequence[Path]  # what a door may learn from
    later: Sequence[Path]


def rof(folders: Sequence[Path]) -> list[Album]:
    """A person enrols their first bare photo. The others, covered or not, come in random order."""
    rng, albums = np.random.default_rng(0), []
    for photos in map(images_in, folders):
        if enrolled := next((path for path in photos if path.name.startswith("neutral")), None):
            others = rng.permutation([path for path in photos if path != enrolled])[:MOST_PHOTOS].tolist()
            albums.append(Album(enrolled, others[: len(others) // 2], others[len(others) // 2 :]))
    return albums


def nuaa(folders: Sequence[Path]) -> list[Album]:
    """A person enrols a frame of their first sitting. Each other sitting's first half comes earlier."""
    albums = []
    for folder in folders:
        sittings: dict[str, list[Path]] = {}
        for path in sorted(
            folder.glob("Client_*"), key=lambda path: list(map(int, path.stem.split("_")[4:]))
        ):
            sittings.setdefault(path.stem.split("_")[4], []).append(path)
        if sittings:
            first, *others = sittings.values()
            halves = [np.array_split(frames[:: max(len(frames) // MOST_PHOTOS, 1)], 2) for frames in others]
            albums.append(Album(first[0], *([path for each in halves for path in each[at]] for at in (0, 1))))
    return albums


def paths_of(albums: Sequence[Album]) -> list[Path]:
    return [path for album in albums for path in (album.enrolled, *album.earlier, *album.later)]


def captured(pack: Pack, albums: Sequence[Album]) -> Views:
    """Capture each photo as the service does: a door's photo gets only the patch that it needs."""
    enrolled, at_doors = {album.enrolled for album in albums}, pack.extractor.for_probes()

    def one(path: Path) -> tuple[Template, ...]:
        extractor = pack.extractor if path in enrolled else at_doors
        return attempt(lambda: extractor.extract(path.read_bytes(), "largest").views).views

    return list(map(one, with_progress(paths_of(albums), "Reading the photos")))


def rows_for(name: str, pack: Pack, albums: Sequence[Album], views: Views) -> list[list[Cell]]:
    """Return a row for /verify and one for /identify. A photo that was refused counts as a miss."""
    paths = paths_of(albums)
    people, row_of = (
        labelled(list(views), [path.parent.name for path in paths]),
        dict(zip(paths, range(len(paths)), strict=True)),
    )
    albums = [album for album in albums if views[row_of[album.enrolled]]]
    enrolled = [[views[row_of[album.enrolled]][0]] for album in albums]
    references = references_of(pack, people, [np.array([row_of[album.enrolled]]) for album in albums])
    sampled = np.arange(min(COHORT_SIZE, len(albums)))
    cohort = Cohort(references.templates.take(sampled), sampled.tolist())
    probes = probes_of(pack, people, np.arange(len(paths)))
    plain = pooled_scores(probes, references, cohort)
    probes = [probe and probe.against(cohort) for probe in probes]
    searching = threshold_for(DEFAULTS["fpir"], len(albums))

    def learnt_by(subject: int, threshold: float) -> list[Template]:
        learnt: list[Template] = []
        for row in map(row_of.__getitem__, albums[subject].earlier):
            if probes[row] and np.delete(plain[row], subject).max() < searching:
                place = place_for(views[row][0], enrolled[subject], learnt)
                if (
                    place is not None
                    and admitted_by(probes[row], enrolled[subject], threshold, subject) is not None
                ):
                    learnt[place : place + 1] = [views[row][0]]
        return learnt

    tests, owners = np.array(
        [(row_of[path], at) for at, album in enumerate(albums) for path in album.later]
    ).T
    own = owners[:, None] == np.arange(len(albums))

    def cells(call: str, rate: str, threshold: float) -> list[Cell]:
        learnt = [learnt_by(subject, threshold) for subject in range(len(albums))]
        before, after = plain[tests] >= threshold, np.zeros_like(own)
        for test, subject in np.argwhere(plain[tests] >= threshold - MOST_GAIN).tolist():
            match = match_with_learnt(probes[tests[test]], enrolled[subject], learnt[subject], subject)
            after[test, subject] = match.score >= threshold

        def strangers(passed: Flags) -> str:
            wrong = passed[~own] if rate == "fmr" else (passed & ~own).any(1)
            return f"{wrong.sum()} of {len(wrong):,}"

        misses = [float(1 - passed[own].mean()) for passed in (before, after)]
        ratio = f"{misses[1] / misses[0]:.2f}" if misses[0] else None
        stated = f"1 in {round(1 / DEFAULTS[rate]):,}"
        return [
            f"{name}, {call}",
            f"{len(tests):,}",
            *misses,
            ratio,
            strangers(before),
            strangers(after),
            stated,
        ]

    return [
        cells("verify", "fmr", threshold_for(DEFAULTS["fmr"])),
        cells(f"identify among {len(albums)}", "fpir", searching),
    ]


def relatives(bench: Bench) -> None:
    """Let each person's relatives come to the door after that person, as if nobody checked the names."""
    pack, threshold = Pack(bench.face_pack), threshold_for(DEFAULTS["fmr"])
    folders = sorted((bench.face_parts / "validation").glob("*+*"))
    albums = [Album(first, others[:MOST_OF_A_RELATIVE], []) for first, *others in map(images_in, folders)]
    views = bench.kept("relatives", pack, partial(captured, pack, albums))
    photos: dict[str, list[tuple[Template, Probe]]] = {}
    for path, own in zip(paths_of(albums), views, strict=True):
        if own:
            probe = Probe.of([own], pack.manifest.layout, pack.calibration.pairs)
            photos.setdefault(path.parent.name, []).append((own[0], probe))
    counts = np.zeros(4, int)
    for name, ((first, _), *own) in photos.items():
        family = name.split("+")[0] + "+"
        theirs = [
            each for other in photos if other != name and other.startswith(family) for each in photos[other]
        ]
        learnt: list[Template] = []
        for template, probe in [*own, *theirs[::2]]:
            if (place := place_for(template, [first], learnt)) is not None and admitted_by(
                probe, [first], threshold
            ) is not None:
                learnt[place : place + 1] = [template]
        passed = [
            sum(match_with_learnt(probe, [first], each).score >= threshold for _, probe in theirs[1::2])
            for each in ([], learnt)
        ]
        counts += [len(theirs[1::2]), *passed, sum(any(each is t for t, _ in theirs) for each in learnt)]
    header = ["Relatives' tries", "Let in", "With learning", "Relatives' photos that were learnt"]
    bench.table("relatives", header, [[f"{each:,}" for each in counts]])


def learning(bench: Bench) -> None:
    pack, rows = Pack(bench.face_pack), []
    sets = {
        "ROF": rof(sorted((bench.sets / "rof").iterdir())[::2]),
        "NUAA": nuaa(sorted((bench.sets / "nuaa").iterdir())),
    }
    for name, albums in sets.items():
        views = bench.kept(f"learning {name}", pack, partial(captured, pack, albums))
        rows += rows_for(name, pack, albums, views)
    bench.table("learning", HEADER, rows)
