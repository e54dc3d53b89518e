"""Trains a face pack from folders of photos, stage by stage, and then fits its calibration."""

import copy
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from msdgr.capture.face.detection import CROP_SIDE
from msdgr.capture.face.yunet import YuNet
from msdgr.errors import SetupError
from msdgr.nn.detector import Proposer, Refiner
from msdgr.nn.edgenext import EdgeNeXt
from msdgr.nn.face import NetworkWithParts, face_network, on_backbone
from msdgr.nn.mobilefacenet import MobileFaceNet
from msdgr.nn.network import Network
from msdgr.packs.extractor import INTEGER_NETWORK
from msdgr.packs.face import DETECTOR_FILES, FaceExtractor
from msdgr.packs.manifest import FaceDetectorName, FaceNetwork, Manifest, seal
from msdgr.packs.pack import Pack, pack_folder
from msdgr.packs_add.backbone import read_backbone
from msdgr.training.common.export import export
from msdgr.training.common.machine import is_leader, leader_first
from msdgr.training.common.packing import Job, export_network
from msdgr.training.detector.stages import train_proposer, train_refiner
from msdgr.training.face import distil_edgenext, distil_mobilefacenet
from msdgr.training.face.batches import Guide, Lessons
from msdgr.training.face.borrowed import Borrowed
from msdgr.training.face.calibrating import fit_face_pack_calibration
from msdgr.training.face.graphs import train_face_graphs
from msdgr.training.face.integers import export_in_integers
from msdgr.training.face.network import train_face_network
from msdgr.training.face.occluders import Occluders
from msdgr.training.face.onnx_teacher import OnnxTeacher
from msdgr.training.face.photos import FaceSet, Finder, load_faces
from msdgr.training.face.scenery import Scenery, load_scenery
from msdgr.training.face.views import FaceViews

MINUTES = {"proposer": 6.5, "refiner": 70.0, "backbone": 40.0, "network": 240.0, "graphs": 10.0}
BORROWED_MINUTES = 120.0  # Its graph blocks start from nothing, and read wider maps.
FINE_TUNING_MINUTES = {"proposer": 2.0, "refiner": 10.0, "backbone": 0.0, "network": 20.0, "graphs": 5.0}


@dataclass(frozen=True)
class Recipe:
    teacher: Path | None = None  # an ONNX face model, or EdgeFace-XS as safetensors
    backbone: Path | None = None  # a frozen ONNX face model
    detector: Path | None = None  # YuNet, to go into the pack
    detector_teacher: Path | None = None  # YuNet, to teach our own detector
    network: FaceNetwork = "edgenext"

    def checked(self, job: Job, asked: FaceNetwork | None) -> "Recipe":
        """Refuse options that do not go together. Return the recipe with the network that will be trained."""
        if self.detector and self.detector_teacher:
            raise SetupError("Give --detector to ship YuNet, or --detector-teacher to train ours, not both.")
        if self.detector_teacher and not (job.data / "scenery").is_dir():
            raise SetupError(f"Training the detector needs pictures without faces in {job.data / 'scenery'}.")
        if self.backbone:
            if self.teacher or job.start_from or asked:
                raise SetupError(
                    "--backbone is frozen, so it takes no --teacher, --start-from or --face-network."
                )
            read_backbone(self.backbone)
            return replace(self, network="borrowed")
        from_onnx = bool(self.teacher and self.teacher.suffix.lower() == ".onnx")
        network = job.network(asked, lambda pack: pack.network) or (
            "mobilefacenet" if from_onnx else self.network
        )
        if network == "borrowed":
            raise SetupError(
                f"{job.start_from} has a frozen backbone. Train a new pack on it, with --backbone."
            )
        if self.teacher and from_onnx:
            read_backbone(self.teacher)
        elif self.teacher and network != "edgenext":
            raise SetupError(f"The network {network} needs a --teacher whose file name ends in .onnx.")
        elif self.teacher:
            distil_edgenext.teacher_network(self.teacher)
        return replace(self, network=network)


