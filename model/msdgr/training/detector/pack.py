"""Trains the detector or the checker of a face pack, and writes a copy of the pack that has it.

The copy keeps the pack's id, because its features are the same.
"""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from msdgr.capture.face.checking import CHECKED_SIDE
from msdgr.capture.face.detection import CROP_SIDE, FaceDetector
from msdgr.capture.face.yunet import YuNet
from msdgr.errors import SetupError
from msdgr.nn.detector import Checker, Proposer, Refiner
from msdgr.packs.face import CHECKER_FILE, DETECTOR_FILES
from msdgr.packs.manifest import Manifest, seal
from msdgr.runtime.session import Session
from msdgr.training.common.export import export, load_weights
from msdgr.training.common.work import claim_work_folder
from msdgr.training.detector.checker import Examples, train_checker
from msdgr.training.detector.lookalikes import load_lookalikes
from msdgr.training.detector.stages import train_proposer, train_refiner
from msdgr.training.face.occluders import Occluders
from msdgr.training.face.photos import load_faces
from msdgr.training.face.scenery import Scenery, load_scenery
from msdgr.training.face.views import FaceViews

MINUTES = {"proposer": 6.5, "refiner": 70.0}
FINE_TUNING_MINUTES = {"proposer": 2.0, "refiner": 10.0}
CHECKER_MINUTES = {"checker": 6.0}
PARTS = ("train", "validation")


def train_pack_detector(
    data: Path, work: Path, pack: Path, out: Path, minutes: Mapping[str, float], teacher: Path,
    from_scratch: bool,
) -> None:  # fmt: skip
    """Teach our detector from the YuNet in the file `teacher`. It starts from the pack's, or from scratch."""
    manifest = _manifest_of(pack, out)
    if manifest.detector != "msdgr" and not from_scratch:
        raise SetupError(f"{pack} finds faces with YuNet, so training needs --from-scratch.")
    if not (data / "scenery").is_dir():
        raise SetupError(f"Training the detector needs pictures without faces in {data / 'scenery'}.")
    find = YuNet(teacher.read_bytes()).faces_in
    claim_work_folder(work, data, (*PARTS, "scenery"), teacher, manifest.files, from_scratch)
    train, validation = (load_faces(data / part, work / part, find) for part in PARTS)
    scenery = load_scenery(data / "scenery", work / "scenery.npz", find)
    views = FaceViews(train, scenery, Occluders(train, scenery), np.random.default_rng())
    held_out = replace(views, faces=validation, rng=np.random.default_rng(0))
    proposer, refiner = Proposer(), Refiner()
    if not from_scratch:
        load_weights(proposer, pack / "proposer.onnx")
        load_weights(refiner, pack / "refiner.onnx")
    train_proposer(proposer, views, held_out, work / "proposer.safetensors", minutes["proposer"])
    train_refiner(refiner, proposer, views, held_out, work / "refiner.safetensors", minutes["refiner"])
    export(proposer, (None, None, 3), ["cells"], work / "proposer.onnx")
    export(refiner, (CROP_SIDE, CROP_SIDE, 3), ["faces"], work / "refiner.onnx")
    files = {name: each for name, each in manifest.files.items() if name not in DETECTOR_FILES["yunet"]}
    changed = manifest.model_copy(update={"detector": "msdgr", "files": files})
    _write_copy(pack, changed, [work / name for name in DETECTOR_FILES["msdgr"]], out)


def train_pack_checker(data: Path, work: Path, pack: Path, out: Path, minutes: Mapping[str, float]) -> None:
    """Train a checker, starting from the pack's own refiner."""
    manifest = _manifest_of(pack, out)
    if manifest.detector != "msdgr":
        raise SetupError(f"{pack} finds faces with YuNet, which uses no checker.")
    claim_work_folder(work, data, (*PARTS, "not-people"), manifest.files)
    proposer, refiner = (Session(manifest.file(pack, name), "cpu") for name in DETECTOR_FILES["msdgr"])
    detector = FaceDetector(proposer, refiner)
    faces = [load_faces(data / part, work / part, detector.find) for part in PARTS]
    lookalikes = [
        load_lookalikes(data / "not-people" / p, work / f"not-people-{p}.npy", detector) for p in PARTS
    ]
    scenery = Scenery.painted()
    occluders = Occluders(faces[0], scenery, each=80)
    train, held_out = (
        Examples(FaceViews(people, scenery, occluders, np.random.default_rng(0)), others)
        for people, others in zip(faces, lookalikes, strict=True)
    )
    net, start = Checker(), Refiner()
    load_weights(start, pack / "refiner.onnx")
    net.layers.load_state_dict(start.layers[:-1].state_dict())
    train_checker(net, train, held_out, work / "checker.safetensors", minutes["checker"])
    export(net, (CHECKED_SIDE, CHECKED_SIDE, 3), ["checks"], work / CHECKER_FILE)
    _write_copy(pack, manifest, [work / CHECKER_FILE], out)


def _manifest_of(pack: Path, out: Path) -> Manifest:
    """Read a face pack's manifest. Refuse an `out` in which its copy would overwrite something."""
    if (manifest := Manifest.read(pack)).modality != "face":
        raise SetupError(f"{pack} is not for the modality face.")
    if any(out.glob("*")) or out.resolve().is_relative_to(pack.resolve()):
        raise SetupError("--out must be a new or an empty folder, outside the pack.")
    return manifest


def _write_copy(pack: Path, manifest: Manifest, trained: list[Path], out: Path) -> None:
    without_yunet = shutil.ignore_patterns(*DETECTOR_FILES["yunet"])
    shutil.copytree(pack, out, ignore=without_yunet, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for path in trained:
        shutil.copyfile(path, out / path.name)
    seal(manifest, out, [path.name for path in trained])
