import numpy as np
import pytest
import torch

from msdgr.matching import paper
from msdgr.nn import losses
from msdgr.nn.face import face_network
from msdgr.nn.graph import GraphAttention, adjacency, sample
from msdgr.nn.iris import iris_network


def test_sampling_is_bilinear():
    maps = torch.tensor([[[[0.0, 4], [8, 20]]]])  # each cell is 4 pixels wide, with centres at 1.5 and 5.5
    places = torch.tensor([[[1.5, 1.5], [2.5, 1.5], [3.5, 3.5]]])
    assert sample(maps, places, (8, 8)).flatten().tolist() == pytest.approx([0, 1, 8])


def test_training_and_matching_share_one_adjacency():
    grid = iris_network().graphs.grids[0]
    places = np.array(grid.anchors)
    edges = adjacency(torch.from_numpy(places)[None], grid)[0].numpy()
    assert edges == pytest.approx(paper.adjacency(places, grid.reach, wrap=256))
    assert edges[0, 15] > 0  # across the seam


def test_attention_reads_only_neighbours():
    torch.manual_seed(0)
    attention, nodes = GraphAttention(8), torch.randn(1, 3, 8)
    edges = torch.tensor([[[1, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 1]]])
    changed = nodes + torch.tensor([0, 0, 1.0])[:, None]
    moved = (attention(changed, edges) - attention(nodes, edges)).abs().sum(-1)[0]
    assert (moved > 0).tolist() == [False, True, True]


def test_the_triplet_loss_holds_each_pair_a_margin_above_its_hardest_negative():
    scores = torch.tensor([[1, 0.9, 0.2], [0.9, 1, -0.4], [0.2, -0.4, 1]])
    person = torch.tensor([0, 0, 1])
    same, different = (person[:, None] == person).fill_diagonal_(False), person[:, None] != person
    assert losses.graph_triplet(scores, same, different).item() == pytest.approx((0.3 + 0) / 2)


def test_nodes_start_on_their_anchors():
    net = face_network().eval()
    _, _, places, *_ = net(torch.zeros(1, 112, 112, 3))
    assert [scale.nodes for scale in net.layout().scales] == [64, 32, 16]
    anchors = np.concatenate([grid.anchors for grid in net.graphs.grids])
    assert places[0].detach().numpy() == pytest.approx(anchors)


def test_table_ii_s_network_runs_on_its_strip_and_learns():
    net = iris_network("paper")
    features = net(torch.randint(0, 256, (2, 128, 256)))
    assert features.embedding.shape == (2, 256)
    assert features.nodes.shape == (2, 112, 32)
    losses.paper_scores(features, net.graphs)[0, 1].backward()
    assert net.backbone.layers[0].conv.weight.grad.abs().sum() > 0
    assert all(block.sln.offsets.weight.grad.abs().sum() > 0 for block in net.graphs.blocks)
