"""Compresses unit vectors to two bits for each value, by product quantisation.

After a random rotation, the values of any unit vector are about Gaussian. So one codebook fits every
gallery. It is never retrained, and it learns nothing from people who may later be erased.
"""

import math
from functools import cache

import cv2
import faiss
import numpy as np
from numpy.typing import NDArray

from msdgr.arrays import Floats

COLUMNS, ROUNDS = 32, 2
STEPS_PER_DEVIATION = 32  # Values are rounded to int8, which then reaches four standard deviations.


def _rotation(rng: np.random.Generator, size: int) -> Floats:
    return np.linalg.qr(rng.normal(size=(size, size))).Q.astype(np.float32)


class Codebook:
    """A random rotation, and 16 centroids that stand for each pair of rotated values."""

    def __init__(self, features: int) -> None:
        rng, rows = np.random.default_rng(0), math.ceil(features / COLUMNS)
        self.length = rows * COLUMNS  # of a rotated vector
        self._rounds = [
            (
                rng.choice(np.array([-1, 1], np.float32), self.length),
                _rotation(rng, rows),
                _rotation(rng, COLUMNS),
            )
            for _ in range(ROUNDS)
        ]
        self._steps = STEPS_PER_DEVIATION * math.sqrt(self.length)
        points = faiss.Kmeans(2, 16, niter=40)
        points.train(rng.standard_normal((4096, 2), np.float32) / np.float32(math.sqrt(self.length)))
        assert points.centroids is not None
        self.centroids: Floats = points.centroids
        # The nearest centroid of every pair of int8 values. The pair's two bytes are its place in the table.
        pairs = np.arange(2**16, dtype=np.uint16).view(np.int8).reshape(-1, 1, 2) / self._steps
        self._nearest = np.square(pairs - self.centroids).sum(2).argmin(1).astype(np.uint8)

    def rotated(self, vectors: Floats) -> Floats:
        """(vectors, length): the rotated vectors. Their inner products stay the same.

        In each round, a vector gets random signs and is folded into a matrix, whose rows and columns are
        rotated. For 512 values, both rounds take a fifth of the multiplications of one large rotation.
        """
        values: Floats = np.zeros((len(vectors), self.length), np.float32)
        values[:, : vectors.shape[1]] = vectors
        for signs, left, right in self._rounds:
            values *= signs
            folded = (values.reshape(-1, COLUMNS) @ right).reshape(-1, len(left), COLUMNS)
            values = (left @ folded).reshape(-1, self.length)
        return values

    def codes(self, vectors: Floats) -> NDArray[np.uint8]:
        """(vectors, length / 4): the centroids' numbers, two in each byte, with the first in the low bits."""
        # OpenCV widens half floats, and rounds to the nearest int8, several times as fast as NumPy.
        values = self.rotated(np.asarray(cv2.multiply(vectors, 1.0, dtype=cv2.CV_32F)))
        rounded = cv2.multiply(values, self._steps, dtype=cv2.CV_8S)
        numbers: NDArray[np.uint8] = self._nearest.take(rounded.view(np.uint16))
        return numbers[:, ::2] + 16 * numbers[:, 1::2]


@cache
def codebook(features: int) -> Codebook:
    """Return the codebook for vectors of this length."""
    return Codebook(features)
