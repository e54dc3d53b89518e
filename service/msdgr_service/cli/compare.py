"""`msdgr compare`. It needs no server and stores nothing."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

from msdgr.capture.decoding import decode
from msdgr.errors import MsdgrError, SetupError
from msdgr.matching.calibration import threshold_for
from msdgr.packs.extractor import Sample
from msdgr.packs.pack import Pack
from msdgr.picture import draw_explanation
from msdgr_service.cli.common.options import AsJson, ImageFile, WhichModality, WhichPack, flag
from msdgr_service.cli.common.outcomes import NO_MATCH, exit_codes
from msdgr_service.cli.common.printing import decision_line, print_explanation


def _sample(pack: Pack, path: Path) -> Sample:
    """Capture the face or the iris in a file. An error names the file."""
    try:
        return pack.extract(path.read_bytes())
    except MsdgrError as error:
        raise MsdgrError(error.code, f"{path}: {error.detail}") from None


def compare(
    probe: ImageFile,
    reference: ImageFile,
    picture: Annotated[
        Path | None, flag("picture", "Draw which regions are alike, in this file.", dir_okay=False)
    ] = None,
    modality: WhichModality = "face",
    pack: WhichPack = None,
    fmr: Annotated[
        float, flag("fmr", "The share of impostors' attempts to accept.", min=1e-12, max=0.999)
    ] = 1e-4,
    as_json: AsJson = False,
    explain: Annotated[bool, flag("explain", "Also show what each region contributed.")] = False,
) -> None:
    """Compare two images, without a server.

    The exit code is 0 for a match, 1 for no match, and 2 if the input is refused.
    """
    with exit_codes(as_json):
        if picture and picture.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
            raise SetupError("The picture's name must end in .png, .jpg or .webp.")
        if picture and picture.resolve() in (probe.resolve(), reference.resolve()):
            raise SetupError("The picture would overwrite one of the images. Choose another name.")
        loaded = Pack(pack or modality)
        ours, theirs = _sample(loaded, probe), _sample(loaded, reference).template
        found, explanation = loaded.compare(ours, [theirs]), loaded.explain(ours, theirs)
        threshold = threshold_for(fmr)
        if picture:
            first, second = (Image.fromarray(decode(path.read_bytes())) for path in (probe, reference))
            draw_explanation(first, second, asdict(explanation), threshold).save(picture)
    score = float(found.score[0])
    scores = {
        "global": float(found.global_score[0]),
        "shared": float(found.shared_score[0]),
        "graph": float(found.graph_score[0]),
    }
    match = score >= threshold
    answer = {"match": match, "score": score, "threshold": threshold, "fmr": fmr, "scores": scores}
    if as_json:
        print(json.dumps(answer | {"pack_id": loaded.id, "explanation": asdict(explanation)}))
    else:
        print(decision_line(match, score, threshold))
        if explain:
            print_explanation(explanation)
    raise typer.Exit(0 if match else NO_MATCH)
