"""Trains a face pack from folders of photos, stage by stage, and then fits its calibration."""

import copy
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from msdgr.capture.face.yunet import YuNet
from msdgr.errors import SetupError
from msdgr.nn.face import NetworkWithParts, face_network
from msdgr.nn.mobilefacenet import MobileFaceNet
from msdgr.nn.network import Network
from msdgr.nn.resnet import DEPTHS
from msdgr.packs.extractor import INTEGER_NETWORK
from msdgr.packs.face import DETECTOR_FILES, FaceExtractor
from msdgr.packs.manifest import FaceDetectorName, FaceNetwork, Manifest, seal
from msdgr.packs.pack import Pack, pack_folder
from msdgr.packs_add.backbone import read_backbone
from msdgr.training.common.machine import is_leader, leader_first
from msdgr.training.common.packing import Job, export_network
from msdgr.training.face import distil_mobilefacenet
from msdgr.training.face.batches import Guide, Lessons
from msdgr.training.face.calibrating import clusters_among, fit_face_pack_calibration
from msdgr.training.face.graphs import train_face_graphs
from msdgr.training.face.integers import export_in_integers
from msdgr.training.face.network import train_face_network
from msdgr.training.face.occluders import Occluders
from msdgr.training.face.onnx_teacher import OnnxTeacher, sample_of
from msdgr.training.face.photos import FaceSet, Finder, load_faces
from msdgr.training.face.scenery import scenery_of
from msdgr.training.face.views import FaceViews

MINUTES = {"backbone": 40.0, "network": 240.0, "graphs": 10.0}
FINE_TUNING_MINUTES = {"backbone": 0.0, "network": 20.0, "graphs": 5.0}
TRAINABLE = ("mobilefacenet", *DEPTHS)


@dataclass(frozen=True)
class Recipe:
    network: FaceNetwork
    teacher: Path | None  # an ONNX face model
    yunet: Path | None  # to go into the pack, in place of our detector

    @classmethod
    def checked(
        cls, job: Job, asked: FaceNetwork | None, teacher: Path | None, yunet: Path | None
    ) -> "Recipe":
        """Return the recipe for a job. Refuse a job that would fail only after hours."""
        network = job.network(asked, lambda pack: pack.network if pack.modality == "face" else None)
        if (network := network or "mobilefacenet") not in TRAINABLE:
            raise SetupError(f"The network of {job.start_from} cannot be trained. Give --start-from face.")
        if teacher:
            read_backbone(teacher)
        job.checked("face", network, teacher, yunet)
        return cls(network, teacher, yunet)


def train_face_pack(job: Job, recipe: Recipe) -> None:
    with leader_first():
        finder = _finder(job, recipe)
        train, validation, calibration = (
            load_faces(job.data / part, job.work / part, finder)
            for part in ("train", "validation", "calibration")
        )
        scenery = scenery_of(job.data, job.work, finder)
        views = FaceViews(train, scenery, Occluders(train, scenery), np.random.default_rng())

        def held_out(faces: FaceSet = validation) -> FaceViews:
            return replace(views, faces=faces, rng=np.random.default_rng(0))

        if is_leader():
            detector = _copy_detector(job, recipe)
        net, guide = _network(job, recipe, views, validation)
        lessons = Lessons.of(guide, train, job.work / "guide.npy") if guide else None
    # A MobileFaceNet that already knows faces learns covers last, and only if that helps on real covers.
    covers_last = bool(lessons) and recipe.network == "mobilefacenet"
    whole = job.checkpoint("network"), job.minutes["network"]
    if not covers_last:
        train_face_network(net, lessons, views, held_out(), *whole)
    with leader_first():
        lessons = lessons or Lessons.of(_frozen(net), train, job.work / "learnt.npy")
    train_face_graphs(net, lessons, views, held_out(), job.checkpoint("graphs"), job.minutes["graphs"])
    if covers_last:
        train_face_network(net, lessons, views, held_out(), *whole, must_gain=True)
    if not is_leader():
        return

    export_network(net, (3,), job.out)
    files = [*DETECTOR_FILES[detector], "network.onnx"]
    if isinstance(net, NetworkWithParts):
        export_in_integers(net, views, job.out / INTEGER_NETWORK)
        files.append(INTEGER_NETWORK)
    manifest = Manifest(
        id=job.pack_id,
        modality="face",
        preprocessing="RGB, 0 to 255, 112×112, aligned to ArcFace's five points",
        layout=net.layout(),
        network=recipe.network,
        detector=detector,
        utility_range=(0, 1),
        files={},
        training_data=f"{len(train)} photos of {len(set(train.person))} people",
        licence="That of the training data, and of each model that taught this pack or is part of it",
    )
    extractor = FaceExtractor(job.out, seal(manifest, job.out, files), job.device)
    known = Pack(job.start_from, device="cpu").calibration.pairs.clusters if job.start_from else None
    clusters = clusters_among(train, lessons) or known
    fit_face_pack_calibration(job.out, extractor, held_out(), held_out(calibration), clusters)


def _finder(job: Job, recipe: Recipe) -> Finder:
    """Return the detector that labels the photos."""
    if recipe.yunet:
        return YuNet(recipe.yunet.read_bytes()).faces_in
    folder = job.start_from or pack_folder("face")
    return FaceExtractor(folder, Manifest.read(folder), job.device).detector.find


def _copy_detector(job: Job, recipe: Recipe) -> FaceDetectorName:
    """Put the detector that labelled the photos into the pack, and return its kind."""
    if recipe.yunet:
        shutil.copyfile(recipe.yunet, job.out / "yunet.onnx")
        return "yunet"
    source = job.start_from or pack_folder("face")
    kind = Manifest.read(source).detector
    for name in DETECTOR_FILES[kind]:
        shutil.copyfile(source / name, job.out / name)
    return kind


def _network(job: Job, recipe: Recipe, views: FaceViews, validation: FaceSet) -> tuple[Network, Guide | None]:
    """Build the network and distil its backbone. Return it, and the model that guides the later stages."""
    net = face_network(recipe.network)
    job.started(net, "network.onnx")
    if not recipe.teacher:
        # A pack's own former view keeps it from forgetting everybody who is not in the new data.
        return net, _frozen(net) if job.start_from else None
    sample = sample_of(views.faces, min(len(views.faces), 3 * net.graphs.features))
    teacher = OnnxTeacher(read_backbone(recipe.teacher), validation, sample, net.graphs.features, job.device)
    if job.start_from:
        teacher.turn_to(_frozen(net)(sample), sample)
    if isinstance(net.backbone, MobileFaceNet) and teacher.teaches_blocks and is_leader():
        stage = job.checkpoint("backbone"), job.minutes["backbone"]
        distil_mobilefacenet.distil(net.backbone, teacher, views, validation, *stage, bool(job.start_from))
    return net, lambda faces: teacher(faces)[-1]


def _frozen(net: Network) -> Guide:
    backbone = copy.deepcopy(net.backbone).eval().requires_grad_(False)
    return lambda faces: torch.cat([backbone(batch)[-1] for batch in faces.split(32)])
