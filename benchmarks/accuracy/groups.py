"""Measures whether the stated rates are true among strangers who are alike, in galleries of every size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.accuracy.bench import Bench, Cell, Test
from benchmarks.accuracy.face_sets import REAL, FaceSets, aligned_again, labelled
from benchmarks.accuracy.systems import Ours
from benchmarks.split_utkface import ADULT, OLD, ORIGINS, SAME_PERSON, labels_of, part_of
from examples.orl import encoded, orl
from msdgr import Pack
from msdgr.arrays import Flags, Floats, Ints
from msdgr.evaluation.folders import images_in
from msdgr.evaluation.population import Population, all_pairs
from msdgr.matching.calibration import threshold_for
from msdgr.matching.cohort import COHORT_SIZE, Strangers
from msdgr.matching.matcher import ScoreTable
from msdgr.packs_add.copies import masked, retaken

SIZES = (1, 5, 12, 40, 300)
MOST_PHOTOS, SEARCHES = 400, 30_000
AGES = (35, 55)  # Adults are paired within the three ranges that these ages separate.
DEFAULT_FMR, DEFAULT_FPIR = 1e-4, 1e-3


@dataclass(frozen=True)
class Crowd:
    """Every probe of one group of people, scored against every reference."""

    pack: Pack
    table: ScoreTable
    strangers: Flags  # (probes, references): the pairs that count
    probe_person: Ints
    person: Ints  # by reference

    @classmethod
    def of(cls, pack: Pack, test: Test, ages: Ints | None = None) -> "Crowd":
        """With `ages`, people have no names, so pairs that may show one person are left out."""
        people = test.people
        probes, references = (rows[people.captured[rows]] for rows in (test.probes, test.references))
        ours, theirs = [people.views[row] for row in probes], [people.views[row][0] for row in references]
        table = all_pairs(ours, theirs, pack.manifest.layout, pack.calibration.pairs.clusters)
        strangers = people.family[probes, None] != people.family[references]
        if ages is not None:
            features = np.array([each.embedding for each in theirs], np.float32)
            strangers &= (features @ features.T < SAME_PERSON) & (ages[probes, None] == ages[references])
        return cls(pack, table, strangers, people.person[probes], people.person[references])

    def two_images(self, fmr: float) -> float:
        """Return how many times the stated rate strangers match, without a gallery."""
        scores = self.table.calibrated(self.pack.calibration.pairs)[self.strangers]
        return float(np.mean(scores >= threshold_for(fmr))) / fmr

    def galleries(self, size: int) -> Iterator[tuple[Floats, Flags, Flags]]:
        """Yield the scores in random galleries, which pairs are strangers', and which are genuine."""
        rng, calibration = np.random.default_rng(0), self.pack.calibration.pairs
        for _ in range(SEARCHES // len(self.probe_person) + 20):
            order = rng.permutation(len(self.person))
            columns = rng.permutation(order[np.unique(self.person[order], return_index=True)[1]])[:size]
            table, cohort = self.table.take(np.s_[:, columns]), range(min(size, COHORT_SIZE))
            against = Strangers.of(
                table.take(np.s_[:, cohort]), np.ones(len(table.view)), cohort, calibration
            )
            genuine = self.probe_person[:, None] == self.person[columns]
            strangers = self.strangers[:, columns] & ~genuine.any(1, keepdims=True)
            yield (
                table.calibrated(calibration, correction=against.correction(range(size))),
                strangers,
                genuine,
            )

    def searches(self, size: int, fpir: float) -> float | None:
        """Return how many times the stated rate strangers match, at a search's threshold.

        This counts pairs, so a search with several false matches counts several times.
        """
        if size >= len(np.unique(self.person)):
            return None
        threshold = threshold_for(fpir, size)
        passed = np.concatenate([scores[pairs] >= threshold for scores, pairs, _ in self.galleries(size)])
        return float(passed.mean() * 10**threshold)

    def let_in(self, size: int) -> float:
        """Return the share of the enrolled people's probes that reach the default threshold of a search."""
        threshold = threshold_for(DEFAULT_FPIR, size)
        return float(np.concatenate([s[own] >= threshold for s, _, own in self.galleries(size)]).mean())

    def row(self) -> list[Cell]:
        ratios = [*map(self.two_images, (1e-2, 1e-3)), *(self.searches(size, 1e-2) for size in SIZES)]
        return ["" if each is None else f"{each:.2f}" for each in ratios]


def _all_against_all(people: Population) -> Test:
    return Test(people, *[np.arange(len(people.views))] * 2)


def _utkface(bench: Bench, pack: Pack) -> Iterator[tuple[str, Population, Ints, Population]]:
    """Yield each group's name, photos and ranges of age, and a masked copy of each photo."""
    paths = [path for path in images_in(bench.sets / "utk") if part_of(path.parent.name) == "test"]
    age, sex, origin = labels_of([path.parent.name for path in paths])
    adult, system, rng = age >= ADULT, Ours(pack), np.random.default_rng(0)
    groups = {
        f"{ORIGINS[o]} {people}": adult & (origin == o) & (sex == s)
        for o in range(4)
        for s, people in enumerate(("men", "women"))
    }
    groups |= {"over 70": age >= OLD, "aged 10 to 17": ~adult & (age >= 10), "under 10": age < 10}
    for name, chosen in groups.items():
        rows = np.sort(rng.permutation(np.flatnonzero(chosen))[:MOST_PHOTOS])
        views = bench.kept(
            f"utk {name}", pack, lambda r=rows: system.capture([paths[i] for i in r], "largest")
        )

        def copy(row: int, own: tuple) -> tuple:
            if not own:
                return ()
            (face, into), seeded = aligned_again(paths[row], own), np.random.default_rng(row)
            return system.of_aligned(masked(retaken(face, seeded, 4), seeded), into)

        copies = bench.kept(f"utk {name} masked", pack, lambda r=rows, v=views: list(map(copy, r, v)))
        people, ages = labelled(views, list(map(str, rows))), np.digitize(age[rows], AGES)
        mixed = name[0] in "oau"  # These groups hold both sexes and all origins, which are kept apart too.
        yield name, people, ages + mixed * 3 * (sex[rows] + 2 * origin[rows]), replace(people, views=copies)


def _one_camera(bench: Bench, pack: Pack) -> Iterator[tuple[str, Test]]:
    """Yield the sets from one camera. The odd places of each were used to choose the prior."""
    live = [path for path in images_in(bench.sets / "nuaa") if path.name.startswith("Client")][::9]
    sets = {"London": images_in(bench.sets / "london"), "NUAA": live}
    images = {name: (paths, [path.parent.name for path in paths]) for name, paths in sets.items()}
    photos = [(person, photo) for person in range(1, 41) for photo in range(1, 11)]
    images["ORL"] = [encoded(orl(*each)) for each in photos], [f"{person:02}" for person, _ in photos]
    for name, (files, names) in images.items():
        people = labelled(bench.kept(name, pack, lambda f=files: Ours(pack).capture(f, "largest")), names)
        yield f"{name}, even places", _all_against_all(people.take(np.flatnonzero(people.person % 2 == 0)))
        yield f"{name}, everybody", _all_against_all(people)


def groups(bench: Bench) -> None:
    pack, rates, errors = Pack(bench.face_pack), [], []
    for name, people, ages, copies in _utkface(bench, pack):
        crowd = Crowd.of(pack, _all_against_all(people), ages)
        rates.append([f"UTKFace, {name}", *crowd.row()])
        missed = 1 - Crowd.of(pack, Test.of(copies, people)).let_in(len(crowd.person))
        errors.append([name, f"{len(people.views)}", 1 - people.captured.mean(), missed])
    rates += [[name, *Crowd.of(pack, test).row()] for name, test in _one_camera(bench, pack)]
    sets = FaceSets(bench, Ours(pack))
    rates += [[name, *Crowd.of(pack, sets.real(name)).row()] for name in REAL]
    header = ["Two images, at 1%", "At 0.1%", *(f"Search among {size}" for size in SIZES)]
    bench.table("true rates", ["Strangers", *header], rates)
    bench.table("groups", ["UTKFace", "Photos", "Not captured", "Masked copies missed"], errors)


def defaults(bench: Bench) -> None:
    """Measure who is let in with every setting at its default. A refused photo counts as turned away."""
    pack, rows = Pack(bench.face_pack), []
    sets = FaceSets(bench, Ours(pack))
    for name, test in {
        "LFW, clean": sets.search("clean"),
        **{name: sets.real(name) for name in REAL},
    }.items():
        crowd, captured = Crowd.of(pack, test), test.people.captured[test.probes].mean()
        genuine = crowd.probe_person[:, None] == crowd.person
        alone = np.mean(crowd.table.calibrated(pack.calibration.pairs)[genuine] >= threshold_for(DEFAULT_FMR))
        sizes = (size if size <= len(np.unique(crowd.person)) else None for size in (*SIZES, 1000))
        rows.append([name, captured * alone, *(size and captured * crowd.let_in(size) for size in sizes)])
    bench.table(
        "let in", ["Probe", "Two images", *(f"Search among {size:,}" for size in (*SIZES, 1000))], rows
    )
