"""Trains a face pack's patches and its network in integers, and writes a copy of the pack that has them."""

import copy
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from msdgr.errors import SetupError
from msdgr.evaluation.folders import COVERS
from msdgr.matching.layout import Patch
from msdgr.nn.face import NetworkWithParts
from msdgr.nn.patch import OUTLINES, PatchNetwork
from msdgr.packs.extractor import INTEGER_NETWORK
from msdgr.packs.face import FaceExtractor
from msdgr.packs.manifest import Manifest, seal
from msdgr.packs.pack import Pack
from msdgr.training.common.export import load_weights
from msdgr.training.common.work import claim_work_folder
from msdgr.training.face.calibrating import fit_face_pack_calibration
from msdgr.training.face.copying import Misses, train_patch, train_whole
from msdgr.training.face.integers import export_in_integers
from msdgr.training.face.occluders import Occluders
from msdgr.training.face.pairs import Pairs
from msdgr.training.face.photos import load_faces
from msdgr.training.face.scenery import scenery_of
from msdgr.training.face.views import FaceViews

MINUTES = {"whole": 60.0, "upper": 60.0, "half": 30.0}  # the whole face, and then each outline
VALIDATED_BEHIND = {"upper": "masked", "half": "bare"}
HIDDEN_WEIGHT = 0.8  # A copy that sees past covers did best with this on validation people.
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


def _with_patches(manifest: Manifest, folder: Path) -> Manifest:
    layout = manifest.layout.model_validate(
        manifest.layout.model_dump() | {"patches": PATCHES, "hidden_weight": HIDDEN_WEIGHT}
    )
    return seal(
        manifest.model_copy(update={"layout": layout}), folder, [INTEGER_NETWORK, *map(file_of, OUTLINES)]
    )


def train_pack_patches(data: Path, work: Path, pack: Path, out: Path, minutes: Mapping[str, float]) -> None:
    """Train each network from the pack's `network.onnx`, which stays as it is. Then calibrate the copy."""
    original = Pack(pack, device="cpu")
    manifest, extractor, known = original.manifest, original.extractor, original.calibration.pairs
    if not isinstance(extractor, FaceExtractor) or manifest.network != "mobilefacenet":
        raise SetupError(f"Patches need a face pack with the network mobilefacenet, and {pack} is not one.")
    if any(out.glob("*")) or out.resolve().is_relative_to(pack.resolve()):
        raise SetupError("--out must be a new or an empty folder, outside the pack.")
    claim_work_folder(work, data, (*PARTS, "scenery"), manifest.files)
    train, validation, calibration = (load_faces(data / p, work / p, extractor.detector.find) for p in PARTS)
    scenery = scenery_of(data, work, extractor.detector.find)
    views = FaceViews(train, scenery, Occluders(train, scenery), np.random.default_rng())
    teacher = NetworkWithParts().eval().requires_grad_(False)
    load_weights(teacher, pack / "network.onnx")
    # The copy is finished in the work folder, so that a run that is stopped leaves `out` empty.
    folder = shutil.copytree(pack, work / "pack", copy_function=shutil.copyfile, dirs_exist_ok=True)

    def stage(name: str) -> tuple[Path, float]:
        return work / f"{name}.safetensors", minutes[name]

    # A stage without minutes keeps the pack's own file.
    if minutes["whole"] or not manifest.layout.patches:
        whole, pairs = copy.deepcopy(teacher), Pairs(views, views.occluders.draw_any)
        misses = Misses(whole.backbone, teacher.backbone, validation, *COVERS)
        train_whole(whole, teacher, pairs, misses, *stage("whole"))
        export_in_integers(whole, views, folder / INTEGER_NETWORK)
    pairs = Pairs(views, views.occluders.draw_beside_patch)
    for outline in OUTLINES:
        if minutes[outline] or not manifest.layout.patches:
            patch = PatchNetwork(teacher.backbone, outline)
            misses = Misses(patch, teacher.backbone, validation, VALIDATED_BEHIND[outline])
            train_patch(patch, teacher.backbone, pairs, misses, *stage(outline))
            export_in_integers(patch, views, folder / file_of(outline))
    extractor = FaceExtractor(folder, _with_patches(manifest, folder), "cpu")
    chosen_on, fitted_on = (
        replace(views, faces=each, rng=np.random.default_rng(0)) for each in (validation, calibration)
    )
    # The feature space has not changed, so the pack's reference population still holds.
    fit_face_pack_calibration(folder, extractor, chosen_on, fitted_on, known.clusters, known.graph_share)
    shutil.copytree(folder, out, dirs_exist_ok=True)
