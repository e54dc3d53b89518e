"""`msdgr train`, with one command for each thing that is trained.

Each function imports what it needs, because torch loads slowly and may not be installed.
"""

import importlib.util
import logging
import secrets
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from msdgr.errors import SetupError
from msdgr.packs.liveness import EMBEDDED_MODEL
from msdgr.packs.manifest import IrisFeatures, Modality
from msdgr.packs.pack import pack_folder
from msdgr.runtime.session import Device
from msdgr_service.cli.common.liveness import print_how_to_serve
from msdgr_service.cli.common.options import WhichDevice, flag

if TYPE_CHECKING:
    from msdgr.training.common.packing import Job

app = typer.Typer(help="Train networks from folders of images.", no_args_is_help=True)

WORK = Path("msdgr-work")
Data = Annotated[
    Path, typer.Argument(help="Folders of images; see the guide to training.", exists=True, file_okay=False)
]
Out = Annotated[Path, flag("out", "The folder for the result.", file_okay=False)]
Work = Annotated[Path, flag("work", "Caches and checkpoints. The same folder resumes a run.")]
Minutes = Annotated[list[str] | None, flag("minutes", "A stage's time, as STAGE=MINUTES. May repeat.")]
StartFrom = Annotated[str | None, flag("start-from", "Go on from these weights: an id, or a folder.")]
PackId = Annotated[str | None, flag("pack-id", "The new pack's id. It is random by default.")]
FacePack = Annotated[str, flag("pack", "The face pack to copy: an embedded pack's id, or a folder.")]


@app.callback()
def _need_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise SetupError('Training needs the train extra. In a clone, run: pip install ".[train]"')


def _with_minutes(usual: Mapping[str, float], minutes: list[str] | None) -> dict[str, float]:
    """Return each stage's minutes, with those that --minutes gives in place of the usual ones."""
    stages = dict(usual)
    for given in minutes or []:
        stage, _, amount = given.partition("=")
        if stage not in stages or not amount.replace(".", "", 1).isdecimal():
            raise SetupError(f"--minutes takes STAGE=MINUTES, and the stages are {', '.join(stages)}.")
        stages[stage] = float(amount)
    return stages


def _print_how_to_serve(modality: Modality, out: Path) -> None:
    place = shlex.quote(str(out.absolute()))
    print(f"The pack is in {out}. Serve it with: msdgr serve --{modality}-pack {place}")


@contextmanager
def _new_pack(
    modality: Modality, data: Path, out: Path, work: Path, stages: Mapping[str, float],
    start_from: str | None, pack_id: str | None, device: Device,
) -> Iterator["Job"]:  # fmt: skip
    """Give the block the job of training a whole pack, which the processes of torchrun share."""
    from msdgr.training.common.machine import device_for_onnx, is_leader, training_on
    from msdgr.training.common.packing import Job

    source = pack_folder(start_from) if start_from else None
    with training_on(device):
        if not is_leader():
            logging.getLogger("msdgr").setLevel(logging.WARNING)
        pack_id = pack_id or f"{modality}-{secrets.token_hex(4)}"
        yield Job(data, work / modality, out, pack_id, stages, source, device_for_onnx(device))
        if is_leader():
            _print_how_to_serve(modality, out)


@contextmanager
def _in_one_process(device: Device) -> Iterator[None]:
    from torch import distributed

    from msdgr.training.common.machine import training_on

    if distributed.is_torchelastic_launched():
        raise SetupError("This network is trained in one process. Run the command without torchrun.")
    with training_on(device):
        yield


@app.command()
def face(
    data: Data,
    out: Out,
    start_from: StartFrom = None,
    teacher: Annotated[
        Path | None, flag("teacher", "An ONNX face model to learn from.", exists=True, dir_okay=False)
    ] = None,
    face_network: Annotated[
        Literal["mobilefacenet", "resnet-50", "resnet-101"] | None,
        flag("face-network", "mobilefacenet by default. The ResNets are the paper's."),
    ] = None,
    detector: Annotated[
        str | None, flag("detector", "yunet, or a YuNet file, to use in place of msdgr's detector.")
    ] = None,
    pack_id: PackId = None,
    minutes: Minutes = None,
    work: Work = WORK,
    device: WhichDevice = "auto",
) -> None:
    """Train a face pack. For several GPUs: torchrun --no-python ... msdgr train face ..."""
    from msdgr.packs_add.hub import model_file
    from msdgr.training.common.machine import leader_first
    from msdgr.training.face import pack

    stages = _with_minutes(pack.FINE_TUNING_MINUTES if start_from else pack.MINUTES, minutes)
    with _new_pack("face", data, out, work, stages, start_from, pack_id, device) as job:
        with leader_first():
            yunet = model_file(detector) if detector else None
            recipe = pack.Recipe.checked(job, face_network, teacher, yunet)
        pack.train_face_pack(job, recipe)


