"""The flags of the commands that read folders of labelled images."""

from pathlib import Path
from typing import Annotated, Literal

from msdgr_service.cli.common.options import flag

LabelledFace = Annotated[
    Literal["largest", "center"], flag("face", "Which face the label is for, if an image has several.")
]
Cache = Annotated[
    Path,
    flag(
        "cache", "The folder that keeps templates for the next run. They are not encrypted.", file_okay=False
    ),
]
NoCache = Annotated[bool, flag("no-cache", "Do not keep templates for the next run.")]
Jobs = Annotated[
    int | None,
    flag("jobs", "How many images are read at the same time. Default: one for each core.", min=1, max=256),
]
CACHE = Path("msdgr-cache")
