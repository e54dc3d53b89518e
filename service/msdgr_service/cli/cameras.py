"""`msdgr cameras`. It calls a running service."""

from typing import Annotated, Literal

import typer

from msdgr.errors import SetupError
from msdgr_client import Camera, CameraThreshold
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import AsJson, GalleryName, Url, flag
from msdgr_service.cli.common.outcomes import calling
from msdgr_service.cli.common.printing import print_list

app = typer.Typer(
    help="See each camera's state and liveness thresholds, and report on cameras and doors.",
    no_args_is_help=True,
)


def _in_words(state: CameraThreshold) -> str:
    words = f"{state.light} threshold {state.threshold} ({state.source})"
    if state.refused is not None:
        words += f", refuses {state.refused:.0%} of {state.visits} visits"
    return f"{words}, suggested {state.suggested}" if state.suggested else words


def _cells(camera: Camera) -> list[object]:
    state = "silent" if camera.silent else "working" if camera.heartbeats else "no heartbeats"
    last_seen = camera.last_seen.isoformat(timespec="seconds")
    return [
        camera.camera,
        camera.gallery,
        camera.key_name,
        last_seen,
        state,
        *map(_in_words, camera.liveness),
    ]


@app.command("list")
def list_cameras(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List each camera's name, gallery and key, when it was last seen, its state and its thresholds."""
    with calling(url, as_json) as client:
        print_list("cameras", client.list_cameras().cameras, as_json, _cells)


@app.command()
def accept(
    camera: str,
    light: Annotated[
        Literal["day", "night"] | None, flag("light", "Change only this light's threshold.")
    ] = None,
    threshold: Annotated[
        float | None, flag("threshold", "The suggestion that you saw, or a higher value. It needs --light.")
    ] = None,
    gallery: GalleryName = "default",
    url: Url = DEFAULT_URL,
) -> None:
    """Lower a camera's liveness thresholds to the suggested ones.

    More photos then pass, so first make sure that the refused visits were live people.
    """
    with calling(url) as client:
        gallery = client.get_gallery(gallery).gallery
        if threshold is None:
            chosen = {
                state.light: state.suggested
                for each in client.list_cameras().cameras
                for state in each.liveness
                if (each.gallery, each.camera) == (gallery, camera)
                and state.suggested
                and light in (None, state.light)
            }
        elif light:
            chosen = {light: threshold}
        else:
            raise SetupError("--threshold needs --light day or --light night.")
        if not chosen:
            raise SetupError(f"Nothing is suggested for {camera} in {gallery}. See `msdgr cameras list`.")
        for name, value in chosen.items():
            client.accept_threshold(camera, name, value, gallery=gallery)
            print(f"The {name} threshold of {camera} is now {value}.")


@app.command()
def reset(camera: str, gallery: GalleryName = "default", url: Url = DEFAULT_URL) -> None:
    """Make a camera start from the model's liveness threshold again, as after it was moved or replaced."""
    with calling(url) as client:
        client.reset_threshold(camera, gallery=gallery)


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
