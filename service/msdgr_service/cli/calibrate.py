"""`msdgr calibrate`. Its imports are inside the functions, so that the other commands start quickly."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from msdgr.errors import SetupError
from msdgr.packs.liveness import LivenessModel
from msdgr.packs.manifest import EMBEDDED, FILE_NAME, Manifest
from msdgr.packs.pack import Pack, pack_folder
from msdgr_service.cli.common.liveness import ForLiveness, WhichLivenessModel, calibrate_liveness
from msdgr_service.cli.common.measuring import CACHE, Cache, Jobs, LabelledFace, NoCache
from msdgr_service.cli.common.options import WhichDevice, WhichModality, flag

if TYPE_CHECKING:
    from msdgr.fitting.site import Refit


def _check_destination(out: Path, original: Path) -> None:
    """Refuse a folder in which the calibrated copy of `original` would overwrite something else."""
    if any(out.resolve().is_relative_to(each.resolve()) for each in (original, EMBEDDED)):
        raise SetupError("--out would change the pack that is being calibrated. Choose another folder.")
    is_earlier_copy = (out / FILE_NAME).exists() and Manifest.read(out).id == Manifest.read(original).id
    if any(out.glob("*")) and not is_earlier_copy:
        raise SetupError(f"{out} contains other files. Choose an empty folder.")


def _print_refit(found: "Refit") -> None:
    from msdgr.evaluation.page import percent
    from msdgr_service.server.decisions.rates import DEFAULTS

    rate, fpir = found.supported_fmr, DEFAULTS["fpir"]
    print(f"{found.people} people and {found.impostor_pairs:,} pairs support an fmr down to {rate:.2g}.")
    subjects = int(fpir / rate + 1e-9)
    print(
        f"That is enough for an fpir of {fpir} with up to {subjects:,} subjects."
        if subjects
        else f"That is not enough for an fpir of {fpir}.",
        "Answers at stricter rates are marked as extrapolated.",
    )
    for fmr, measured in found.fmr_before.items():
        print(f"Before this calibration, a stated fmr of {fmr:g} measured {measured:.2g} on these images.")
        if found.misses:
            print("  The miss rate there goes from {}% to {}%.".format(*map(percent, found.misses[fmr])))
    print(
        "FAPSM: rank-1 goes from {}% to {}% on half of the people.".format(*map(percent, found.rank_1))
        if found.rank_1
        else "FAPSM is unchanged. Refitting it needs about 100 images in addition to each person's first."
    )


def calibrate(
    folder: Annotated[
        Path,
        typer.Argument(help="Images, as <person>/<image> or <eye>/<image>.", exists=True, file_okay=False),
    ],
    out: Annotated[Path, flag("out", "The folder for the calibrated copy of the pack.", file_okay=False)],
    modality: WhichModality = "face",
    pack: Annotated[
        str | None,
        flag("pack", "The pack that your galleries use: an id or a folder. The default is the newest pack."),
    ] = None,
    face: LabelledFace = "largest",
    cache: Cache = CACHE,
    no_cache: NoCache = False,
    jobs: Jobs = None,
    device: WhichDevice = "auto",
    liveness: ForLiveness = False,
    liveness_model: WhichLivenessModel = None,
    apcer: Annotated[
        float, flag("apcer", "With --liveness: the largest share of attacks that may pass.")
    ] = 0.05,
) -> None:
    """Fit a pack's thresholds and FAPSM to your own labelled images. Enrolled templates stay valid.

    With --liveness, it writes a copy of the liveness model that has a threshold for your cameras.
    """
    from msdgr.evaluation.captures import capture_all, population_of
    from msdgr.evaluation.sources import from_folder
    from msdgr.fitting.site import refit, write_pack

    original, loaded = pack_folder(pack or modality), Pack(pack or modality, device=device)
    if liveness:
        calibrate_liveness(
            folder, loaded, LivenessModel(liveness_model, device=device), face, jobs, out, apcer
        )
        return
    _check_destination(out, original)
    photos = from_folder(folder, eyes=loaded.manifest.modality == "iris").photos
    paths = [photo.path for photo in photos]
    people = population_of(photos, capture_all(loaded, paths, face, None if no_cache else cache, jobs))
    print(f"{people.captured.sum()} of {len(photos)} images could be used.")
    found = refit(loaded, people)
    write_pack(original, loaded, found.calibration, out)
    _print_refit(found)
    print(f"The calibrated copy of {loaded.id} is in {out}.")
    print(f"To make the service use the result, run: msdgr publish {shlex.quote(str(out.absolute()))}")
