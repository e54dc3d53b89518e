"""Averages several photos of one person into one template, called a pool, which has less noise than each.

A pool holds only photos that all match each other, so that different people are not averaged. Photos
that do not match form separate pools, and each pool counts as one more try for an impostor.
docs/reference/thresholds.md explains how the stated rate is kept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from msdgr.arrays import Flags, Floats, Ints, unit
from msdgr.matching.calibration import Calibration, Correction
from msdgr.matching.cohort import Cohort, Strangers
from msdgr.matching.graph import VISIBLE, Stack, unit_sum
from msdgr.matching.layout import Layout
from msdgr.matching.matcher import ScoreTable, stack_table
from msdgr.matching.shared import region_weights
from msdgr.matching.template import Template

# Two photos are pooled only if they reach this score, as one pair of strangers in 1,000 does. A higher
# score would split more people's covered photos. A lower one would let two look-alikes add up to a third.
POOLING_SCORE = 3.0
# Averaging raises strangers' scores too, so `_average` works out a correction, and raises it to this power.
# With these values, pools of strangers match each other about as often as their single photos do.
# A calibration with clusters makes part of the correction by itself.
SPREAD_POWER, SPREAD_POWER_WITH_CLUSTERS = 0.75, 0.5
# Subjects' templates are compared with each other in batches of about this many.
BATCH = 32


@dataclass(frozen=True)
class ProbePool:
    """Frames that match each other, as one probe."""

    frames: tuple[int, ...]  # their places among the call's frames, the best frame first
    views: tuple[Template, ...]  # one for a face, and one for each tilt of an iris
    spread: float  # see `_average`
    tries: float  # 1, or more if an iris's frames together cover more tilts than one frame does

    @cached_property
    def stack(self) -> Stack:
        return Stack.of(self.views)


@dataclass(frozen=True)
class Probe:
    """The frames of one call, pooled. It can be matched against any number of subjects."""

    pools: tuple[ProbePool, ...]
    layout: Layout
    calibration: Calibration
    strangers: Strangers | None = None  # how each pool scores against the gallery, if there is one

    @classmethod
    def of(cls, frames: Sequence[Sequence[Template]], layout: Layout, calibration: Calibration) -> "Probe":
        """Pool one or more frames. Each frame is given as its views. Exact copies count once."""
        if len({view.pack_id for views in frames for view in views}) != 1:
            raise ValueError(
                "a probe needs at least one frame, and all of its frames must come from one pack"
            )
        layout = layout.with_hidden_weight(calibration.hidden_weight)
        first_copy: dict[bytes, int] = {}
        for place, views in enumerate(frames):
            first_copy.setdefault(views[0].embedding.tobytes() + views[0].visibility.tobytes(), place)
        if len(first_copy) == 1:
            return cls((ProbePool((0,), tuple(frames[0]), 1, 1),), layout, calibration)
        distinct = {place: frames[place] for place in first_copy.values()}
        return cls(tuple(_pool_frames(distinct, layout, calibration)), layout, calibration)

    @property
    def tries(self) -> float:
        """How many chances these frames give an impostor, where one frame gives 1."""
        return sum(pool.tries for pool in self.pools)

    def against(self, cohort: Cohort | None) -> "Probe":
        """Return the probe with its scores against a gallery's cohort, which then correct its matches."""
        if cohort is None:
            return self
        layout, clusters = self.layout, self.calibration.clusters
        table = ScoreTable.joined(
            [
                stack_table(pool.stack, cohort.templates, layout, clusters).of_best_views(len(pool.views))
                for pool in self.pools
            ]
        )
        spreads = np.array([pool.spread for pool in self.pools])
        return replace(self, strangers=Strangers.of(table, spreads, cohort.owners, self.calibration))

    @property
    def vectors(self) -> Floats:
        """(vectors, features): the global features that a gallery's shortlist is searched with."""
        return np.array([view.embedding for pool in self.pools for view in pool.views])


