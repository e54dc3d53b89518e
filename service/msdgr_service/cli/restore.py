"""`msdgr restore`. It opens the database itself."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from msdgr_service.cli.common.options import DataDir, flag
from msdgr_service.cli.common.passphrase import read_passphrase
from msdgr_service.common.settings import DATA_DIR


def restore(
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)],
    without_erasures: Annotated[
        bool, flag("without-erasures", "Restore an old export, although it may bring back erased people.")
    ] = False,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Merge exports and erasures files into the database, and print what that changed.

    Each subject gets their latest state, and erased subjects stay erased. An export from another database
    needs a later erasures file if it is over an hour old. If you stop the command, run it again to finish.
    """
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.backup.restore import checked_export, merge_export

    passphrase = read_passphrase(new=False)
    with ExitStack() as stack:
        checked = [(file, stack.enter_context(checked_export(file, passphrase))) for file in files]
        installation = stack.enter_context(opened(data_dir, create=True))
        # The newest comes first, so that nobody who was erased or suspended can pass even for a moment.
        for file, contents in sorted(checked, key=lambda each: -(each[1].written_at or math.inf)):
            report = merge_export(installation, OPERATOR, contents, without_erasures)
            print(*([f"{file}:"] if len(files) > 1 else []), *report.lines(), sep="\n")
