"""`msdgr packs`. Each function imports what it needs, so that the other commands start quickly."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from msdgr.errors import SetupError
from msdgr.packs.manifest import Manifest
from msdgr.packs.pack import Pack, embedded_ids, pack_folder
from msdgr.packs_add.catalogue import CATALOGUE, PixelFormat
from msdgr.packs_add.terms import OUTSIDE_THE_PACK
from msdgr_service.cli.common.measuring import Jobs, LabelledFace
from msdgr_service.cli.common.options import AsJson, WhichDevice, flag

if TYPE_CHECKING:
    from msdgr.packs_add.comparing import Count

app = typer.Typer(help="Make a face pack around an open model, and compare packs.", no_args_is_help=True)
PHOTOS_HELP = "Photos, as <person>/<photo>, or one photo of each person with no subfolders."


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@app.command()
def add(
    model: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_MODEL",
            help="A name from `msdgr packs list`, an ONNX file or its folder, or OWNER/REPOSITORY/FILE on "
            "the Hugging Face Hub. Add #SHA256 to have the file checked.",
        ),
    ],
    calibrate_on: Annotated[Path, flag("calibrate-on", PHOTOS_HELP, exists=True, file_okay=False)],
    out: Annotated[Path, flag("out", "The new pack's folder.", file_okay=False)],
    detector: Annotated[
        str,
        flag(
            "detector", "msdgr, yunet, or a YuNet file. With YuNet, the pack holds none of msdgr's weights."
        ),
    ] = "msdgr",
    pixels: Annotated[
        PixelFormat | None, flag("pixels", "What the model takes. Default: the format that works best.")
    ] = None,
    licence: Annotated[
        str | None, flag("licence", "For the card: the licence of a model that is not in the catalogue.")
    ] = None,
    pack_id: Annotated[
        str | None, flag("pack-id", "Names the feature space. Default: the model's name and a hash.")
    ] = None,
    face: LabelledFace = "largest",
    jobs: Jobs = None,
    device: WhichDevice = "auto",
) -> None:
    """Make a face pack around an open model. One photo each of 50 people is enough to calibrate it."""
    from msdgr.packs_add.adding import Options, add_pack

    card = add_pack(model, calibrate_on, out, Options(detector, pixels, licence, pack_id, face, device, jobs))
    place = shlex.quote(str(out.absolute()))
    print(*card.summary(), f"Terms: {card.terms}", sep="\n")
    if not card.weights:
        print(OUTSIDE_THE_PACK)
    print(f"The pack {card.pack_id} is in {out}. Serve it with: msdgr serve --face-pack {place}")
    print(f"To move a gallery to it, run: msdgr reextract GALLERY --pack {place}")


@app.command("list")
def list_packs(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(help="Folders of your own packs, to list too.", exists=True, file_okay=False),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the embedded packs and the models that `packs add` knows by name, with their terms."""
    manifests = [Manifest.read(folder) for folder in (*map(pack_folder, embedded_ids()), *(folders or ()))]
    if as_json:
        packs = [each.model_dump(include={"id", "modality", "licence"}) for each in manifests]
        print(json.dumps({"packs": packs, "catalogue": list(map(asdict, CATALOGUE))}))
        return
    _print_table(("Pack", "For", "Terms"), [(each.id, each.modality, each.licence) for each in manifests])
    print()
    _print_table(
        ("Model", "What it is", "Licence", "On the Hugging Face Hub"),
        [(each.name, each.description, each.licence, each.address) for each in CATALOGUE],
    )
    print(
        "\nA pack that is made from a model also holds msdgr's own weights, which are for research only."
        "\nWith --detector yunet it holds none of them, and has only the licences of the model and of YuNet."
        f"\n{OUTSIDE_THE_PACK}"
    )


def _in_words(count: "Count") -> str:
    from msdgr.evaluation.page import percent

    return f"{percent(count.errors / count.of)}% ({count.errors:,} of {count.of:,})" if count.of else "-"


@app.command()
def compare(
    folder: Annotated[Path, typer.Argument(help=PHOTOS_HELP, exists=True, file_okay=False)],
    packs: Annotated[list[str], typer.Argument(help="Each is an embedded pack's id, or a pack's folder.")],
    fmr: Annotated[float, flag("fmr", "The stated false match rate to decide at.")] = 1e-4,
    face: LabelledFace = "largest",
    jobs: Jobs = None,
    device: WhichDevice = "auto",
    as_json: AsJson = False,
) -> None:
    """Measure face packs on your own photos: misses, false matches and time.

    Start a photo's name with masked or sunglasses if it shows that cover. If no photo does, masks are drawn.
    """
    from msdgr.packs_add.comparing import measure_pack
    from msdgr.packs_add.faces import read_people

    if not 0 < fmr < 1:
        raise SetupError("--fmr must be between 0 and 1, such as 0.001.")
    photos, loaded = read_people(folder), [Pack(each, device=device) for each in packs]
    results = [measure_pack(pack, photos, fmr, face, jobs) for pack in loaded]
    if as_json:
        rows = [{"pack": name, **asdict(each)} for name, each in zip(packs, results, strict=True)]
        print(json.dumps({"fmr": fmr, "packs": rows}))
        return
    covered = "Missed, covered" + " (drawn masks)" * results[0].masks_are_drawn
    _print_table(
        ("Pack", "Refused photos", "Missed, bare", covered, "False matches", "Time"),
        [
            (
                name,
                *map(_in_words, (each.refused, each.missed_bare, each.missed_covered, each.false_matches)),
                f"{each.milliseconds:.0f} ms",
            )
            for name, each in zip(packs, results, strict=True)
        ],
    )
    print(f"Misses and false matches count pairs of photos, at a stated fmr of {fmr:g} ({100 * fmr:g}%).")
    if not (results[0].missed_bare.of or results[0].missed_covered.of):
        print("To measure misses, give at least two photos of some people.")
