"""The arguments and flags that several commands share."""

import json
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from msdgr.names import Device
from msdgr_client.calls import DEFAULT_GALLERY


def flag(name: str, help: str, **options: Any) -> Any:
    """Declare a flag. "yes/no" declares the pair --yes and --no.

    Give it an `envvar` only if the manual names that variable. A variable that was set for one command
    would otherwise change another by surprise.
    """
    return typer.Option("--" + name.replace("/", "/--"), help=help, **options)


def was_given(context: typer.Context, name: str) -> bool:
    """Return whether the user set a parameter, on the command line or in the environment."""
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _gallery(context: typer.Context, name: str) -> str:
    return name if was_given(context, "gallery") else DEFAULT_GALLERY


def _json_object(text: str) -> dict[str, Any]:
    if not isinstance(value := json.loads(text), dict):
        raise typer.BadParameter("It must be a JSON object.")
    return value


def _day(text: str) -> date | Literal[""]:
    try:
        return date.fromisoformat(text) if text else ""
    except ValueError:
        raise typer.BadParameter("It must be a day, such as 2030-01-31.") from None


def time_with_zone(text: str) -> datetime:
    """Parse a flag's value. It needs a zone, because the server's may not be that of this machine."""
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time
    raise typer.BadParameter("It must be a time with a zone, such as 2030-01-31T16:00+01:00.")


def _day_or_time(text: str) -> date | Literal[""]:
    return time_with_zone(text) if ":" in text else _day(text)


DataDir = Annotated[
    Path,
    flag("data-dir", "The server's folder for its database and its master key.", envvar="MSDGR_DATA_DIR"),
]
AsJson = Annotated[bool, flag("json", "Print JSON.")]
Url = Annotated[
    str, flag("url", "The service's address. The API key comes from MSDGR_API_KEY.", envvar="MSDGR_URL")
]
GalleryName = Annotated[
    str,
    flag(
        "gallery",
        "The gallery. A key for only one gallery does not need this.",
        callback=_gallery,
        envvar="MSDGR_GALLERY",
    ),
]
WhichModality = Annotated[Literal["face", "iris"], flag("modality", "What the images show.")]
ModalityFilter = Annotated[
    Literal["face", "iris"] | None, flag("modality", "Show only faces, or only irises.")
]
Allow = Annotated[
    list[str] | None,
    flag("allow", "A check to skip: low_quality, duplicate or subject_mismatch. You can repeat this flag."),
]
WhichFace = Annotated[
    Literal["largest", "center"] | None, flag("face", "Which face to enrol, if an image has several.")
]
WhichPack = Annotated[
    str | None, flag("pack", "An embedded pack's id, or a pack's folder. The default is the newest pack.")
]
Encoding = Annotated[str, flag("encoding", "The text encoding of a CSV file, such as cp1252 or utf-16.")]
WhichDevice = Annotated[Device, flag("device", "Where the networks run. auto uses a GPU if there is one.")]
Metadata = Annotated[
    Any, flag("metadata", "A JSON object. It replaces the old one.", parser=_json_object, metavar="JSON")
]
ImageFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
ImageFiles = Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)]
ValidFrom = Annotated[
    Any,
    flag(
        "valid-from", "The day or time from which the subject may pass.", parser=_day_or_time, metavar="WHEN"
    ),
]
ValidUntil = Annotated[
    Any,
    flag(
        "valid-until",
        "The last day on which the subject may pass, or a time with a zone.",
        parser=_day_or_time,
        metavar="WHEN",
    ),
]
SubjectGroups = Annotated[
    list[str] | None,
    flag("group", "A group of the subject. Repeat this flag for each: they replace the old groups."),
]
EraseOn = Annotated[
    Any, flag("erase-on", "The day on which the subject is erased.", parser=_day, metavar="DAY")
]
IfVersion = Annotated[
    str | None, flag("if-version", "Change nothing unless this is still the version that `show` prints.")
]
Limit = Annotated[int | None, flag("limit", "Print at most this many.", min=1)]
Columns = Annotated[
    list[str] | None,
    flag("column", "Read a field from this column. You can repeat the flag.", metavar="FIELD=HEADER"),
]
