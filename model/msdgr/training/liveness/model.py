"""Trains a liveness model, and writes its folder. docs/guides/training.md describes the stages."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import torch

from msdgr.arrays import Pixels
from msdgr.capture.decoding import decode_reduced
from msdgr.errors import SetupError
from msdgr.evaluation.folders import images_in
from msdgr.evaluation.liveness import read_kinds
from msdgr.nn.liveness import CONTEXT_ZOOM, DETAIL_ZOOMS, SIDE, LivenessNetwork
from msdgr.packs.face import FaceExtractor
from msdgr.packs.liveness import MANIFEST_FILE, NETWORK_FILE, LivenessManifest
from msdgr.packs.manifest import Manifest
from msdgr.packs.pack import pack_folder
from msdgr.training.common.export import export, load_weights
from msdgr.training.common.work import claim_work_folder
from msdgr.training.face.scenery import Scenery
from msdgr.training.liveness.distil import distil
from msdgr.training.liveness.examples import Examples, view
from msdgr.training.liveness.labelled import fit_mix, train_detail, tune_context
from msdgr.training.liveness.photos import load_photos
from msdgr.training.liveness.teachers import Teachers

MINUTES = {"blocks": 20.0, "context": 5.0, "detail": 20.0}
FINE_TUNING_MINUTES = {"blocks": 0.0, "context": 5.0, "detail": 10.0}
ZOOMS = (CONTEXT_ZOOM, *DETAIL_ZOOMS)
PARTS = ("train", "validation")
SCENE_SIDE = 128
CHECKED_FACES, CHECKED_AGAINST_TEACHER = 600, 192


def load_scenes(folder: Path) -> list[Pixels]:
    """Return small copies of pictures for backgrounds and reflections. Without any, paint some."""
    pictures = (decode_reduced(path.read_bytes(), SCENE_SIDE)[0] for path in images_in(folder))
    scenes = [cv2.resize(each, (SCENE_SIDE, SCENE_SIDE), interpolation=cv2.INTER_AREA) for each in pictures]
    return scenes or Scenery.painted().scenes


def write_model(network: LivenessNetwork, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    export(network, (len(ZOOMS), SIDE, SIDE, 3), ["live"], out / NETWORK_FILE)
    LivenessManifest(side=SIDE, zooms=ZOOMS).write(out)


def _network(start_from: Path | None) -> LivenessNetwork:
    network = LivenessNetwork()
    if start_from:
        LivenessManifest.read(start_from / MANIFEST_FILE)
        try:
            load_weights(network, start_from / NETWORK_FILE)
        except (KeyError, RuntimeError):
            raise SetupError(f"{start_from} does not hold a network that msdgr train made.") from None
    # Convolutions train faster with the channels last.
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


def train_liveness_model(
    data: Path, work: Path, out: Path, minutes: Mapping[str, float], teacher_folder: Path | None = None,
    start_from: Path | None = None,
) -> None:  # fmt: skip
    """Run each stage for its `minutes`. The same `work` folder resumes a run."""
    if not teacher_folder and (minutes["blocks"] or not start_from):
        raise SetupError("Give --teacher, or go on from a trained model with --start-from.")
    if (out / NETWORK_FILE).exists():
        raise SetupError(f"{out} already holds a network, which a server may be using. Give another --out.")
    network, teachers = _network(start_from), Teachers(teacher_folder) if teacher_folder else None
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
    photos = validation.for_validation(CHECKED_FACES)
    checked = np.array([[view(photo, zoom) for zoom in ZOOMS] for photo in photos])
    live, trained = np.array([photo.live for photo in photos]), start_from is not None
    paths = {stage: work / f"{stage}.safetensors" for stage in MINUTES}
    if teachers and minutes["blocks"]:
        compared = checked[:CHECKED_AGAINST_TEACHER, 0]
        distil(network.context, teachers, examples, compared, paths["blocks"], minutes["blocks"], trained)
    tune_context(network.context, teachers, examples, checked, live, paths["context"], minutes["context"])
    train_detail(network.detail, examples, checked, live, paths["detail"], minutes["detail"], trained)
    fit_mix(network, checked, live)
    write_model(network, out)
