"""The `msdgr` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from msdgr.errors import MsdgrError, SetupError
from msdgr_service.cli import (
    audit,
    calibrate,
    cameras,
    compare,
    detect,
    enroll,
    evaluate,
    events,
    export,
    galleries,
    identify,
    import_,
    keys,
    packs,
    people,
    proto,
    publish,
    reextract,
    restore,
    rotate_key,
    serve,
    subjects,
    templates,
    train,
    trust_clock,
    verify,
    watch,
)
from msdgr_service.cli.common.output import tolerate_closed_pipe
from msdgr_service.cli.common.wording import Command
from msdgr_service.common.logs import start_logging

app = typer.Typer(
    help="Face and iris matching that keeps working when part of the face or eye is covered.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    serve.serve, compare.compare, enroll.enroll, verify.verify, identify.identify, watch.watch,
    detect.detect, events.events, proto.proto,
    export.export, restore.restore, reextract.reextract, rotate_key.rotate_key, trust_clock.trust_clock,
    evaluate.evaluate, calibrate.calibrate, publish.publish,
):  # fmt: skip
    app.command()(command)
app.command("import")(import_.import_images)
for name, group in {
    "subjects": subjects.subjects, "people": people.people, "templates": templates.app,
    "galleries": galleries.app, "keys": keys.app, "audit": audit.app, "cameras": cameras.app,
    "packs": packs.app, "train": train.app,
}.items():  # fmt: skip
    app.add_typer(group, name=name)
for commands in (app, *(each.typer_instance for each in app.registered_groups)):
    for registered in commands.registered_commands if commands else ():
        registered.cls = Command


def _print_version(asked: bool) -> None:
    if asked:
        print(f"msdgr {version('msdgr')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Declare the flags that come before a command's name."""


def main() -> None:
    """Run the command, and print an expected error without a traceback."""
    tolerate_closed_pipe()
    start_logging()
    try:
        app()
    except (MsdgrError, SetupError, OSError) as error:
        sys.exit(f"msdgr: {error}")
