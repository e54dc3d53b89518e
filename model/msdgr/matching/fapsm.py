"""FAPSM: each patch names a subject, and the patches that are likely right vote.

Equation numbers are those of Zhang and Kakadiaris, "Fully Associative Patch-based 1-to-N Matcher
for Face Recognition". The voters are the layout's regions, and then its patches.
"""

from functools import cached_property

import numpy as np

from msdgr.arrays import Floats, Ints
from msdgr.matching.layout import Frozen

Matrix = tuple[tuple[float, ...], ...]


def local_matches(patch_scores: Floats) -> tuple[Ints, Floats]:
    """Return each patch's best subject p and its score z, from scores (..., subjects, patches).

    A covered patch has a score of 0, and so names nobody.
    """
    return patch_scores.argmax(-2), patch_scores.max(-2).clip(0, 1)


def gaussian_kernel(left: Floats, right: Floats, sigma: float) -> Floats:
    squared = (left**2).sum(-1)[..., None] + (right**2).sum(-1) - 2 * left @ right.T
    kernel: Floats = np.exp(-squared / (2 * sigma**2))
    return kernel


class Fapsm(Frozen):
    weights: Matrix  # W of Eq. 4, or (K + λI)⁻¹D of Eq. 7
    samples: Matrix | None = None  # the kernel's samples of z; None for the linear form
    sigma: float = 0.05
    threshold: float = 0.4  # t of Eq. 8
    patch_weights: tuple[float, ...]  # q of Eq. 13
    base_weight: float = 1.0

    @cached_property
    def _matrices(self) -> tuple[Floats, Floats]:
        return np.array(self.weights), np.array(self.samples or ())

    def reliability(self, z: Floats) -> Floats:
        """Return y (Eq. 4 or 7), which says how likely each patch is to be right, from z (..., patches)."""
        weights, samples = self._matrices
        return (gaussian_kernel(z, samples, self.sigma) if self.samples else z) @ weights

    def scores(self, patch_scores: Floats, base: Floats) -> Floats:
        """Add the patches' votes to the base scores (Eq. 8 and 14).

        `patch_scores` is (..., subjects, patches), and `base` is (..., subjects). Only the patches that
        these weights were fitted for vote. One that the pack lacks counts as covered.
        """
        lacking = np.zeros((*base.shape, len(self.patch_weights)), patch_scores.dtype)
        named, z = local_matches(np.concatenate([patch_scores, lacking], -1)[..., : len(self.patch_weights)])
        y = self.reliability(z)
        votes = np.where((y >= self.threshold) & (z > 0), y * self.patch_weights, 0)
        ballots = named[..., None, :] == np.arange(base.shape[-1])[:, None]
        total: Floats = self.base_weight * base + (ballots * votes[..., None, :]).sum(-1)
        return total
