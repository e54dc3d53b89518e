"""Runs another project's liveness classifier as it was published, with no wrapper."""

from typing import Literal

import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.runtime.session import CPU, open_session

# The order of the channels, and the scale of the values.
PixelFormat = Literal[
    "rgb", "rgb-1", "rgb-255", "rgb-imagenet", "bgr", "bgr-1", "bgr-255"
]  # fmt: skip
# m and s in (pixel − m) / s, by the format's ending.
SCALES = {
    "": (127.5, 127.5),
    "1": (0.0, 255.0),
    "255": (0.0, 1.0),
    "imagenet": (np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])),
}
SMALLEST_PROBABILITY = 1e-30


class Classifier:
    """A network that takes one image as floats, and gives a logit or a probability for each class."""

    def __init__(self, graph: bytes, pixels: PixelFormat, live: int, side: int, threads: int) -> None:
        self._session, self._live = open_session(graph, [CPU], threads), live
        self._order, _, scale = pixels.partition("-")
        self._mean, self._spread = SCALES[scale]
        given = self._session.get_inputs()[0]
        self._input, self._channels_last = given.name, given.shape[-1] == 3
        noise = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
        tried = np.array([self._classes(image) for image in (noise, noise // 4, noise // 8 + 200)])
        if tried.shape[1] < max(2, live + 1):
            raise ValueError(f"it gives {tried.shape[1]} values, and the live class is number {live}")
        self._probabilities = bool((tried >= 0).all() and np.allclose(tried.sum(1), 1, atol=1e-3))

    def _classes(self, image: Pixels) -> Floats:
        values = ((image - self._mean) / self._spread)[..., :: -1 if self._order == "bgr" else 1]
        values = values if self._channels_last else values.transpose(2, 0, 1)
        outputs = self._session.run(None, {self._input: np.ascontiguousarray(values[None], np.float32)})
        return np.asarray(outputs[0], np.float64).ravel()

    def __call__(self, views: Pixels) -> Floats:
        """Return the log odds of live for each face, as the mean of its views (faces, views, side, side, 3).

        The images go in one at a time, because many models are exported for a batch of one.
        """
        classes = np.array([[self._classes(image) for image in face] for face in views])
        logits = np.log(classes.clip(SMALLEST_PROBABILITY)) if self._probabilities else classes
        attack = np.logaddexp.reduce(np.delete(logits, self._live, axis=2), axis=2)
        return np.asarray((logits[..., self._live] - attack).mean(1))
