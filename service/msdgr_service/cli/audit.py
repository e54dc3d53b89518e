"""`msdgr audit`. It calls a running service."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr_client import AuditEntry
from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import Allow, AsJson, GalleryName, Limit, Url, flag
from msdgr_service.cli.common.outcomes import WAIT_FOR_RATE_LIMITS, calling
from msdgr_service.cli.common.printing import all_pages, print_answer, print_list

app = typer.Typer(help="Read the audit trail, and act on a decision.", no_args_is_help=True)


def _time(text: str) -> datetime:
    """Parse a day or a time. If it names no time zone, it is in this computer's."""
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter("It must look like 2030-01-31 or 2030-01-31T08:00:00Z.") from None


GalleryFilter = Annotated[str | None, flag("gallery", "Only entries about this gallery.")]
CameraFilter = Annotated[str | None, flag("camera", "Only entries of this camera.")]
Since = Annotated[
    datetime | None, flag("since", "Only from this day or time on.", parser=_time, metavar="TIME")
]
Until = Annotated[
    datetime | None, flag("until", "Only before this day or time.", parser=_time, metavar="TIME")
]


def _check_action(action: str) -> None:
    """Refuse a misspelt action, which would otherwise look like an empty trail."""
    # These are imported here so that the other commands start quickly.
    from msdgr_service.server.api.calls import CALLS
    from msdgr_service.server.audit.record import COMMAND_ACTIONS

    if action not in (known := sorted({*CALLS, *COMMAND_ACTIONS})):
        raise MsdgrError(Code.INVALID_REQUEST, f"--action must be one of these: {', '.join(known)}.")


def _cells(entry: AuditEntry) -> list[object]:
    time, subject_id = entry.time.isoformat(timespec="seconds"), entry.subject and entry.subject.subject_id
    outcome = entry.reason or entry.outcome
    return [time, entry.key_name, entry.action, entry.gallery, subject_id, outcome, entry.entry_id]


@app.command("list")
def list_audit(
    gallery: GalleryFilter = None,
    subject_id: Annotated[str | None, flag("subject-id", "Only entries about this subject.")] = None,
    key_id: Annotated[str | None, flag("key-id", "Only what this key did.")] = None,
    action: Annotated[str | None, flag("action", "Only this action, such as identify.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 100,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
    reason: Annotated[str | None, flag("reason", "Only this reason, such as suspended.")] = None,
    camera: CameraFilter = None,
    closest: Annotated[
        str | None, flag("closest", "Only failed searches that came closest to this subject.")
    ] = None,
) -> None:
    """List each entry's time, key, action, gallery, subject, outcome and id, newest first."""
    with calling(url, as_json, **WAIT_FOR_RATE_LIMITS) as client:
        if action:
            _check_action(action)
        found = all_pages(
            client.list_audit, "entries", limit,
            gallery=gallery, subject_id=subject_id, key_id=key_id, action=action, since=since, until=until,
            reason=reason, camera=camera, closest=closest,
        )  # fmt: skip
        print_list("entries", found, as_json, _cells)


@app.command()
def show(decision_id: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Show the entry of one verification or identification."""
    with calling(url, as_json) as client:
        print_answer(client.get_decision(decision_id), as_json)


@app.command()
def count(
    gallery: GalleryFilter = None,
    camera: CameraFilter = None,
    since: Since = None,
    until: Until = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Count decisions by their reason. Without --since, it counts those of today."""
    with calling(url, as_json) as client:
        print_answer(
            client.count_decisions(gallery=gallery, camera=camera, since=since, until=until), as_json
        )


@app.command()
def save_snapshot(
    decision_id: str,
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The JPEG file to write.")],
    url: Url = DEFAULT_URL,
) -> None:
    """Save the picture that was kept with a decision."""
    with calling(url) as client:
        if file.exists():
            raise SetupError(f"{file} already exists. Choose another name.")
        file.write_bytes(client.get_snapshot(decision_id).image)


@app.command()
def enroll_snapshot(
    decision_id: str,
    subject_id: str,
    gallery: GalleryName = "default",
    allow: Allow = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Add a decision's snapshot to a subject, with the checks of any enrolment."""
    with calling(url, as_json) as client:
        enrolment = client.enroll_snapshot(decision_id, subject_id, gallery=gallery, allow=allow or ())
    print_answer(enrolment, as_json)


@app.command()
def mark_wrong(decision_id: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Record that a decision recognised the wrong person, and delete their templates that came from it."""
    with calling(url, as_json) as client:
        print_answer(client.mark_wrong(decision_id), as_json)
