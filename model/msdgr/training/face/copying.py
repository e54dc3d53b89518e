"""Trains copies of a face network that stay in its feature space. None of this needs labels.

The original network sees a clear view of a face, and the copy must give the same feature from a harder view.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from msdgr.arrays import Floats, Ints, unit
from msdgr.evaluation.folders import COVERS
from msdgr.evaluation.metrics import Scores
from msdgr.nn.face import NetworkWithParts
from msdgr.nn.graph import sample
from msdgr.nn.mobilefacenet import MobileFaceNet
from msdgr.nn.network import Features
from msdgr.nn.patch import PatchNetwork
from msdgr.nn.precision import fast
from msdgr.training.common.machine import tensor
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap
from msdgr.training.face.pairs import Pairs
from msdgr.training.face.photos import FaceSet

CPU_BATCH, GPU_BATCH = 32, 256
FIXED_BLOCKS = 3  # The first blocks cost the most to train, and change the least.
WHOLE_RATE, PATCH_RATE, HEAD_RATE, GRAPH_RATE = 4e-4, 7e-4, 2e-5, 1e-3
COPY_WEIGHT, MARGIN_WEIGHT, SHARPNESS, MARGIN = 15, 0.3, 40, 0.25
SAME_PERSON = 0.35  # A photo with a higher cosine to a face may show that person, and is no stranger.
MOST_BARE, MOST_COVERED = 1200, 800


def _batch() -> int:
    return CPU_BATCH if torch.get_default_device().type == "cpu" else GPU_BATCH


def _relative_error(maps: Tensor, wanted: Tensor) -> Tensor:
    """Return each face's mean squared error in a map, as a share of the map's variance."""
    wanted = wanted.float()
    return (maps.float() - wanted).square().mean((1, 2, 3)) / wanted.var(0).mean()


@torch.no_grad()
def _features(network: nn.Module, batches: Iterable[Tensor]) -> Tensor:
    """Return the features of a patch's network or of a backbone."""
    with fast():
        outputs = (network(batch.float()) for batch in batches)
        return F.normalize(
            torch.cat([each[-1] if isinstance(each, list) else each for each in outputs]).float()
        )


class Strangers:
    """A CosFace loss that puts a feature nearer to its target than to any other training photo's."""

    def __init__(self, original: MobileFaceNet, pairs: Pairs) -> None:
        self._features = _features(original, pairs.real())

    def __call__(self, features: Tensor, wanted: Tensor) -> Tensor:
        others = (features @ self._features.T).masked_fill(wanted @ self._features.T > SAME_PERSON, -1)
        own = (features * wanted).sum(1) - MARGIN
        return F.softplus((SHARPNESS * others).logsumexp(1) - SHARPNESS * own).mean()


class Misses:
    """Measures how often a copy misses a validation person, as the mean at three false match rates.

    The probes wear each of `covers` that any photos do, or else are bare. A reference is a bare photo, with
    the original's feature added to the copy's.
    """

    def __init__(self, copy: nn.Module, original: MobileFaceNet, faces: FaceSet, *covers: str) -> None:
        rng = np.random.default_rng(0)
        worn = (rng.permutation(np.flatnonzero(faces.cover == COVERS.index(each))) for each in covers)
        self._bare = rng.permutation(faces.bare)[:MOST_BARE]
        self._probes = [rows[:MOST_COVERED] for rows in worn if len(rows)] or [self._bare[:MOST_COVERED]]
        self._copy, self._faces = copy, faces
        self._stored = self._of(original, self._bare)

    def __call__(self) -> float:
        person, family, bare = self._faces.person, self._faces.family, self._bare
        references, misses = unit(self._of(self._copy, bare) + self._stored), []
        for rows in self._probes:
            table = self._of(self._copy, rows) @ references.T
            same = (person[rows, None] == person[bare]) & (rows[:, None] != bare)
            scores = Scores(table[same], table[family[rows, None] != family[bare]])
            misses.append(1 - float(np.mean([scores.tar_at(rate) for rate in (1e-2, 1e-3, 3e-4)])))
        return float(np.mean(misses))

    def _of(self, network: nn.Module, rows: Ints) -> Floats:
        return _features(network, tensor(self._faces.aligned(rows)).split(_batch())).numpy(force=True)


