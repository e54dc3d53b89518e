"""Every flag is also an environment variable."""

from typing import Any

import typer


def flag(name: str, help: str, **checks: Any) -> Any:
    return typer.Option(f"--{name}", envvar="MSDGR_" + name.upper().replace("-", "_"), help=help, **checks)
