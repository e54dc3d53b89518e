"""A graph small enough to work out on paper: four nodes in two scales and two regions."""

import numpy as np

from msdgr.matching.calibration import Calibration
from msdgr.matching.layout import Layout, Scale
from msdgr.matching.template import Template

LAYOUT = Layout(
    width=10,
    height=10,
    wraps=False,
    scales=(Scale(name="small", nodes=3, reach=5), Scale(name="large", nodes=1, reach=5)),
    regions=("eyes", "mouth"),
    region_of_node=(0, 0, 1, 1),
    importance_of_node=(0.4, 0.3, 0.2, 0.1),
)
# Impostors at level 0.1 with spread 0.2. The graph's share goes from a half to all.
CALIBRATION = Calibration(
    graph_share=(0.5, 1),
    least_shared=0.15,
    level=(0.1, 0, 0, 0, 0, 0),
    log_spread=(np.log(0.2), 0, 0, 0, 0, 0),
    tail=((0, 0.3), (1, 3), (2, 5)),
    slope=1.5,
    caution=0,
)


def template(
    embedding, nodes, visibility=(255,) * 4, places=((0, 0), (3, 0), (9, 9), (5, 5)), pack_id="worked"
):
    nodes = np.array(nodes, np.int8)
    return Template(
        pack_id,
        np.array(embedding, np.float16),
        (nodes[:3], nodes[3:]),
        np.array(places, np.float16),
        np.array(visibility, np.uint8),
        np.eye(2, 3, dtype=np.float32),
        0.5,
    )


REFERENCE = template([1, 0], [[1, 0]] * 4)
# Against the reference, the global cosine is 0.6 and the nodes' are 1, 0.8, −0.6 and 0.
NODES = [[5, 0], [4, 3], [-3, 4], [0, 5]]
PROBE = template([3, 4], NODES)
