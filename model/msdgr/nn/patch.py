"""A network that sees one patch of an aligned face, and gives a feature in the whole face's space."""

import copy
import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from msdgr.capture.geometry import FACE_SIDE
from msdgr.nn.mobilefacenet import LAST_MAP, MobileFaceNet

GREY = 128
CELL = FACE_SIDE // LAST_MAP[0]
# Each patch's outline in an aligned face, as (x, y). The upper patch ends at a mask's edge.
OUTLINES = {
    "upper": ((0, 0), (111, 0), (111, 67), (82, 67), (56, 61), (30, 67), (0, 67)),
    "half": ((0, 0), (55, 0), (55, 111), (0, 111)),
}


class PatchNetwork(nn.Module):
    """A copy of the whole face's backbone. Its input is cut to the patch, and is grey outside the outline."""

    inside: Tensor

    def __init__(self, whole: MobileFaceNet, outline: str) -> None:
        super().__init__()
        corners = np.array(OUTLINES[outline], np.int32)
        # Every patch holds the top left corner, so each cell of the last map keeps its place in the face.
        width, height = ((corners.max(0) // 8 + 1) * 8).tolist()
        self._rows, self._columns = slice(0, height), slice(0, width)
        inside = cv2.fillPoly(np.zeros((FACE_SIDE, FACE_SIDE), np.uint8), [corners], 1)
        self.register_buffer("inside", torch.tensor(inside[self._rows, self._columns, None] > 0), False)
        rows, columns = slice(math.ceil(height / CELL)), slice(math.ceil(width / CELL))
        self.backbone = copy.deepcopy(whole).requires_grad_(True)
        self.backbone.usual_cells = whole.usual_cells[rows, columns].clone()
        by_cell = whole.head.weight.detach().unflatten(1, LAST_MAP)
        self.backbone.head.weight = nn.Parameter(by_cell[:, rows, columns].flatten(1).clone())

    def cut(self, pixels: Tensor) -> Tensor:
        return torch.where(self.inside, pixels[:, self._rows, self._columns].float(), GREY)

    def forward(self, pixels: Tensor) -> Tensor:
        """Turn aligned faces (batch, 112, 112, 3) into features (batch, features) of length 1."""
        return F.normalize(self.backbone(self.cut(pixels))[-1].float())
