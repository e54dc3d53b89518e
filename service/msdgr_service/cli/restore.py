"""`msdgr restore`. It opens the database itself."""

from pathlib import Path
from typing import Annotated

import typer

from msdgr_service.cli.common.options import DataDir
from msdgr_service.cli.common.passphrase import read_passphrase
from msdgr_service.common.settings import DATA_DIR


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], data_dir: DataDir = DATA_DIR
) -> None:
    """Merge an export into the database, and print what that changed.

    Each subject gets their latest state, and erased subjects stay erased. So several exports may be
    restored in any order. If you stop the command, run it again to finish.
    """
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.backup.restore import checked_export, merge_export

    passphrase = read_passphrase(new=False)
    with checked_export(file, passphrase) as contents, opened(data_dir, create=True) as installation:
        report = merge_export(installation, OPERATOR, contents)
    print(*report.lines(), sep="\n")
