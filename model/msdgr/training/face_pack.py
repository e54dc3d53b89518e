"""A face pack, from folders of photos: detector, backbone, whole network, then scoring."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from msdgr.capture import geometry
from msdgr.capture.face_detection import CROP_SIDE
from msdgr.evaluation.population import Population
from msdgr.nn.detector import Proposer, Refiner
from msdgr.nn.edgenext import EdgeNeXt
from msdgr.nn.face import face_network
from msdgr.packs.face import FaceExtractor
from msdgr.packs.manifest import Manifest
from msdgr.training.degrade import spoil
from msdgr.training.detector import train_proposer, train_refiner
from msdgr.training.distil import Teacher, distil, sample_of
from msdgr.training.export import export
from msdgr.training.face_network import train_face_network
from msdgr.training.face_views import FaceViews
from msdgr.training.faces import load_faces
from msdgr.training.occluders import Occluders
from msdgr.training.packing import Job, export_network, fit_scoring, seal
from msdgr.training.scenery import load_scenery

MINUTES = {"proposer": 6.5, "refiner": 43.0, "backbone": 40.0, "network": 72.0}


def train_face_pack(job: Job, teacher_file: Path, detector_teacher: Path) -> None:
    train, validation, calibration = (
        load_faces(job.data / part, job.work / part, detector_teacher)
        for part in ("train", "validation", "calibration")
    )
    scenery = load_scenery(job.data / "scenery", job.work / "scenery.npz", detector_teacher)
    views = FaceViews(train, scenery, Occluders(train, scenery), np.random.default_rng())

    def held_out() -> FaceViews:
        return replace(views, faces=validation, rng=np.random.default_rng(0))

    proposer, refiner, net = Proposer(), Refiner(), face_network()
    job.started(proposer, "proposer.onnx")
    job.started(refiner, "refiner.onnx")
    job.started(net, "network.onnx")
    train_proposer(proposer, views, held_out(), job.checkpoint("proposer"), job.minutes["proposer"])
    train_refiner(refiner, proposer, views, held_out(), job.checkpoint("refiner"), job.minutes["refiner"])
    teacher = Teacher(teacher_file, sample_of(train))
    if not job.start_from:
        assert isinstance(net.backbone, EdgeNeXt)
        distil(net.backbone, teacher, views, validation, job.checkpoint("backbone"), job.minutes["backbone"])
    train_face_network(net, teacher, views, held_out(), job.checkpoint("network"), job.minutes["network"])

    export(proposer, (None, None, 3), ["cells"], job.out / "proposer.onnx")
    export(refiner, (CROP_SIDE, CROP_SIDE, 3), ["faces"], job.out / "refiner.onnx")
    export_network(net, (3,), job.out)
    manifest = Manifest(
        id=job.pack_id,
        modality="face",
        preprocessing="RGB, 0 to 255, 112×112, aligned to ArcFace's five points",
        layout=net.layout(),
        utility_range=(0, 1),
        files={},
        training_data=f"{len(train)} photos of {len(set(train.person))} people",
        licence="That of the training data and the teachers; see the model card",
    )
    manifest = seal(manifest, job.out, ["proposer.onnx", "refiner.onnx", "network.onnx"])
    extractor = FaceExtractor(job.out, manifest)
    fit_scoring(
        job.out,
        population(extractor, held_out()),
        population(extractor, replace(held_out(), faces=calibration)),
    )


def population(extractor: FaceExtractor, views: FaceViews) -> Population:
    """Every face as it is, and each bare one once more: covered, spoiled or both."""
    faces, rng = views.faces, views.rng
    pixels = [faces.aligned(index) for index in range(len(faces))]
    for index in faces.bare:
        kind, wide = rng.random(), np.ascontiguousarray(faces.crops[index, ..., :3])
        if kind < 0.75:
            wide, _ = views.covered(wide, faces.points[index])
        face = geometry.warp(wide, views.misalignment(2), geometry.FACE_SIDE)
        pixels.append(spoil(face, rng, 0.12) if kind > 0.55 else face)
    photo = np.concatenate([np.arange(len(faces)), faces.bare])
    plain = (np.arange(len(photo)) < len(faces)) & (faces.cover[photo] == 0)
    templates = [[extractor.template_of(face, np.eye(2, 3))] for face in pixels]
    return Population(templates, faces.person[photo], faces.family[photo], photo, plain)
