"""`msdgr identify`. It calls a running service."""

from typing import Annotated

import typer

from msdgr_client import Face
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.decisions import (
    Camera,
    Explain,
    Frames,
    Liveness,
    liveness_text,
    warn_of_skipped_frames,
)
from msdgr_service.cli.common.options import AsJson, GalleryName, Url, WhichModality, flag
from msdgr_service.cli.common.outcomes import NO_MATCH, calling
from msdgr_service.cli.common.printing import decision_line, print_explanation


def identify(
    images: Frames,
    fpir: Annotated[
        float | None, flag("fpir", "The share of strangers' searches that may name a subject.")
    ] = None,
    top_k: Annotated[int, flag("top-k", "How many candidates --json lists.")] = 5,
    gallery: GalleryName = "default",
    modality: WhichModality = "face",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
    explain: Explain = False,
    camera: Camera = None,
    liveness: Liveness = None,
    max_faces: Annotated[
        int | None, flag("max-faces", "Decide for each face of one image, up to this many.")
    ] = None,
    look: Annotated[int | None, flag("look", "This search's number within one visit.")] = None,
    give_up: Annotated[bool, flag("give-up", "Make a refused look the visit's event.")] = False,
    faces_in_view: Annotated[
        int | None, flag("faces-in-view", "How many faces the camera saw, for the event.")
    ] = None,
    scene_hidden: Annotated[
        bool, flag("scene-hidden", "The frame shows none of the camera's scene, so the face is not live.")
    ] = False,
) -> None:
    """Search a gallery for the person in the images.

    The exit codes are those of verify. With --max-faces, there is a line for each face, and the exit code
    is that of the largest.
    """
    with calling(url, as_json) as client:
        answer = client.identify(
            images, gallery=gallery, modality=modality, top_k=top_k, fpir=fpir, explain=explain,
            camera=camera, liveness=liveness, max_faces=max_faces, look=look, give_up=give_up,
            faces_in_view=faces_in_view, scene_hidden=scene_hidden,
        )  # fmt: skip
    warn_of_skipped_frames(answer, images)
    if as_json:
        print(answer.model_dump_json(exclude_unset=True))
    else:
        for face in answer.faces or [answer]:
            _print_face(face, with_place=bool(answer.faces))
    raise typer.Exit(0 if answer.match else NO_MATCH)


def _print_face(face: Face, with_place: bool) -> None:
    best = face.candidates[0] if face.candidates else None
    line = decision_line(face.match, best.score if best else None, face.threshold, face.reason)
    place = f"face at {face.box.x:.0f}, {face.box.y:.0f}: " if with_place else ""
    name = f"{face.subject_id}: " if face.match else ""
    print(place + name + line + (f". {face.unusable}" if face.unusable else liveness_text(face)))
    if best and best.explanation:
        print_explanation(best.explanation)
