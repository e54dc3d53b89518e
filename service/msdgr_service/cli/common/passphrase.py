"""The passphrase of an export."""

import os
import sys

import typer

from msdgr.errors import SetupError

SHORTEST_PASSPHRASE = 12


def read_passphrase(new: bool) -> str:
    """Return the export's passphrase from the environment, or ask for it on a terminal."""
    passphrase = os.environ.get("MSDGR_EXPORT_PASSPHRASE")
    if not passphrase and sys.stdin.isatty():
        passphrase = typer.prompt("Passphrase", hide_input=True, confirmation_prompt=new)
    if not passphrase or (new and len(passphrase) < SHORTEST_PASSPHRASE):
        raise SetupError(f"Set MSDGR_EXPORT_PASSPHRASE to {SHORTEST_PASSPHRASE} characters or more.")
    return passphrase
