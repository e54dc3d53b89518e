"""`msdgr keys`. It opens the database itself, so it works without a server and without an admin key."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from msdgr_client.connection import DEFAULT_URL
from msdgr_service.cli.common.options import (
    AsJson,
    DataDir,
    Url,
    flag,
    time_with_zone,
    was_given,
)
from msdgr_service.cli.common.outcomes import calling
from msdgr_service.cli.common.printing import print_answer
from msdgr_service.common.settings import DATA_DIR

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

# MSDGR_URL does not set this. It is often set for other commands, with a key that may not manage keys.
ServiceUrl = Annotated[
    str | None,
    flag("url", "Call this service, with the key in MSDGR_API_KEY, and do not open the database."),
]


def _call(call: str, url: str | None, data_dir: Path, create: bool = False, **fields: object) -> Any:
    """Make one of the API's key calls: on the service at `url`, or without a `url` on the database."""
    if url is not None:
        with calling(url) as client:
            return getattr(client, call)(**fields)
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.api.calls import run_key_call

    with opened(data_dir, create) as installation:
        return run_key_call(installation, OPERATOR, call, fields)


@app.command()
def create(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The person or the device that will use the key.")],
    scope: Annotated[
        list[str] | None,
        flag(
            "scope",
            "What the key may do; see docs/reference/security.md. You can repeat this flag. Default: match.",
        ),
    ] = None,
    gallery: Annotated[
        list[str] | None, flag("gallery", "Limit the key to this gallery. You can repeat this flag.")
    ] = None,
    fmr: Annotated[float | None, flag("fmr", "The key's error rate for verify.")] = None,
    fpir: Annotated[float | None, flag("fpir", "The key's error rate for identify.")] = None,
    rate_limit: Annotated[
        int | None, flag("rate-limit", "The most calls a minute; 0 means no limit. Default: 1200.")
    ] = None,
    groups: Annotated[
        list[str] | None,
        flag("group", "Let in only members of this group. You can repeat this flag."),
    ] = None,
    liveness: Annotated[
        Literal["off", "observe", "require"] | None,
        flag(
            "liveness",
            "The liveness check of the key's decisions. A gallery or a call can make it stricter. "
            "Default: require for faces if the only scope is match, and otherwise off.",
        ),
    ] = None,
    expires_at: Annotated[
        Any, flag("expires-at", "When the key stops working.", parser=time_with_zone, metavar="TIME")
    ] = None,
    data_dir: DataDir = DATA_DIR,
    url: ServiceUrl = None,
    as_json: AsJson = False,
) -> None:
    """Create a key, and print it. It is shown only this once. By default it may only match, like a door.

    Give the same --data-dir or MSDGR_DATABASE_URL as the server has, or give --url.
    """
    # A database is created only in a folder that the user named. No server would read one made by accident.
    issued = _call(
        "create_key", url, data_dir, create=was_given(context, "data_dir"),
        name=name, scopes=",".join(scope or ["match"]).split(","), galleries=gallery or [],
        fmr=fmr, fpir=fpir, rate_limit=rate_limit,
        groups=groups or [], liveness=liveness, expires_at=expires_at,
    )  # fmt: skip
    for warning in issued.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"Key {issued.key_id}, shown only this once:", file=sys.stderr)
    print(issued.model_dump_json() if as_json else issued.key)


@app.command("list")
def list_keys(data_dir: DataDir = DATA_DIR, url: ServiceUrl = None, as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    found = _call("list_keys", url, data_dir)
    if as_json:
        print_answer(found, as_json)
        return
    for key in found.keys:
        print(f"{key.key_id}  {key.name}  ({_rights(key)})")


def _rights(key: Any) -> str:
    if key.revoked_at:
        return "revoked"
    if key.expires_at and key.expires_at <= datetime.now(UTC):
        return "expired"
    rights = f"{','.join(key.scopes)} on {','.join(key.galleries) or 'all galleries'}"
    if key.groups:
        rights += f" for the groups {','.join(key.groups)}"
    if key.liveness != "off":
        rights += f", liveness {key.liveness}{' for faces' if key.liveness_faces_only else ''}"
    return f"{rights} until {key.expires_at.isoformat()}" if key.expires_at else rights


@app.command()
def revoke(key_id: str, data_dir: DataDir = DATA_DIR, url: ServiceUrl = None) -> None:
    """Stop a key from working, on every server."""
    _call("revoke_key", url, data_dir, key_id=key_id)


@app.command()
def own(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Ask the service what the key in MSDGR_API_KEY may do."""
    with calling(url, as_json) as client:
        print_answer(client.get_own_key(), as_json)
