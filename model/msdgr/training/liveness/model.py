"""Trains a liveness model, and writes its folder. docs/guides/training.md describes the stages."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from google.protobuf.message import DecodeError

from msdgr.arrays import Pixels
from msdgr.capture.decoding import decode_reduced
from msdgr.errors import SetupError
from msdgr.evaluation.folders import images_in
from msdgr.evaluation.liveness import read_kinds
from msdgr.nn.liveness import SIDE, ZOOMS, LivenessNetwork
from msdgr.packs.face import FaceExtractor
from msdgr.packs.liveness import EMBEDDED_MODEL, NETWORK_FILE, LivenessManifest
from msdgr.packs.manifest import Manifest
from msdgr.packs.pack import pack_folder
from msdgr.training.common.export import export, load_weights
from msdgr.training.common.machine import tensor
from msdgr.training.common.work import claim_work_folder
from msdgr.training.face.scenery import Scenery
from msdgr.training.liveness.distil import Lesson
from msdgr.training.liveness.examples import Examples, views
from msdgr.training.liveness.photos import Photo, load_photos
from msdgr.training.liveness.teachers import FILES, load_teachers

# Both branches get the first two stages. Then each learns from the labels, in the stage with its name.
MINUTES = {"blocks": 10.0, "whole": 5.0, "context": 15.0, "close": 2.0}
FINE_TUNING_MINUTES = {"blocks": 0.0, "whole": 0.0, "context": 5.0, "close": 5.0}
PARTS = ("train", "validation")
SCENE_SIDE = 224
CHECKED_FACES, CHECKED_IN_STAGES = 800, 128
SPREAD = 2.0  # the standard deviation that each branch's log odds are scaled to
# The share of live validation faces below the threshold. They pass through simulated poor cameras.
REFUSED_SHARE = 0.075


def load_scenes(folder: Path) -> list[Pixels]:
    """Return small copies of pictures for backgrounds and reflections. Without any, paint some."""
    pictures = (decode_reduced(path.read_bytes(), SCENE_SIDE)[0] for path in images_in(folder))
    scenes = [cv2.resize(each, (SCENE_SIDE, SCENE_SIDE), interpolation=cv2.INTER_AREA) for each in pictures]
    return scenes or Scenery.painted().scenes


def write_model(network: LivenessNetwork, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    export(network, (len(ZOOMS), SIDE, SIDE, 3), ["live"], out / NETWORK_FILE, small=True)
    LivenessManifest(side=SIDE, zooms=ZOOMS).write(out)


def _network(start_from: Path | None) -> LivenessNetwork:
    network = LivenessNetwork()
    if start_from:
        try:
            load_weights(network, start_from / NETWORK_FILE)
        except (OSError, DecodeError, KeyError, RuntimeError):
            raise SetupError(
                f"{start_from} does not hold a network that this release trains. "
                f"Give --start-from {EMBEDDED_MODEL.name}."
            ) from None
    # Convolutions train faster with the channels last.
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


@torch.no_grad()
def fit_mix(network: LivenessNetwork, photos: Sequence[Photo]) -> None:
    """Give both branches the same say, and put the score 0.5 where few live faces are refused.

    The threshold is lenient, because a camera's own threshold can rise by itself but cannot fall.
    """
    pixels, live = tensor(views(photos, ZOOMS, SIDE)), tensor([photo.live for photo in photos])
    branches = torch.cat([network.branches(batch) for batch in pixels.split(16)])
    network.mix[:2] = SPREAD / branches.std(0)
    network.mix[2] -= network.joined(branches)[live].quantile(REFUSED_SHARE)


def train_liveness_model(
    data: Path, work: Path, out: Path, minutes: Mapping[str, float], teacher_folder: Path | None = None,
    start_from: Path | None = None,
) -> None:  # fmt: skip
    """Run each stage for its `minutes`. The same `work` folder resumes a run."""
    if not teacher_folder and (minutes["blocks"] or minutes["whole"] or not start_from):
        raise SetupError("Give --teacher, or go on from a trained model with --start-from.")
    if (out / NETWORK_FILE).exists():
        raise SetupError(f"{out} already holds a network, which a server may be using. Give another --out.")
    network = _network(start_from)
    teachers = {name: load_teachers(teacher_folder, name) for name in FILES} if teacher_folder else {}
    for part in PARTS:
        read_kinds(data / part)  # It refuses a folder that lacks live images or attacks.
    claim_work_folder(work, data, PARTS, start_from and start_from / NETWORK_FILE)
    pack = pack_folder("face")
    extractor, scenes = FaceExtractor(pack, Manifest.read(pack), "cpu"), load_scenes(data / "scenery")
    examples, validation = (
        Examples(
            load_photos(data / part, work / f"{part}.npz", extractor), scenes, np.random.default_rng(seed)
        )
        for part, seed in zip(PARTS, (None, 0), strict=True)
    )
    checked = validation.for_validation(CHECKED_FACES)
    for name, branch in (("context", network.context), ("close", network.close)):
        lesson = Lesson(branch, examples, checked[:CHECKED_IN_STAGES])
        paths = {stage: work / f"{name}-{stage}.safetensors" for stage in ("blocks", "whole", "labels")}
        if teachers:
            lesson.copy_blocks(teachers[name][0], paths["blocks"], minutes["blocks"], bool(start_from))
            lesson.copy_whole(teachers[name], paths["whole"], minutes["whole"])
        lesson.learn_labels(paths["labels"], minutes[name])
    fit_mix(network, checked)
    write_model(network, out)
