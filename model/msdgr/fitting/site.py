"""Refits a pack's calibration on one site's labelled images. Its networks and templates do not change."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from msdgr.errors import SetupError
from msdgr.evaluation.population import Population
from msdgr.fitting.calibration import MOST_PAIRS, Pairs, tail_of
from msdgr.fitting.fapsm import Shortlists, choose_fapsm
from msdgr.matching.calibration import Calibration, threshold_for
from msdgr.matching.fapsm import Fapsm
from msdgr.matching.layout import Layout
from msdgr.packs.manifest import seal
from msdgr.packs.pack import CALIBRATION_FILE, Pack, PackCalibration

# A rate is supported if this many pairs of images, and of people, are expected above its threshold.
IMAGE_PAIRS_ABOVE, PEOPLE_PAIRS_ABOVE = 30, 3
LOWEST_USEFUL_SCORE = 1.5  # the data must support at least this score
FEWEST_SEARCHES = 50  # in each half of the people


@dataclass(frozen=True)
class Refit:
    """A site's calibration, and how it compares with the pack's own."""

    calibration: PackCalibration
    people: int
    impostor_pairs: int
    supported_fmr: float  # the lowest rate that the data can measure
    fmr_before: dict[float, float]  # by stated rate: the measured rate with the pack's own calibration
    misses: dict[float, tuple[float, float]]  # by stated rate: missed genuine pairs, before and after
    rank_1: tuple[float, float] | None  # before and after; None with too few searches to refit FAPSM


def supported_score(impostor_pairs: int, families: int) -> float:
    """Return the highest calibrated score whose rate so many pairs of images and of people can measure."""
    independent = min(impostor_pairs / IMAGE_PAIRS_ABOVE, math.comb(families, 2) / PEOPLE_PAIRS_ABOVE)
    return math.log10(max(independent, 1))


def refit(pack: Pack, people: Population) -> Refit:
    """Refit the calibration's table of scores, and FAPSM if there are enough searches.

    The effects of covers and poor images stay as they are. Fitting them needs more data than a site has.
    """
    people, before = people.take(np.flatnonzero(people.captured)), pack.calibration.pairs
    families, deepest, impostors = len(np.unique(people.family)), 0.0, 0
    if families > 1:
        pairs = Pairs.among([people], pack.manifest.layout, before.clusters, MOST_PAIRS)
        impostors = int((~pairs.same).sum())
        deepest = supported_score(impostors, families)
    if deepest < LOWEST_USEFUL_SCORE:
        raise SetupError(
            f"{families} people and {impostors} impostor pairs are too few. Calibrating needs "
            "at least 15 people and 1,000 pairs, such as 15 people with 4 images each."
        )
    raw, terms = pairs.table.raw(before.graph_share, before.patch_share), pairs.table.terms
    tail, slope = tail_of(before.standardised(raw[~pairs.same], terms[~pairs.same]), deepest)
    # The table now holds what the site's own cameras do, so it needs no caution for unknown ones.
    changes = {"tail": tail, "slope": _slope(tail, slope, before), "caution": 0}
    after = Calibration.model_validate(dict(before) | changes)
    scores = [each.score(raw, terms) for each in (before, after)]
    stated = {fmr: threshold_for(fmr) for fmr in (10.0**-n for n in range(1, int(after.measured_up_to) + 1))}
    fapsm, rank_1 = refit_fapsm(pack.calibration.fapsm, pack.manifest.layout, people, after)
    return Refit(
        PackCalibration(pairs=after, fapsm=fapsm),
        len(np.unique(people.person)),
        impostors,
        10**-after.measured_up_to,
        {fmr: float(np.mean(scores[0][~pairs.same] >= threshold)) for fmr, threshold in stated.items()},
        {
            fmr: (
                float(np.mean(scores[0][pairs.same] < threshold)),
                float(np.mean(scores[1][pairs.same] < threshold)),
            )
            for fmr, threshold in stated.items()
            if pairs.same.any()
        },
        rank_1,
    )


def _slope(tail: tuple[tuple[float, float], ...], fitted: float, before: Calibration) -> float:
    """Return the slope beyond the site's data. It is never steeper than the pack's own from that score."""
    steps, scores = np.array(before.tail).T
    start = min(tail[-1][1], scores[-1] - 1)
    own = (scores[-1] - start) / (steps[-1] - np.interp(start, scores, steps))
    return round(min(fitted, before.slope, float(own)), 4)


def refit_fapsm(
    own: Fapsm, layout: Layout, people: Population, calibration: Calibration
) -> tuple[Fapsm, tuple[float, float] | None]:
    """Fit FAPSM on half of the people, and keep it only if it beats the pack's own on the other half."""
    odd = np.unique(people.family, return_inverse=True)[1] % 2 == 1
    halves = [people.take(np.flatnonzero(side)) for side in (odd, ~odd)]
    for half in halves:
        enrolled = np.unique(half.person[half.plain])
        if np.isin(half.person, enrolled).sum() - len(enrolled) < FEWEST_SEARCHES:
            return own, None
    fitted_on, chosen_on = (Shortlists.of(half, layout, calibration) for half in halves)
    best = max([own, choose_fapsm(fitted_on, chosen_on)], key=chosen_on.rank_1)
    return best, (chosen_on.rank_1(own), chosen_on.rank_1(best))


def write_pack(source: Path, pack: Pack, calibration: PackCalibration, out: Path) -> None:
    """Write a copy of the pack with a new calibration. It makes the same templates, so it keeps its id."""
    shutil.copytree(source, out, dirs_exist_ok=True, copy_function=shutil.copyfile)
    calibration.write(out)
    seal(pack.manifest, out, [CALIBRATION_FILE])