def train_face_pack(job: Job, recipe: Recipe) -> None:
    with leader_first():
        finder = _finder(job, recipe)
        train, validation, calibration = (
            load_faces(job.data / part, job.work / part, finder)
            for part in ("train", "validation", "calibration")
        )
        folder = job.data / "scenery"
        scenery = (
            load_scenery(folder, job.work / "scenery.npz", finder) if folder.is_dir() else Scenery.painted()
        )
        views = FaceViews(train, scenery, Occluders(train, scenery), np.random.default_rng())

        def held_out(faces: FaceSet = validation) -> FaceViews:
            return replace(views, faces=faces, rng=np.random.default_rng(0))

        if is_leader():
            detector = _detector(job, recipe, views, held_out())
        net, guide = _network(job, recipe, views, validation)
        lessons = Lessons.of(guide, train, job.work / "guide.npy") if guide else None
    # A MobileFaceNet that already knows faces learns covers last, and only if that helps on real covers.
    covers_last = bool(lessons) and recipe.network == "mobilefacenet"
    whole = job.checkpoint("network"), job.minutes.get("network", 0)
    if not (recipe.backbone or covers_last):
        train_face_network(net, lessons, views, held_out(), *whole)
    with leader_first():
        lessons = lessons or Lessons.of(_frozen(net), train, job.work / "learnt.npy")
    train_face_graphs(net, lessons, views, held_out(), job.checkpoint("graphs"), job.minutes["graphs"])
    if covers_last:
        train_face_network(net, lessons, views, held_out(), *whole, must_gain=True)
    if not is_leader():
        return

    if isinstance(net.backbone, Borrowed):
        net.backbone.export_with(net.graphs, job.out / "network.onnx")
    else:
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
    known = Pack(job.start_from, device="cpu").calibration.pairs.kinds if job.start_from else None
    fit_face_pack_calibration(job.out, extractor, train, lessons, held_out(), held_out(calibration), known)


def _finder(job: Job, recipe: Recipe) -> Finder:
    """Return the detector that labels the photos."""
    if yunet := recipe.detector or recipe.detector_teacher:
        return YuNet(yunet.read_bytes()).faces_in
    folder = job.start_from or pack_folder("face")
    return FaceExtractor(folder, Manifest.read(folder), job.device).detector.find


def _detector(job: Job, recipe: Recipe, views: FaceViews, held_out: FaceViews) -> FaceDetectorName:
    """Put a detector into the pack: YuNet, a newly trained one, or the one that labelled the photos."""
    if recipe.detector:
        shutil.copyfile(recipe.detector, job.out / "yunet.onnx")
        return "yunet"
    source = job.start_from or pack_folder("face")
    kind = Manifest.read(source).detector
    if not recipe.detector_teacher:
        for name in DETECTOR_FILES[kind]:
            shutil.copyfile(source / name, job.out / name)
        return kind
    proposer, refiner = Proposer(), Refiner()
    if kind == "msdgr":
        job.started(proposer, "proposer.onnx")
        job.started(refiner, "refiner.onnx")
    train_proposer(proposer, views, held_out, job.checkpoint("proposer"), job.minutes["proposer"])
    train_refiner(refiner, proposer, views, held_out, job.checkpoint("refiner"), job.minutes["refiner"])
    export(proposer, (None, None, 3), ["cells"], job.out / "proposer.onnx")
    export(refiner, (CROP_SIDE, CROP_SIDE, 3), ["faces"], job.out / "refiner.onnx")
    return "msdgr"


def _network(job: Job, recipe: Recipe, views: FaceViews, validation: FaceSet) -> tuple[Network, Guide | None]:
    """Build the network and distil its backbone. Return it, and the model that guides the later stages."""
    if recipe.backbone:
        net = on_backbone(Borrowed.fitting(read_backbone(recipe.backbone), validation, job.device))
        return net, lambda faces: net.backbone(faces)[-1]
    net = face_network(recipe.network)
    job.started(net, "network.onnx")
    if not recipe.teacher:
        # A pack's own former view keeps it from forgetting everybody who is not in the new data.
        return net, _frozen(net) if job.start_from else None
    if recipe.teacher.suffix.lower() == ".onnx":
        sample = distil_edgenext.sample_of(views.faces, min(len(views.faces), 3 * net.graphs.features))
        model = OnnxTeacher(
            read_backbone(recipe.teacher), validation, sample, net.graphs.features, job.device
        )
        if job.start_from:
            model.turn_to(_frozen(net)(sample), sample)
        if isinstance(net.backbone, MobileFaceNet) and model.teaches_blocks and is_leader():
            stage = job.checkpoint("backbone"), job.minutes["backbone"]
            distil_mobilefacenet.distil(net.backbone, model, views, validation, *stage, bool(job.start_from))
        return net, lambda faces: model(faces)[-1]
    sample = distil_edgenext.sample_of(views.faces)
    teacher = distil_edgenext.Teacher(recipe.teacher, sample)
    if job.start_from:
        teacher.turn_to(_frozen(net)(sample), sample)
    elif is_leader():
        assert isinstance(net.backbone, EdgeNeXt)
        distil_edgenext.distil(
            net.backbone, teacher, views, validation, job.checkpoint("backbone"), job.minutes["backbone"]
        )
    return net, lambda faces: teacher(faces)[-1]


def _frozen(net: Network) -> Guide:
    backbone = copy.deepcopy(net.backbone).eval().requires_grad_(False)
    return lambda faces: torch.cat([backbone(batch)[-1] for batch in faces.split(32)])
