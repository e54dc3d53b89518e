"""The `msdgr` command. It imports only the command that is run, because some need slow libraries."""

import sys
from collections import UserDict
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from msdgr.errors import MsdgrError, SetupError
from msdgr_service.cli.common.output import tolerate_closed_pipe
from msdgr_service.cli.common.wording import Command
from msdgr_service.common.logs import start_logging

# A command is a function in the module of its name. A group of commands is that module's `app`.
COMMANDS = (
    "serve", "compare", "enroll", "verify", "identify", "watch", "detect", "events", "proto",
    "export", "restore", "reextract", "rotate-key", "trust-clock", "evaluate", "calibrate", "publish",
    "import",
)  # fmt: skip
GROUPS = ("subjects", "people", "templates", "galleries", "keys", "audit", "cameras", "packs", "train")


class _LazyCommands(UserDict[str, Any]):
    """The commands by their names. One that has not been asked for yet is stored as None."""

    def __getitem__(self, name: str) -> Any:
        self.data[name] = self.data[name] or _load(name)
        return self.data[name]


def _load(name: str) -> Any:
    module, function = ("import_", "import_images") if name == "import" else [name.replace("-", "_")] * 2
    found = import_module(f"msdgr_service.cli.{module}")
    parent = typer.Typer(rich_markup_mode=None)
    if name in GROUPS:
        for registered in found.app.registered_commands:
            registered.cls = Command
        parent.add_typer(found.app, name=name)
    else:
        parent.command(name, cls=Command)(getattr(found, function))
    return typer.main.get_group(parent).commands[name]


class _Root(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands(dict.fromkeys((*COMMANDS, *GROUPS)))


app = typer.Typer(
    cls=_Root,
    help="Face and iris matching that keeps working when part of the face or eye is covered.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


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
