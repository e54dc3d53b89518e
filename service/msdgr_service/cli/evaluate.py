"""`msdgr evaluate`. Its imports are inside the function, so that the other commands start quickly."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from msdgr.packs.liveness import LivenessModel
from msdgr.packs.pack import Pack
from msdgr_service.cli.common.liveness import ForLiveness, WhichLivenessModel, evaluate_liveness
from msdgr_service.cli.common.measuring import CACHE, Cache, Jobs, LabelledFace, NoCache
from msdgr_service.cli.common.options import AsJson, Encoding, WhichDevice, WhichModality, WhichPack, flag
from msdgr_service.common.files import private_file


def evaluate(
    source: Annotated[Path, typer.Argument(exists=True, metavar="FOLDER_OR_PAIRS")],
    out: Annotated[Path, flag("out", "The folder for report.json and report.html.", file_okay=False)] = Path(
        "msdgr-report"
    ),
    modality: WhichModality = "face",
    pack: WhichPack = None,
    images: Annotated[
        Path | None,
        flag(
            "images",
            "The folder with a pairs file's images. Default: the file's own folder.",
            exists=True,
            file_okay=False,
        ),
    ] = None,
    groups: Annotated[
        Path | None,
        flag("groups", "A CSV file with the columns subject_id and group.", exists=True, dir_okay=False),
    ] = None,
    templates: Annotated[
        int, flag("templates", "How many images of each person are enrolled.", min=1, max=50)
    ] = 1,
    score: Annotated[
        Literal["full", "global", "graph", "paper"],
        flag("score", "The score to measure. The service decides by full."),
    ] = "full",
    face: LabelledFace = "largest",
    encoding: Encoding = "utf-8-sig",
    cache: Cache = CACHE,
    no_cache: NoCache = False,
    jobs: Jobs = None,
    device: WhichDevice = "auto",
    as_json: AsJson = False,
    liveness: ForLiveness = False,
    liveness_model: WhichLivenessModel = None,
    gallery_size: Annotated[
        int | None,
        flag("gallery-size", "Also estimate the misses in a gallery of this many people.", min=1, max=10**9),
    ] = None,
) -> None:
    """Measure a pack's error rates on a folder of labelled images, or on a file of pairs.

    With --liveness, measure how many attacks pass and how many live faces are stopped.
    """
    from msdgr.evaluation import page, report, sources
    from msdgr.evaluation.captures import capture_all

    loaded = Pack(pack or modality, device=device)
    if liveness:
        evaluate_liveness(
            source, loaded, LivenessModel(liveness_model, device=device), face, jobs, out, as_json
        )
        return
    home = source if source.is_dir() else images or source.parent
    listed = (
        sources.from_folder(source, eyes=loaded.manifest.modality == "iris")
        if source.is_dir()
        else sources.from_pairs(source, home, encoding)
    )
    grouped = sources.read_groups(groups, listed, home, encoding) if groups else None
    out.mkdir(parents=True, exist_ok=True)
    captures = capture_all(
        loaded, [photo.path for photo in listed.photos], face, None if no_cache else cache, jobs
    )
    found = report.evaluate(loaded, listed, captures, score, grouped, templates, gallery_size)
    # The report shows faces and names people.
    for name, text in (("report.json", found.to_json()), ("report.html", page.page(found))):
        with private_file(out / name) as file:
            file.write(text.encode(errors="replace"))
    if as_json:
        print(found.to_json(), end="")
        return
    print(page.summary(found))
    print(f"Rates are percentages, with 95% intervals. The whole report is {out / 'report.html'}.")
