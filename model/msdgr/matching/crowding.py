"""Measures how crowded a face's part of the feature space is.

A network tells some people apart less well than others, usually those who were rare in its training
data. Their features lie close together, so strangers among them score higher. Crowding is measured
against clusters of a reference population. The clusters are found without labels, and describe no one person.

Photos with the same flaw are alike too. Blur, a mask or sunglasses each move everybody's global feature
in one direction, so two strangers who both have that flaw score higher.
"""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from msdgr.arrays import Floats
from msdgr.matching.graph import Stack, once_per_stack
from msdgr.matching.layout import Frozen


class Clusters(Frozen):
    """Each cluster is a Gaussian: a mean, any number of wide axes, and one variance for other directions."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    features: PositiveInt
    vectors: bytes  # (clusters, 1 + axes, features) in little-endian fp16: the mean, then the scaled axes
    rest: tuple[PositiveFloat, ...]
    # (flaws, features) in little-endian fp16: each flaw's direction, of length 1
    flaws: bytes = Field(b"", exclude_if=lambda flaws: not flaws)
    nearest: PositiveInt = 1  # how many clusters a face's crowding is averaged over

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (np.isfinite(self._vectors).all() and np.isfinite(self.flaw_directions).all()):
            raise ValueError("the clusters' vectors must be finite")
        return self

    @cached_property
    def _vectors(self) -> Floats:
        return (
            np.frombuffer(self.vectors, "<f2").astype(np.float32).reshape(len(self.rest), -1, self.features)
        )

    @cached_property
    def _rest(self) -> Floats:
        return np.array(self.rest, np.float32)

    @property
    def means(self) -> Floats:
        return self._vectors[:, 0]

    @cached_property
    def flaw_directions(self) -> Floats:
        return np.frombuffer(self.flaws, "<f2").astype(np.float32).reshape(-1, self.features)

    def crowding(self, embeddings: Floats) -> Floats:
        """Return (embeddings,): the cosine that the people of the nearest clusters reach against each.

        For one cluster, that is three standard deviations above their mean cosine.
        """
        along = (embeddings @ self._vectors.reshape(-1, self.features).T).reshape(
            len(embeddings), len(self.rest), -1
        )
        variance = np.square(along[..., 1:]).sum(-1) + self._rest
        reach = along[..., 0] + 3 * np.sqrt(variance)
        crowding: Floats = np.sort(reach)[:, -self.nearest :].mean(1)
        return crowding


@once_per_stack
def crowding_and_flaws(stack: Stack, clusters: Clusters) -> tuple[Floats, Floats]:
    """Return each template's crowding, and (flaws, templates): how strongly it has each flaw."""
    return clusters.crowding(stack.embeddings), (clusters.flaw_directions @ stack.embeddings.T).clip(0)
