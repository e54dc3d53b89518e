"""Turns a borrowed model's outputs into the parts of its feature, in NumPy and in ONNX."""

import numpy as np
import onnx

from msdgr.arrays import Floats
from msdgr.packs_add import editing
from msdgr.packs_add.head import REGION_OUTPUTS


def fit_offsets(outputs: Floats) -> Floats | None:
    """Return (regions, features): what to add to each region's output. None if there are no regions.

    `outputs` are those of plain faces. With the offsets, a part says how the region differs from that of
    an average face, and the parts add up to exactly the model's feature.
    """
    whole, *regions = outputs.mean(0)
    return whole / len(regions) - np.array(regions) if regions else None


def their_parts(outputs: Floats, offsets: Floats | None) -> Floats:
    """Return (faces, parts, features). A face's parts add up to length 1. Without regions there is one."""
    parts = outputs if offsets is None else outputs[:, 1:] + offsets
    scaled: Floats = parts / np.linalg.norm(parts.sum(1), axis=-1).clip(1e-12)[:, None, None]
    return scaled


def add_their_parts(graph: onnx.GraphProto, offsets: Floats | None) -> None:
    """Add the value `their_parts`, which is computed like the result of that function."""
    editing.add_constants(graph, {"part_axis": [1], "last_axis": [-1], "tiny": 1e-12})
    if offsets is None:
        graph.node.extend(editing.parsed(f"their_unscaled = Identity({REGION_OUTPUTS})"))
    else:
        editing.add_constants(graph, {"offsets": offsets, "region_numbers": np.arange(len(offsets)) + 1})
        graph.node.extend(
            editing.parsed(f"""
                their_regions = Gather<axis = 1>({REGION_OUTPUTS}, region_numbers)
                their_unscaled = Add(their_regions, offsets)
            """)
        )
    graph.node.extend(scaled_to_one("their_unscaled", "their_parts"))


def scaled_to_one(parts: str, result: str) -> list[onnx.NodeProto]:
    """Return the nodes that scale `parts`, (batch, parts, features), so that they add up to length 1."""
    return editing.parsed(f"""
        {result}_sum = ReduceSum({parts}, part_axis)
        {result}_length = ReduceL2({result}_sum, last_axis)
        {result}_divisor = Max({result}_length, tiny)
        {result} = Div({parts}, {result}_divisor)
    """)


def set_pack_outputs(graph: onnx.GraphProto, has_regions: bool) -> None:
    """Add the embedding, which is the sum of the value `parts`, and declare a pack's outputs."""
    graph.node.extend(editing.parsed("embedding = ReduceSum<keepdims = 0>(parts, part_axis)"))
    ranks = {"embedding": 2, "nodes": 3, "places": 3, "visibility": 2, "utility": 1}
    editing.set_outputs(graph, ranks | ({"parts": 3} if has_regions else {}))
