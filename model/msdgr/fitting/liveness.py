"""Chooses a site's liveness threshold from its own live faces and attacks."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr.evaluation.liveness import LIVE, Scored
from msdgr.evaluation.metrics import Scores
from msdgr.packs.liveness import EMBEDDED_MODEL, NETWORK_FILE, LivenessModel

# Scores are kept this far from 0 and 1 while they are log odds.
EDGE = 1e-12


def choose_threshold(scored: Mapping[str, Scored], apcer: float) -> float:
    """Return a threshold at which no kind of attack passes more often than `apcer`.

    If the live faces leave room, it is raised halfway to the score that would stop that share of them.
    Halfway is measured in log odds. New images then have a margin on both sides.
    """
    # A frame that is too tight or too dark never passes, so it says nothing about the threshold.
    scores = {
        kind: np.array([frame.score for frame in each.frames if frame.judged])
        for kind, each in scored.items()
    }
    needed = int(np.ceil(1 / apcer - 1e-9))
    for kind, values in scores.items():
        if len(values) < needed:
            raise MsdgrError(
                Code.INVALID_REQUEST,
                f'A rate of {apcer:g} needs at least {needed} usable images of each kind, and "{kind}" has '
                f"{len(values)}. Add whole camera frames, or ask for a higher rate.",
            )
    live = scores.pop(LIVE)
    lowest = max(Scores(live, attacks).threshold_at(apcer) for attacks in scores.values())
    if lowest > live.max():
        raise MsdgrError(
            Code.INVALID_REQUEST,
            "A threshold that stops these attacks would stop every live face too. Check the folders' names.",
        )
    ends = np.clip([lowest, np.quantile(live, apcer, method="lower")], EDGE, 1 - EDGE)
    return max(lowest, float(expit(logit(ends).mean())))


def check_destination(model: LivenessModel, out: Path) -> None:
    """Refuse a folder in which a calibrated copy of `model` would overwrite something else."""
    if any(out.resolve().is_relative_to(each.resolve()) for each in (model.source, EMBEDDED_MODEL)):
        raise SetupError("--out would change the model that is being calibrated. Choose another folder.")
    network = out / NETWORK_FILE
    is_earlier_copy = network.is_file() and network.read_bytes() == model.network_file.read_bytes()
    if any(out.glob("*")) and not is_earlier_copy:
        raise SetupError(f"{out} contains other files. Choose an empty folder.")


def write_calibrated(model: LivenessModel, threshold: float, out: Path) -> None:
    """Copy the network, its model card and its licences to `out`, with the new threshold."""
    out.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(model.network_file, out / NETWORK_FILE)
    for pattern in ("*.md", "*LICENSE*"):
        for path in model.source.glob(pattern):
            shutil.copyfile(path, out / path.name)
    model.manifest.model_copy(update={"threshold": threshold}).write(out)
