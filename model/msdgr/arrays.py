"""Names for the NumPy arrays that the stages hand each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]  # uint8, (height, width, channels)
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def unit(vectors: Floats) -> Floats:
    """Scale the last axis to length 1. Zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    scaled: Floats = vectors * (1 / np.maximum(lengths, 1e-12))[..., None]
    return scaled
