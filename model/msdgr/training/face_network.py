"""The whole face network, end to end, on bare and covered faces.

A covered face's global feature learns the teacher's view of the same photo bare.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from msdgr.arrays import Floats, Ints, Pixels
from msdgr.capture import geometry
from msdgr.evaluation.metrics import Scores
from msdgr.nn import losses
from msdgr.nn.edgenext import EdgeNeXt
from msdgr.nn.network import Features, Network
from msdgr.training.distil import Teacher, optimisers
from msdgr.training.face_views import FaceViews
from msdgr.training.graphs import Labels, graph_losses
from msdgr.training.occluders import real_cover_shown
from msdgr.training.run import Run
from msdgr.training.soap import Soap

log = logging.getLogger(__name__)

BACKBONE_RATE = 1e-3
PEOPLE, PHOTOS, BLENDS = 8, 3, 8
FROZEN_STEPS = 5
REMEMBERED_BATCHES, REPLAYED_BATCHES = 1500, 3
SHARPNESS = 40


@dataclass(frozen=True)
class Batch:
    pixels: Tensor
    labels: Labels
    wanted: Tensor  # the teacher's unit embeddings
    trust: Tensor  # how much each of those counts


class Batches:
    def __init__(self, views: FaceViews, teacher: Teacher) -> None:
        self._views, self._teacher, self._faces = views, teacher, views.faces
        self._taught: dict[int, Tensor] = {}
        faces = views.faces
        albums = [np.flatnonzero(faces.person == person) for person in np.unique(faces.person)]
        self._albums = [a for a in albums if len(a) >= PHOTOS and (faces.cover[a] == 0).any()]
        sizes = np.array([len(album) for album in self._albums]) ** 0.75
        self._chances = sizes / sizes.sum()

    def view(self, index: int, covered: bool) -> tuple[Pixels, Floats]:
        """An aligned face, and how much of each of its pixels shows."""
        views, cover = self._views, self._faces.cover[index]
        crop, points = views.wide(index)
        pixels, shown = views.surrounded(crop), real_cover_shown(cover)
        if covered and not cover:
            pixels, alpha = views.covered(pixels, points)
            shown = 1 - alpha.astype(np.float32) / 255
        into = views.misalignment(2.2 if covered else 1.2)
        pixels = views.camera(geometry.warp(pixels, into, geometry.FACE_SIDE), 0.25)
        softened = cv2.GaussianBlur(geometry.warp(shown, into, geometry.FACE_SIDE), (5, 5), 2)
        return pixels, np.asarray(softened, np.float32)

    def of(self, photos: Ints, covered: Ints) -> Batch:
        faces = self._faces
        # Nobody saw a really covered face bare, so another photo of the person stands in.
        sources = [self._bare_photo(i) if faces.cover[i] else int(i) for i in photos]
        if new := [i for i in sources if i not in self._taught]:
            embeddings = self._teacher(torch.from_numpy(faces.aligned(np.array(new))).float())[-1]
            self._taught.update(zip(new, F.normalize(embeddings), strict=True))
        pixels, shown = map(np.stack, zip(*map(self.view, photos, covered), strict=True))
        labels = Labels(*map(torch.from_numpy, (faces.person[photos], faces.family[photos], shown)))
        trust = np.where(faces.cover[photos], 0.15, np.where(covered, 0.6, 1.0))
        wanted = torch.stack([self._taught[i] for i in sources])
        return Batch(torch.from_numpy(pixels), labels, wanted, torch.from_numpy(trust).float())

    def _bare_photo(self, index: int) -> int:
        faces = self._faces
        bare = faces.bare[faces.person[faces.bare] == faces.person[index]]
        return int(self._views.rng.choice(bare)) if len(bare) else index

    def draw(self) -> Batch:
        rng = self._views.rng
        people = rng.choice(len(self._albums), min(PEOPLE, len(self._albums)), replace=False, p=self._chances)
        photos = np.concatenate([rng.choice(self._albums[i], PHOTOS, replace=False) for i in people])
        return self.of(photos, (rng.random(len(photos)) < 0.55).astype(int))


class Validation:
    """Misses at FMR 0.1% against bare references, for bare, drawn-on and really covered probes."""

    def __init__(self, net: Network, views: FaceViews, teacher: Teacher) -> None:
        faces, rng = views.faces, views.rng
        real = rng.permutation(np.flatnonzero(faces.cover))[:300]
        bare = np.sort(rng.permutation(faces.bare)[:700])
        drawn = bare[::2]
        covered = Batches(views, teacher)
        self._net, self._faces = net, faces
        self._photos = np.concatenate([bare, drawn, real])
        self._kinds = np.repeat([0, 1, 2], [len(bare), len(drawn), len(real)])
        self._pixels = torch.from_numpy(faces.aligned(self._photos))
        self._pixels[self._kinds == 1] = torch.from_numpy(np.stack([covered.view(i, True)[0] for i in drawn]))

    def __call__(self) -> float:
        parts = [self._net(pixels) for pixels in self._pixels.split(32)]
        features = Features(*map(torch.cat, zip(*parts, strict=True)))
        cosines = features.embedding @ features.embedding.T
        graph = losses.graph_scores(features, self._net.graphs.importance())
        misses = {
            name: self._misses(scores.numpy())
            for name, scores in {
                "global": cosines,
                "graph": graph,
                "fused": 0.6 * cosines + 0.4 * graph,
            }.items()
        }
        log.info("misses, bare, drawn and real: %s", {k: np.round(v, 4).tolist() for k, v in misses.items()})
        return float(np.mean(misses["fused"]))

    def _misses(self, scores: Floats) -> list[float]:
        photo = self._photos
        person, family = self._faces.person[photo], self._faces.family[photo]
        same = (person[:, None] == person) & (photo[:, None] != photo)
        different = family[:, None] != family
        sets = [(self._kinds[:, None] == kind) & (self._kinds == 0) for kind in range(3)]
        return [
            1 - Scores(scores[pairs & same], scores[pairs & different]).tar_at(1e-3)
            for pairs in sets
            if (pairs & same).any()
        ]


def _taught_graph_losses(
    net: Network, features: Features, labels: Labels, wanted: Tensor
) -> dict[str, Tensor]:
    """The shared losses, and the teacher's cosines for the graph to copy: it has met more people."""
    scores = losses.graph_scores(features, net.graphs.importance())
    others = ~torch.eye(len(scores), dtype=torch.bool)
    copied = (scores - 0.7 * wanted @ wanted.T)[others].square().mean()
    return {**graph_losses(net.graphs, features, labels, SHARPNESS), "copy": 100 * copied}


