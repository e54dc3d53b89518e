"""Train the whole face network end to end, on bare and covered faces.

With a guide, the target for a covered face is the guide's feature for the same photo without the cover.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from msdgr.nn import losses
from msdgr.nn.mobilefacenet import MobileFaceNet
from msdgr.nn.network import Network
from msdgr.training.common.machine import tensor, together
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap
from msdgr.training.face import graphs as face_graphs
from msdgr.training.face.batches import Batches, Lessons
from msdgr.training.face.graphs import Memory, face_graph_losses
from msdgr.training.face.validation import Validation
from msdgr.training.face.views import FaceViews

BACKBONE_RATE = 1e-3
PEOPLE, STRANGERS, BLENDS = 5, 15, 6
# The early layers of a trained MobileFaceNet stay as they are.
FROZEN_BLOCKS = 11
MARGIN_WEIGHT = 0.4


class Centres(nn.Module):
    """The classes of the margin loss, one for each person. They come from the guide, or are learnt."""

    def __init__(self, views: FaceViews, features: int, lessons: Lessons | None) -> None:
        super().__init__()
        faces = views.faces
        self._family = torch.zeros(faces.person.max() + 1, dtype=torch.int64)
        self._family[tensor(faces.person)] = tensor(faces.family)
        self._given = lessons.people if lessons else None
        self.learnt = None if lessons else nn.Parameter(0.05 * torch.randn(len(self._family), features))

    def forward(self, embeddings: Tensor, person: Tensor) -> Tensor:
        centres = self._given if self.learnt is None else F.normalize(self.learnt)
        assert centres is not None
        relatives = self._family[person, None] == self._family
        return losses.margin_classification(F.normalize(embeddings) @ centres.T, person, relatives).mean()


def _backbone_optimisers(backbone: nn.Module, pretrained: bool) -> list[tuple[Soap, float]]:
    """Return the backbone's optimisers, each with its relative learning rate."""
    if pretrained and isinstance(backbone, MobileFaceNet):
        backbone.blocks[:FROZEN_BLOCKS].requires_grad_(False)
        return [
            (Soap(backbone.blocks[FROZEN_BLOCKS:].parameters()), 0.3),
            (Soap(backbone.head.parameters()), 0.01),
        ]
    return [(Soap(backbone.parameters()), 1)]


def train_face_network(
    net: Network, lessons: Lessons | None, views: FaceViews, held_out: FaceViews, path: Path, minutes: float,
    must_gain: bool = False,
) -> None:  # fmt: skip
    """Train `net`.

    With `must_gain`, new weights are kept only if they miss fewer faces behind real covers.
    """
    centres = Centres(views, net.graphs.features, lessons)
    backbone = [
        *_backbone_optimisers(net.backbone, pretrained=bool(lessons)),
        (Soap(centres.parameters()), 10),
    ]
    graphs, batches, memory = Soap(net.graphs.parameters()), Batches(views, lessons), Memory(views.rng)
    trained = nn.ModuleDict({"net": net, "centres": centres})
    validation = Validation(net, held_out)
    run = Run(trained, path, minutes, validation.on_real_covers if must_gain else validation, must_gain)
    with together(trained):
        for rate in run.rates():
            batch = batches.draw(PEOPLE, STRANGERS)
            count, pixels, taught = len(batch.pixels), batch.pixels, {}
            if lessons:
                # Blends of two people keep the backbone from learning the few people there are by heart.
                blends = tensor(np.stack([views.anyone(covered=0) for _ in range(BLENDS)]))
                pixels = torch.cat([pixels, blends])
            maps, embeddings = net.tap(pixels)
            maps, people = [part[:count] for part in maps], embeddings[:count]
            if lessons:
                wanted = lessons.photos[batch.photos]
                cosines = F.cosine_similarity(embeddings, torch.cat([wanted, lessons.guide(blends.float())]))
                trust = torch.cat([1 - 0.4 * batch.covered, torch.full((BLENDS,), 1.5)])
                taught["distil"] = 30 * (trust * (1 - cosines)).mean()
            else:
                wanted = F.normalize(people.detach())
            run.descend(
                **taught,
                **face_graph_losses(net.graphs, maps, people, batch.labels, wanted),
                margin=(MARGIN_WEIGHT if lessons else 1) * centres(people, batch.labels.person),
            )
            for soap, relative in backbone:
                soap.step(BACKBONE_RATE * rate * relative)
            memory.add(maps, people, batch.labels, wanted)
            run.descend(**memory.losses(net.graphs, batches=1))
            graphs.step(face_graphs.RATE / 2 * rate, face_graphs.DECAY)
