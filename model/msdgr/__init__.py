"""Face and iris matching that holds up when part of the face or eye is covered.

The names here are the public ones; docs/reference/clients.md describes them.
"""

from msdgr.errors import MsdgrError, SetupError
from msdgr.matching.template import Template
from msdgr.packs.pack import Pack

__all__ = ["MsdgrError", "Pack", "SetupError", "Template"]
