"""The `msdgr` command."""

import logging
import sys

import typer

from msdgr.errors import MsdgrError, SetupError
from msdgr_service.cli import serve, train

app = typer.Typer(
    help="Face and iris matching that holds up when part of the face or eye is covered.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serve.serve)
app.command()(train.train)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for name in ("msdgr", "msdgr_service"):
        logging.getLogger(name).setLevel(logging.INFO)
    try:
        app()
    except (MsdgrError, SetupError) as error:
        sys.exit(f"msdgr: {error}")
