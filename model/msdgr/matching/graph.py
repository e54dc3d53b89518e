"""Dynamic graph matching: node i against node i, without the pairs that either image hides.

Equation numbers are those of the MS-DGR paper.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from msdgr.arrays import Flags, Floats, Ints, unit
from msdgr.matching.layout import Layout
from msdgr.matching.template import Template, as_records, header_of

VISIBLE = 0.5
Setting = TypeVar("Setting")
Result = TypeVar("Result")


def without_hidden(visibility: Floats) -> Floats:
    return visibility * (visibility >= VISIBLE)


def unit_sum(parts: Floats) -> Floats:
    """Scale (templates, regions, features) in place, so that each template's parts add up to length 1."""
    parts /= np.linalg.norm(parts.sum(1), axis=-1).clip(1e-12)[:, None, None]
    return parts


def _patches(given: Sequence[NDArray[Any] | None]) -> Floats | None:
    """Join some templates' patches. Those that have none get zeros."""
    example = next((each for each in given if each is not None), None)
    if example is None:
        return None
    return unit(np.array([0 * example if each is None else each for each in given], np.float32))


@dataclass(frozen=True)
class Stack:
    """Templates as arrays whose first axis is the template."""

    embeddings: Floats
    nodes: tuple[Floats, ...]  # by scale: (templates, nodes, features), each node of length 1
    visibility: Floats
    utility: Floats
    parts: Floats | None = None  # (templates, regions, features); each template's parts add up to length 1
    patches: Floats | None = None  # (templates, patches, features), each of length 1, or 0 if it is missing
    derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False)  # see `once_per_stack`

    @classmethod
    def of(cls, templates: Sequence[Template]) -> "Stack":
        scales = zip(*(template.nodes for template in templates), strict=True)
        return cls(
            unit(np.array([template.embedding for template in templates], np.float32)),
            tuple(unit(np.array(scale, np.float32)) for scale in scales),
            np.array([template.visibility for template in templates], np.float32) / 255,
            np.array([template.utility for template in templates], np.float32),
            None
            if templates[0].parts is None
            else unit_sum(np.array([t.parts for t in templates], np.float32)),
            _patches([template.patches for template in templates]),
        )

    @classmethod
    def of_stored(cls, stored: Sequence[bytes], pack_id: str) -> "Stack":
        """Read templates in the form that `Template.to_bytes` writes."""
        rows: dict[bytes, list[int]] = {}
        for row, each in enumerate(stored):
            rows.setdefault(header_of(each), []).append(row)
        stacks = [cls._of_records(as_records([stored[row] for row in own]), pack_id) for own in rows.values()]
        if len(stacks) == 1:
            return stacks[0]
        # Some have no patches, or another release of safetensors laid their arrays out in another order.
        patches = [
            row for each in stacks for row in ([None] * len(each) if each.patches is None else each.patches)
        ]
        joined = cls(
            np.concatenate([each.embeddings for each in stacks]),
            tuple(map(np.concatenate, zip(*(each.nodes for each in stacks), strict=True))),
            np.concatenate([each.visibility for each in stacks]),
            np.concatenate([each.utility for each in stacks]),
            None if stacks[0].parts is None else np.concatenate([each.parts for each in stacks]),
            _patches(patches),
        )
        return joined.take(np.concatenate(list(rows.values())).argsort())

    @classmethod
    def _of_records(cls, records: NDArray[np.void], pack_id: str) -> "Stack":
        if records["pack_id"].tobytes() != pack_id.encode() * len(records):
            raise ValueError("templates from different packs cannot be compared")
        names = records.dtype.names or ()
        scales = sum(name.startswith("nodes") for name in names)
        return cls(
            unit(records["embedding"].astype(np.float32)),
            tuple(unit(records[f"nodes{index}"].astype(np.float32)) for index in range(scales)),
            records["visibility"].astype(np.float32) / 255,
            records["utility"][:, 0].copy(),
            unit_sum(records["parts"].astype(np.float32)) if "parts" in names else None,
            unit(records["patches"].astype(np.float32)) if "patches" in names else None,
        )

    def __len__(self) -> int:
        return len(self.utility)

    def take(self, rows: Ints) -> "Stack":
        nodes = tuple(scale[rows] for scale in self.nodes)
        parts, patches = (None if each is None else each[rows] for each in (self.parts, self.patches))
        return Stack(self.embeddings[rows], nodes, self.visibility[rows], self.utility[rows], parts, patches)

    @cached_property
    def seen(self) -> Floats:
        """Visibility, with hidden nodes at zero."""
        return without_hidden(self.visibility)

    @cached_property
    def part_products(self) -> Floats | None:
        """(templates, regions, regions): the inner products of each template's parts."""
        return None if self.parts is None else self.parts @ self.parts.mT


def once_per_stack(function: Callable[[Stack, Setting], Result]) -> Callable[[Stack, Setting], Result]:
    """Keep a function's result with the stack. A search uses its probe twice, and reuses the cohort."""

    @wraps(function)
    def kept(stack: Stack, setting: Setting) -> Result:
        key = (function, id(setting))
        if key not in stack.derived:
            stack.derived[key] = (
                function(stack, setting),
                setting,
            )  # While it is kept, its id is not reused.
        result: Result = stack.derived[key][0]
        return result

    return kept


@dataclass(frozen=True)
class NodePairs:
    """Every node pair of some comparisons, each array (comparisons, nodes)."""

    similarity: Floats
    weight: Floats
    kept: Flags

    def score(self) -> Floats:
        """(comparisons,): the kept pairs' weighted mean similarity, or 0 if none is kept."""
        return self.by_group(np.ones((self.kept.shape[1], 1), self.weight.dtype))[0][:, 0]

    def by_group(self, membership: Floats) -> tuple[Floats, Floats]:
        """Return that mean and the kept weight for each group. `membership` is (nodes, groups)."""
        weight = self.weight * self.kept
        total = weight @ membership
        return (weight * self.similarity) @ membership / np.maximum(total, 1e-12), total


def node_similarities(probes: Stack, references: Stack) -> Floats:
    scales = zip(probes.nodes, references.nodes, strict=True)
    return np.concatenate([np.einsum("...d,...d->...", ours, theirs) for ours, theirs in scales], -1)


def pair_nodes(probes: Stack, references: Stack, layout: Layout) -> NodePairs:
    """Compare each probe with the reference in the same row. A single probe is compared with them all.

    Pairs are dropped by visibility alone. Dropping by similarity, as Eq. 14 does, would keep the
    best half of an impostor's pairs too.
    """
    return NodePairs(
        node_similarities(probes, references),
        layout.importance * probes.visibility * references.visibility,
        (probes.visibility >= VISIBLE) & (references.visibility >= VISIBLE),
    )


def all_graph_scores(probes: Stack, references: Stack, layout: Layout) -> Floats:
    """(probes, references): `pair_nodes(...).score()` for every pair, as matrix products."""
    ours, theirs = probes.seen * layout.importance, references.seen
    total = np.zeros((len(probes), len(references)), np.float32)
    for span, left, right in zip(layout.spans, probes.nodes, references.nodes, strict=True):
        rows = (left * ours[:, span, None]).reshape(len(probes), -1)
        total += rows @ (right * theirs[:, span, None]).reshape(len(references), -1).T
    scores: Floats = total / np.maximum(ours @ theirs.T, 1e-12)
    return scores
