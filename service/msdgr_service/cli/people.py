"""`msdgr people`. It calls a running service."""

from typing import Annotated

import typer

from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import (
    AsJson,
    Url,
    flag,
)
from msdgr_service.cli.common.outcomes import calling
from msdgr_service.cli.common.printing import print_answer

app = typer.Typer(
    help="Report on a person, suspend them or erase them, in all galleries.", no_args_is_help=True
)


@app.command()
def report(
    subject_id: str,
    pictures: Annotated[bool, flag("pictures", "Add their kept photos and snapshots, in base64.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show all that is held under a subject_id, in every gallery and in the audit trail."""
    with calling(url, as_json) as client:
        print_answer(client.report_person(subject_id, pictures=pictures), as_json)


@app.command()
def suspend(subject_id: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Suspend a subject_id in every gallery. No staff list lifts this suspension."""
    _set_suspended(subject_id, True, url, as_json)


@app.command()
def reinstate(subject_id: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """End the suspension of a subject_id in every gallery."""
    _set_suspended(subject_id, False, url, as_json)


def _set_suspended(subject_id: str, suspended: bool, url: str, as_json: bool) -> None:
    with calling(url, as_json) as client:
        changed = client.update_person(subject_id, suspended)
    if as_json:
        print_answer(changed, as_json)
    else:
        done = "suspended" if suspended else "reinstated"
        print(f"{subject_id} was {done} in: {', '.join(changed.galleries)}")


@app.command()
def blocked(subject_id: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Show whether imports leave out a subject_id, because the person was erased."""
    with calling(url, as_json) as client:
        block = client.get_block(subject_id)
    if as_json:
        print_answer(block, as_json)
    else:
        print(f"{subject_id} is {'blocked' if block else 'not blocked'} from imports.")


@app.command()
def unblock(subject_id: str, url: Url = DEFAULT_URL) -> None:
    """Let imports enrol an erased subject_id again. This needs an admin key."""
    with calling(url) as client:
        client.lift_block(subject_id)


@app.command()
def erase(subject_id: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Erase a subject_id from every gallery, and block it from imports. The erasure cannot be undone."""
    with calling(url, as_json) as client:
        erased = client.erase_person(subject_id)
    if as_json:
        print_answer(erased, as_json)
    elif erased.galleries:
        print(f"{subject_id} was erased from: {', '.join(erased.galleries)}")
    else:
        print(f"No gallery has {subject_id}. Nobody was erased. Check its upper and lower case.")
