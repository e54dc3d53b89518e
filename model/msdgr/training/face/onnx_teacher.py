"""Any ArcFace-aligned ONNX model as a teacher."""

import numpy as np
import onnx
import torch
from torch import Tensor

from msdgr.nn.mobilefacenet import BOTTLENECKS, LAST_MAP, STEM_WIDTH
from msdgr.packs_add.backbone import for_our_pixels
from msdgr.packs_add.model import guess_pixel_format
from msdgr.runtime.session import Device, Session
from msdgr.training.common.machine import tensor
from msdgr.training.face.photos import FaceSet


def sample_of(faces: FaceSet, count: int) -> Tensor:
    """Return evenly spaced faces. They are the same every time."""
    return tensor(faces.aligned(np.linspace(0, len(faces) - 1, count).astype(int))).float()


def block_outputs(graph: onnx.GraphProto) -> list[str]:
    """Name the model's map after each block of our MobileFaceNet, or nothing if it has another shape."""
    shapes = {stored.name: tuple(stored.dims[:2]) for stored in graph.initializer}
    blocks = [
        [(STEM_WIDTH, 3)],
        [(STEM_WIDTH, 1)],
        *([(hidden, inputs), (hidden, 1), (outputs, hidden)] for inputs, hidden, outputs, _ in BOTTLENECKS),
        [(512, 256), (LAST_MAP[2], 512)],
    ]
    layers = [node for node in graph.node if node.op_type == "Conv"]
    flattened = [node.input[0] for node in graph.node if node.op_type in ("Flatten", "Reshape")]
    if [shapes.get(node.input[1]) for node in layers] != [shape for block in blocks for shape in block]:
        return []
    starts = np.cumsum([len(block) for block in blocks[:-1]])
    outputs = [*(layers[start].input[0] for start in starts), layers[-1].output[0]]
    return [*outputs, flattened[0]] if flattened else []


class OnnxTeacher:
    """Gives the model's maps, where they fit our blocks, and its feature in our number of dimensions."""

    def __init__(
        self, model: onnx.ModelProto, validation: FaceSet, sample: Tensor, size: int, device: Device
    ) -> None:
        """A feature longer than `size` keeps the directions in which the faces in `sample` differ most."""
        taps = block_outputs(model.graph)
        self.teaches_blocks = bool(taps)
        one_each = validation.bare[np.unique(validation.family[validation.bare], return_index=True)[1]]
        pixel_format = guess_pixel_format(model, list(validation.aligned(one_each)), device)
        graph = for_our_pixels(model, pixel_format, taps).SerializeToString()
        self._session = Session(graph, device, torch.get_num_threads(), batched=False)
        features = torch.cat([self._outputs(faces)[-1] for faces in sample.split(8)])
        self._mean = features.mean(0)
        axes = torch.linalg.svd(features - self._mean).Vh[:size].T
        # A teacher with fewer dimensions than ours leaves the last ones empty.
        self._basis = torch.nn.functional.pad(axes * axes.sum(0).sign(), (0, size - axes.shape[1]))

    def __call__(self, faces: Tensor) -> list[Tensor]:
        *maps, features = self._outputs(faces)
        return [*maps, (features - self._mean) @ self._basis]

    def _outputs(self, faces: Tensor) -> list[Tensor]:
        # One at a time, since many models are exported for a batch of one.
        outputs = [self._session.outputs(face[None]) for face in faces.byte().numpy(force=True)]
        return [tensor(np.concatenate(parts)) for parts in zip(*outputs, strict=True)]

    def turn_to(self, wanted: Tensor, faces: Tensor) -> None:
        """Rotate the feature onto that of a trained student, which gives `wanted` for `faces`."""
        own = torch.cat([self(batch)[-1] for batch in faces.split(8)])
        left, _, right = torch.linalg.svd(own.T @ torch.nn.functional.normalize(wanted))
        self._basis = self._basis @ left @ right
