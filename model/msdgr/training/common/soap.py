"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each matrix's gradient covariances.

Distillation is a low-noise, ill-conditioned regression, where this needs several times fewer
samples than Adam. Vectors get plain Adam.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from msdgr.training.common.machine import average

MOMENTUM, DECAY = 0.9, 0.99
COVARIANCE_EVERY = 2
# A new basis takes a GPU as long as many steps do, so it gets fewer once the first steps are over.
BASIS_EVERY, GPU_BASIS_EVERY = 40, 200
LARGEST_SIDE = 800


@dataclass
class _State:
    """One parameter's moments, held in its current basis."""

    mean: Tensor
    square: Tensor
    covariances: dict[int, Tensor] = field(default_factory=dict)  # by axis
    bases: dict[int, Tensor] = field(default_factory=dict)

    def rotate(self, matrix: Tensor, back: bool = False) -> Tensor:
        for axis, basis in self.bases.items():
            turn = basis.T if back else basis
            matrix = matrix @ turn if axis else turn.T @ matrix
        return matrix

    def observe(self, gradient: Tensor) -> None:
        for axis, side in enumerate(gradient.shape):
            if min(gradient.shape) > 1 and side <= LARGEST_SIDE:
                rows = gradient.T if axis else gradient
                if axis not in self.covariances:
                    self.covariances[axis] = rows.new_zeros(side, side)
                self.covariances[axis].addmm_(rows, rows.T, beta=DECAY**COVARIANCE_EVERY)

    def refresh(self) -> None:
        mean = self.rotate(self.mean, back=True)
        for axis, covariance in self.covariances.items():
            identity = torch.eye(len(covariance), device=covariance.device)
            scaled = covariance / covariance.trace().clamp_min(1e-30) + 1e-7 * identity
            basis = torch.linalg.eigh(scaled).eigenvectors
            overlap = (basis.T @ self.bases.get(axis, identity)).square()
            self.square = self.square @ overlap.T if axis else overlap @ self.square
            self.bases[axis] = basis
        self.mean = self.rotate(mean)


class Soap:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._steps = 0
        self._states = [
            (parameter, _State(*parameter.new_zeros(2, *_as_matrix(parameter).shape)))
            for parameter in parameters
        ]

    @torch.no_grad()
    def step(self, rate: float, decay: float = 0.0) -> None:
        """Apply the gradients, and clear them. `decay` shrinks matrices, as in AdamW."""
        self._steps += 1
        average(parameter.grad for parameter, _ in self._states if parameter.grad is not None)
        correction = (1 - DECAY**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        for parameter, state in self._states:
            if parameter.grad is None:
                continue
            gradient = _as_matrix(parameter.grad)
            parameter.grad = None
            rotated = state.rotate(gradient)
            state.mean.lerp_(rotated, 1 - MOMENTUM)
            state.square.mul_(DECAY).addcmul_(rotated, rotated, value=1 - DECAY)
            update = state.rotate(state.mean / state.square.sqrt().add_(1e-15), back=True)
            if decay and parameter.ndim > 1:
                parameter.mul_(1 - rate * decay)
            parameter.sub_(update.view(parameter.shape), alpha=rate * correction)
            if self._steps % COVARIANCE_EVERY == 0:
                state.observe(gradient)
            seldom = parameter.is_cuda and self._steps > GPU_BASIS_EVERY / 2
            if self._steps % (GPU_BASIS_EVERY if seldom else BASIS_EVERY) == 10:
                state.refresh()


def _as_matrix(tensor: Tensor) -> Tensor:
    return tensor.reshape(len(tensor), -1)
