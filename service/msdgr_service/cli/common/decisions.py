"""The flags and messages that `msdgr verify` and `identify` share."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from msdgr_client import Face, Identification, Verification
from msdgr_service.cli.common.options import (
    flag,
)

Explain = Annotated[bool, flag("explain", "Also show what each region of the face or iris contributed.")]
Camera = Annotated[str | None, flag("camera", "A label that the audit entry and the event keep.")]
Liveness = Annotated[
    Literal["off", "observe", "require"] | None,
    flag("liveness", "observe reports a photo or a screen, and require refuses it."),
]
Frames = Annotated[
    list[Path],
    typer.Argument(help="One image, or up to 20 frames of one person.", exists=True, dir_okay=False),
]


def warn_of_skipped_frames(answer: Verification | Identification, images: list[Path]) -> None:
    if answer.frames_used and answer.frames_used < len(images):
        print(
            f"Warning: Only {answer.frames_used} of the {len(images)} images could be used. The others "
            "are unusable, are copies, or are not live. To see why, send each image alone.",
            file=sys.stderr,
        )


def liveness_text(answer: Verification | Face) -> str:
    if answer.live is None:
        return ""
    return ". The face is live." if answer.live else f". {answer.liveness_detail}"