@dataclass(frozen=True)
class References:
    """Some subjects' templates, pooled."""

    templates: Stack
    pools: Stack
    members: Sequence[Sequence[int]]  # by pool: its rows in `templates`
    spreads: Floats  # by pool; see `_average`
    subject: Ints  # by pool: its subject's number, from 0

    @classmethod
    def pooled(
        cls, templates: Stack, subjects: Sequence[Sequence[int]], layout: Layout, calibration: Calibration
    ) -> "References":
        """Pool each subject's templates. A subject is given as its rows in `templates`."""
        weights = _weights(templates, layout)
        order = (-weights).tolist()
        best_first = [sorted(rows, key=order.__getitem__) for rows in subjects]
        groups = list(_group_subjects(templates, best_first, layout, calibration))
        members = list(chain.from_iterable(groups))
        pools, spreads = _average(templates, weights, members, layout, calibration)
        subject = np.repeat(np.arange(len(groups)), [len(each) for each in groups])
        return cls(templates, pools, members, spreads, subject)

    @classmethod
    def unpooled(cls, templates: Stack, subject: Ints) -> "References":
        """Make each template a pool of its own. `subject` numbers the subject of each template."""
        return cls(
            templates, templates, [[row] for row in range(len(templates))], np.ones(len(templates)), subject
        )

    @cached_property
    def counts(self) -> Ints:
        """(subjects,): how many pools each subject has."""
        return np.bincount(self.subject)


def _weights(stack: Stack, layout: Layout) -> Floats:
    """(templates,): how much each photo counts in a pool, by its quality and by how much it shows."""
    weights: Floats = np.sqrt(stack.utility.clip(0.02)) * (stack.seen @ layout.importance).clip(0.02)
    return weights


def _pair_scores(stack: Stack, layout: Layout, calibration: Calibration) -> Floats:
    """(templates, templates): the calibrated score of every pair."""
    table = stack_table(stack, stack, layout, calibration.clusters)
    return table.calibrated(calibration, correction=Correction(0))


def _groups(matches: Flags) -> list[list[int]]:
    """Put each photo, in order, into the first group of which it matches every member."""
    groups: list[list[int]] = []
    for photo, matched in enumerate(matches.tolist()):
        for group in groups:
            if all(map(matched.__getitem__, group)):
                group.append(photo)
                break
        else:
            groups.append([photo])
    return groups


def _group_subjects(
    templates: Stack, subjects: list[list[int]], layout: Layout, calibration: Calibration
) -> Iterator[list[list[int]]]:
    """Split each subject's rows into groups whose templates all match each other."""
    batches: list[list[list[int]]] = [[]]
    for rows in subjects:
        if sum(map(len, batches[-1])) >= BATCH:
            batches.append([])
        batches[-1].append(rows)
    for batch in batches:
        stack = templates.take(np.concatenate(batch))
        matches, start = _pair_scores(stack, layout, calibration) >= POOLING_SCORE, 0
        for rows in batch:
            own = slice(start, start := start + len(rows))
            yield [[rows[photo] for photo in group] for group in _groups(matches[own, own])]


