"""The face network's shape."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from msdgr.capture.face.regions import REGIONS
from msdgr.capture.geometry import FACE_SIDE
from msdgr.nn.graph import CoverFinder, Grid
from msdgr.nn.mobilefacenet import CELL_CENTRES, MobileFaceNet
from msdgr.nn.network import Network
from msdgr.nn.resnet import ResNet

COVER_TAP = 10  # the block of MobileFaceNet on whose 14×14 map covers are found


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
    """Lay out 64, 32 and 16 nodes on three of a backbone's channels-last maps."""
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


class NetworkWithParts(Network):
    """MobileFaceNet and its graph blocks. It also gives each region's part of the global feature.

    All three scales read the last map, because earlier maps hardly tell people apart.
    """

    backbone: MobileFaceNet
    cells_of_region: Tensor
    outputs = (*Network.outputs, "parts")

    def __init__(self) -> None:
        backbone = MobileFaceNet()
        with torch.no_grad():
            maps = backbone.maps(torch.zeros(1, FACE_SIDE, FACE_SIDE, 3))
        grids = face_grids([len(maps) - 1] * 3, maps)
        covers = CoverFinder(COVER_TAP, maps[COVER_TAP].shape[-1])
        super().__init__(backbone, backbone.head.out_features, grids, REGIONS, covers)
        nearest = torch.cdist(torch.tensor(CELL_CENTRES), torch.tensor(list(REGIONS.values()))).argmin(1)
        self.register_buffer("cells_of_region", torch.eye(len(REGIONS))[:, nearest], persistent=False)

    def parts(self, tapped: Sequence[Tensor]) -> Tensor:
        return self.cells_of_region @ self.backbone.by_cell(tapped[0]).transpose(0, 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        maps = self.backbone.maps(pixels.float())
        tapped = [maps[tap] for tap in self.graphs.taps]
        parts = self.parts(tapped)
        return (*self.graphs(tapped, parts.sum(1)), parts)


def face_network(name: str = "mobilefacenet") -> Network:
    """Return a network with random weights: MobileFaceNet, or one of the paper's ResNets."""
    if name == "mobilefacenet":
        return NetworkWithParts()
    backbone = ResNet(name).eval()
    with torch.no_grad():
        maps = backbone(torch.zeros(1, FACE_SIDE, FACE_SIDE, 3))
    return Network(backbone, maps[-1].shape[1], face_grids((1, 2, 3), maps), REGIONS)
