"""`msdgr galleries`. It calls a running service."""

from typing import Annotated, Literal

import typer

from msdgr_client import Gallery
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import AsJson, IfVersion, Url, flag
from msdgr_service.cli.common.outcomes import calling
from msdgr_service.cli.common.printing import print_answer, print_list

app = typer.Typer(help="List, show, create, change and delete galleries.", no_args_is_help=True)

KeepImages = Annotated[
    bool | None,
    flag(
        "keep-images/keep-no-images",
        "Whether to store the enrolled images, encrypted. `msdgr reextract` needs them.",
    ),
]
Fmr = Annotated[float | None, flag("fmr", "The gallery's default error rate for verify.")]
Fpir = Annotated[float | None, flag("fpir", "The gallery's default error rate for identify.")]
Liveness = Annotated[
    Literal["off", "observe", "require"] | None,
    flag("liveness", "The liveness check of every decision. A key or a call can make it stricter."),
]
SnapshotHours = Annotated[
    float | None,
    flag("snapshot-hours", "Keep a snapshot of each attempt for this long. 0 takes none."),
]
Learn = Annotated[
    bool | None,
    flag(
        "learn/no-learn",
        "Whether to keep a few templates of each face that passes a required liveness check.",
    ),
]


def _cells(gallery: Gallery) -> list[object]:
    packs = ",".join(each.pack_id for each in gallery.modalities.values())
    return [gallery.gallery, gallery.subjects, packs or None]


@app.command("list")
def list_galleries(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List each gallery's name, its number of subjects, and its packs."""
    with calling(url, as_json) as client:
        print_list("galleries", client.list_galleries().galleries, as_json, _cells)


@app.command()
def show(gallery: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Show a gallery's settings, packs and counts."""
    with calling(url, as_json) as client:
        print_answer(client.get_gallery(gallery), as_json)


@app.command()
def create(
    gallery: str,
    keep_images: KeepImages = None,
    fmr: Fmr = None,
    fpir: Fpir = None,
    liveness: Liveness = None,
    snapshot_hours: SnapshotHours = None,
    learn: Learn = None,
    face_pack: Annotated[str | None, flag("face-pack", "The id of the pack for faces.")] = None,
    iris_pack: Annotated[str | None, flag("iris-pack", "The id of the pack for irises.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Create a gallery. The first enrolment also does that, with the default settings."""
    with calling(url, as_json) as client:
        created = client.create_gallery(
            gallery,
            keep_images=bool(keep_images),
            fmr=fmr,
            fpir=fpir,
            face_pack=face_pack,
            iris_pack=iris_pack,
            liveness=liveness,
            snapshot_hours=snapshot_hours,
            learn=learn,
        )
    print_answer(created, as_json)


@app.command()
def update(
    gallery: str,
    keep_images: KeepImages = None,
    fmr: Fmr = None,
    fpir: Fpir = None,
    liveness: Liveness = None,
    snapshot_hours: SnapshotHours = None,
    learn: Learn = None,
    if_version: IfVersion = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Change a gallery's settings. What you leave out stays as it is.

    To clear a rate, give 0. --keep-no-images also deletes the images that were kept, and --no-learn
    deletes the learnt templates.
    """
    with calling(url, as_json) as client:
        changed = client.update_gallery(
            gallery,
            keep_images=keep_images,
            fmr=fmr,
            fpir=fpir,
            liveness=liveness,
            snapshot_hours=snapshot_hours,
            learn=learn,
            if_version=if_version,
        )
    print_answer(changed, as_json)


@app.command()
def delete(
    gallery: str,
    erase_subjects: Annotated[
        bool, flag("erase-subjects", "Erase its subjects too. Without this, it must be empty.")
    ] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Delete a gallery. This cannot be undone."""
    with calling(url) as client:
        client.delete_gallery(gallery, erase_subjects=erase_subjects)