@app.command()
def iris(
    data: Data,
    out: Out,
    start_from: StartFrom = None,
    iris_network: Annotated[
        Literal["narrow", "paper"] | None, flag("iris-network", "narrow by default. paper is its Table II.")
    ] = None,
    iris_features: Annotated[IrisFeatures, flag("iris-features", "What a template holds.")] = "network",
    pack_id: PackId = None,
    minutes: Minutes = None,
    work: Work = WORK,
    device: WhichDevice = "auto",
) -> None:
    """Train an iris pack. For several GPUs: torchrun --no-python ... msdgr train iris ..."""
    from msdgr.training.common.machine import leader_first
    from msdgr.training.iris import pack

    stages = _with_minutes(pack.MINUTES, minutes)
    with _new_pack("iris", data, out, work, stages, start_from, pack_id, device) as job:
        with leader_first():
            shape = pack.shape_for(job, iris_network)
            job.checked("iris", shape)
        pack.train_iris_pack(job, shape, iris_features)


@app.command()
def detector(
    data: Data,
    out: Out,
    teacher: Annotated[Path, flag("teacher", "YuNet, as an ONNX file.", exists=True, dir_okay=False)],
    pack: FacePack = "face",
    from_scratch: Annotated[
        bool, flag("from-scratch", "Start from random weights, and not from the pack's.")
    ] = False,
    minutes: Minutes = None,
    work: Work = WORK,
    device: WhichDevice = "auto",
) -> None:
    """Train the face detector, and write a copy of a pack that has it. Enrolled templates stay valid."""
    from msdgr.training.detector.pack import FINE_TUNING_MINUTES, MINUTES, train_pack_detector

    stages = _with_minutes(MINUTES if from_scratch else FINE_TUNING_MINUTES, minutes)
    with _in_one_process(device):
        train_pack_detector(data, work / "detector", pack_folder(pack), out, stages, teacher, from_scratch)
    _print_how_to_serve("face", out)


@app.command()
def patches(
    data: Data,
    out: Out,
    pack: FacePack = "face",
    minutes: Minutes = None,
    work: Work = WORK,
    device: WhichDevice = "auto",
) -> None:
    """Train a face pack's networks for covered faces, and write a copy of the pack that has them."""
    from msdgr.training.face.patch_pack import MINUTES, train_pack_patches

    stages = _with_minutes(MINUTES, minutes)
    with _in_one_process(device):
        train_pack_patches(data, work / "patches", pack_folder(pack), out, stages)
    _print_how_to_serve("face", out)


@app.command()
def checker(
    data: Data,
    out: Out,
    pack: FacePack = "face",
    minutes: Minutes = None,
    work: Work = WORK,
    device: WhichDevice = "auto",
) -> None:
    """Train the network that refuses drawings and animals, and write a copy of a pack that has it."""
    from msdgr.training.detector.pack import CHECKER_MINUTES, train_pack_checker

    stages = _with_minutes(CHECKER_MINUTES, minutes)
    with _in_one_process(device):
        train_pack_checker(data, work / "checker", pack_folder(pack), out, stages)
    _print_how_to_serve("face", out)


@app.command()
def liveness(
    data: Data,
    out: Out,
    start_from: StartFrom = None,
    teacher: Annotated[
        Path | None, flag("teacher", "The folder of the three teachers.", exists=True, file_okay=False)
    ] = None,
    minutes: Minutes = None,
    work: Work = WORK,
    device: WhichDevice = "auto",
) -> None:
    """Train a liveness model."""
    from msdgr.training.liveness.model import FINE_TUNING_MINUTES, MINUTES, train_liveness_model

    stages = _with_minutes(FINE_TUNING_MINUTES if start_from else MINUTES, minutes)
    source = EMBEDDED_MODEL if start_from == EMBEDDED_MODEL.name else Path(start_from) if start_from else None
    with _in_one_process(device):
        train_liveness_model(data, work / "liveness", out, stages, teacher, source)
    print_how_to_serve(out)
