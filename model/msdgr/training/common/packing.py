"""A training job, and the writing of its pack."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from torch import nn

from msdgr.errors import SetupError
from msdgr.evaluation.folders import read_folder
from msdgr.evaluation.population import Population
from msdgr.fitting.calibration import choose_shares, fit_calibration
from msdgr.fitting.fapsm import Shortlists, choose_fapsm
from msdgr.matching.crowding import Clusters
from msdgr.nn.network import Network
from msdgr.packs.manifest import FILE_NAME, PACK_ID, Manifest, seal
from msdgr.packs.pack import CALIBRATION_FILE, PackCalibration
from msdgr.runtime.session import Device
from msdgr.training.common.export import export, load_weights
from msdgr.training.common.work import claim_work_folder

Name = TypeVar("Name", bound=str)
PARTS = ("train", "validation", "calibration")
AIDS = ("scenery", "masks", "segmenter-only", "not-eyes")


@dataclass(frozen=True)
class Job:
    data: Path
    work: Path  # caches and checkpoints; the same folder resumes a job
    out: Path
    pack_id: str
    minutes: Mapping[str, float]  # by stage
    start_from: Path | None = None  # a pack whose weights are the starting point
    device: Device = "auto"  # where ONNX networks run

    def network(self, asked: Name | None, of_pack: Callable[[Manifest], Name | None]) -> Name | None:
        """Return the kind of network to train, or None for the default.

        A pack that is fine-tuned keeps its kind.
        """
        own = of_pack(Manifest.read(self.start_from)) if self.start_from else None
        if own and asked and asked != own:
            raise SetupError(
                f"{self.start_from} has the network {own}. Leave out --start-from, or name no other network."
            )
        return own or asked

    def checked(self, modality: str, network: str, *models: Path | None) -> "Job":
        """Refuse a job that would fail only after hours, and make its folders."""
        if not re.fullmatch(PACK_ID, self.pack_id):
            raise SetupError("A pack's id is 1 to 64 letters, digits, dots, hyphens and underscores.")
        if self.start_from and Manifest.read(self.start_from).modality != modality:
            raise SetupError(f"{self.start_from} is not for the modality {modality}.")
        if self.start_from and self.out.resolve() == self.start_from.resolve():
            raise SetupError(
                "--out would overwrite the pack that training starts from. Choose another folder."
            )
        if (self.out / FILE_NAME).exists() and CALIBRATION_FILE in Manifest.read(self.out).files:
            raise SetupError(
                f"{self.out} holds a finished pack, which galleries may need. Give another --out."
            )
        owners: dict[str, str] = {}
        for part in PARTS:
            photos = read_folder(self.data / part)
            if modality == "iris" and photos != read_folder(self.data / part, eyes=True):
                raise SetupError(f"A folder in {self.data / part} holds both eyes. Give each eye its own.")
            for photo in photos:
                place = photo.path.relative_to(self.data)
                if (other := owners.setdefault(place.parts[1], part)) != part:
                    raise SetupError(
                        f"{place.parts[1]} is in both {other} and {part}. Keep each person in one part."
                    )
            counts = Counter((photo.family, photo.person) for photo in photos)
            if len({family for (family, _), count in counts.items() if count >= 3}) < 4:
                raise SetupError(
                    f"{self.data / part} needs at least four unrelated people with three images each."
                )
        first_weights = self.start_from and Manifest.read(self.start_from).files
        claim_work_folder(self.work, self.data, (*PARTS, *AIDS), network, first_weights, *models)
        self.out.mkdir(parents=True, exist_ok=True)
        return self

    def checkpoint(self, stage: str) -> Path:
        return self.work / f"{stage}.safetensors"

    def started(self, net: nn.Module, file: str) -> None:
        if self.start_from:
            load_weights(net, self.start_from / file)


def export_network(net: Network, channels: tuple[int, ...], folder: Path) -> None:
    width, height = net.graphs.grids[0].size
    export(net, (height, width, *channels), net.outputs, folder / "network.onnx")


def fit_pack_calibration(
    folder: Path,
    validation: Population,
    calibration: Population,
    graph_share: tuple[float, float] | None = None,
    clusters: Clusters | None = None,
    margin: float = 1,
    caution: float = 1,
) -> None:
    """Fit a pack's calibration. Settings are chosen on `validation`, and rates are measured on `calibration`.

    The impostors' measured spread is multiplied by `margin`, to allow for cameras that were not measured.
    """
    manifest = Manifest.read(folder)
    layout = manifest.layout
    shares = choose_shares(validation, layout, clusters, graph_share)
    fitted = fit_calibration(calibration, layout, shares, clusters).widened(margin)
    fitted = fitted.model_copy(update={"caution": caution})
    fapsm = choose_fapsm(*(Shortlists.of(people, layout, fitted) for people in (calibration, validation)))
    PackCalibration(pairs=fitted, fapsm=fapsm).write(folder)
    # The best 10% of plain captures get a quality of 1. A quality of 0 stands for a tenth of their utility,
    # or for less if that is needed to keep 99.5% of plain captures above 0.25, which enrolment requires.
    utilities = [
        views[0].utility for views, plain in zip(validation.views, validation.plain, strict=True) if plain
    ]
    good = round(float(np.quantile(utilities, 0.9)), 3)
    useless = round(min(good / 10, (4 * float(np.quantile(utilities, 0.005)) - good) / 3), 4)
    seal(manifest.model_copy(update={"utility_range": (useless, good)}), folder, [CALIBRATION_FILE])
