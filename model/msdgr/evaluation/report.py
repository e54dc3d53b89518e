"""Computes the figures of `msdgr evaluate`. Rates are between 0 and 1."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from msdgr.arrays import Ints
from msdgr.errors import SetupError
from msdgr.evaluation.captures import CapturedImage, population_of
from msdgr.evaluation.folders import COVERS
from msdgr.evaluation.identification import Ranks, Served, enrol_first
from msdgr.evaluation.intervals import Estimate, share
from msdgr.evaluation.metrics import fold_accuracy
from msdgr.evaluation.population import Population
from msdgr.evaluation.scorers import ScoreName, Scorer, scorer
from msdgr.evaluation.sources import Source
from msdgr.evaluation.verification import FEWEST_FALSE, Trials, listed_scores
from msdgr.matching.calibration import threshold_for
from msdgr.packs.pack import Pack

FMRS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
STATED_FMRS = (1e-2, 1e-3, 1e-4)
FPIRS = (1e-1, 1e-2, 1e-3)
RANKS = (1, 5, 10, 20)
WORST = 12
Figures = dict[str, Any]


@dataclass
class Part:
    """The results for everybody, for one group, for the bare images, or for the probes with one cover.

    A figure is left out if the images are too few to measure it.
    """

    figures: Figures
    trials: Trials | None = None
    ranks: Ranks | None = None


@dataclass(frozen=True)
class Report:
    about: Figures
    everybody: Part
    groups: dict[str, Part] = field(default_factory=dict)
    covers: dict[str, Part] = field(default_factory=dict)
    worst: dict[str, list[Figures]] = field(default_factory=dict)
    bare: Part | None = None  # It is measured only if there are covers.

    def to_json(self) -> str:
        parts = {"groups": self.groups, "covers": self.covers}
        whole = {
            **self.about,
            **self.everybody.figures,
            **{key: {name: part.figures for name, part in each.items()} for key, each in parts.items()},
            **({"bare": self.bare.figures} if self.bare else {}),
            "worst": self.worst,
        }
        return json.dumps(whole, indent=1, allow_nan=False, default=_plain) + "\n"


def _plain(estimate: Estimate) -> Figures:
    return {name: float(f"{getattr(estimate, name):.6g}") for name in ("value", "low", "high")}


def verification(trials: Trials, stated: bool) -> Figures:
    """Return the one-to-one figures. With `stated`, also check the rates that calibrated scores state."""
    thresholds = {fmr: threshold_for(fmr) for fmr in STATED_FMRS if stated}
    rates = trials.measure([fmr for fmr in FMRS if trials.supports(fmr)], list(thresholds.values()))
    at_stated = zip(thresholds, rates.fmr, rates.fnmr, strict=True)
    return {
        "genuine_pairs": trials.genuine_pairs,
        "impostor_pairs": trials.impostor_pairs,
        "eer": rates.eer,
        "tar_at_fmr": rates.tar,
        "at_stated_fmr": {asked: {"fmr": fmr, "fnmr": fnmr} for asked, fmr, fnmr in at_stated},
    }


@dataclass(frozen=True)
class Evaluation:
    pack: Pack
    people: Population
    scores: Scorer
    stated: bool
    gallery_size: int | None = None

    def part(self, rows: Ints, trials: Trials, searches: tuple[Ints, Ints] | None = None) -> Part:
        """Measure some rows. `searches` holds the rows of the probes and of the enrolled images."""
        people = self.people
        part = Part({
            "images": len(rows),
            "people": len(np.unique(people.person[rows])),
            "failure_to_capture": share(~people.captured[rows], people.family[rows]),
        })  # fmt: skip
        if trials.genuine_pairs and trials.impostor_pairs:
            part.trials, part.figures["verification"] = trials, verification(trials, self.stated)
        if searches:
            probes, enrolled = searches
            rivals = np.unique(people.family[enrolled[people.captured[enrolled]]])
            if people.captured[probes].any() and len(rivals) > 1:
                part.ranks = (
                    Ranks.pooled(self.pack, people, probes, enrolled)
                    if self.stated
                    else Ranks.of(self.scores, people, probes, enrolled)
                )
                part.figures["identification"] = self._identification(part.ranks, probes, enrolled)
        return part

    def _identification(self, ranks: Ranks, probes: Ints, enrolled: Ints) -> Figures:
        subjects = len(np.unique(self.people.person[enrolled]))
        strangers = np.isfinite(ranks.stranger_score).sum()
        figures: Figures = {
            "subjects": subjects,
            "probes": len(probes),
            "rank": {k: ranks.within(k) for k in RANKS if k < subjects},
            "fnir_at_fpir": {fpir: ranks.fnir_at(fpir) for fpir in FPIRS if fpir * strangers >= FEWEST_FALSE},
        }
        if not self.stated:
            return figures
        served = Served.of(self.pack, self.people, probes, enrolled, FPIRS, self.gallery_size)
        if self.gallery_size:
            figures["at_gallery_size"] = {
                "subjects": self.gallery_size,
                "fnir": {fpir: served.fnir_at_size(column) for column, fpir in enumerate(FPIRS)},
            }
        first = ranks.rank == 1
        verified = dict(zip(STATED_FMRS, served.verified(STATED_FMRS), strict=True))
        return figures | {
            "shortlist_recall": share(served.shortlisted & first, ranks.family, first)
            if first.any()
            else None,
            "rank_1_with_fapsm": share(served.first, ranks.family),
            "rank_1_without_fapsm": share(served.first_without_fapsm, ranks.family),
            "at_stated_fpir": {
                fpir: dict(zip(("fpir", "fnir"), served.rates(column), strict=True))
                for column, fpir in enumerate(FPIRS)
            },
            "at_stated_fmr": {
                asked: {"threshold": threshold_for(asked), "fmr": fmr, "fnmr": fnmr}
                for asked, (fmr, fnmr) in verified.items()
            },
        }


def evaluate(
    pack: Pack, source: Source, captures: Sequence[CapturedImage], score: ScoreName = "full",
    groups: dict[str, Ints] | None = None, templates: int = 1, gallery_size: int | None = None,
) -> Report:  # fmt: skip
    """Measure everybody, each group and each cover. Searches enrol `templates` images of each person.

    With `gallery_size`, also estimate the misses in a gallery of that many subjects.
    """
    if gallery_size and (source.pairs is not None or score != "full"):
        raise SetupError("--gallery-size needs a folder of people, and the score full.")
    people, pairs = population_of(source.photos, captures), source.pairs
    refusals = dict(Counter(each.refusal for each in captures if each.refusal).most_common())
    if len(np.unique(people.family[people.captured])) < 2:
        raise SetupError(
            f"Fewer than two people were captured as {pack.manifest.modality} (refusals: {refusals}). "
            "Check --modality."
        )
    work = Evaluation(pack, people, scorer(pack, people.views, score), score == "full", gallery_size)
    listed = None if pairs is None else listed_scores(work.scores, pairs)

    def within(rows: Ints) -> Part:
        if pairs is None or listed is None:
            return work.part(
                rows, Trials.between(work.scores, people, rows, rows), enrol_first(people, rows, templates)
            )
        inside = np.isin(pairs, rows).all(1)
        return work.part(rows, Trials.of(listed[inside], pairs[inside], people))

    def covered(rows: Ints) -> Part:
        bare = np.flatnonzero(people.plain)
        enrolled = enrol_first(people, bare, templates)[1]
        mated = rows[np.isin(people.person[rows], people.person[enrolled])]
        return work.part(rows, Trials.between(work.scores, people, rows, bare), (mated, enrolled))

    everybody = within(np.arange(len(captures)))
    if everybody.trials is None:
        raise SetupError(
            "There is nothing to measure. Give at least two images of one person, and one of somebody else."
        )
    if pairs is None and templates > 1 and "identification" not in everybody.figures:
        raise SetupError(
            f"After enrolling {templates} images of each person, none is left to search with. "
            "Lower --templates."
        )
    if pairs is not None and listed is not None and source.folds:
        same = people.person[pairs[:, 0]] == people.person[pairs[:, 1]]
        everybody.figures["verification"]["accuracy"] = fold_accuracy(listed, same, source.folds)
    cover = np.array([photo.cover for photo in source.photos])
    worn = np.unique(cover[cover > 0]) if people.plain.any() else ()
    return Report(
        {
            "pack": pack.id, "modality": pack.manifest.modality, "score": score,
            "repeated_files": source.repeated, "refusals": refusals,
        },
        everybody,
        {name: within(rows) for name, rows in (groups or {}).items()},
        {COVERS[c]: covered(np.flatnonzero(cover == c)) for c in worn},
        _worst(everybody.trials, source, captures),
        within(np.flatnonzero(people.plain)) if len(worn) else None,
    )  # fmt: skip


def _worst(trials: Trials, source: Source, captures: Sequence[CapturedImage]) -> dict[str, list[Figures]]:
    """List the worst errors. Each pair of people appears once, so one wrong label cannot fill the list."""

    def listed(places: Ints) -> list[Figures]:
        found: dict[frozenset[int], Figures] = {}
        for place in places[: 200 * WORST]:
            probe, reference = source.photos[trials.probe[place]], source.photos[trials.reference[place]]
            pair = {
                "score": round(float(trials.score[place]), 3),
                "probe": str(probe.path),
                "reference": str(reference.path),
            }
            found.setdefault(frozenset((probe.person, reference.person)), pair)
        return list(found.values())[:WORST]

    refused = zip(source.photos, captures, strict=True)
    return {
        "impostors": listed(np.flatnonzero(~trials.same)),
        "genuine": listed(np.flatnonzero(trials.same & np.isfinite(trials.score))[::-1]),
        "not_captured": [
            {"image": str(photo.path), "code": each.refusal} for photo, each in refused if each.refusal
        ],
    }
