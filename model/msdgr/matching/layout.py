"""Where a pack's nodes lie, and what they are called."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from msdgr.arrays import Floats

Side = Annotated[int, Field(ge=1, le=2048)]
HIDDEN_WEIGHT = 0.35


class Frozen(BaseModel):
    """A value that is stored as JSON, and checked when it is read."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Scale(Frozen):
    name: str
    nodes: PositiveInt
    reach: PositiveFloat  # R of Eq. 2, in the network's input pixels


class Patch(Frozen):
    """A part of the face that has its own network. It is one more node of the last scale, and one region."""

    name: str
    file: str  # the network
    mirrored: bool = False  # whether the network is shown the face's mirror image
    regions: tuple[str, ...]  # the regions that lie inside it
    circle: tuple[float, float, PositiveFloat]  # the x, y and radius that it is drawn with


class Layout(Frozen):
    """A list with one entry for each node gives the first scale's nodes, then the second's, and so on."""

    width: Side
    height: Side
    wraps: bool  # whether the input's left and right edges meet, as an iris strip's do
    scales: tuple[Scale, ...]
    regions: tuple[str, ...]
    region_of_node: tuple[int, ...]
    importance_of_node: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    patches: tuple[Patch, ...] = Field((), exclude_if=lambda patches: not patches)
    # The weight that a hidden region keeps in the shared score. Its part also describes what the network
    # sees around the cover, so a network that has learnt to see past covers does better with a higher one.
    hidden_weight: float = Field(HIDDEN_WEIGHT, ge=0, le=1, exclude_if=lambda weight: weight == HIDDEN_WEIGHT)

    @model_validator(mode="after")
    def _check(self) -> Self:
        nodes = sum(scale.nodes for scale in self.scales)
        if not nodes == len(self.region_of_node) == len(self.importance_of_node):
            raise ValueError(f"each of the {nodes} nodes needs one region and one importance")
        if set(self.region_of_node) != set(range(len(self.regions))):
            raise ValueError("each node needs a listed region, and each region a node")
        if not all(patch.regions and set(patch.regions) < set(self.regions) for patch in self.patches):
            raise ValueError("each patch needs some of the listed regions, and not all of them")
        return self

    @cached_property
    def spans(self) -> list[slice]:
        """The range of node numbers that each scale has."""
        ends = np.cumsum([scale.nodes for scale in self.scales]).tolist()
        return [slice(end - scale.nodes, end) for scale, end in zip(self.scales, ends, strict=True)]

    @cached_property
    def importance(self) -> Floats:
        """(nodes,): how much each node counts in the graph score. The values add up to 1."""
        weights = np.array(self.importance_of_node, np.float32)
        shares: Floats = weights / weights.sum()
        return shares

    @cached_property
    def membership(self) -> Floats:
        """(nodes, regions): 1 where the node belongs to the region."""
        return np.eye(len(self.regions), dtype=np.float32)[list(self.region_of_node)]

    @cached_property
    def region_importance(self) -> Floats:
        """(regions,): the total importance of each region's nodes, never 0."""
        return np.maximum(self.importance @ self.membership, 1e-12)

    @cached_property
    def patch_nodes(self) -> tuple[Floats, Floats]:
        """Two arrays (nodes, patches), whose columns average the nodes inside a patch, and outside it."""
        names = np.array(self.regions)[list(self.region_of_node)]
        inside = np.array([np.isin(names, patch.regions) for patch in self.patches]).T
        weights = [self.importance[:, None] * side for side in (inside, ~inside)]
        return weights[0] / weights[0].sum(0), weights[1] / weights[1].sum(0)

    def with_hidden_weight(self, weight: float) -> "Layout":
        """Return the layout with that weight. It is the same object each time, so its results can be kept."""
        if weight == self.hidden_weight:
            return self
        if weight not in self._by_weight:
            self._by_weight[weight] = Layout.model_validate(self.model_dump() | {"hidden_weight": weight})
        return self._by_weight[weight]

    @cached_property
    def _by_weight(self) -> dict[float, "Layout"]:
        return {}
