"""The face network's shape."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from msdgr.capture.geometry import FACE_SIDE
from msdgr.nn.edgenext import WIDTHS, EdgeNeXt
from msdgr.nn.graph import Grid
from msdgr.nn.network import Network
from msdgr.nn.resnet import ResNet

FEATURES = WIDTHS[-1]
# Centres in an aligned face. Left and right are the person's own.
REGIONS = {
    "right_forehead": (38.0, 28.0), "left_forehead": (74.0, 28.0),
    "right_eye": (36.0, 50.0), "left_eye": (76.0, 50.0),
    "nose": (56.0, 66.0),
    "right_cheek": (28.0, 78.0), "left_cheek": (84.0, 78.0),
    "mouth": (56.0, 92.0),
    "right_jaw": (32.0, 102.0), "left_jaw": (80.0, 102.0),
}  # fmt: skip


def _grid(name: str, tap: int, shape: tuple[int, int, int], side: int, inset: float, corners: bool) -> Grid:
    columns, rows = np.linspace(20 + inset, 92 - inset, side), np.linspace(24 + inset, 104 - inset, side)
    anchors = tuple(
        (float(x), float(y))
        for row, y in enumerate(rows)
        for column, x in enumerate(columns)
        if corners or not {row, column} <= {0, side - 1}
    )
    spacing = round(float(rows[1] - rows[0]), 1)
    # These maps are 1 to 7 cells across after pooling, so Table I's 5×5 kernels would be mostly padding.
    kernel = 3 if shape[0] > 3 else 1
    return Grid(
        name, tap, shape, anchors, 1.65 * spacing, 0.3 * spacing, (FACE_SIDE, FACE_SIDE), sln_kernel=kernel
    )


def face_grids(taps: Sequence[int], maps: Sequence[Tensor], sides: Sequence[int] = (8, 6, 4)) -> list[Grid]:
    """64, 32 and 16 nodes, on three of a backbone's channels-last maps."""
    scales = zip(("small", "medium", "large"), taps, sides, (2, 2, 8), strict=True)
    return [
        _grid(
            name,
            tap,
            (maps[tap].shape[1], maps[tap].shape[2], maps[tap].shape[3]),
            side,
            inset,
            name != "medium",
        )
        for name, tap, side, inset in scales
    ]


def on_backbone(backbone: nn.Module, taps: Sequence[int] = (0, 1, 2)) -> Network:
    with torch.no_grad():
        maps = backbone.eval()(torch.zeros(1, FACE_SIDE, FACE_SIDE, 3))
    return Network(backbone, maps[-1].shape[1], face_grids(taps, maps), REGIONS)


def face_network(name: str = "edgenext") -> Network:
    if name == "edgenext":
        return on_backbone(EdgeNeXt(FEATURES), taps=(8, 18, 21))
    return on_backbone(ResNet(name), taps=(1, 2, 3))
