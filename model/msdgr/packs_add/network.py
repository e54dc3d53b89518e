"""The network of a new pack, and all else that depends on how it was built."""

from dataclasses import dataclass

import numpy as np
import onnx

from msdgr.arrays import Floats
from msdgr.matching.fapsm import Fapsm
from msdgr.matching.layout import Layout
from msdgr.matching.template import Template
from msdgr.packs_add.weighing import Weights


@dataclass(frozen=True)
class Network:
    graph: onnx.ModelProto
    layout: Layout
    utility_range: tuple[float, float]
    fapsm: Fapsm
    templates: list[Template]  # what `graph` gives for the faces that it was fitted on
    weights: Weights | None = None  # None if it holds no network of ours


def templates_from(
    layout: Layout, parts: Floats, nodes: Floats, places: Floats, visibility: Floats, utility: Floats
) -> list[Template]:
    """Return the templates for a network's outputs. A feature with only one part is stored without parts."""

    def template(row: int) -> Template:
        scales = [nodes[row, span] for span in layout.spans]
        return Template.rounded(
            "new", parts[row].sum(0), scales, places[row], visibility[row], np.eye(2, 3),
            float(utility[row]), parts[row] if parts.shape[1] > 1 else None,
        )  # fmt: skip

    return [template(row) for row in range(len(parts))]
