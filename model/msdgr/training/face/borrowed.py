"""Wraps another project's ONNX face model, for use as a frozen backbone or as a teacher."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from msdgr.arrays import unit
from msdgr.capture.geometry import FACE_SIDE
from msdgr.errors import SetupError
from msdgr.evaluation.metrics import Scores
from msdgr.nn.network import Features, Graphs
from msdgr.packs_add import editing
from msdgr.packs_add.backbone import for_our_pixels, output_names
from msdgr.packs_add.catalogue import PixelFormat
from msdgr.runtime.session import Device, Session
from msdgr.training.common.export import exported
from msdgr.training.common.machine import tensor
from msdgr.training.face.photos import FaceSet

log = logging.getLogger(__name__)

TRIED_FACES = 96
TRIED_FORMATS: tuple[PixelFormat, ...] = ("rgb", "rgb-255", "bgr", "bgr-255")


def _taps(graph: onnx.GraphProto) -> list[str]:
    """Name the last map of each of the three smallest sizes."""
    shapes, computed, last = editing.shapes(graph), editing.computed_from_input(graph), {}
    for name in (node.output[0] for node in graph.node if node.output[0] in computed):
        if len(shape := shapes.get(name, [])) == 4 and shape[1] >= 8 and 3 <= shape[2] == shape[3] <= 56:
            last[shape[2]] = name
    if len(last) < 3:
        raise SetupError("The backbone needs square maps of three sizes, as a convolutional network has.")
    return [last[side] for side in sorted(last)[2::-1]]


class Borrowed(nn.Module):
    def __init__(
        self,
        model: onnx.ModelProto,
        pixel_format: PixelFormat,
        device: Device,
        taps: Sequence[str] | None = None,
    ) -> None:
        """`taps` names the maps to give. By default they are the three that the graph blocks read."""
        super().__init__()
        self._proto = for_our_pixels(model, pixel_format, _taps(model.graph) if taps is None else taps)
        self._model = Session(self._proto.SerializeToString(), device, torch.get_num_threads(), batched=False)

    @classmethod
    def fitting(
        cls, model: onnx.ModelProto, faces: FaceSet, device: Device, taps: Sequence[str] | None = None
    ) -> "Borrowed":
        """Wrap a model with the pixel format that tells people apart best.

        An ONNX file does not say which format it expects.
        """
        rows = faces.bare[np.bincount(faces.person[faces.bare])[faces.person[faces.bare]] > 1]
        rows = rows[np.arange(len(rows)) - np.searchsorted(faces.person[rows], faces.person[rows]) < 3][
            :TRIED_FACES
        ]
        same, pairs = faces.person[rows, None] == faces.person[rows], np.tri(len(rows), k=-1, dtype=bool)

        def measured(pixel_format: PixelFormat) -> float:
            features = unit(
                cls(model, pixel_format, device, [])(tensor(faces.aligned(rows)))[-1].numpy(force=True)
            )
            cosines = features @ features.T
            return Scores(cosines[pairs & same], cosines[pairs & ~same]).separation()

        found = {pixel_format: round(measured(pixel_format), 2) for pixel_format in TRIED_FORMATS}
        log.info("the backbone's genuine pairs lie so many deviations above impostors: %s", found)
        return cls(model, max(found, key=found.__getitem__), device, taps)

    def forward(self, faces: Tensor) -> list[Tensor]:
        # One at a time, since many models are exported for a batch of one.
        outputs = [self._model.outputs(face[None]) for face in faces.byte().numpy(force=True)]
        return [tensor(np.concatenate(parts)) for parts in zip(*outputs, strict=True)]

    def export_with(self, graphs: Graphs, path: Path) -> None:
        """Write the model and the graph blocks as one ONNX file."""
        examples = [part.cpu() for part in self(tensor(np.zeros((2, FACE_SIDE, FACE_SIDE, 3))))]
        opset = editing.opset_of(self._proto)
        head = exported(
            _Head(graphs), dict(zip(output_names(3), examples, strict=True)), Features._fields, opset
        ).graph
        whole = editing.copied(self._proto)
        whole.graph.node.extend(head.node)
        whole.graph.initializer.extend(head.initializer)
        whole.graph.ClearField("output")
        whole.graph.output.extend(head.output)
        onnx.save(whole, path)


class _Head(nn.Module):
    def __init__(self, graphs: Graphs) -> None:
        super().__init__()
        self.graphs = graphs

    def forward(self, small: Tensor, medium: Tensor, large: Tensor, whole: Tensor) -> Features:
        features: Features = self.graphs([small, medium, large], whole)
        return features
