"""`msdgr templates`. It calls a running service."""

from pathlib import Path
from typing import Annotated

import typer

from msdgr.errors import SetupError
from msdgr_client import TemplateInfo
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import AsJson, GalleryName, Limit, ModalityFilter, Url, flag
from msdgr_service.cli.common.outcomes import WAIT_FOR_RATE_LIMITS, calling
from msdgr_service.cli.common.printing import all_pages, print_answer, print_list

app = typer.Typer(help="List, show and erase the templates of a gallery.", no_args_is_help=True)


def _cells(template: TemplateInfo) -> list[object]:
    cells: list[object] = [
        template.template_id,
        template.subject_id,
        template.pack_id,
        f"{template.quality:.2f}",
    ]
    return [*cells, "learnt"] if template.learnt else cells


@app.command("list")
def list_templates(
    gallery: GalleryName = "default",
    modality: ModalityFilter = None,
    limit: Limit = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List each template's id, subject, pack and quality, and mark those that were learnt."""
    with calling(url, as_json, **WAIT_FOR_RATE_LIMITS) as client:
        found = all_pages(client.list_templates, "templates", limit, gallery=gallery, modality=modality)
        print_list("templates", found, as_json, _cells)


@app.command()
def show(
    template_id: str, gallery: GalleryName = "default", url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """Show the facts about a template. The service never gives out its features."""
    with calling(url, as_json) as client:
        print_answer(client.get_template(template_id, gallery=gallery), as_json)


@app.command()
def save_image(
    template_id: str,
    file: Annotated[Path, typer.Argument(dir_okay=False)],
    gallery: GalleryName = "default",
    url: Url = DEFAULT_URL,
    thumbnail: Annotated[bool, flag("thumbnail", "Save only the face, as a small JPEG.")] = False,
) -> None:
    """Save the image that a template was made from. The gallery must keep images."""
    with calling(url) as client:
        if file.exists():
            raise SetupError(f"{file} already exists. Choose another name.")
        file.write_bytes(client.get_image(template_id, gallery=gallery, thumbnail=thumbnail).image)


@app.command()
def delete(template_id: str, gallery: GalleryName = "default", url: Url = DEFAULT_URL) -> None:
    """Erase one template, and its image if that was kept. This cannot be undone."""
    with calling(url) as client:
        client.delete_template(template_id, gallery=gallery)
