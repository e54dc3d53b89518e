"""The two MiniFASNet networks of Minivision's Silent-Face-Anti-Spoofing, as ONNX files in one folder."""

from pathlib import Path

import numpy as np
import onnx
from scipy.special import log_softmax, logsumexp

from msdgr.arrays import Floats, Pixels
from msdgr.errors import SetupError
from msdgr.nn.liveness import BOTTLENECKS
from msdgr.runtime.session import CPU, open_session

FILES = ("MiniFASNetV2.onnx", "MiniFASNetV1SE.onnx")
ZOOMS = (2.7, 4.0)
# How many convolutions of the first teacher each block of our context branch stands for.
CONVOLUTIONS = (1, 1, *[3] * len(BOTTLENECKS), 1, 1)


def _with_block_outputs(model: onnx.ModelProto) -> onnx.ModelProto:
    layers = [node for node in model.graph.node if node.op_type == "Conv"]
    if len(layers) != sum(CONVOLUTIONS):
        raise ValueError(f"{FILES[0]} has {len(layers)} convolutions, and not {sum(CONVOLUTIONS)}.")
    names = [*(layers[start].input[0] for start in np.cumsum(CONVOLUTIONS[:-1])), layers[-1].output[0]]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


class Teachers:
    def __init__(self, folder: Path) -> None:
        try:
            first, second = (onnx.load(folder / name) for name in FILES)
            self._sessions = [open_session(model.SerializeToString(), [CPU]) for model in (first, second)]
            self._sessions.append(open_session(_with_block_outputs(first).SerializeToString(), [CPU]))
        except Exception as error:  # The errors of ONNX and ONNX Runtime have no common root.
            raise SetupError(
                f"{folder} must hold {' and '.join(FILES)}, as docs/measurements/data.md describes: {error}"
            ) from error

    def _run(self, session: int, pixels: Pixels) -> list[Floats]:
        """Run one network on each image. The networks take BGR, from 0 to 255, with the channels first."""
        network = self._sessions[session]
        images = pixels[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32, order="C")
        each = [network.run(None, {network.get_inputs()[0].name: image[None]}) for image in images]
        return [np.concatenate(output) for output in zip(*each, strict=True)]

    def maps(self, pixels: Pixels) -> list[Floats]:
        """Return the first teacher's output after each block, as (batch, channels, height, width)."""
        classes, *maps = self._run(2, pixels)
        return [*maps, classes[..., None, None]]

    def logits(self, views: Pixels) -> Floats:
        """Return the log odds of live, from the mean of both softmaxes. Each face has one view a zoom."""
        both = np.stack([log_softmax(self._run(at, views[:, at])[0], axis=1) for at in range(len(ZOOMS))])
        return np.asarray(logsumexp(both[..., 1], axis=0) - logsumexp(both[..., [0, 2]], axis=(0, 2)))
