"""The terms of a pack's components, and what they allow together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msdgr.packs.manifest import digest
from msdgr.packs_add.catalogue import CATALOGUE, Entry

RESEARCH = "research and evaluation only"
OUTSIDE_THE_PACK = (
    "Also give the pack to `msdgr watch --pack`, and an open model to `msdgr serve --liveness-model`. "
    f"Otherwise they use msdgr's own weights, which are for {RESEARCH}."
)


@dataclass(frozen=True)
class Component:
    """A model in a pack."""

    role: str
    name: str
    licence: str
    commercial: bool | None  # whether the licence allows commercial use; None if msdgr does not know
    sha256: str | None = None
    entry: Entry | None = None

    @classmethod
    def of_file(cls, role: str, path: Path, licence: str | None = None) -> "Component":
        """Describe a file. The catalogue's files are recognised by their hash, wherever they came from."""
        sha256 = digest(path.read_bytes())
        if entry := next((each for each in CATALOGUE if each.sha256 == sha256), None):
            return cls(role, entry.name, entry.licence, entry.commercial, sha256, entry)
        return cls(role, path.stem, licence or "not stated", None, sha256)


def combined_terms(components: Sequence[Component]) -> str:
    """Say in a few sentences how a pack of these components may be used. The strictest terms apply."""
    allowed = {each.commercial for each in components}
    if False in allowed:
        verdict = "Research and evaluation only"
    elif None in allowed:
        verdict = "Commercial use depends on the licences of its models"
    else:
        verdict = "Its licences allow commercial use"
    return f"{verdict} ({'; '.join(f'{each.name}: {each.licence}' for each in components)})."
