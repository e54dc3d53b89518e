"""`msdgr export`. It opens the database itself."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from msdgr.errors import SetupError
from msdgr_service.cli.common.options import DataDir, flag
from msdgr_service.cli.common.passphrase import read_passphrase
from msdgr_service.common.settings import DATA_DIR


def export(
    file: Annotated[Path, typer.Argument(dir_okay=False)],
    erasures_only: Annotated[
        bool, flag("erasures-only", "Export only what was erased or revoked, and who may pass.")
    ] = False,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Write the whole database to one file, encrypted with MSDGR_EXPORT_PASSPHRASE."""
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.backup.export import damage_warnings, export

    if file.exists():
        raise SetupError(f"{file} already exists. Choose another name.")
    passphrase = read_passphrase(new=True)
    with opened(data_dir) as installation:
        counts = export(installation, OPERATOR, file, passphrase, erasures_only)
        for warning in damage_warnings(installation):
            print(f"Warning: {warning}", file=sys.stderr)
    whole = f"{counts['subject']} subjects in {counts['gallery']} galleries, and all erasures"
    print(f"{file} holds {'all erasures and suspensions' if erasures_only else whole}.")
