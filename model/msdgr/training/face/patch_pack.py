"""Trains a face pack's patches, and writes a copy of the pack that has them."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from msdgr.capture.geometry import FACE_SIDE
from msdgr.errors import SetupError
from msdgr.matching.layout import Patch
from msdgr.nn.face import NetworkWithParts
from msdgr.nn.patch import PatchNetwork
from msdgr.packs.face import FaceExtractor
from msdgr.packs.manifest import Manifest, seal
from msdgr.packs.pack import Pack
from msdgr.training.common.export import export, load_weights
from msdgr.training.common.work import claim_work_folder
from msdgr.training.face.batches import Lessons
from msdgr.training.face.calibrating import fit_face_pack_calibration
from msdgr.training.face.occluders import Occluders
from msdgr.training.face.patches import PatchValidation, train_patch
from msdgr.training.face.photos import load_faces
from msdgr.training.face.scenery import Scenery
from msdgr.training.face.views import FaceViews

MINUTES = {"upper": 60.0, "half": 30.0}  # by outline
VALIDATED_BEHIND = {"upper": "masked", "half": "bare"}
PARTS = ("train", "validation", "calibration")


def file_of(outline: str) -> str:
    return f"patch-{outline}.onnx"


def _half(side: str, x: float) -> Patch:
    """The network sees the image's left half, which is the person's right. A mirror gives it the other."""
    regions = tuple(f"{side}_{name}" for name in ("forehead", "eye", "cheek", "jaw"))
    return Patch(
        name=f"{side}_half",
        file=file_of("half"),
        mirrored=side == "left",
        regions=regions,
        circle=(x, 62, 26),
    )


UPPER_REGIONS = ("right_forehead", "left_forehead", "right_eye", "left_eye")
# A template stores its patches in this order.
PATCHES = (
    Patch(name="upper_face", file=file_of("upper"), regions=UPPER_REGIONS, circle=(56, 38, 26)),
    _half("right", 30),
    _half("left", 82),
)


def add_patches(nets: Mapping[str, PatchNetwork], manifest: Manifest, folder: Path) -> Manifest:
    """Write the networks, which are given by outline, into a pack's folder. Return its new manifest."""
    for outline, net in nets.items():
        export(net, (FACE_SIDE, FACE_SIDE, 3), ["feature"], folder / file_of(outline), small=True)
    layout = manifest.layout.model_validate(manifest.layout.model_dump() | {"patches": PATCHES})
    return seal(manifest.model_copy(update={"layout": layout}), folder, map(file_of, nets))


def train_pack_patches(data: Path, work: Path, pack: Path, out: Path, minutes: Mapping[str, float]) -> None:
    """Train each patch, from the pack's own patch or else from its backbone. Then calibrate the copy."""
    original = Pack(pack, device="cpu")
    manifest, extractor, known = original.manifest, original.extractor, original.calibration.pairs
    if not isinstance(extractor, FaceExtractor) or manifest.network != "mobilefacenet":
        raise SetupError(f"Patches need a face pack with the network mobilefacenet, and {pack} is not one.")
    if any(out.glob("*")) or out.resolve().is_relative_to(pack.resolve()):
        raise SetupError("--out must be a new or an empty folder, outside the pack.")
    claim_work_folder(work, data, PARTS, manifest.files)
    train, validation, calibration = (load_faces(data / p, work / p, extractor.detector.find) for p in PARTS)
    scenery = Scenery.painted()
    views = FaceViews(train, scenery, Occluders(train, scenery), np.random.default_rng())
    whole = NetworkWithParts().eval().requires_grad_(False)
    load_weights(whole, pack / "network.onnx")

    def guide(faces: Tensor) -> Tensor:
        feature: Tensor = whole.backbone(faces)[-1]
        return feature

    lessons = Lessons.of(guide, train, work / "guide.npy")
    nets = {outline: PatchNetwork(whole.backbone, outline) for outline in MINUTES}
    for outline, net in nets.items():
        if file_of(outline) in manifest.files:
            load_weights(net, pack / file_of(outline))
        misses = PatchValidation(net, guide, validation, VALIDATED_BEHIND[outline])
        train_patch(net, lessons, views, misses, work / f"{outline}.safetensors", minutes[outline])
    # The copy is finished in the work folder, so that a run that is stopped leaves `out` empty.
    copy = shutil.copytree(pack, work / "pack", copy_function=shutil.copyfile, dirs_exist_ok=True)
    extractor = FaceExtractor(copy, add_patches(nets, manifest, copy))
    chosen_on, fitted_on = (
        replace(views, faces=each, rng=np.random.default_rng(0)) for each in (validation, calibration)
    )
    # The global feature has not changed, so the pack's reference population still holds.
    fit_face_pack_calibration(copy, extractor, chosen_on, fitted_on, known.clusters, known.graph_share)
    shutil.copytree(copy, out, dirs_exist_ok=True)
