"""Open the database, for the commands that work on it whether or not a server is running."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msdgr.errors import SetupError
from msdgr_service.common.settings import read_database_settings
from msdgr_service.domain.keys import local_actor
from msdgr_service.store.database.connections import DatabaseError
from msdgr_service.store.installation import Installation

OPERATOR = local_actor("command-line")  # The audit trail shows these commands under this name.


@contextmanager
def opened(data_dir: Path, create: bool = False) -> Iterator[Installation]:
    """Open the database in MSDGR_DATABASE_URL or `data_dir`. With `create`, a missing one is created."""
    settings = read_database_settings(data_dir)
    is_new = not (settings.database_url or (data_dir / "msdgr.db").exists())
    installation = Installation(settings, create)
    if is_new:
        print(
            f"Warning: There was no database in {data_dir.absolute()}, so a new one was created. "
            "Only a server with that --data-dir will use it.",
            file=sys.stderr,
        )
    with closing(installation.database):
        try:
            yield installation
        except DatabaseError as error:
            raise SetupError(f"The database reported an error: {error.orig}") from None
