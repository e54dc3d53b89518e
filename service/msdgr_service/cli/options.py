"""Every flag is also an environment variable."""

from pathlib import Path
from typing import Annotated, Any

import typer


def flag(name: str, help: str, **checks: Any) -> Any:
    return typer.Option(f"--{name}", envvar="MSDGR_" + name.upper().replace("-", "_"), help=help, **checks)


DataDir = Annotated[Path, flag("data-dir", "For the database and the master key.")]
AsJson = Annotated[bool, flag("json", "Print JSON.")]
