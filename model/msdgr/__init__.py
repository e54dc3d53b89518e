"""Face and iris matching that holds up when part of the face or eye is covered.

The names here are the public ones; docs/reference/clients.md describes them.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from msdgr.errors import MsdgrError, SetupError

__all__ = ["MsdgrError", "Pack", "SetupError", "Template"]

# ONNX Runtime reports its use to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from msdgr.matching.template import Template
    from msdgr.packs.pack import Pack
else:
    # These load the numeric libraries, which a command that only calls the service should not wait for.
    _MODULES = {"Pack": "msdgr.packs.pack", "Template": "msdgr.matching.template"}

    def __getattr__(name: str) -> type:
        if name not in _MODULES:
            raise AttributeError(f"module 'msdgr' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
