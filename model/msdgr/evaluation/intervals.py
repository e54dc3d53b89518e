"""95% intervals from resampling people, since one person's images succeed and fail together."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from msdgr.arrays import Flags, Floats, Ints

RESAMPLES = 200


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    resampled: Floats = field(repr=False, compare=False)  # alike for the same people, so two can be paired

    @classmethod
    def of(cls, values: Sequence[float] | Floats, trials: float = np.inf) -> "Estimate":
        """From the value as measured, and then under each resampling.

        Resampling cannot see an error that never happened, so a rate of 0 or 1 gets the rule of three
        over `trials` independent ones.
        """
        value, resampled = float(values[0]), np.array(values[1:])
        low, high = np.nanquantile(np.append(resampled, value), [0.025, 0.975]).tolist()
        unseen = min(3 / trials, 1) if value in (0, 1) else 0
        low, high = min(low, value - unseen * value), max(high, value + unseen * (1 - value))
        return cls(value, low, high, resampled)

    @property
    def values(self) -> Floats:
        return np.append(self.value, self.resampled)


def resamplings(family: Ints) -> Floats:
    """(1 + RESAMPLES, rows): how often each row's family is drawn. In the first, each is drawn once."""
    families, member = np.unique(family, return_inverse=True)
    evenly = np.full(len(families), 1 / len(families))
    drawn = np.random.default_rng(0).multinomial(len(families), evenly, RESAMPLES)
    return np.vstack([np.ones(len(families)), drawn]).astype(np.float32)[:, member]


def share(counts: Floats | Flags, family: Ints, out_of: Floats | Flags | None = None) -> Estimate:
    """The sum of each row's `counts` over the sum of its `out_of`, which is 1 if not given."""
    out_of = np.ones(len(counts)) if out_of is None else out_of
    weights = resamplings(family)
    trials = len(np.unique(family[out_of > 0])) * max(float(np.max(out_of)), 1)
    with np.errstate(invalid="ignore"):
        return Estimate.of(
            weights @ counts.astype(np.float64) / (weights @ out_of.astype(np.float64)), trials
        )