def _optimisers(backbone: MobileFaceNet, rate: float) -> list[tuple[Soap, float]]:
    backbone.requires_grad_(False)
    learning = backbone.blocks[FIXED_BLOCKS:].requires_grad_(True)
    return [(Soap(learning.parameters()), rate)]


def train_whole(
    copy: NetworkWithParts,
    original: NetworkWithParts,
    pairs: Pairs,
    misses: Misses,
    path: Path,
    minutes: float,
) -> None:
    """Teach the whole face's network to see past covers and bad light, and to say what is hidden.

    The head and the nodes' layers stay as they are, so that stored templates keep their meaning.
    """
    graphs = copy.graphs.requires_grad_(False)
    judging = [
        each.requires_grad_(True)
        for name, each in graphs.named_parameters()
        if {"covers", "utility", "describe", "visible", "place_code"} & set(name.split("."))
    ]
    optimisers = [*_optimisers(copy.backbone, WHOLE_RATE), (Soap(judging), GRAPH_RATE)]
    strangers, run = Strangers(original.backbone, pairs), Run(copy, path, minutes, misses)
    for rate in run.rates():
        graphs.eval()
        pair = pairs.draw(_batch(), covered=0.75, spoiled=0.4, same=0.3)
        with fast():
            with torch.no_grad():
                targets = original.backbone(pair.clear)
            maps = copy.backbone(pair.hard)
        wanted, found = _graphs(original, targets), _graphs(copy, maps)
        # A view that the original sees too has an exact answer, and keeps bare faces as good as they were.
        weights, cosines = 1 + 2 * pair.same, (found.embedding * wanted.embedding).sum(1)
        size = graphs.grids[0].size
        visible = wanted.visibility * sample(pair.shown[:, None], found.places.detach(), size)[..., 0]
        nodes = visible * (1 - (found.nodes * wanted.nodes).sum(2))
        run.descend(
            copy=COPY_WEIGHT * (weights * (1 - cosines)).mean(),
            margin=MARGIN_WEIGHT * strangers(found.embedding, wanted.embedding),
            cells=2 * (weights * _relative_error(maps[-2], targets[-2])).mean(),
            nodes=3 * (weights[:, None] * nodes).mean(),
            visibility=4 * F.binary_cross_entropy(found.visibility, visible.clamp(0, 1)),
            utility=100 * F.mse_loss(found.utility, wanted.utility * cosines.detach().clamp_min(0)),
        )
        for soap, full_rate in optimisers:
            soap.step(full_rate * rate)
    # Halfway back to the original, it keeps what it learnt about covers, and does better on real faces.
    for learnt, before in zip(copy.parameters(), original.parameters(), strict=True):
        learnt.data.lerp_(before, 0.5)


def _graphs(network: NetworkWithParts, maps: list[Tensor]) -> Features:
    features: Features = network.graphs([maps[tap].float() for tap in network.graphs.taps], maps[-1].float())
    return features


def train_patch(
    copy: PatchNetwork, original: MobileFaceNet, pairs: Pairs, misses: Misses, path: Path, minutes: float
) -> None:
    """Teach a patch's network the whole face's feature, so that it can be compared with any template."""
    optimisers = _optimisers(copy.backbone, PATCH_RATE)
    optimisers.append((Soap(copy.backbone.head.requires_grad_(True).parameters()), HEAD_RATE))
    strangers, run = Strangers(original, pairs), Run(copy, path, minutes, misses)
    for rate in run.rates():
        pair = pairs.draw(_batch(), covered=0.45, spoiled=0.35)
        wanted = _features(original, [pair.clear])
        with fast():
            features = copy(pair.hard)
        run.descend(
            copy=COPY_WEIGHT * (1 - (features * wanted).sum(1)).mean(),
            margin=MARGIN_WEIGHT * strangers(features, wanted),
        )
        for soap, full_rate in optimisers:
            soap.step(full_rate * rate)