def train_face_network(
    net: Network, teacher: Teacher, views: FaceViews, held_out: FaceViews, path: Path, minutes: float
) -> None:
    assert isinstance(net.backbone, EdgeNeXt)
    steps = net.backbone.steps()
    for step in steps[:FROZEN_STEPS]:
        step.requires_grad_(False)
    backbone = [pair for step in steps[FROZEN_STEPS:] for pair in optimisers(step)]
    graphs, batches, rng = Soap(net.graphs.parameters()), Batches(views, teacher), views.rng
    memory: list[list[Tensor]] = []
    run = Run(net, path, minutes, Validation(net, held_out, teacher))
    for rate in run.rates():
        batch = batches.draw()
        # Blends of two people keep the backbone from learning the few people there are by heart.
        blends = torch.from_numpy(np.stack([views.anyone(covered=0) for _ in range(BLENDS)]))
        maps, embeddings = net.tap(torch.cat([batch.pixels, blends]))
        wanted = torch.cat([batch.wanted, teacher(blends.float())[-1]])
        trust = torch.cat([batch.trust, torch.full((BLENDS,), 1.5)])
        maps, people = [part[:-BLENDS] for part in maps], embeddings[:-BLENDS]
        taught = _taught_graph_losses(net, net.graphs(maps, people), batch.labels, batch.wanted)
        run.descend(distil=30 * (trust * (1 - F.cosine_similarity(embeddings, wanted))).mean(), **taught)
        for soap, relative in backbone:
            soap.step(BACKBONE_RATE * rate * relative)

        # The graph blocks are cheap, so they also learn from batches that have gone by.
        labels = batch.labels
        halved = [part.detach().half() for part in (*maps, people, batch.wanted, labels.shown)]
        memory = [*memory[-REMEMBERED_BATCHES:], [*halved, labels.person, labels.family]]
        chosen = [memory[i] for i in rng.permutation(len(memory))[:REPLAYED_BATCHES]]
        *floats, person, family = map(torch.cat, zip(*chosen, strict=True))
        *maps, people, wanted, shown = (part.float() for part in floats)
        replayed = _taught_graph_losses(net, net.graphs(maps, people), Labels(person, family, shown), wanted)
        run.descend(**{name: 2 * loss for name, loss in replayed.items()})
        graphs.step(4e-3 * rate, decay=0.05)
