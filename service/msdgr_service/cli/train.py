"""`msdgr train`."""

import importlib.util
import logging
import secrets
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from msdgr.errors import SetupError
from msdgr.packs.liveness import EMBEDDED_MODEL
from msdgr.packs.manifest import IrisFeatures, Modality
from msdgr.packs.pack import pack_folder
from msdgr.runtime.session import Device
from msdgr_service.cli.common.liveness import ForLiveness, print_how_to_serve
from msdgr_service.cli.common.options import WhichDevice, flag


def _with_minutes(usual: dict[str, float], minutes: list[str] | None) -> dict[str, float]:
    """Return each stage's minutes, with those that --minutes gives in place of the usual ones."""
    stages = dict(usual)
    for given in minutes or []:
        stage, _, amount = given.partition("=")
        if stage not in stages or not amount.replace(".", "", 1).isdecimal():
            raise SetupError(f"--minutes takes STAGE=MINUTES, and the stages are {', '.join(stages)}.")
        stages[stage] = float(amount)
    return stages


def _train_liveness(
    data: Path, work: Path, out: Path, minutes: list[str] | None, teacher: Path | None,
    start_from: str | None, device: Device,
) -> None:  # fmt: skip
    from torch import distributed

    from msdgr.training.common.machine import training_on
    from msdgr.training.liveness.model import FINE_TUNING_MINUTES, MINUTES, train_liveness_model

    if distributed.is_torchelastic_launched():
        raise SetupError("A liveness model is trained in one process. Run msdgr train without torchrun.")
    stages = _with_minutes(FINE_TUNING_MINUTES if start_from else MINUTES, minutes)
    source = EMBEDDED_MODEL if start_from == EMBEDDED_MODEL.name else Path(start_from) if start_from else None
    with training_on(device):
        train_liveness_model(data, work / "liveness", out, stages, teacher, source)
    print_how_to_serve(out)


def train(
    data: Annotated[
        Path,
        typer.Argument(help="Folders of images; see docs/guides/training.md.", exists=True, file_okay=False),
    ],
    out: Annotated[Path, flag("out", "The pack's folder.", file_okay=False)],
    modality: Annotated[Modality, flag("modality", "What the images show.")] = "face",
    work: Annotated[Path, flag("work", "Caches and checkpoints. The same folder resumes a run.")] = Path(
        "msdgr-work"
    ),
    minutes: Annotated[
        list[str] | None, flag("minutes", "A stage's time, as STAGE=MINUTES. May repeat.")
    ] = None,
    start_from: Annotated[str | None, flag("start-from", "Go on from a pack's weights.")] = None,
    pack_id: Annotated[str | None, flag("pack-id", "Names the feature space. Random by default.")] = None,
    device: WhichDevice = "auto",
    face_network: Annotated[
        Literal["mobilefacenet", "edgenext", "resnet-50", "resnet-101"] | None,
        flag("face-network", "By default mobilefacenet with an ONNX teacher, and otherwise edgenext."),
    ] = None,
    backbone: Annotated[
        str | None,
        flag("backbone", "Faces: a frozen ONNX model, as a path or OWNER/REPOSITORY/FILE on huggingface.co."),
    ] = None,
    detector: Annotated[
        str | None, flag("detector", "Faces: YuNet for the pack, named like --backbone.")
    ] = None,
    teacher: Annotated[
        Path | None,
        flag(
            "teacher",
            "Faces: an ArcFace-aligned ONNX model, or EdgeFace-XS as safetensors. Liveness: a folder.",
            exists=True,
        ),
    ] = None,
    detector_teacher: Annotated[
        Path | None,
        flag("detector-teacher", "Faces: YuNet, as ONNX, to train our own detector.", exists=True),
    ] = None,
    iris_network: Annotated[
        Literal["narrow", "paper"] | None, flag("iris-network", "narrow by default. paper is its Table II.")
    ] = None,
    iris_features: Annotated[IrisFeatures, flag("iris-features", "What an iris template holds.")] = "network",
    liveness: ForLiveness = False,
) -> None:
    """Train a pack from folders of images. For several GPUs: torchrun --no-python ... msdgr train ..."""
    if importlib.util.find_spec("torch") is None:
        raise SetupError('Training needs the train extra. In a clone, run: pip install ".[train]"')
    if liveness:
        if modality == "iris" or backbone or detector or detector_teacher or face_network or pack_id:
            raise SetupError("With --liveness, the flags for face and iris packs cannot be used.")
        _train_liveness(data, work, out, minutes, teacher, start_from, device)
        return
    from msdgr.packs_add.hub import model_file
    from msdgr.training.common.machine import device_for_onnx, is_leader, leader_first, training_on
    from msdgr.training.common.packing import Job
    from msdgr.training.face import pack as face_pack
    from msdgr.training.iris import pack as iris_pack

    if modality == "iris" and (backbone or detector or teacher or detector_teacher):
        raise SetupError("--backbone, --detector and the teachers are for faces.")
    usual = face_pack.FINE_TUNING_MINUTES if start_from else face_pack.MINUTES
    stages = dict(usual if modality == "face" else iris_pack.MINUTES)
    if backbone:
        stages["graphs"] = face_pack.BORROWED_MINUTES
        del stages["backbone"], stages["network"]
    stages = _with_minutes(stages, minutes)
    source = pack_folder(start_from) if start_from else None
    with training_on(device):
        if not is_leader():
            logging.getLogger("msdgr").setLevel(logging.WARNING)
        pack_id = pack_id or f"{modality}-{secrets.token_hex(4)}"
        job = Job(data, work / modality, out, pack_id, stages, source, device_for_onnx(device))
        with leader_first():
            if modality == "face":
                frozen, yunet = (model_file(each) if each else None for each in (backbone, detector))
                recipe = face_pack.Recipe(teacher, frozen, yunet, detector_teacher).checked(job, face_network)
                job.checked(modality, recipe.network, teacher, frozen, yunet, detector_teacher)
            else:
                shape = iris_pack.shape_for(job, iris_network)
                job.checked(modality, shape)
        if modality == "face":
            face_pack.train_face_pack(job, recipe)
        else:
            iris_pack.train_iris_pack(job, shape, iris_features)
        if is_leader():
            place = shlex.quote(str(out.absolute()))
            print(f"The pack is in {out}. Serve it with: msdgr serve --{modality}-pack {place}")
