"""Train an iris pack from folders of eye images: the segmenter, the network, and then the calibration."""

import logging
import shutil

import cv2
import numpy as np

from msdgr.capture.iris.segmentation import VIEW_SIDE, IrisSegmenter
from msdgr.errors import Code, MsdgrError
from msdgr.evaluation.folders import images_in, read_folder
from msdgr.evaluation.population import Population
from msdgr.matching.layout import Layout
from msdgr.nn.iris import SHAPES, iris_network
from msdgr.nn.segmenter import Segmenter
from msdgr.packs.iris import MEDIUM_NODES, IrisExtractor, Strip
from msdgr.packs.manifest import IrisFeatures, Manifest, seal
from msdgr.packs.pack import pack_folder
from msdgr.runtime.session import Session
from msdgr.training.common.export import export
from msdgr.training.common.machine import is_leader, leader_first
from msdgr.training.common.packing import Job, export_network, fit_pack_calibration
from msdgr.training.iris.labels import Eye, from_mask, from_segmenter, read_grey
from msdgr.training.iris.network import train_iris_network
from msdgr.training.iris.segmenter import EyeViews, train_segmenter
from msdgr.training.iris.strips import Disguise, StripSet, StripViews, load_strips

log = logging.getLogger(__name__)

MINUTES = {"segmenter": 4.0, "self-training": 7.0, "network": 54.0}
SELF_LABELLED = 3000
# False matches are more frequent on some sensors than on the calibration's.
# docs/measurements/irises.md gives the figures.
SENSOR_MARGIN = 1.15
CAUTION = 0.5  # This is half of that for faces, because the margin already allows for part of it.


def shape_for(job: Job, asked: str | None) -> str:
    """Return the name of the network's shape: the one asked for, or that of the starting pack."""
    by_height = {shape.height: name for name, shape in SHAPES.items()}
    return job.network(asked, lambda pack: by_height.get(pack.layout.height)) or "narrow"


def train_iris_pack(job: Job, shape: str = "narrow", features: IrisFeatures = "network") -> None:
    with leader_first():
        if is_leader():
            _train_segmenter(job)
        segmenter = IrisSegmenter(Session((job.out / "segmenter.onnx").read_bytes(), job.device))
        train, validation, calibration = (
            load_strips(job.data / part, job.work / f"{part}-{shape}.npz", segmenter, SHAPES[shape].height)
            for part in ("train", "validation", "calibration")
        )
    net = iris_network(shape)
    job.started(net, "network.onnx")
    views = StripViews(train, np.random.default_rng())
    train_iris_network(net, views, validation, job.checkpoint("network"), job.minutes["network"])
    if not is_leader():
        return
    export_network(net, (), job.out)
    manifest = Manifest(
        id=job.pack_id,
        modality="iris",
        preprocessing=f"Grey, 0 to 255, unwrapped to {train.height}×256",
        layout=layout_for(net.layout(), features),
        features=features,
        utility_range=(0, 1),
        files={},
        training_data=f"{len(train)} images of {len(train.eyes)} eyes",
        licence="That of the training data; see the model card",
    )
    extractor = IrisExtractor(job.out, seal(manifest, job.out, ["segmenter.onnx", "network.onnx"]))
    graph_share = (1.0, 1.0) if features == "gabor" else None
    fit_pack_calibration(
        job.out,
        population(extractor, validation),
        population(extractor, calibration),
        graph_share,
        margin=SENSOR_MARGIN,
        caution=CAUTION,
    )


def _train_segmenter(job: Job) -> None:
    """Train the segmenter on the images with masks, and then also on its own confident labels of the others.

    Without masks, the segmenter of the pack that training starts from, or of the embedded one, is kept.
    """
    if not (job.data / "masks").is_dir():
        shutil.copyfile(
            (job.start_from or pack_folder("iris")) / "segmenter.onnx", job.out / "segmenter.onnx"
        )
        return
    net, rng = Segmenter(), np.random.default_rng()
    job.started(net, "segmenter.onnx")

    def exported() -> IrisSegmenter:
        export(net, (VIEW_SIDE, VIEW_SIDE), ["logits"], job.out / "segmenter.onnx")
        return IrisSegmenter(Session((job.out / "segmenter.onnx").read_bytes(), job.device))

    masks = {(path.parent.name, path.stem): path for path in images_in(job.data / "masks")}

    def labelled(part: str) -> list[Eye]:
        pairs = ((path, masks.get((path.parent.name, path.stem))) for path in images_in(job.data / part))
        return [eye for path, mask in pairs if mask and (eye := from_mask(path, mask))]

    groups = [group for part in ("train", "segmenter-only") if (group := labelled(part))]
    others = [
        cv2.resize(read_grey(path), (160, 160), interpolation=cv2.INTER_AREA)
        for path in images_in(job.data / "not-eyes")
    ]
    checked = labelled("validation")
    if not (groups and checked and others):
        raise MsdgrError(
            Code.INVALID_REQUEST,
            f"{job.data} needs masks for some training and validation eyes, and pictures in not-eyes.",
        )

    def train(stage: str) -> None:
        held_out = EyeViews([checked], others, np.random.default_rng(0))
        train_segmenter(
            net, EyeViews(groups, others, rng), held_out, job.checkpoint(stage), job.minutes[stage]
        )

    train("segmenter")
    rest = [p.path for p in read_folder(job.data / "train") if (p.path.parent.name, p.path.stem) not in masks]
    if rest and job.minutes["self-training"]:
        first, chosen = exported(), rest[:: len(rest) // SELF_LABELLED + 1]
        taught = [eye for path in chosen if (eye := from_segmenter(path, first))]
        log.info("the segmenter is sure of %d of %d eyes without masks", len(taught), len(chosen))
        groups += [taught] * len(groups) if taught else []
    train("self-training")
    exported()


def layout_for(network: Layout, features: IrisFeatures) -> Layout:
    """Return the layout of the nodes for this kind of features.

    Gabor nodes lie at the medium scale's places. In a fusion they have a quarter of the weight.
    """
    if features == "network":
        return network
    scale = network.scales[1].model_copy(update={"name": "gabor"})
    regions, importance = (
        network.region_of_node[MEDIUM_NODES],
        np.array(network.importance_of_node[MEDIUM_NODES]),
    )
    scales, shares = (scale,), tuple((importance / importance.sum() / 3).round(6).tolist())
    if features == "fusion":
        scales = (*network.scales, scale)  # type: ignore[assignment]
        regions, shares = network.region_of_node + regions, network.importance_of_node + shares
    changed = {"scales": scales, "region_of_node": regions, "importance_of_node": shares}
    return Layout.model_validate(network.model_dump() | changed)


def population(extractor: IrisExtractor, strips: StripSet) -> Population:
    """Return the templates of all strips, and of a degraded and often covered copy of every third strip."""
    views = StripViews(strips, np.random.default_rng(0))
    again = np.arange(0, len(strips), 3)
    captures = list(zip(strips.pixels[:, strips.rows], strips.usable[:, strips.rows], strict=True))
    for index in again.tolist():
        pixels, shown = views.view(index, Disguise(), covered=views.rng.random() < 0.7)
        captures.append((pixels, shown > 0.5))
    photo = np.concatenate([np.arange(len(strips)), again])
    templates = [extractor.views_of(Strip(*capture, np.zeros((2, 3)))) for capture in captures]
    return Population(
        templates, strips.person[photo], strips.person[photo], photo, np.arange(len(photo)) < len(strips)
    )
