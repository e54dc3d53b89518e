"""The face network's shape."""

import numpy as np

from msdgr.capture.geometry import FACE_SIDE
from msdgr.nn.edgenext import WIDTHS, EdgeNeXt
from msdgr.nn.graph import Grid
from msdgr.nn.network import Network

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


def face_network() -> Network:
    grids = [
        _grid("small", 8, (14, 14, WIDTHS[1]), side=8, inset=2, corners=True),
        _grid("medium", 18, (7, 7, WIDTHS[2]), side=6, inset=2, corners=False),
        _grid("large", 21, (3, 3, WIDTHS[3]), side=4, inset=8, corners=True),
    ]
    return Network(EdgeNeXt(FEATURES), FEATURES, grids, REGIONS)
