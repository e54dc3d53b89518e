"""`msdgr cameras`. It calls a running service."""

from typing import Annotated, Literal

import typer

from msdgr_client import Camera
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import AsJson, GalleryName, Url, flag
from msdgr_service.cli.common.outcomes import calling
from msdgr_service.cli.common.printing import print_list

app = typer.Typer(
    help="See when each camera was last seen, and report on cameras and doors.", no_args_is_help=True
)


def _cells(camera: Camera) -> list[object]:
    state = "silent" if camera.silent else "working" if camera.heartbeats else "no heartbeats"
    last_seen = camera.last_seen.isoformat(timespec="seconds")
    return [camera.camera, camera.gallery, camera.key_name, last_seen, state]


@app.command("list")
def list_cameras(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List each camera's name, gallery and key, when it was last seen, and whether it is silent."""
    with calling(url, as_json) as client:
        print_list("cameras", client.list_cameras().cameras, as_json, _cells)


@app.command()
def heartbeat(camera: str, gallery: GalleryName = "default", url: Url = DEFAULT_URL) -> None:
    """Say that a camera still gives frames. It counts as silent after two minutes without a call."""
    with calling(url) as client:
        client.send_heartbeat(camera, gallery=gallery)


@app.command()
def door_failed(
    decision_id: Annotated[str | None, typer.Argument(help="The match.")] = None,
    request_id: Annotated[
        str | None, flag("request-id", "Instead of DECISION_ID: the id of calls whose answers were lost.")
    ] = None,
    cause: Annotated[
        Literal["not_confirmed", "too_late", "other_face"], flag("cause", "Why the door did not open.")
    ] = "not_confirmed",
    url: Url = DEFAULT_URL,
) -> None:
    """Say that one of this key's matches did not open its door. That makes the event door_failed."""
    with calling(url) as client:
        client.report_door_failure(decision_id, cause, request_id=request_id)


@app.command()
def forget(camera: str, gallery: GalleryName = "default", url: Url = DEFAULT_URL) -> None:
    """Remove a camera that was taken down, so that it raises no alert."""
    with calling(url) as client:
        client.forget_camera(camera, gallery=gallery)
