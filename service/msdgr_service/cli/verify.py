"""`msdgr verify`. It calls a running service."""

from pathlib import Path
from typing import Annotated

import typer

from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.decisions import (
    Camera,
    Explain,
    Frames,
    Liveness,
    liveness_text,
    warn_of_skipped_frames,
)
from msdgr_service.cli.common.options import (
    AsJson,
    GalleryName,
    Url,
    WhichModality,
    flag,
)
from msdgr_service.cli.common.outcomes import NO_MATCH, calling
from msdgr_service.cli.common.printing import decision_line, print_explanation


def verify(
    subject_id: str,
    images: Frames,
    reference: Annotated[
        bool, flag("reference", "Read SUBJECT_ID as the path of an image to compare with.")
    ] = False,
    iris_image: Annotated[Path | None, flag("iris-image", "An eye to verify together with the face.")] = None,
    reference_iris_image: Annotated[
        Path | None, flag("reference-iris-image", "With --reference: the eye to compare that with.")
    ] = None,
    fmr: Annotated[float | None, flag("fmr", "The share of impostors' attempts to accept.")] = None,
    gallery: GalleryName = "default",
    modality: WhichModality = "face",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
    explain: Explain = False,
    camera: Camera = None,
    liveness: Liveness = None,
) -> None:
    """Decide whether the images show the subject.

    The exit code is 0 for a match, 1 for no match, 2 if the input is refused, and 3 if the service or
    the key does not work.
    """
    with calling(url, as_json) as client:
        answer = client.verify(
            images, subject_id=None if reference else subject_id,
            reference_image=subject_id if reference else None,
            iris_image=iris_image, reference_iris_image=reference_iris_image,
            gallery=gallery, modality=modality, fmr=fmr, explain=explain, camera=camera, liveness=liveness,
        )  # fmt: skip
    warn_of_skipped_frames(answer, images)
    if as_json:
        print(answer.model_dump_json(exclude_unset=True))
    else:
        print(
            decision_line(answer.match, answer.score, answer.threshold, answer.reason) + liveness_text(answer)
        )
        if answer.explanation:
            print_explanation(answer.explanation)
    raise typer.Exit(0 if answer.match else NO_MATCH)