def _average(
    stack: Stack, weights: Floats, members: Sequence[Sequence[int]], layout: Layout, calibration: Calibration
) -> tuple[Stack, Floats]:
    """Return each pool's weighted mean, and its spread. A node is averaged over the photos that show it.

    The mean of unit vectors is shorter than 1. The factor that lengthens it again is the pool's gain:
    1 for copies, and up to about 1.4 for varied photos. It raises the scores of people who look alike
    too. The spread is the factor by which that widens the impostors' scores.
    """
    pools, gains = stack.take(np.array([rows[0] for rows in members])), np.ones(len(members))
    sizes = np.array([len(rows) for rows in members])
    for size in set(sizes.tolist()) - {1}:
        chosen = np.flatnonzero(sizes == size)
        rows = np.array([members[pool] for pool in chosen.tolist()])  # (pools, photos)
        shares = weights[rows] / weights[rows].sum(1, keepdims=True)
        pools.embeddings[chosen], global_length = _direction(
            np.einsum("pn,pnd->pd", shares, stack.embeddings[rows])
        )
        if stack.parts is not None and pools.parts is not None:
            # A region's part comes mostly from the photos that show it.
            by_region = shares[..., None] * region_weights(stack, layout)[rows]
            by_region /= by_region.sum(1, keepdims=True)
            pools.parts[chosen] = unit_sum(np.einsum("pnr,pnrd->prd", by_region, stack.parts[rows]))
        if stack.patches is not None and pools.patches is not None:
            pools.patches[chosen] = unit(np.einsum("pn,pnkd->pkd", shares, stack.patches[rows]))
        # The small constant gives a direction to a node that no photo shows.
        by_node = shares[..., None] * (stack.seen[rows] + 1e-4)
        by_node /= by_node.sum(1, keepdims=True)
        graph_length = np.zeros(len(rows))
        for span, pooled, nodes in zip(layout.spans, pools.nodes, stack.nodes, strict=True):
            means = np.einsum("pnk,pnkd->pkd", by_node[..., span], nodes[rows])
            pooled[chosen], lengths = _direction(means)
            graph_length += lengths @ layout.importance[span]
        graph_share = calibration.graph_share[0]
        gains[chosen] = 1 / ((1 - graph_share) * global_length + graph_share * graph_length).clip(0.1, 1)
        # A node that one photo shows stays visible. The mean, unlike the maximum, still tells the
        # calibration that covered photos are in the pool.
        visibility = np.einsum("pn,pnk->pk", shares, stack.visibility[rows])
        pools.visibility[chosen] = np.maximum(visibility, VISIBLE * stack.seen[rows].any(1))
        pools.utility[chosen] = (shares * stack.utility[rows]).sum(1)
    return pools, gains ** (SPREAD_POWER_WITH_CLUSTERS if calibration.clusters else SPREAD_POWER)


def _direction(vectors: Floats) -> tuple[Floats, Floats]:
    """Scale the vectors to length 1 in place. Return them, and the lengths that they had."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    vectors *= 1 / np.maximum(lengths, 1e-12)[..., None]
    return vectors, lengths


def _pool_frames(
    frames: dict[int, Sequence[Template]], layout: Layout, calibration: Calibration
) -> Iterator[ProbePool]:
    """Pool frames, which are given by their place in the call."""
    places, views = list(frames), list(chain.from_iterable(frames.values()))
    stack = Stack.of(views)
    weights, scores = _weights(stack, layout), _pair_scores(stack, layout, calibration)
    rows = np.arange(len(views)).reshape(len(frames), -1)  # (frames, views)
    order = np.argsort(-weights[rows[:, 0]], kind="stable")
    rows = rows[order]
    # As in any comparison of irises, one frame is tried at every tilt, and the other stays upright.
    matches = scores[rows][..., rows[:, 0]].max(1) >= POOLING_SCORE
    for group in _groups(matches):
        members = _align(rows[group], scores)
        pools, spreads = _average(stack, weights, members, layout, calibration)
        pooled = tuple(
            _as_template(pools, row, views[each[0]]) if each[1:] else views[each[0]]
            for row, each in enumerate(members)
        )
        used = tuple(places[frame] for frame in order[group].tolist())
        yield ProbePool(used, pooled, float(np.median(spreads)), len(pooled) / rows.shape[1])


def _align(rows: Ints, scores: Floats) -> list[list[int]]:
    """Sort the views of one person's frames, (frames, views), into sets that have the same tilt.

    Each of the first frame's views starts a set, and takes from every other frame the view that
    matches it best. A view that matches no set is at a tilt beyond them, and starts a new set.
    """
    sets = [[row] for row in rows[0].tolist()]
    for views in rows[1:]:
        table = scores[np.ix_(views, [each[0] for each in sets])]
        for each, best, score in zip(sets, table.argmax(0), table.max(0), strict=True):
            if score >= POOLING_SCORE:
                each.append(int(views[best]))
        sets += [[row] for row in views[table.max(1) < POOLING_SCORE].tolist()]
    return sets


def _as_template(pools: Stack, row: int, shown_on: Template) -> Template:
    """Return one pool as a template whose nodes lie in the image of `shown_on`."""
    return Template.rounded(
        shown_on.pack_id,
        pools.embeddings[row],
        [scale[row] for scale in pools.nodes],
        shown_on.places,
        pools.visibility[row],
        shown_on.transform,
        min(float(pools.utility[row]), 1),
        *(None if each is None else each[row] for each in (pools.parts, pools.patches)),
    )
