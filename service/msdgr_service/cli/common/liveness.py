"""What `msdgr evaluate` and `calibrate` do with --liveness.

Each function imports what it needs, so that the other commands start quickly.
"""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msdgr.capture.face.choosing import FaceChoice
from msdgr.errors import SetupError
from msdgr.packs.liveness import LivenessModel
from msdgr.packs.pack import Pack
from msdgr_service.cli.common.options import flag

if TYPE_CHECKING:
    from msdgr.evaluation.liveness import LivenessReport

ForLiveness = Annotated[
    bool, flag("liveness", "Work on liveness, and not on recognition. See docs/guides/liveness.md.")
]
WhichLivenessModel = Annotated[
    Path | None,
    flag(
        "liveness-model",
        "With --liveness: a model's folder or ONNX file. Default: the embedded model.",
        envvar="MSDGR_LIVENESS_MODEL",
    ),
]
REPORT_FILE = "liveness-report.json"


def _print_rates(report: "LivenessReport") -> None:
    rows = {f"APCER ({kind} passed)": rate for kind, rate in report.apcer_by_kind.items()}
    for name, rate in (rows | {"BPCER (live stopped)": report.bpcer}).items():
        print(
            f"  {name:32}{rate.value:6.1%} ({rate.low:.1%} to {rate.high:.1%}), {rate.errors} of {rate.faces}"
        )
        if rate.too_tight:
            print(f"    Stopped because too little shows around the face: {rate.too_tight}")
        if rate.too_dark:
            print(f"    Stopped because the face is too dark: {rate.too_dark}")
        if rate.unusable:
            print(f"    Left out because no face could be used: {rate.unusable}")


def evaluate_liveness(
    folder: Path,
    pack: Pack,
    model: LivenessModel,
    face: FaceChoice,
    jobs: int | None,
    out: Path,
    as_json: bool,
) -> None:
    from msdgr.evaluation.liveness import LivenessReport, read_kinds, score_kinds

    kinds = read_kinds(folder)
    out.mkdir(parents=True, exist_ok=True)
    report = LivenessReport.of(
        score_kinds(pack.extractor, model, kinds, face, jobs), model.manifest.threshold
    )
    text = json.dumps(asdict(report), indent=1)
    (out / REPORT_FILE).write_text(text + "\n")
    if as_json:
        print(text)
        return
    print(f"At the threshold {report.threshold:.6g}, with 95% intervals:")
    _print_rates(report)
    print(f"The APCER of the worst kind is {report.apcer:.1%}. The report is {out / REPORT_FILE}.")


def calibrate_liveness(
    folder: Path,
    pack: Pack,
    model: LivenessModel,
    face: FaceChoice,
    jobs: int | None,
    out: Path,
    apcer: float,
) -> None:
    from msdgr.evaluation.liveness import LivenessReport, read_kinds, score_kinds
    from msdgr.fitting.liveness import check_destination, choose_threshold, write_calibrated

    if not 1e-6 <= apcer <= 0.5:
        raise SetupError("--apcer is a share from 0.000001 to 0.5. For 5%, give 0.05.")
    check_destination(model, out)
    scored = score_kinds(pack.extractor, model, read_kinds(folder), face, jobs)
    threshold = choose_threshold(scored, apcer)
    write_calibrated(model, threshold, out)
    for name, value in (("old", model.manifest.threshold), ("new", threshold)):
        print(f"At the {name} threshold, {value:.6g}:")
        _print_rates(LivenessReport.of(scored, value))
    print("The threshold was chosen on these images. Check it on others, with msdgr evaluate --liveness.")
    print_how_to_serve(out)


def print_how_to_serve(folder: Path) -> None:
    print(f"To use the model, run: msdgr serve --liveness-model {shlex.quote(str(folder.absolute()))}")
